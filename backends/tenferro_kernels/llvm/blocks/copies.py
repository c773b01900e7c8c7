"""`block_copy`. An entry's axes are merged and ordered as it is reached, and it goes by planes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, NamedTuple

from tenferro_typed.dtypes import DType

from ...layout import Field
from ..builder import Function, Integer, Variable, Word, kernel, module
from ..target import Target
from .floats import Floats
from .planes import PlaneCopy, Walk
from .sharing import Share, shares

# An axis this long repays the start of a loop, and divides well enough among threads.
_LONG = 16


class CopyHeader(NamedTuple, Generic[Field]):
    """The whole plan."""

    entries: Field
    rank: Field
    tasks: Field
    has_coefficients: Field
    target_size: Field


class CopyArrays(NamedTuple, Generic[Field]):
    """The tables, which the operand and the result follow."""

    ends: Field
    extents: Field
    coefficients: Field
    source_offsets: Field
    source_strides: Field
    target_offsets: Field
    target_strides: Field


class _Axes:
    """The axes of one entry, on the stack, with a position along each."""

    def __init__(self, f: Function, rank: Word) -> None:
        self.f, self.count = f, Variable(f, 0)
        self._words = f.value(f"alloca i64, i64 {(rank + 2) * 4}")

    def __getitem__(self, axis: Integer) -> Walk:
        return self.f.fields(self._at(axis), Walk)[0]

    def __setitem__(self, axis: Integer, walk: tuple[Integer, ...]) -> None:
        for number, word in enumerate((*walk, 0)):
            self.f.set_word(self._at(axis), number, word)

    def _at(self, axis: Integer) -> str:
        return self.f.moved(self._words, axis, "[4 x i64]")

    def append(self, new: Walk) -> None:
        """Add an axis, or lengthen the last if the new one continues it."""
        f, count = self.f, self.count.get()
        with f.cases() as case:
            with f.when(count > 0):
                extent, source, target = self[count - 1]
                with case(f.all_of(new.source.eq(source * extent), new.target.eq(target * extent))):
                    self[count - 1] = extent * new.extent, source, target
            self[count] = new
            self.count.set(count + 1)

    def best(self, first: int, score: Callable[[Word, Walk], Word]) -> Word:
        """The earliest axis from `first` on that has the highest score."""
        f = self.f
        chosen, highest = Variable(f, first), Variable(f, -1)
        with f.loop(first, self.count.get()) as axis:
            found = score(axis, self[axis])
            chosen.set(f.select(found > highest.get(), axis, chosen.get()))
            highest.set(found.at_least(highest.get()))
        return chosen.get()

    def bring_to(self, place: int, score: Callable[[Walk], Word]) -> None:
        """Exchange an axis with the best from there on."""
        with self.f.when(self.count.get() > place + 1):
            other = self.best(place, lambda _, walk: score(walk))
            self[place], self[other] = self[other], self[place]

    def advance(self, source: Variable, target: Variable, done: str) -> None:
        """Move two offsets to the next plane, or go to `done` after the last."""
        f, moved = self.f, self.f.label()
        with f.loop(2, self.count.get()) as axis:
            walk, position = self[axis], f.word_at(self._at(axis), 3) + 1
            goes_on = position < walk.extent
            steps = f.select(goes_on, 1, (position - 1) * -1)
            f.set_word(self._at(axis), 3, f.select(goes_on, position, 0))
            source.set(source.get() + walk.source * steps)
            target.set(target.get() + walk.target * steps)
            f.jump_if(goes_on, moved)
        f.do(f"br label %{done}\n{moved}:")

    def narrow(self, share: Share, source: Variable, target: Variable, done: str) -> None:
        """Keep a share of the outermost long axis, or go to `done` if that is empty."""
        count = self.count.get()
        axis = self.best(0, lambda axis, walk: walk.extent.at_most(_LONG) * count + axis)
        walk = self[axis]
        start, stop = share.of(walk.extent)
        self.f.jump_if(start.eq(stop), done)
        self[axis] = walk._replace(extent=stop - start)
        source.set(source.get() + walk.source * start)
        target.set(target.get() + walk.target * start)


def print_block_copy(dtype: DType, accumulates: bool, target: Target) -> str:
    """The module for one dtype. If it `accumulates`, tasks must run in order."""
    f, begin, _ = kernel()
    header, itemsize = f.fields("%plan", CopyHeader)[0], dtype.itemsize
    *tables, x, y = (f.pointer_at("%data", n) for n in range(len(CopyArrays._fields) + 2))
    table, axes, real = CopyArrays(*tables), _Axes(f, header.rank), Floats(f, dtype, 1).real
    if accumulates:
        with f.when(begin.eq(0)):
            f.clear(y, header.target_size * itemsize)
    one = f.stack("double")
    f.do(f"store double 1.0, ptr {one}")
    with shares(f, table.ends, header.entries, header.tasks) as share:
        entry, done = share.entry, f.label()
        read = Variable(f, f.word_at(table.source_offsets, entry) * itemsize)
        written = Variable(f, f.word_at(table.target_offsets, entry) * itemsize)
        axes.count.set(0)
        axes[0] = axes[1] = 1, itemsize, itemsize
        with f.loop(entry, header.rank * header.entries, header.entries) as at:
            extent = f.word_at(table.extents, at)
            with f.when(extent > 1):
                stride = f.word_at(table.source_strides, at) * itemsize
                axes.append(Walk(extent, stride, f.word_at(table.target_strides, at) * itemsize))
        with f.when(share.is_partial()):
            axes.narrow(share, read, written, done)
        axes.bring_to(0, lambda walk: _preference(walk.target, walk.extent, itemsize))
        axes.bring_to(1, lambda walk: _preference(walk.source, walk.extent, itemsize))
        own = f.moved(table.coefficients, entry, "double")
        address = f.value(f"select i1 {header.has_coefficients > 0}, ptr {own}, ptr {one}")
        coefficient = f.value(f"load double, ptr {address}")
        if real != "double":
            coefficient = f.value(f"fptrunc double {coefficient} to {real}")
        copy = PlaneCopy(f, dtype, target.vector_bytes, coefficient, accumulates)
        inner, outer = axes[0], axes[1]
        with f.repeat():
            copy.write(f.moved(x, read.get()), f.moved(y, written.get()), inner, outer)
            axes.advance(read, written, done)
        f.enter(done)
    f.do("ret i64 0")
    return module(f)


def _preference(stride: Word, extent: Word, itemsize: int) -> Word:
    """A contiguous axis is best for a plane, and then a long one."""
    return stride.function.select(stride.eq(itemsize), _LONG + 1, extent.at_most(_LONG))
