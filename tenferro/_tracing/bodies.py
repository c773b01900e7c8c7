"""Bodies of control flow and of compiled functions: closing one, and deriving others from it."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

from tenferro_typed.primitives.blocks import CopyTable, ProductTable
from tenferro_typed.primitives.control import Body
from tenferro_typed.program import Program, Routine, Var
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor, host_tensor
from tenferro_typed.tensor_base import HOST

from .programs import Tracing

_Item = TypeVar("_Item")

Flags: TypeAlias = tuple[bool, ...]


def closed(op: str, programs: Sequence[Program]) -> tuple[list[Body], list[Tensor]]:
    """Programs as bodies, and what any of them captured, which each takes as its last inputs.

    A program equal to a recent one gives the same body, and so finds its kernels and derivatives.
    """
    captured = {id(x): x for each in programs for x in each.constants.values() if not _stays(x)}
    bodies = []
    for program in programs:
        lifted = {id(x): var for var, x in program.constants.items()}
        extra = (lifted.get(key) or Var(x.spec) for key, x in captured.items())
        # A scalar may be a view of a large array, or of one that its owner will write.
        kept = ((var, x) for var, x in program.constants.items() if _stays(x))
        constants = {var: host_tensor(x._data.copy(), x.dtype) for var, x in kept}
        body = _body(op, program._replace(inputs=(*program.inputs, *extra), constants=constants))
        bodies.append(
            _slot(_contents(body.program)).setdefault(op, body) if body.reusable else body
        )
    return bodies, list(captured.values())


def _stays(x: Tensor) -> bool:
    return x._owner == HOST and not x.shape


def _body(name: str, program: Program) -> Body:
    params = (value for each in program.equations for value in each.call.params.values())
    reusable = all(map(_is_plain, params)) and all(map(_stays, program.constants.values()))
    return Body(name, program, reusable=reusable)


def _is_plain(value: object) -> bool:
    """Whether a parameter is sure to refer to no tensor, as a user's function might."""
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    if isinstance(value, Body):
        return value.reusable
    return value is None or isinstance(value, int | float | str | type | CopyTable | ProductTable)


def _contents(program: Program) -> Hashable:
    written = (var for equation in program.equations for var in equation.outputs)
    every = itertools.chain(program.inputs, program.constants, written)
    place = {var: number for number, var in enumerate(every)}.__getitem__
    return (
        tuple([var.spec for var in program.inputs]),
        tuple([(x._spec, x._data.tobytes()) for x in program.constants.values()]),
        tuple(map(place, program.outputs)),
        *[
            (call.primitive, *call.params.items(), *map(place, inputs))
            for call, inputs, _ in program.equations
        ],
    )


@functools.lru_cache(maxsize=128)
def _slot(contents: Hashable) -> dict[str, Body]:
    return {}


def remembered(body: Routine, key: Hashable, make: Callable[[], _Item]) -> _Item:
    """What `make` gives, kept with a body under `key`."""
    if not isinstance(body, Body):
        return make()
    found: _Item | None = body.derived.get(key)
    if found is None:
        body.derived.put(key, found := make())
    return found


def derived(
    body: Routine,
    key: Hashable,
    function: Callable[..., Sequence[Tensor | None]],
    specs: Sequence[TensorSpec],
) -> tuple[Body, Flags]:
    """`traced_body`, once for each `key` of the body that it comes from."""
    return remembered(body, key, lambda: traced_body(body.name, function, specs))


def traced_body(
    name: str, function: Callable[..., Sequence[Tensor | None]], specs: Sequence[TensorSpec]
) -> tuple[Body, Flags]:
    """`function(session, *tensors)` as a body of its results that are not `None`, and which are."""
    present: list[bool] = []

    def flat(*arguments: Any) -> list[Tensor]:
        results = function(*arguments)
        present.extend(flags_of(results))
        return [y for y in results if y is not None]

    with Tracing(name) as tracing:
        return _body(name, tracing.record(flat, specs).pruned()), tuple(present)


def input_specs(body: Routine) -> list[TensorSpec]:
    """The spec of each operand."""
    return [var.spec for var in body.program.inputs]


def output_specs(body: Routine) -> list[TensorSpec]:
    """The spec of each result."""
    return [var.spec for var in body.program.outputs]


def flags_of(entries: Iterable[object]) -> Flags:
    """Which entries are not `None`."""
    return tuple(entry is not None for entry in entries)


def either(first: Sequence[bool], second: Sequence[bool]) -> Flags:
    """Where one flag or the other is set."""
    return tuple(a or b for a, b in zip(first, second, strict=True))


def filter_list(entries: Sequence[_Item], flags: Sequence[bool]) -> list[_Item]:
    """The entries whose flags are set."""
    return [entry for entry, flag in zip(entries, flags, strict=True) if flag]


def expand_list(entries: Iterable[_Item], flags: Sequence[bool]) -> list[_Item | None]:
    """The next entry for each flag that is set, and `None` for each other."""
    remaining = iter(entries)
    return [next(remaining) if flag else None for flag in flags]


def propagate_flags(flags: Flags, carries: int, step: Callable[[Flags], Flags]) -> Flags:
    """`flags`, with each of the first `carries` set that any number of steps would set."""
    while True:
        carried = either(flags[:carries], step(flags)[:carries])
        if carried == flags[:carries]:
            return flags
        flags = carried + flags[carries:]
