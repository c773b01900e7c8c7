"""Steps as the instructions that the native runner reads."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tenferro_kernels.llvm.runner import FIRST_ARRAY, ZERO, Instruction, Opcode, RunnerHeader
from tenferro_kernels.llvm.workers import KEEP_GIL, LaunchHeader
from tenferro_typed.values import Array

from ..native.addresses import kernel_address
from ..native.workers import shared_workers
from .builder import WORK_PER_THREAD
from .lifetimes import Lifetimes
from .schedule import (
    Attempt,
    Branch,
    Buffer,
    Cursor,
    ForeignCall,
    Launch,
    Loop,
    ParallelLoop,
    PythonCall,
    Schedule,
    Step,
    View,
)

# The work of reading one word of a loop's instructions, which is all that tiny steps cost.
_WORK_PER_WORD = 10


class Stop(NamedTuple):
    """What Python does when the runner stops at an instruction, and where it then goes on."""

    call: PythonCall
    resume: int


def address_of(x: Array) -> int:
    """Where an array's first element is."""
    return x.ctypes.data


def launch_words(step: Launch) -> list[int]:
    """The whole plan of a generated kernel."""
    words = step.words.tolist() if isinstance(step.words, np.ndarray) else step.words
    return [kernel_address(*step.code), *step.header, *words]


