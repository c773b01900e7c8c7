"""Copies and products of blocks of matrices."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from ..blocks.floats import Floats
from ..builder import LINE, Word
from .numbers import Kind, Number
from .procedures import Code, procedure
from .storage import Array, Cell, Matrix, rounded_up

STRIP = 32
"""The columns of one task."""

# The terms whose lines of the left operand stay in the first level of cache.
_TERMS = 128


def strip_width(f: Code, columns: Word) -> Word:
    """Narrow strips keep the threads even when there are few columns."""
    return f.select(columns < 192, STRIP // 2, STRIP)


@contextmanager
def strips(f: Code, columns: Word, work: Word) -> Iterator[tuple[Word, Word]]:
    """A shared loop over the start and width of each strip, from the last, which may cost most."""
    width = strip_width(f, columns)
    with f.dealt(0, rounded_up(columns, width) // width, work, backward=True) as strip:
        left = strip * width
        yield left, (columns - left).at_most(width)


def copy_elements(
    f: Code, count: Word, source: Array, target: Array, scale: Number | None = None
) -> None:
    """Copy exactly `count` elements, times a real scale if there is one."""
    whole = count // f.vector.lanes * f.vector.lanes
    for start, stop, lanes in ((f.integer(0), whole, f.vector.lanes), (whole, count, 1)):
        with f.loop(start, stop, lanes) as i:
            x = source.vector(i, lanes)
            target[i] = x if scale is None else x * scale


@procedure
def copy(f: Code, m: Word, n: Word, source: Matrix, target: Matrix, scale: Number) -> None:
    """target = scale source, both m by n."""
    with f.loop(0, n) as j:
        copy_elements(f, m, source.column(j), target.column(j), scale)


@procedure
def copy_adjoint(f: Code, m: Word, n: Word, source: Matrix, target: Matrix, scale: Number) -> None:
    """target = scale sourceᴴ, for an m by n source."""
    side = f.vector.lanes
    rows, columns = m // side * side, n // side * side
    with f.loop(0, n, STRIP) as left:
        right = (left + STRIP).at_most(columns)
        with f.loop(0, rows, side) as i, f.loop(left, right, side) as j:
            square = [
                (source.column(j + c).vector(i, side) * scale).conj().name for c in range(side)
            ]
            for r, row in enumerate(Floats(f, f.dtype, side).transposed(square)):
                target.column(i + r)[j] = Number(f, row, f.vector)
    with f.loop(0, n) as j, f.loop(f.select(j < columns, rows, 0), m) as i:
        target.column(i)[j] = (source.column(j)[i] * scale).conj()


@procedure
def clear_padding(f: Code, m: Word, n: Word, a: Matrix) -> None:
    """Before m rows are copied in, zero the line that each column will end in."""
    last = (m - 1) // f.line * f.line
    with f.loop(0, n) as j:
        a.column(j)[last] = Kind(f.dtype, f.line).constant(f, 0)


@procedure
def copy_in(
    f: Code, m: Word, n: Word, source: Matrix, a: Matrix, scale: Number, *, adjoint: bool = False
) -> None:
    """Fill m rows and n columns with a scaled source or its adjoint, and pad them with zeros."""
    with strips(f, n, m * n * 8) as (left, columns):
        clear_padding(f, m, columns, strip := a.corner(0, left))
        if adjoint:
            copy_adjoint(f, columns, m, source.corner(left, 0), strip, scale)
        else:
            copy(f, m, columns, source.corner(0, left), strip, scale)


def copy_hermitian(f: Code, n: Word, source: Matrix, a: Matrix, scale: Number) -> None:
    """The same for scale (source + sourceᴴ) / 2, from each strip's square on the diagonal down."""
    half, lanes = scale * 0.5, f.vector.lanes
    with strips(f, n, n * n * 8) as (left, columns):
        rows, own, strip = n - left, source.corner(left, left), a.corner(left, left)
        clear_padding(f, rows, columns, strip)
        copy_adjoint(f, columns, rows, own, strip, half)
        whole = rows // lanes * lanes
        with f.loop(0, columns) as j:
            x, y = own.column(j), strip.column(j)
            for start, stop, step in ((f.integer(0), whole, lanes), (whole, rows, 1)):
                with f.loop(start, stop, step) as i:
                    y[i] = x.vector(i, step) * half + y.vector(i, step)


