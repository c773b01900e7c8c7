"""Numbers in memory: cells, arrays, and matrices whose columns are whole cache lines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tenferro_typed.dtypes import DType, float64

from ..builder import LINE, Function, Integer, Word
from .numbers import Kind, Number, Operand, element


def rounded_up(count: Word, unit: Integer) -> Word:
    """The least multiple of `unit` that is at least `count`."""
    return (count + (unit - 1)) // unit * unit


class Array:
    """Elements from an address on. An index gives one, and `vector` several."""

    def __init__(self, f: Function, address: str, dtype: DType) -> None:
        self.f, self.address, self.dtype = f, address, dtype
        f.types[address] = "ptr"

    def after(self, count: Integer) -> Array:
        """The array that starts `count` elements on."""
        return Array(self.f, self.f.moved(self.address, count, str(Kind(self.dtype))), self.dtype)

    def or_else(self, condition: str, other: Array) -> Array:
        """This array if the condition holds, and otherwise the other."""
        chosen = self.f.value(f"select i1 {condition}, ptr {self.address}, ptr {other.address}")
        return Array(self.f, chosen, self.dtype)

    def vector(self, index: Integer, lanes: int) -> Number:
        """Consecutive elements."""
        kind = Kind(self.dtype, lanes)
        loaded = self.f.value(f"load {kind}, ptr {self.after(index).address}, align 1")
        return Number(self.f, loaded, kind)

    def factor(self, index: Integer, kind: Kind) -> list[Number]:
        """`Number.factor` of an element, with each part spread straight from memory."""
        floats = Array(self.f, self.after(index).address, kind.real.dtype)
        return [floats[part].spread(kind) for part in range(Kind(self.dtype).parts)]

    def __getitem__(self, index: Integer) -> Number:
        return self.vector(index, 1)

    def __setitem__(self, index: Integer, x: Operand) -> None:
        if not isinstance(x, Number):
            x = Kind(self.dtype).real.constant(self.f, x).to(self.dtype)
        assert x.kind.dtype is self.dtype
        self.f.do(f"store {x.kind} {x.name}, ptr {self.after(index).address}, align 1")

    def clear(self, count: Integer) -> None:
        """Set the first elements to zero."""
        self.f.clear(self.address, count * self.dtype.itemsize)


class Indices:
    """An array of integers, in the place of one of doubles."""

    def __init__(self, array: Array) -> None:
        self._array = array

    def __getitem__(self, index: Integer) -> Word:
        return self._array.f.word_at(self._array.address, index)

    def __setitem__(self, index: Integer, value: Integer) -> None:
        self._array.f.set_word(self._array.address, index, value)


class Matrix(NamedTuple):
    """Columns that are `stride` elements apart."""

    first: Array
    stride: Word

    def column(self, j: Integer) -> Array:
        """The elements from the top of a column on."""
        return self.first.after(self.stride * j)

    def corner(self, i: Integer, j: Integer) -> Matrix:
        """The matrix that starts at row i and column j."""
        return Matrix(self.column(j).after(i), self.stride)


class Cell:
    """A number that can change."""

    def __init__(self, x: Number) -> None:
        self._kind = x.kind
        self._place = Array(x.f, x.f.stack(str(x.kind)), x.kind.dtype)
        self.set(x)

    def get(self) -> Number:
        """The current value."""
        return self._place.vector(0, self._kind.lanes)

    def set(self, x: Number) -> None:
        """Replace the value."""
        self._place[0] = x

    def add(self, x: Number) -> None:
        """Add to the value."""
        self.set(self.get() + x)


class Dot:
    """A running sum of xᴴ y over vectors."""

    def __init__(self, f: Function, kind: Kind) -> None:
        self._dtype = kind.dtype
        self._sums = [Cell(kind.constant(f, 0)) for _ in range(kind.parts)]

    def add(self, turns: Sequence[Number], y: Number) -> None:
        """Add the terms of one vector, given the `turns` of x."""
        for cell, x in zip(self._sums, turns, strict=True):
            cell.set(cell.get().add_product([x], [y]))

    def total(self) -> Number:
        """The sum so far."""
        return element(self._dtype, [cell.get().folded() for cell in self._sums])


class Workspace:
    """Deals out memory from an address on, in whole cache lines."""

    def __init__(self, f: Function, start: str, dtype: DType) -> None:
        self.f, self._start, self._dtype = f, start, dtype
        self.used = f.word("add i64 0, 0")

    def array(self, size: Word, dtype: DType | None = None) -> Array:
        """Room for some elements and a line more, by default of the matrices' dtype."""
        dtype = dtype or self._dtype
        found = Array(self.f, self.f.moved(self._start, self.used), dtype)
        self.used += rounded_up(size * dtype.itemsize + LINE, LINE)
        return found

    def doubles(self, size: Word) -> Array:
        """Room for doubles, or for `Indices`."""
        return self.array(size, float64)

    def matrix(self, m: Word, n: Integer, dtype: DType | None = None) -> Matrix:
        """Columns are an odd number of lines apart, so that they spread over the cache's sets."""
        line = LINE // (dtype or self._dtype).itemsize
        stride = ((m + (line - 1)) // line | 1) * line
        return Matrix(self.array(stride * n, dtype), stride)
