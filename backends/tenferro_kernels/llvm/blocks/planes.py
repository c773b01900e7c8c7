"""The copy of a strided matrix whose extents and strides are known only when it runs."""

from __future__ import annotations

from typing import NamedTuple

from tenferro_typed.dtypes import DType

from ..builder import Function, Integer, Word
from .floats import Floats

# A transposition goes in strips of this many source lines, which stay in the nearest cache.
_STRIP = 64


class Walk(NamedTuple):
    """An axis of a copy. Its strides are in bytes."""

    extent: Word
    source: Word
    target: Word


class PlaneCopy(NamedTuple):
    """Writes copies that multiply by a real `coefficient`, and may add to what is there."""

    f: Function
    dtype: DType
    vector_bytes: int
    coefficient: str | None = None
    accumulates: bool = False

    def write(self, source: str, target: str, inner: Walk, outer: Walk) -> None:
        """Copy a matrix. It is quickest if `inner` is contiguous in the target."""
        f, itemsize = self.f, self.dtype.itemsize
        widest = self.vector_bytes // itemsize
        with f.cases() as case:
            with case(f.all_of(inner.source.eq(itemsize), inner.target.eq(itemsize))):
                self._runs(source, target, inner.extent, outer)
            # Squares overlap at the edges, which would add some elements twice.
            for side in () if self.accumulates else sorted({min(widest, 4), 2}, reverse=True):
                crosses = inner.target.eq(itemsize), outer.source.eq(itemsize)
                with case(f.all_of(*crosses, inner.extent.at_most(outer.extent) > side - 1)):
                    self._squares(Floats(f, self.dtype, side), source, target, inner, outer)
            turns = f.all_of(inner.extent < 4, outer.extent > inner.extent)
            pairs = list(zip(inner, outer, strict=True))
            inner = Walk(*(f.select(turns, y, x) for x, y in pairs))
            outer = Walk(*(f.select(turns, x, y) for x, y in pairs))
            one = Floats(f, self.dtype, 1)
            with f.loop(0, outer.extent) as j:
                line = self._moved(source, target, outer, j)
                with f.loop(0, inner.extent) as i:
                    read, written = self._moved(*line, inner, i)
                    one.store(written, self._value(one, read, written))

    def _moved(self, source: str, target: str, axis: Walk, steps: Integer) -> tuple[str, str]:
        return self.f.moved(source, axis.source * steps), self.f.moved(target, axis.target * steps)

    def _value(self, v: Floats, source: str, target: str) -> str:
        x = v.load(source)
        x = x if self.coefficient is None else v.mul(x, v.splat(self.coefficient))
        return v.add(v.load(target), x) if self.accumulates else x

    def _runs(self, source: str, target: str, length: Word, outer: Walk) -> None:
        """Runs in the widest vectors that fit. The last overlaps, so it is worked out first."""
        f, widest = self.f, self.vector_bytes // self.dtype.itemsize
        with f.cases() as case:
            for width in (widest >> n for n in range(widest.bit_length())):
                v = Floats(f, self.dtype, width)
                last = (length - width) * self.dtype.itemsize
                with case(length > width - 1), f.loop(0, outer.extent) as j:
                    read, written = self._moved(source, target, outer, j)
                    tail = self._value(v, f.moved(read, last), f.moved(written, last))
                    if width == widest:
                        with f.loop(0, last, v.bytes) as at:
                            place = f.moved(written, at)
                            v.store(place, self._value(v, f.moved(read, at), place))
                    elif width > 1:
                        v.store(written, self._value(v, read, written))
                    v.store(f.moved(written, last), tail)

    def _squares(self, v: Floats, source: str, target: str, inner: Walk, outer: Walk) -> None:
        f, side, itemsize = self.f, v.elements, self.dtype.itemsize
        with f.loop(0, inner.extent, _STRIP) as top, f.loop(0, outer.extent, side) as column:
            j = column.at_most(outer.extent - side)
            line = f.moved(source, j * itemsize), f.moved(target, j * outer.target)
            with f.loop(top, (top + _STRIP).at_most(inner.extent), side) as row:
                i = row.at_most(inner.extent - side)
                read, written = f.moved(line[0], i * inner.source), f.moved(line[1], i * itemsize)
                rows = [self._value(v, f.moved(read, inner.source * n), "") for n in range(side)]
                for n, x in enumerate(v.transposed(rows)):
                    v.store(f.moved(written, outer.target * n), x)