def copy_upper(f: Code, m: Word, columns: tuple[Word, Word], a: Matrix, target: Matrix) -> None:
    """Copy a range of columns of the upper triangle, with zeros below it, down to row m."""
    with f.loop(*columns) as j:
        height = (j + 1).at_most(m)
        copy_elements(f, height, a.column(j), target.column(j))
        target.column(j).after(height).clear(m - height)


def largest_part(f: Code, count: Word, x: Array) -> Number:
    """The greatest magnitude among the floats of some elements, or NaN if one is not finite."""
    whole, found = count // f.line * f.line, f.real(0)
    for start, stop, lanes in ((f.integer(0), whole, f.line), (whole, count, 1)):
        largest, zeros = (Cell(Kind(f.dtype, lanes).constant(f, 0)) for _ in range(2))
        with f.loop(start, stop, lanes) as i:
            value = x.vector(i, lanes)
            largest.set(largest.get().at_least(abs(value)))
            zeros.add(value - value)
        found = largest.get().folded(greatest=True).at_least(found) + zeros.get().folded()
    return found


def checked_scale(f: Code, count: Word, x: Array) -> Number:
    """The power of two that takes some elements to about 1. Inf or NaN ends the function."""
    largest = largest_part(f, count, x)
    f.stop_if(~(largest >= 0))
    return largest.unit_scale()


@procedure
def multiply(
    f: Code,
    shape: tuple[Word, Word, Word],
    a: Matrix,
    b: Matrix,
    c: Matrix,
    mode: Literal["set", "subtract"],
) -> None:
    """c = a b, or c -= a b, for m rows, n columns and k terms. Rows run on to a whole line.

    These blocks are thin and already aligned, so unlike `dot_general` it packs nothing.
    """
    (m, n, k), line = shape, Kind(f.dtype, f.line)
    narrow = f.target.vector_bytes // 8
    # Where a line is one vector, a tile of one line would load a factor for every multiplication.
    heights = (2, 1) if f.target.vector_bytes == LINE else (1,)
    widths = (narrow * 3 // 2, narrow) if line.parts == len(heights) == 1 else (narrow,)

    def tile(i: Word, j: Word, height: int, width: int, first: Word, last: Word) -> None:
        # Spare columns repeat the last, and write the same values again.
        columns = [(j + offset).at_most(n - 1) for offset in range(width)]
        left, right = a.corner(i, 0), [b.column(column) for column in columns]
        rows = range(0, height * f.line, f.line)
        sums = [[Cell(line.constant(f, 0)) for _ in rows] for _ in columns]
        targets = [c.column(column).after(i) for column in columns]
        cells = [
            (total, target.after(row))
            for target, totals in zip(targets, sums, strict=True)
            for row, total in zip(rows, totals, strict=True)
        ]
        # A strip has more columns than the hardware prefetches at once.
        for _, place in cells if mode == "subtract" else ():
            f.prefetch(place.after(2 * f.line).address)
        with f.loop(first, last) as term:
            lines = [left.column(term).vector(row, f.line).turns() for row in rows]
            for row in rows:
                f.prefetch(left.column(term).after(row + rows.stop).address)
            for totals, factors in zip(sums, right, strict=True):
                factor = factors.factor(term, line)
                for total, turns in zip(totals, lines, strict=True):
                    total.set(total.get().add_product(turns, factor))
        with f.when("true" if mode == "subtract" else first > 0):
            for total, place in cells:
                old = place.vector(0, f.line)
                total.set(old - total.get() if mode == "subtract" else old + total.get())
        for total, place in cells:
            place[0] = total.get()

    # Wide tiles hide more latency, and narrow ones fit the columns that they leave.
    wide = n // (3 * narrow) * (3 * narrow) if len(widths) > 1 else f.integer(0)
    with f.loop(0, k.at_least(1), _TERMS) as first:
        last, top = (first + _TERMS).at_most(k), f.integer(0)
        for height in heights:
            step = height * f.line
            bottom = top + (rounded_up(m, f.line) - top) // step * step
            with f.loop(top, bottom, step) as i:
                for width in widths:
                    start, stop = (wide, n) if width == narrow else (f.integer(0), wide)
                    with f.loop(start, stop, width) as j:
                        tile(i, j, height, width, first, last)
            top = bottom
