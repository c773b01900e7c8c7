"""`compile`, and the function that it gives."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, Self, TypeVar, final, overload

import numpy as np

from tenferro_typed.backend import KernelSession
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.program import Program
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import HOST, Trace

from .._tracing import trees
from .._tracing.arguments import Argument
from .._tracing.boundary import check_callable, split_session
from .._tracing.listing import listing
from .._tracing.programs import trace_call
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


class _Entry(NamedTuple):
    traced: Traced
    taped: Traced
    """What reverse mode runs in its place."""
    captured: list[Tensor]
    """Operands after the arguments' own: what the function captured, unless it is on the host."""
    structure: trees.Structure


def _fixed_key(leaf: object) -> Hashable:
    if type(leaf) is TypedTensor:
        return leaf._spec
    # 1, 1.0 and True are equal, and so are 0.0 and -0.0, but NaN is not even equal to itself.
    return type(leaf), repr(leaf) if isinstance(leaf, float | complex | np.generic) else leaf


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
        self._entries: dict[Hashable, _Entry] = {}

    def __call__(self, *arguments: _P.args, **options: _P.kwargs) -> _R_co:
        """The function's result. The first call with new shapes or dtypes traces it."""
        given, session = split_session("compile", arguments)
        (traced, taped, captured, structure), tensors = self._entry(given, options, session)
        if isinstance(session, KernelSession):
            results = traced.run(session, *tensors, *captured)
        elif isinstance(session, Tape):
            results = call(taped, [*tensors, *captured], session)
            results = results[: len(traced.plain.program.outputs)]
        else:
            results = call(traced, [*tensors, *captured], session)
        result: _R_co = trees.unflatten(structure, results)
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
            key += (names := sorted(options))
        for value in (*given, *map(options.get, names)) if options else given:
            if type(value) is TypedTensor:
                tensors.append(value)
                key.append(value._spec)
            else:
                argument = Argument("compile", value)
                tensors += argument.tensors
                key.append((argument.structure, *map(_fixed_key, argument.leaves)))
        try:
            entry = self._entries.get(tuple(key))
        except TypeError as error:
            raise InvalidArgumentError(
                f"compile: arguments that are not tensors are fixed in the trace of {self._name}, "
                f"and must be hashable: {error}"
            ) from None
        if entry is None:
            entry = self._traced(*trace_call("compile", self._f, given, options, session.device))
            # A tensor of an enclosing transform is a new one at each call.
            if not any(isinstance(x._owner, Trace) for x in entry.captured):
                for oldest in list(self._entries)[: -_MAX_TRACES + 1]:
                    self._entries.pop(oldest, None)
                self._entries[tuple(key)] = entry
        return entry, tensors

    def _traced(self, program: Program, structure: trees.Structure) -> _Entry:
        lifted = {var: x for var, x in program.constants.items() if x._owner != HOST}
        constants = {var: x for var, x in program.constants.items() if var not in lifted}
        program = program._replace(inputs=(*program.inputs, *lifted), constants=constants)
        traced = Traced(self._name, program)
        return _Entry(traced, keeping(traced), list(lifted.values()), structure)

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
    calls replay what it did. A new shape reuses the machine code. `f` cannot read a tensor's
    value: branch and loop on values with `cond`, `while_loop` and `scan`.
    """
    return Compiled(f)
