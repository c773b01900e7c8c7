"""`compile`, and the function that it gives."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, final, overload

from tenferro_typed.backend import Backend, KernelSession, _failure
from tenferro_typed.bounded_cache import BoundedCache
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.program import Program
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import HOST, Trace
from tenferro_typed.values import quiet

from .._tracing import trees
from .._tracing.arguments import Argument
from .._tracing.boundary import check_callable, split_session
from .._tracing.captures import Guard, broken_guard
from .._tracing.collector import collector_paused
from .._tracing.listing import listing
from .._tracing.programs import guards_of_call, trace_call
from ..ad._opaque import call
from ..ad._tape import Tape
from .keeping import keeping
from .traced import Traced

_P = ParamSpec("_P")
_Q = ParamSpec("_Q")
_R = TypeVar("_R")
_R_co = TypeVar("_R_co", covariant=True)
_Self = TypeVar("_Self")

_MAX_TRACES = 256
_new = object.__new__


class _Entry:
    """The trace for one kind of arguments."""

    __slots__ = ("captured", "direct", "guards", "structure", "taped", "traced")

    def __init__(
        self, name: str, program: Program, structure: trees.Structure, guards: list[Guard]
    ) -> None:
        lifted = {var: x for var, x in program.constants.items() if x._owner != HOST}
        constants = {var: x for var, x in program.constants.items() if var not in lifted}
        program = program._replace(inputs=(*program.inputs, *lifted), constants=constants)
        self.traced = Traced(name, program)
        # What reverse mode runs in its place.
        self.taped = keeping(self.traced)
        # Operands after the arguments' own: what the function captured, unless it is on the host.
        self.captured = list(lifted.values())
        self.structure, self.guards = structure, guards
        # The backend that last ran it, the kernel and the result's spec, if there is one result.
        self.direct: tuple[Backend | None, Any, Any] = (None, None, None)


@final
class Compiled(Generic[_P, _R_co]):
    """A function that is traced once for each kind of arguments, and then runs fused.

    `tn.compile` gives one. It is called as the function is.
    """

    def __init__(self, f: Callable[_P, _R_co]) -> None:
        check_callable("compile", f)
        functools.update_wrapper(self, f, updated=())
        self._f = f
        self._name: str = getattr(f, "__name__", type(f).__name__)
        self._entries: BoundedCache[Hashable, _Entry] = BoundedCache(_MAX_TRACES)

    def __call__(self, *arguments: _P.args, **options: _P.kwargs) -> _R_co:
        """The function's result. The first call with new shapes or dtypes traces it."""
        # Tensors in, one tensor out, on a backend's own session: this is _call, _entry and
        # Prepared.run unrolled, since they would be most of the cost of a small function.
        given: list[Any] = [*arguments]
        if options or not given or type(session := given.pop()) is not KernelSession:
            return self._call(arguments, options)
        device = session._device
        key, storages = [device], []
        for x in given:
            if type(x) is not TypedTensor or x._owner != device:
                return self._call(arguments, options)
            key.append(x._spec)  # type: ignore[arg-type]
            storages.append(x._data)
        entry = self._entries.get(tuple(key))
        if entry is None or session._closed or (entry.guards and broken_guard(entry.guards)):
            return self._call(arguments, options)
        backend, kernel, spec = entry.direct
        if backend is not session._backend:
            return self._call(arguments, options)
        result: Any = _new(TypedTensor)
        try:
            (result._data,) = quiet().run(kernel, *storages)
        except Exception as error:
            raise _failure(self._name, error)  # noqa: B904 - _failure chains the cause
        result._spec = spec
        result._owner = device
        return result  # type: ignore[no-any-return]

    def _call(self, arguments: Sequence[object], options: Mapping[str, object]) -> _R_co:
        given, session = split_session("compile", arguments)
        entry, operands = self._entry(given, options, session)
        operands += entry.captured
        results: Sequence[Tensor]
        if isinstance(session, KernelSession):
            prepared = entry.traced.prepared(session)
            if entry.structure is None and not entry.captured:
                entry.direct = prepared.backend, prepared.kernel, prepared.results[0]
            results = prepared.run(operands)
        elif isinstance(session, Tape):
            results = call(entry.taped, operands, session)
            results = results[: len(entry.traced.plain.program.outputs)]
        else:
            results = call(entry.traced, operands, session)
        result: _R_co = trees.unflatten(entry.structure, results)
        return result

    def explain(self, *arguments: _P.args, **options: _P.kwargs) -> str:
        """The program that these arguments would run, in print. Each `fused[...]` is one kernel."""
        given, session = split_session("explain", arguments)
        return listing(self._name, self._entry(given, options, session)[0].traced.fused.program)

    def _entry(
        self, given: Sequence[object], options: Mapping[str, object], session: BackendSession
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
                argument = Argument("compile", value)
                tensors += argument.tensors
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
            for stale, other in self._entries.copy().items():
                if broken_guard(other.guards):
                    self._entries.pop(stale, None)
        with collector_paused():
            program, structure = trace_call("compile", self._f, given, options, session.device)
            guards = guards_of_call(self._f, [*given, *options.values()])
            entry = _Entry(self._name, program, structure, guards)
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
