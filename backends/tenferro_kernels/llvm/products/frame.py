"""What every product kernel does around its arithmetic: scratch memory, tables and blocks."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ...blocking import (
    MAX_LENGTH,
    PACKED_LEFT_BYTES,
    PACKED_RIGHT_BYTES,
    RESULT,
    BlocksHeader,
    Options,
    ProductHeader,
)
from ..builder import PAGE, Function, Integer, Variable, Word, kernel
from ..target import System, Target

_OPERANDS = range(3)
_AXIS_WORDS = 4
# The slack lets a vector of offsets be loaded from a table's last entry.
_TABLE_BYTES = 8 * (MAX_LENGTH + 40)
SCRATCH_BYTES = PACKED_LEFT_BYTES + PACKED_RIGHT_BYTES + 16 * _TABLE_BYTES


class BlockGroup:
    """A `Blocks` in the plan. Its loops are functions, which a kernel compiles only once."""

    def __init__(self, f: Function, address: str) -> None:
        self._f, self._address = f, address
        header, self.inner = f.fields(address, BlocksHeader)
        self.length, self.span, self.number, self.inner_count, self.outer_count = header
        self.outer = f.moved(self.inner, self.inner_count * _AXIS_WORDS, "i64")
        self.end = f.moved(self.outer, self.outer_count * _AXIS_WORDS, "i64")

    def list_offsets(self, operand: int, table: str) -> None:
        """Fill a table with an operand's offset at each index of a block."""
        f = self._f
        f.declarations["list_offsets"] = _print_list_offsets()
        f.set_word(table, 0, 0)
        with f.when(self.inner_count > 0):
            f.do(f"call void @list_offsets(ptr {self._address}, i64 {operand}, ptr {table})")

    def locate(self, block: Word, bases: list[str]) -> tuple[list[str], Word]:
        """The operands' addresses moved to a block, and that block's length."""
        f = self._f
        f.declarations["locate"] = _print_locate()
        offsets, length = [Variable(f, 0) for _ in _OPERANDS], Variable(f, self.length)
        # A tiny product has one block, and would feel the call.
        with f.when(self.outer_count > 0):
            found = f.stack(f"[{len(_OPERANDS)} x i64]")
            length.set(f.word(f"call i64 @locate(ptr {self._address}, i64 {block}, ptr {found})"))
            for operand, offset in enumerate(offsets):
                offset.set(f.word_at(found, operand))
        moved = [f.moved(base, at.get()) for base, at in zip(bases, offsets, strict=True)]
        return moved, length.get()


@functools.cache
def _print_list_offsets() -> str:
    f = Function("internal void @list_offsets(ptr %group, i64 %operand, ptr noalias %table)")
    group, filled = BlockGroup(f, "%group"), Variable(f, 1)
    with f.loop(0, group.inner_count) as number:
        axis, before = f.moved(group.inner, number * _AXIS_WORDS, "i64"), filled.get()
        extent, stride = f.word_at(axis, 0), f.word_at(axis, Word(f, "%operand") + 1)
        with f.loop(0, before) as first:
            start = f.word_at("%table", first)
            with f.loop(1, extent) as index:
                f.set_word("%table", index * before + first, start + index * stride)
        filled.set(before * extent)
    f.do("ret void")
    return f.definition()


