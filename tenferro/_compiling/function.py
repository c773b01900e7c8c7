"""`compile`, and the function that it gives."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import repeat
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeAlias, TypeVar, final, overload

from tenferro_typed.backend import Backend, as_failure
from tenferro_typed.bounded_cache import BoundedCache
from tenferro_typed.collector import collector_paused
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.node_types import NODE_TYPES, RegisteredType, SessionBound
from tenferro_typed.preparation import planning
from tenferro_typed.program import Program
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor, TypedTensor, wrap_storage
from tenferro_typed.tensor_base import Trace
from tenferro_typed.values import quiet

from .._tracing import trees
from .._tracing.arguments import Argument, fixing_keys_if_needed
from .._tracing.boundary import check_callable, split_session
from .._tracing.captures import Guard, broken_guard
from .._tracing.layers import Layer, keeps_history
from .._tracing.listing import listing
from .._tracing.programs import guards_of_call, trace_call, with_constants_lifted
from ..ad._transforms import Fusing, like_f
from .traced import Traced

_P = ParamSpec("_P")
_Q = ParamSpec("_Q")
_R = TypeVar("_R")
_R_co = TypeVar("_R_co", covariant=True)
_Self = TypeVar("_Self")

_MAX_TRACES = 256
_NOT_FIXED = object()
_NO_CALL = (None,) * 9
_new = object.__new__

_Pattern: TypeAlias = list[tuple[int, TensorSpec | None, object]]
"""For each argument, its position and a tensor's spec, or else the very object that is fixed."""


class _LayerLike:
    """Stands in a pattern for the thin layers that have one class and one static part."""

    def __init__(self, node_type: RegisteredType, static: object) -> None:
        self._cls, self._flatten, self._static = node_type.cls, node_type.flatten, static

    def opened(self, x: object) -> object:
        """The tensor in such a layer, or `None` for anything else."""
        if type(x) is not self._cls:
            return None
        children, static = self._flatten(x)
        return children[0] if static == self._static else None


class _Entry:
    """The trace for one kind of arguments."""

    __slots__ = ("captured", "guards", "pattern", "structure", "traced")

    def __init__(
        self, name: str, program: Program, structure: trees.Structure, guards: list[Guard]
    ) -> None:
        # Operands after the arguments' own: what the function captured, unless it is on the host.
        program, self.captured = with_constants_lifted(program)
        self.traced = Traced(name, program)
        self.structure, self.guards = structure, guards
        self.pattern: _Pattern | None = None


def _pattern(given: Sequence[object]) -> _Pattern | None:
    """What makes later arguments sure to be of the same kind, unless any is a container."""
    pattern: _Pattern = []
    for position, x in enumerate(given):
        if type(x) is TypedTensor:
            pattern.append((position, x._spec, _NOT_FIXED))
        elif x is None or Argument("compile", x).is_leaf:
            pattern.append((position, None, x))
        # An eager tensor may have a history, which only `_call` keeps.
        elif (
            isinstance(x, Layer)
            and not isinstance(x, SessionBound)
            and isinstance(node_type := NODE_TYPES[type(x)], RegisteredType)
        ):
            children, static = node_type.flatten(x)
            if [*map(type, children)] != [TypedTensor]:
                return None
            pattern.append((position, children[0]._spec, _LayerLike(node_type, static)))
        else:
            return None
    return pattern