class Assembler:
    """The runner's plan for some steps. It is to be given `arrays`, and then any arena."""

    def __init__(
        self, arrays: Sequence[Buffer], arena: Mapping[Buffer, int], constants: list[object]
    ) -> None:
        self.words: list[int] = []
        self.stops: dict[int, Stop] = {}
        self.constants = constants
        """What the words hold addresses of, which must live as long."""
        self.helpers = KEEP_GIL
        """The most that any step wants."""
        self.blas_threads: int | None = None
        self._arrays = len(arrays) + bool(arena)
        self.registers = FIRST_ARRAY + self._arrays
        self._places = {buffer: (n, 0) for n, buffer in enumerate(arrays, FIRST_ARRAY)}
        self._places.update((buffer, (self.registers - 1, at)) for buffer, at in arena.items())
        self._work = self._most_operands = 0

    def place(self, view: View | int) -> tuple[int, int]:
        """The register and the offset that add up to a view's address, or to an integer."""
        if isinstance(view, int):
            return ZERO, view
        buffer = view.buffer
        if buffer not in self._places:
            if buffer.within is not None:
                self._places[buffer] = self.place(buffer.within)
            else:
                assert isinstance(buffer.contents, np.ndarray)
                self._places[buffer] = self._place_constant(buffer.contents)
        register, offset = self._places[buffer]
        return register, offset + view.offset

    def _place_constant(self, x: Array) -> tuple[int, int]:
        self.constants.append(x)
        return ZERO, address_of(x)

    def plan(self, steps: Sequence[Step]) -> list[int]:
        """The whole plan that runs steps in the calling thread."""
        self._add(steps)
        self.helpers = max(self.helpers, 0 if self._work > WORK_PER_THREAD else KEEP_GIL)
        header = LaunchHeader(tasks=1, grain=1, helpers=min(self.helpers, 0), work=0, stretches=1)
        return [shared_workers().run, *header, *self._finished(0)]

    def launch_plan(self, step: Launch | ParallelLoop) -> list[int]:
        """The whole plan of one launch."""
        self.helpers = max(self.helpers, step.header.helpers)
        self._work += step.header.work
        if isinstance(step, Launch):
            return launch_words(step)
        self.blas_threads = step.blas_threads or self.blas_threads
        arrays = [Buffer() for _ in step.views]
        arena, size = Lifetimes(step.body).arena({view.buffer for view in step.views})
        inner = Assembler(arrays, arena, self.constants)
        task = inner._new_register()
        for cursor, array in zip(step.cursors, arrays, strict=True):
            inner._move(cursor, inner._places[array], task)
        inner._add(step.body)
        return [shared_workers().batch, *step.header, *inner._finished(size)]

    def _finished(self, arena_bytes: int) -> list[int]:
        self._emit(Opcode.END)
        header = RunnerHeader(self._arrays, self.registers, self._most_operands, arena_bytes)
        return [*header, *self.words]

    def _new_register(self) -> int:
        self.registers += 1
        return self.registers - 1

    def _emit(
        self,
        opcode: Opcode,
        operands: Sequence[tuple[int, int]] = (),
        target: int = 0,
        extra: Sequence[int] = (),
    ) -> int:
        """Add an instruction, and give its position."""
        position = len(self.words)
        following = position + len(Instruction._fields) + 2 * len(operands) + len(extra)
        self.words += Instruction(opcode, target, len(operands), following)
        for operand in operands:
            self.words += operand
        self.words += extra
        self._most_operands = max(self._most_operands, len(operands))
        return position

    def _land(self, jump: int) -> None:
        """Have an earlier jump go to the next instruction."""
        self.words[jump + Instruction._fields.index("target")] = len(self.words)

    def _move(self, cursor: Cursor, start: tuple[int, int], counter: int) -> None:
        self._places[cursor] = (register := self._new_register()), 0
        self._emit(Opcode.MOVE, (start, (counter, 0)), register, (cursor.mask, cursor.stride))

    def _add(self, steps: Iterable[Step]) -> list[int]:
        """Add steps, and give the positions of those that may fault."""
        faults = []
        for step in steps:
            match step:
                case Launch() | ParallelLoop():
                    tables = step.tables if isinstance(step, Launch) else ()
                    places = [*map(self._place_constant, tables), *map(self.place, step.views)]
                    faults.append(self._emit(Opcode.LAUNCH, places, extra=self.launch_plan(step)))
                case ForeignCall():
                    self._emit(Opcode.CALL, list(map(self.place, step.arguments)), step.function)
                    if step.status is not None:
                        faults.append(self._emit(Opcode.CHECK, [self.place(step.status)]))
                case PythonCall():
                    self._stop_for(step, [self._emit(Opcode.STOP)])
                case Attempt():
                    self._stop_for(step.fallback, self._add(step.steps))
                case Branch():
                    to_false = self._emit(Opcode.JUMP_UNLESS, [self.place(step.predicate)])
                    self._add(step.on_true)
                    to_end = self._emit(Opcode.JUMP_IF_ZERO, [(ZERO, 0)])
                    self._land(to_false)
                    self._add(step.on_false)
                    self._land(to_end)
                case Loop():
                    self._add_loop(step)
        return faults

    def _stop_for(self, call: PythonCall, positions: Sequence[int]) -> None:
        for view in (*call.operands, *call.results):
            self.place(view)
        stop = Stop(call._replace(kernel=functools.cache(call.kernel)), len(self.words))
        self.stops.update(dict.fromkeys(positions, stop))

    def _add_loop(self, loop: Loop) -> None:
        counter, self.helpers = self._new_register(), max(self.helpers, 0)
        self._emit(Opcode.MOVE, [(ZERO, 0)] * 2, counter, (0, 0))
        # Cursors move before the test, so that after the loop they are at the last carry.
        top = len(self.words)
        for cursor in loop.cursors:
            assert cursor.within is not None
            self._move(cursor, self.place(cursor.within), counter)
        if isinstance(loop.repeats, Schedule):
            self._add(loop.repeats.steps)
            leave = self._emit(Opcode.JUMP_UNLESS, list(map(self.place, loop.repeats.results)))
        else:
            leave = self._emit(Opcode.JUMP_IF_ZERO, [(counter, -loop.repeats)])
        self._add(loop.body)
        self._emit(Opcode.REPEAT, (), top, (counter, _WORK_PER_WORD * (len(self.words) - top)))
        self._land(leave)