@functools.cache
def _print_locate() -> str:
    f = Function("internal i64 @locate(ptr %group, i64 %block, ptr noalias %offsets)")
    group, offsets = BlockGroup(f, "%group"), [Variable(f, 0) for _ in _OPERANDS]
    rest, length = Variable(f, Word(f, "%block")), Variable(f, group.length)
    with f.loop(0, group.outer_count) as number:
        axis = f.moved(group.outer, number * _AXIS_WORDS, "i64")
        extent = f.word_at(axis, 0)
        index = rest.get() % extent
        rest.set(rest.get() // extent)
        for operand, offset in enumerate(offsets):
            offset.set(offset.get() + index * f.word_at(axis, 1 + operand))
        with f.when(number.eq(0)):
            length.set((group.span - index * group.length).at_most(group.length))
    for operand, offset in enumerate(offsets):
        f.set_word("%offsets", operand, offset.get())
    f.do(f"ret i64 {length.get()}")
    return f.definition()


class Block(NamedTuple):
    """One matrix product within a task."""

    left: str
    right: str
    result: str
    rows: Word
    columns: Word
    terms: Word
    adding: str
    """Whether the result already holds the sum of earlier terms, as an `i1`."""


class Frame:
    """A kernel being printed. Ask for its tables first, then print its `blocks`."""

    def __init__(self, target: Target) -> None:
        f, self._begin, self._end = kernel()
        self.f, self._target = f, target
        header, options = f.fields("%plan", ProductHeader)
        key, self.left_conj, self.right_conj, self._per_part, self._part_stride = header
        self.options = {name: f.word_at(options, n) for n, name in enumerate(Options._fields)}
        self.streaming = self.options["streaming"] > 0
        self.rows = BlockGroup(f, f.moved(options, len(self.options), "i64"))
        self.columns = BlockGroup(f, self.rows.end)
        self._batch = BlockGroup(f, self.columns.end)
        self.terms = BlockGroup(f, self._batch.end)
        self._scratch, self._used = thread_scratch(f, target.system, key), 0
        self.packed_left = self._reserve(PACKED_LEFT_BYTES)
        self.packed_right = self._reserve(PACKED_RIGHT_BYTES)

    def _reserve(self, size: int) -> str:
        self._used += size
        assert self._used <= SCRATCH_BYTES
        return self.f.moved(self._scratch, self._used - size)

    def table(self, group: BlockGroup, operand: int, needed: str = "true") -> str:
        """An operand's offset at each index of a block, if the condition `needed` holds."""
        table = self._reserve(_TABLE_BYTES)
        with self.f.when(needed):
            group.list_offsets(operand, table)
        return table

    def table_of(
        self, length: Integer, offset: Callable[[Word], Word], needed: str = "true"
    ) -> str:
        """A table of offsets given by a formula."""
        f, table = self.f, self._reserve(_TABLE_BYTES)
        with f.when(needed), f.loop(0, length) as index:
            f.do(f"store i64 {offset(index)}, ptr {f.moved(table, index, 'i64')}")
        return table

    @contextmanager
    def blocks(self) -> Iterator[Block]:
        """Run the body for each block of each task, and end the kernel."""
        f = self.f
        tables = [self.table(self._batch, operand) for operand in _OPERANDS]
        with f.loop(self._begin, self._end) as task:
            bases, rest, lengths = [f.pointer_at("%data", n) for n in _OPERANDS], task, []
            for group in (self.rows, self.columns, self._batch):
                bases, length = group.locate(rest % group.number, bases)
                rest = rest // group.number
                lengths.append(length)
            bases[RESULT] = f.moved(bases[RESULT], rest * self._part_stride)
            first = rest * self._per_part
            with f.loop(first, (first + self._per_part).at_most(self.terms.number)) as number:
                starts, terms = self.terms.locate(number, bases)
                with f.loop(0, lengths[2]) as index:
                    left, right, result = (
                        entry(f, start, table, index)
                        for start, table in zip(starts, tables, strict=True)
                    )
                    yield Block(left, right, result, lengths[0], lengths[1], terms, number > first)
        with f.when(self.streaming):
            f.do(self._target.fence)
        f.do("ret i64 0")


def entry(f: Function, base: str, table: str, index: Integer) -> str:
    """An address moved by an entry of a table."""
    return f.moved(base, f.word_at(table, index))


def thread_scratch(f: Function, system: System, key: Word) -> str:
    """This thread's memory, which it gets on first use and the key's destructor frees."""
    slot = f.stack("ptr")
    f.do(f"store ptr {f.call('ptr', system.get_thread_local, ('i64', key))}, ptr {slot}")
    with f.when(f.value(f"icmp eq ptr {f.pointer_at(slot, 0)}, null")):
        memory = system.allocate(f, -(-SCRATCH_BYTES // PAGE) * PAGE, PAGE)
        with f.when(f.value(f"icmp eq ptr {memory}, null")):
            f.do(f"ret i64 1\n{f.label()}:")
        f.do(f"store ptr {memory}, ptr {slot}")
        f.call("i32", system.set_thread_local, ("i64", key), ("ptr", memory))
    return f.pointer_at(slot, 0)
