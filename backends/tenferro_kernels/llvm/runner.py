"""The runner: a native loop over instructions, which takes a schedule from start to end.

Its state is a frame of int64 registers. An instruction's operands are each a register plus an
offset. At a fault, or a step that is Python's, the runner notes its position in the frame and
returns; Python sets another position and calls it again.

A plan is a `RunnerHeader` and then instructions. Each of those is an `Instruction`, two words for
each operand, and the extra words that its opcode takes.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, NamedTuple

from ..layout import Field
from .builder import Function, Variable, Word, module
from .target import Target
from .workers import count_work, worker_functions

POSITION, ZERO, FIRST_ARRAY = range(3)
"""Registers. The address of each array follows, and after those come counters and cursors."""

# A function ignores arguments past its own, so one signature serves every foreign call.
_MAX_ARGUMENTS = 16


class RunnerHeader(NamedTuple, Generic[Field]):
    """The first words of a plan."""

    arrays: Field
    registers: Field
    most_operands: Field
    arena_bytes: Field
    """In a batch, the size of the last array, which each thread makes for itself."""


class Opcode(enum.IntEnum):
    """What an instruction does."""

    LAUNCH = enum.auto()
    """Run the plan in the extra words on the operands, and stop if it faults."""
    CALL = enum.auto()
    """Call the C function at `target` with the operands."""
    CHECK = enum.auto()
    """Stop unless the int32 at the operand is zero."""
    MOVE = enum.auto()
    """Set register `target` to `start + (counter & mask) * stride`: two operands, two extras."""
    JUMP_IF_ZERO = enum.auto()
    """Go to `target` if the operand is zero."""
    JUMP_UNLESS = enum.auto()
    """Go to `target` unless the bool at the operand is true."""
    REPEAT = enum.auto()
    """Go back to `target`. The extras are a register to add 1 to, and the iteration's work."""
    STOP = enum.auto()
    END = enum.auto()


class Instruction(NamedTuple, Generic[Field]):
    """The first words of an instruction. Positions count words from the first instruction."""

    opcode: Field
    target: Field
    operands: Field
    following: Field


def _execute() -> Function:
    f = Function("internal i64 @execute(ptr noalias %plan, ptr %frame, ptr %caller)")
    header, code = f.fields("%plan", RunnerHeader)
    # The word before a kernel's operands points to the caller.
    cells = f.value(f"alloca i64, i64 {header.most_operands + (1 + _MAX_ARGUMENTS)}")
    f.do(f"store ptr %caller, ptr {cells}")
    operands, position = f.moved(cells, 1, "i64"), Variable(f, f.word_at("%frame", POSITION))
    with f.repeat() as stopped:
        instruction, places = f.fields(f.moved(code, position.get(), "i64"), Instruction)
        with f.loop(0, instruction.operands) as number:
            base = f.word_at("%frame", f.word_at(places, number * 2))
            f.set_word(operands, number, base + f.word_at(places, number * 2 + 1))
        extra, onward = f.moved(places, instruction.operands * 2, "i64"), f.label()
        following, labels = Variable(f, instruction.following), {x: f.label() for x in Opcode}
        cases = " ".join(f"i64 {opcode.value}, label %{label}" for opcode, label in labels.items())
        f.do(f"switch i64 {instruction.opcode}, label %{stopped} [{cases}]")

        @contextmanager
        def case(opcode: Opcode) -> Iterator[None]:
            f.do(f"{labels[opcode]}:")
            yield
            f.do(f"br label %{onward}")

        def pointee(kind: str) -> Word:
            value = f.value(f"load {kind}, ptr {f.pointer_at(operands, 0)}, align 1")
            return f.word(f"zext {kind} {value} to i64")

        with case(Opcode.LAUNCH):
            fault = f.word(f"call i64 @dispatch(ptr {extra}, ptr {operands}, ptr %caller)")
            f.jump_if(fault > 0, stopped)
        with case(Opcode.CALL):
            arguments = [f"ptr {f.pointer_at(operands, n)}" for n in range(_MAX_ARGUMENTS)]
            function = f.value(f"inttoptr i64 {instruction.target} to ptr")
            f.do(f"call void {function}({', '.join(arguments)})")
        with case(Opcode.CHECK):
            f.jump_if(pointee("i32") > 0, stopped)
        with case(Opcode.MOVE):
            steps = (f.word_at(operands, 1) & f.word_at(extra, 0)) * f.word_at(extra, 1)
            f.set_word("%frame", instruction.target, f.word_at(operands, 0) + steps)
        with case(Opcode.JUMP_IF_ZERO), f.when(f.word_at(operands, 0).eq(0)):
            following.set(instruction.target)
        with case(Opcode.JUMP_UNLESS), f.when(pointee("i8").eq(0)):
            following.set(instruction.target)
        with case(Opcode.REPEAT):
            counter = f.word_at(extra, 0)
            f.set_word("%frame", counter, f.word_at("%frame", counter) + 1)
            following.set(instruction.target)
            f.jump_if(count_work(f, f.word_at(extra, 1), "%caller"), stopped)
        with case(Opcode.STOP):
            f.jump_if("true", stopped)
        f.do(f"{labels[Opcode.END]}:\nret i64 0\n{onward}:")
        position.set(following.get())
    f.set_word("%frame", POSITION, position.get())
    f.do("ret i64 1")
    return f


def _load_arrays(f: Function, frame: str, count: Word) -> None:
    with f.loop(0, count) as number:
        f.set_word(frame, number + FIRST_ARRAY, f.word_at("%data", number))


def _run() -> Function:
    """The kernel of one task, which is a whole schedule. Its last array is the frame."""
    f = Function("i64 @run(ptr %plan, ptr %data, i64 %begin, i64 %end)")
    arrays = f.fields("%plan", RunnerHeader)[0].arrays
    frame, caller = f.pointer_at("%data", arrays), f.pointer_at("%data", -1)
    _load_arrays(f, frame, arrays)
    f.do(f"ret i64 {f.word(f'call i64 @execute(ptr %plan, ptr {frame}, ptr {caller})')}")
    return f


def _batch(target: Target) -> Function:
    """The kernel that runs foreign calls once a task, with the task in the first counter."""
    f = Function("i64 @batch(ptr %plan, ptr %data, i64 %begin, i64 %end)")
    header, fault, done = f.fields("%plan", RunnerHeader)[0], Variable(f, 1), f.label()
    frame = f.value(f"alloca i64, i64 {header.registers}")
    arena = target.system.allocate(f, header.arena_bytes)
    f.jump_if(f.value(f"icmp eq ptr {arena}, null"), done)
    _load_arrays(f, frame, header.arrays - 1)
    counter = header.arrays + FIRST_ARRAY
    f.set_word(frame, counter - 1, f.word(f"ptrtoint ptr {arena} to i64"))
    f.set_word(frame, POSITION, 0)
    f.set_word(frame, ZERO, 0)
    with f.loop(Word(f, "%begin"), Word(f, "%end")) as task:
        f.set_word(frame, counter, task)
        f.jump_if(f.word(f"call i64 @execute(ptr %plan, ptr {frame}, ptr null)") > 0, done)
    fault.set(0)
    f.enter(done)
    target.system.release(f, arena)
    f.do(f"ret i64 {fault.get()}")
    return f


def print_runner(target: Target, data_offset: int) -> str:
    """The module of `run` and `batch`, and of the workers' `launch`, `work` and `state`.

    An array's data pointer is at `data_offset` in its object.
    """
    state, functions = worker_functions(target, data_offset)
    return state + module(*functions, _execute(), _run(), _batch(target))
