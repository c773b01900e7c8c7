"""A whole program as a few native sequences of kernels.

Each stretch of steps that are views or generated kernels is rehearsed once for its operands'
strides. From then on views cost nothing, intermediates lie in one arena, and one call runs it all.
Other steps, such as a sort or a decomposition of a matrix, run between the stretches as usual.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tenferro_kernels.arena import Lifetime, place
from tenferro_kernels.llvm.workers import KEEP_GIL
from tenferro_kernels.planning import per_layout, result_strides
from tenferro_typed.backend import Backend, Kernel, replay
from tenferro_typed.dtypes import uint8
from tenferro_typed.primitive import Call
from tenferro_typed.program import Equation, Program, Routine, Var, decompose, inlined
from tenferro_typed.spec import TensorSpec
from tenferro_typed.values import Array

from ..native.workers import shared_workers
from ..pool import ALIGNMENT
from .machine import Launch, Machine
from .rehearsal import VIEWS, Place, Script, rehearse
from .table import generated_kernel

# Python gets a turn between stretches, for Ctrl-C, and planning an arena stays quick.
_MAX_STEPS = 500


def routine_kernel(machine: Machine, backend: Backend, program: Program) -> Kernel:
    """The kernel that runs a program."""

    def is_native(call: Call) -> bool:
        filled = all(spec.size for spec in (*call.operands, *call.results))
        return filled and (call.primitive in VIEWS or bool(generated_kernel(machine, call)))

    def opened(call: Call) -> Program | None:
        if call.primitive.decomposition is None:
            return None
        whole = not isinstance(call.primitive, Routine) and (
            is_native(call) or backend.kernel(call)
        )
        return None if whole else decompose(call)

    program = inlined(program, opened)
    runs = itertools.groupby(program.equations, lambda equation: is_native(equation.call))
    pieces = [(native, piece) for native, run in runs for piece in _pieces(list(run))]
    if [native for native, _ in pieces] == [True]:
        return _stretch_kernel(machine, backend, program)
    needed = set(program.outputs)
    equations: list[Equation] = []
    for native, piece in reversed(pieces):
        equations += [_gathered(piece, needed, program)] if native else piece[::-1]
        needed.update(var for equation in piece for var in equation.inputs)
    return replay(
        _Stretches(machine, backend), program._replace(equations=tuple(reversed(equations)))
    )


def _pieces(equations: list[Equation]) -> Iterator[list[Equation]]:
    return (equations[at : at + _MAX_STEPS] for at in range(0, len(equations), _MAX_STEPS))


def _gathered(piece: list[Equation], needed: set[Var], whole: Program) -> Equation:
    """A stretch as one equation, whose outputs are what later steps need."""
    written = [var for equation in piece for var in equation.outputs]
    read = dict.fromkeys(var for equation in piece for var in equation.inputs)
    for var in written:
        read.pop(var, None)
    constants = {var: whole.constants[var] for var in read if var in whole.constants}
    inputs = tuple(var for var in read if var not in constants)
    outputs = tuple(var for var in written if var in needed)
    routine = _Stretch("stretch", Program(inputs, constants, tuple(piece), outputs))
    specs = (tuple(var.spec for var in side) for side in (inputs, outputs))
    return Equation(Call(routine, next(specs), {}, next(specs)), inputs, outputs)


class _Stretch(Routine):
    """Views and generated kernels alone. The body of a loop or branch may hold anything."""

    __slots__ = ()


class _Stretches(Backend):
    """The backend for a program that has been cut into stretches and other steps."""

    def __init__(self, machine: Machine, backend: Backend) -> None:
        self._machine, self._backend = machine, backend

    def kernel(self, call: Call) -> Kernel | None:
        if isinstance(call.primitive, _Stretch):
            return _stretch_kernel(self._machine, self._backend, call.primitive.program)
        return self._backend.kernel(call)


def _stretch_kernel(machine: Machine, backend: Backend, program: Program) -> Kernel:
    # A fault needs the step's own kernel, to raise its error or take its slower path.
    stepwise = functools.cache(lambda: replay(backend, program))
    inputs = len(program.inputs)

    def plan(*arrays: Array) -> Kernel:
        script = rehearse(machine, program, [x.strides for x in arrays])
        kept = list(dict.fromkeys(at.buffer for at, _ in script.outputs if at.buffer >= inputs))
        launch, arena = _sequence(machine, script, inputs, kept)
        specs = [script.allocations[buffer - inputs] for buffer in kept]
        allocators = [
            machine.allocator(spec) for spec in (*specs, arena)[: len(specs) + bool(arena.size)]
        ]
        results = _results(backend, program, script, dict(zip(kept, specs, strict=True)))

        def run(*operands: Array) -> object:
            made = [allocate() for allocate in allocators]
            if launch(*operands, *made):
                return stepwise()(*operands)
            return made[: len(kept)] if results is None else results(operands, made)

        return run

    return per_layout(plan)


def _sequence(
    machine: Machine, script: Script, inputs: int, kept: list[int]
) -> tuple[Launch, TensorSpec]:
    """The launch of the inputs, the `kept` buffers and an arena for the rest, and that arena."""
    slots = {buffer: slot for slot, buffer in enumerate((*range(inputs), *kept))}
    starts, size = _arena(script, inputs, kept)
    plans = [plan for plan, _ in script.launches]
    helpers = max((int(plan[3]) for plan in plans), default=KEEP_GIL)
    words = [shared_workers().sequence, len(plans), len(plans), min(helpers, 0), 0]
    words.append(max((len(places) for _, places in script.launches), default=0))
    for plan, places in script.launches:
        words += (plan.__array_interface__["data"][0], len(places))
        for buffer, offset in places:
            if buffer in starts:
                words += (len(slots), starts[buffer] + offset)
            else:
                words += (slots.get(buffer, buffer), offset)
    # The words hold the addresses of the other plans, so those must live as long.
    whole = np.array(words, np.int64).view(_Plans)
    whole.parts = plans
    return machine.bound(whole, helpers), TensorSpec((size,), uint8)


def _arena(script: Script, inputs: int, kept: list[int]) -> tuple[dict[int, int], int]:
    """Where each intermediate buffer begins, and the size of them all."""
    last = {at.buffer: step for step, (_, places) in enumerate(script.launches) for at in places}
    lifetimes: list[Lifetime] = []
    homes: dict[int, int] = {}
    for step, (_, places) in enumerate(script.launches):
        for buffer, _ in places:
            if buffer < inputs or buffer in homes or buffer in kept:
                continue
            spec = script.allocations[buffer - inputs]
            lifetime = Lifetime(spec.size * spec.dtype.itemsize, step, last[buffer])
            # An output takes over from an operand that is read here alone, and for the last time.
            reusable = script.overwritable.get(step, ()) if buffer == places[-1].buffer else ()
            for old, offset in map(places.__getitem__, reusable):
                alone = sum(at.buffer == old for at in places) == 1
                if old in homes and last[old] == step and alone and not offset:
                    homes[buffer] = home = homes[old]
                    lifetimes[home] = lifetimes[home]._replace(last=lifetime.last)
                    break
            else:
                homes[buffer] = len(lifetimes)
                lifetimes.append(lifetime)
    offsets, size = place(lifetimes, ALIGNMENT)
    return {buffer: offsets[home] for buffer, home in homes.items()}, size


class _Plans(np.ndarray[tuple[int], np.dtype[np.int64]]):
    parts: list[Array]


def _results(
    backend: Backend, program: Program, script: Script, kept: dict[int, TensorSpec]
) -> Callable[[Sequence[Array], list[Array]], list[Array]] | None:
    """How outputs come from the operands and kept buffers, or `None` if they are those buffers."""
    pairs = list(zip(program.outputs, script.outputs, strict=True))
    whole = [(spec, (Place(buffer, 0), result_strides(spec))) for buffer, spec in kept.items()]
    if [(var.spec, output) for var, output in pairs] == whole:
        return None
    # An output that is a view of an operand or a constant is made again, which moves no data.
    passed = tuple(var for var, (at, _) in pairs if at.buffer not in kept)
    pass_through = replay(backend, program._replace(outputs=passed).pruned())
    slots = {buffer: slot for slot, buffer in enumerate(kept)}
    views = [
        (var.spec.shape, var.spec.dtype.numpy, slots.get(at.buffer), at.offset, strides)
        for var, (at, strides) in pairs
    ]

    def results(operands: Sequence[Array], made: list[Array]) -> list[Array]:
        others = iter(pass_through(*operands) if passed else ())
        return [
            next(others) if slot is None else np.ndarray(shape, dtype, made[slot], offset, strides)
            for shape, dtype, slot, offset, strides in views
        ]

    return results
