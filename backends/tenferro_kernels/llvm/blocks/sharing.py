"""How threads share a table whose entries differ in cost.

A task is one unit of cost, and `ends` holds the running total of the entries' costs. So a range of
tasks is some whole entries, and a part of one at either end.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..builder import Function, Variable, Word


class Share(NamedTuple):
    """The units from `start` to `stop` of an entry that has `cost` of them."""

    entry: Word
    start: Word
    stop: Word
    cost: Word

    def is_partial(self) -> str:
        """Whether other threads do some of the entry."""
        return self.stop - self.start < self.cost

    def of(self, extent: Word) -> tuple[Word, Word]:
        """The same part of `range(extent)`. The parts of an entry's shares tile it."""
        f = extent.function
        length, cost, *ends = (
            f.value(f"sitofp i64 {x} to double") for x in (extent, self.cost, self.start, self.stop)
        )
        fractions = (f.value(f"fdiv double {x}, {cost}") for x in ends)
        places = (f.value(f"fmul double {x}, {length}") for x in fractions)
        start, stop = (f.word(f"fptosi double {x} to i64") for x in places)
        return start, stop


@contextmanager
def shares(f: Function, ends: str, entries: Word, tasks: Word) -> Iterator[Share]:
    """Run the block for each entry in a kernel's range. A range of all tasks reads no `ends`."""
    begin, end = Word(f, "%begin"), Word(f, "%end")
    is_shared = end - begin < tasks

    def entry_of(task: Word) -> Word:
        low, high = Variable(f, 0), Variable(f, entries - 1)
        with f.repeat() as found:
            f.jump_if(low.get().eq(high.get()), found)
            middle = (low.get() + high.get()) // 2
            is_later = f.word_at(ends, middle) < task + 1
            low.set(f.select(is_later, middle + 1, low.get()))
            high.set(f.select(is_later, high.get(), middle))
        return low.get()

    first, after = Variable(f, 0), Variable(f, entries)
    with f.when(is_shared):
        first.set(entry_of(begin))
        after.set(entry_of(end - 1) + 1)
    with f.loop(first.get(), after.get()) as entry:
        start, stop, cost = Variable(f, 0), Variable(f, 1), Variable(f, 1)
        with f.when(is_shared):
            before = f.select(entry > 0, f.word_at(ends, (entry - 1).at_least(0)), 0)
            cost.set(f.word_at(ends, entry) - before)
            start.set((begin - before).at_least(0))
            stop.set((end - before).at_most(cost.get()))
        yield Share(entry, start.get(), stop.get(), cost.get())
