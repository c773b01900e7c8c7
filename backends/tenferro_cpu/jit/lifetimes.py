"""Where in one arena a schedule's intermediate buffers lie."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from tenferro_kernels.arena import Lifetime, place

from ..pool import ALIGNMENT
from .schedule import (
    Attempt,
    Branch,
    Buffer,
    ForeignCall,
    Launch,
    Loop,
    ParallelLoop,
    PythonCall,
    Schedule,
    Step,
    View,
)


def root_of(view: View) -> Buffer:
    """The buffer that owns a view's memory."""
    while view.buffer.within is not None:
        view = view.buffer.within
    return view.buffer


class Lifetimes:
    """The first and last step that touch each buffer of a schedule."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.first: dict[Buffer, int] = {}
        self._last: dict[Buffer, int] = {}
        self._touched: list[Buffer] = []
        self._launches: dict[int, Launch] = {}
        self._now = 0
        self._visit(steps)

    def _touch(self, views: Iterable[View | int | None]) -> None:
        self._now += 1
        for view in views:
            if isinstance(view, View):
                self._touched.append(buffer := root_of(view))
                self.first.setdefault(buffer, self._now)
                self._last[buffer] = self._now

    def _visit(self, steps: Iterable[Step]) -> None:
        for step in steps:
            match step:
                case Launch():
                    self._touch(step.views)
                    self._launches[self._now] = step
                case ParallelLoop():
                    self._touch(step.views)
                case ForeignCall():
                    self._touch((*step.arguments, step.status))
                case PythonCall():
                    self._touch((*step.operands, *step.results))
                case Attempt():
                    self._visit((*step.steps, step.fallback))
                case Branch():
                    self._touch([step.predicate])
                    self._visit((*step.on_true, *step.on_false))
                case Loop():
                    self._visit_loop(step)

    def _visit_loop(self, loop: Loop) -> None:
        mark = len(self._touched)
        self._touch(cursor.within for cursor in loop.cursors)
        start = self._now
        if isinstance(loop.repeats, Schedule):
            self._visit(loop.repeats.steps)
            self._touch(loop.repeats.results)
        self._visit(loop.body)
        # What the loop found there, the next iteration needs too.
        self._now += 1
        self._last.update((x, self._now) for x in self._touched[mark:] if self.first[x] <= start)

    def arena(self, others: Collection[Buffer]) -> tuple[dict[Buffer, int], int]:
        """The offset of each buffer that is not a constant or among `others`, and the total."""
        lifetimes: list[Lifetime] = []
        homes: dict[Buffer, int] = {}
        for buffer, first in self.first.items():
            if buffer in others or buffer.contents is not None:
                continue
            last = self._last[buffer]
            old = next((x for x in self._given_up(buffer, first) if x in homes), None)
            if old is None:
                homes[buffer] = len(lifetimes)
                lifetimes.append(Lifetime(buffer.size, first, last))
            else:
                homes[buffer] = home = homes[old]
                lifetimes[home] = lifetimes[home]._replace(last=last)
        offsets, size = place(lifetimes, ALIGNMENT)
        return {buffer: offsets[home] for buffer, home in homes.items()}, size

    def _given_up(self, buffer: Buffer, now: int) -> Iterable[Buffer]:
        """The operands that a result may overwrite: each read once here, and never again."""
        launch = self._launches.get(now)
        if launch is not None and launch.views[-1].buffer is buffer:
            roots = list(map(root_of, launch.views))
            for old, offset, *_ in map(launch.views.__getitem__, launch.overwritable):
                # A loop's carry is twice as large as the value that is copied into it.
                fits = not offset and old.size >= buffer.size
                if fits and roots.count(old) == 1 and self._last[old] == now:
                    yield old