@final
class Compiled(Fusing, Generic[_P, _R_co]):
    """A function that is traced once for each kind of arguments, and then runs fused.

    `tn.compile` gives one. It is called as the function is.
    """

    def __init__(self, f: Callable[_P, _R_co]) -> None:
        check_callable("compile", f)
        functools.update_wrapper(self, f, updated=())
        self._f = f
        self._name: str = getattr(f, "__name__", type(f).__name__)
        self._entries: BoundedCache[Hashable, _Entry] = BoundedCache(_MAX_TRACES)
        self._fixes_keys = False
        self._last: tuple[Any, ...] = _NO_CALL
        self._gradients: dict[Hashable, Compiled[..., Any]] = {}

    def __call__(self, *arguments: _P.args, **options: _P.kwargs) -> _R_co:
        """The function's result. The first call with new shapes or dtypes traces it."""
        # A call like the last one skips _call and Prepared.run, which would be most of the cost
        # of a small function.
        session: Any
        count, kind, backend, registrations, pattern, guards, kernel, specs, structure = self._last
        if (
            len(arguments) != count
            or options
            or type(session := arguments[-1]) is not kind
            or session._backend is not backend
            or registrations != Backend._registrations
            or session._closed
            or (guards and broken_guard(guards))
        ):
            return self._call(*arguments, **options)
        device, run = session._device, [kernel]
        for position, spec, fixed in pattern:
            x = arguments[position]
            if type(fixed) is _LayerLike:
                x = fixed.opened(x)
            if type(x) is TypedTensor and x._spec == spec and x._owner == device:
                run.append(x._data)
            elif x is not fixed:
                return self._call(*arguments, **options)
        try:
            storages = quiet().run(*run)
        except Exception as error:
            raise as_failure(self._name, error)  # noqa: B904 - it chains the cause
        result: Any
        if structure is None:
            result = _new(TypedTensor)
            result._data, result._spec, result._owner = storages[0], specs[0], device
        else:
            result = trees.unflatten(
                structure, map(wrap_storage, storages, specs, repeat(device)), session
            )
        return result  # type: ignore[no-any-return]

    @keeps_history
    def _call(self, /, *arguments: object, **options: object) -> _R_co:
        given, session = split_session("compile", arguments)
        entry, operands = self._entry(given, options, session)
        operands += entry.captured
        results = session.apply_custom_call(entry.traced, *operands)
        if entry.pattern is not None and (prepared := session._kernel_of(entry.traced)):
            self._last = (
                len(arguments),
                type(session),
                prepared.backend,
                Backend._registrations,
                entry.pattern,
                entry.guards,
                prepared.kernel,
                prepared.results,
                entry.structure,
            )
        result: _R_co = trees.unflatten(entry.structure, results, session)
        return result

    def _transformed(self, transform: Callable[..., Any], *options: object) -> Any:
        if (key := (transform, *options)) not in self._gradients:
            # It shares these traces, but a reference back to this object would be a cycle.
            twin = Compiled(self._f)
            twin._entries = self._entries
            plain = like_f(self._f, lambda *arguments, **keywords: twin(*arguments, **keywords))
            self._gradients[key] = Compiled(transform(plain, *options))
        return self._gradients[key]

    def explain(self, *arguments: _P.args, **options: _P.kwargs) -> str:
        """The program that these arguments would run, in print. Each `fused[...]` is one kernel."""
        given, session = split_session("explain", arguments)
        return listing(self._name, self._entry(given, options, session)[0].traced.fused.program)

    def _entry(
        self, given: Sequence[object], options: Mapping[str, object], session: BackendSession
    ) -> tuple[_Entry, list[Tensor]]:
        if self._fixes_keys:
            return self._found_or_traced(given, options, session, True)
        find = functools.partial(self._found_or_traced, given, options, session)
        self._fixes_keys, found = fixing_keys_if_needed(find, (given, options))
        return found

    def _found_or_traced(
        self,
        given: Sequence[object],
        options: Mapping[str, object],
        session: BackendSession,
        fixes_keys: bool,
    ) -> tuple[_Entry, list[Tensor]]:
        tensors: list[Tensor] = []
        key: list[object] = [session.device]
        if options:
            key += options
        for value in (*given, *map(options.get, sorted(options))) if options else given:
            if type(value) is TypedTensor:
                tensors.append(value)
                key.append(value._spec)
            else:
                argument = Argument("compile", value, fixes_keys)
                tensors += argument.operands(session)
                key.append(argument.key())
        try:
            entry = self._entries.get(tuple(key))
        except TypeError as error:
            raise InvalidArgumentError(
                f"compile: arguments that are not tensors are fixed in the trace of {self._name}, "
                f"and must be hashable: {error}"
            ) from None
        if entry is not None:
            if not (entry.guards and broken_guard(entry.guards)):
                return entry, tensors
            # Traces for other shapes would keep the replaced tensors alive.
            self._last = _NO_CALL
            for stale, other in self._entries.copy().items():
                if broken_guard(other.guards):
                    self._entries.pop(stale, None)
        with planning, collector_paused():
            program, structure = trace_call(
                "compile", self._f, given, options, session.device, fixes_keys, session
            )
            guards = guards_of_call(self._f, [*given, *options.values()])
            entry = _Entry(self._name, program, structure, guards)
        if not options and not entry.captured:
            entry.pattern = _pattern(given)
        # A tensor of an enclosing transform is a new one at each call.
        if not any(isinstance(x._owner, Trace) for x in entry.captured):
            self._entries.put(tuple(key), entry)
        return entry, tensors

    @overload
    def __get__(self, instance: None, owner: type, /) -> Self: ...
    @overload
    def __get__(
        self: Compiled[Concatenate[_Self, _Q], _R], instance: _Self, owner: type, /
    ) -> Callable[_Q, _R]: ...
    def __get__(self, instance: object, owner: type | None = None, /) -> Any:
        return self if instance is None else functools.partial(self, instance)  # type: ignore[arg-type]

    def __reduce__(self) -> str | tuple[object, ...]:
        # As a decorator this has taken the function's name, under which pickle would look for it.
        name = getattr(self._f, "__qualname__", "")
        module: object = sys.modules.get(getattr(self._f, "__module__", ""))
        found: object = functools.reduce(
            lambda x, part: getattr(x, part, None), name.split("."), module
        )
        return name if found is self else (compile, (self._f,))

    def __repr__(self) -> str:
        return f"<compiled {self._name}>"


def compile(f: Callable[_P, _R]) -> Compiled[_P, _R]:
    """`f(x, ..., session)`, with its ops simplified and fused into few kernels.

    `f` runs once for each combination of shapes, dtypes and arguments that are not tensors; later
    calls replay what it did. It runs again if a tensor that it reads from outside is replaced.
    A new shape reuses the machine code. `f` cannot read a tensor's value: branch and loop on
    values with `cond`, `while_loop` and `scan`.
    """
    return Compiled(f)
