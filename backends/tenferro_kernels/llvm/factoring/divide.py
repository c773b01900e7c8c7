"""Divide and conquer, in double precision, for a tridiagonal's eigenvectors or a bidiagonal's SVD.

Halves are merged level by level, from single columns up. A merge deflates what has converged,
solves a secular equation for the rest, and multiplies the halves' vectors by that one's.

A bidiagonal of order n gets a last column of zeros. Then a range of k columns always spans k - 1
rows, its last right vector is its null vector, and the row between two halves joins them.
"""

from __future__ import annotations

from typing import NamedTuple

from tenferro_typed.dtypes import float64

from ..builder import LINE, Variable, Word
from .blocks import multiply, strips
from .numbers import Mask, Number
from .procedures import Code, procedure
from .reductions import Band
from .secular import EPSILON, Equation, exact_weights, find_roots
from .storage import Array, Cell, Indices, Matrix, Workspace, rounded_up

_LINE = LINE // 8
_ARRAYS = 12
# The joining row's own weight is at least this, which stands for zero and whose square is normal.
_LEAST_WEIGHT = 2.0**-200
# In which half's rows a column is not zero.
_UPPER, _BOTH, _LOWER, _DEFLATED = 1, 3, 2, 0


class Spectrum(NamedTuple):
    """Values in no order, their vectors, and the room to find them."""

    size: Word
    band: Band
    values: Array
    vectors: tuple[Matrix, ...]
    """The eigenvectors, or the right singular vectors and the left."""
    gathered: Matrix
    mixing: Matrix
    table: Matrix
    """A few arrays for each merge, in the columns that it spans."""

    @property
    def singular(self) -> bool:
        """Whether the band is a bidiagonal."""
        return len(self.vectors) == 2


def new_spectrum(f: Code, space: Workspace, band: Band, order: Word, *, singular: bool) -> Spectrum:
    """Room for a band's decomposition."""
    size = order + int(singular)
    gathered, mixing, *vectors = (
        space.matrix(size + 2 * _LINE, size, float64) for _ in range(3 + singular)
    )
    table = space.matrix(f.integer(_ARRAYS * _LINE), size, float64)
    return Spectrum(size, band, space.doubles(size), tuple(vectors), gathered, mixing, table)


@procedure
def sort(f: Code, values: Array, count: Word, order: Array, *, descending: bool = False) -> None:
    """List the indices of values in order, by counting what comes before each. Ties stay put."""
    kind = f.vector
    with f.loop(0, count, kind.lanes) as first:
        own, ranks = values.vector(first, kind.lanes), Cell(kind.constant(f, 0))
        one, end = kind.constant(f, 1), (first + kind.lanes).at_most(count)

        def precedes(j: Word) -> Mask:
            return values[j] > own if descending else values[j] < own

        with f.loop(0, first) as j:
            ranks.add((precedes(j) | values[j].eq(own)).where(one, 0))
        with f.loop(first, end) as j:
            ties = values[j].eq(own) & (kind.positions(f, first - j) > 0)
            ranks.add((precedes(j) | ties).where(one, 0))
        with f.loop(end, count) as j:
            ranks.add(precedes(j).where(one, 0))
        found = f.scratch(kind.lanes)
        found[0] = ranks.get()
        with f.loop(first, end) as i:
            Indices(order)[found[i - first].truncated()] = i


@procedure
def _rotate(f: Code, a: Matrix, rows: Word, pair: tuple[Word, Word], c: Number, s: Number) -> None:
    x, y, lanes = a.column(pair[0]), a.column(pair[1]), f.vector.lanes
    with f.loop(0, rows, lanes) as i:
        old, other = x.vector(i, lanes), y.vector(i, lanes)
        x[i], y[i] = old * c + other * s, other * c - old * s


class _Merge:
    """Columns whose two halves are decomposed. Indices count from `start`."""

    def __init__(self, f: Code, s: Spectrum, start: Word, middle: Word, stop: Word) -> None:
        self.f, self.singular, self.rows, self.upper = f, s.singular, stop - start, middle - start
        self.count = self.rows - int(s.singular)
        self.values, self.band = s.values.after(start), Band(*(x.after(middle - 1) for x in s.band))
        self.vectors = [x.corner(start, start) for x in s.vectors]
        self.gathered, self.mixing = s.gathered.corner(0, start), s.mixing.corner(0, start)
        arrays = Matrix(s.table.column(start), rounded_up(self.rows + _LINE, _LINE))
        self.z, self.sorted, *rest = map(arrays.column, range(_ARRAYS))
        self.poles, self.weights, self.origins, self.offsets, *rest = rest
        self.placed_poles, self.placed_z, *rest = rest
        self.halves, self.kept, self.places, self.sources = map(Indices, rest)

    def couple(self) -> tuple[Number, Number]:
        """Write the halves as diag(values) + rho z zᵀ, or as diag(values) with a row z.

        Gives rho, and the power of two by which all was scaled to about 1.
        """
        f, z, values, (right, *_) = self.f, self.z, self.values, self.vectors
        beside, largest = self.band.beside[0], Cell(f.real(0))
        if self.singular:
            factors = [self.band.diagonal[0], beside]
        else:
            factors = [f.real(1), f.real(1).signed_as(beside)]
        with f.loop(0, self.count) as j:
            largest.set(largest.get().at_least(abs(values[j])))
        size = largest.get().at_least(abs(beside))
        scale = (size.at_least(abs(factors[0])) if self.singular else size).unit_scale()
        bounds = (f.integer(0), self.upper), (self.upper, self.rows)
        for half, columns, row, factor in zip(
            (_UPPER, _LOWER), bounds, (self.upper - 1, self.upper), factors, strict=True
        ):
            factor = factor * scale if self.singular else factor
            with f.loop(*columns) as j:
                z[j], values[j] = right.column(j)[row] * factor, values[j] * scale
                self.halves[j] = half
        return f.real(1) if self.singular else abs(beside) * scale, scale

    def _absorb(self, keeper: Word, other: Word, matrices: list[Matrix]) -> tuple[Number, Number]:
        """Rotate two columns so that the other's z is zero, and give the cosine and sine."""
        x, y = self.z[keeper], self.z[other]
        self.z[keeper] = length = (x * x + y * y).sqrt().signed_as(x)
        self.halves[keeper] |= self.halves[other]
        c, s = x / length, y / length
        for matrix in matrices:
            _rotate(self.f, matrix, self.rows, (keeper, other), c, s)
        return c, s

    def deflate(self, rho: Number) -> Word:
        """List in `kept` the columns that are still coupled, by ascending value, and count them."""
        f, z, values, tolerance = self.f, self.z, self.values, 2 * EPSILON
        joint, kept = self.upper - 1, Variable(f, int(self.singular))
        if self.singular:
            z[joint] = abs(z[joint]).at_least(_LEAST_WEIGHT).signed_as(z[joint])
            self._absorb(joint, self.count, self.vectors[:1])
            values[joint], self.kept[0] = -1, joint
        sort(f, values, self.count, self.sorted)
        if self.singular:
            values[joint] = 0
        with f.loop(int(self.singular), self.count) as rank, f.cases() as case:
            j, value = Indices(self.sorted)[rank], values[Indices(self.sorted)[rank]]
            with case((abs(z[j]) * rho <= tolerance).all()):
                self.halves[j] = _DEFLATED
            if self.singular:
                with case((value <= tolerance).all()):
                    values[j] = value * self._absorb(joint, j, self.vectors[:1])[0]
                    self.halves[j] = _DEFLATED
            with f.when(kept.get() > int(self.singular)):
                last = self.kept[kept.get() - 1]
                gap, squares = value - values[last], z[j] * z[j] + z[last] * z[last]
                with case((abs(gap * z[j] * z[last]) <= squares * (2 * tolerance)).all()):
                    sine = self._absorb(j, last, self.vectors)[1]
                    shift = gap * sine * sine
                    values[last], values[j] = values[last] + shift, value - shift
                    self.halves[last], self.kept[kept.get() - 1] = _DEFLATED, j
            self.kept[kept.get()] = j
            kept.set(kept.get() + 1)
        return kept.get()

    def arrange(self) -> list[Word]:
        """Place columns so that each half of the rows needs one range, and give each kind's end."""
        f, place, ends = self.f, Variable(self.f, 0), []
        for half in (_UPPER, _BOTH, _LOWER, _DEFLATED):
            with f.loop(0, self.count) as j, f.when(self.halves[j].eq(half)):
                self.places[j], self.sources[place.get()] = place.get(), j
                place.set(place.get() + 1)
            ends.append(place.get())
        return ends

    def solve(self, rho: Number, size: Word) -> Equation:
        """Find the roots, and by their places the poles and the z for which they are exact."""
        f, lanes, total = self.f, self.f.vector.lanes, Cell(self.f.real(0))
        e = Equation(size, self.poles, self.weights, self.origins, self.offsets, self.singular)
        with f.loop(0, size) as i:
            z = self.z[self.kept[i]]
            e.poles[i], e.weights[i] = self.values[self.kept[i]], z * z * rho
            total.add(e.weights[i])
        # Values lie within ±2, so these poles of no weight are clear of every root.
        for poles, weights in ((e.poles, e.weights), (self.placed_poles, self.placed_z)):
            poles[size], weights[size] = f.vector.constant(f, 64), f.vector.constant(f, 0)
        weight = total.get()
        with strips(f, size, size * size * 40) as (i, count), f.loop(i, i + count, lanes) as first:
            find_roots(f, e, first, weight)
        with strips(f, size, size * size * 8) as (i, count), f.loop(i, i + count, lanes) as first:
            e.weights[first] = exact_weights(f, e, first).sqrt()
        with f.loop(0, size) as i:
            j, place = self.kept[i], self.places[self.kept[i]]
            self.placed_poles[place] = e.poles[i]
            self.placed_z[place] = e.weights[i].signed_as(self.z[j])
        return e

    def _mixing_column(self, e: Equation, i: Word, left: bool) -> None:
        f, lanes, column = self.f, self.f.vector.lanes, self.mixing.column(i)
        squares = Cell(f.vector.constant(f, 0))
        with f.loop(0, e.size, lanes) as j:
            poles = self.placed_poles.vector(j, lanes)
            x = self.placed_z.vector(j, lanes) / e.above_root(poles, i)
            column[j] = x = (poles > 0).where(x * poles, -1) if left else x
            squares.add(x * x)
        scale = 1 / squares.get().folded().sqrt()
        with f.loop(0, e.size, lanes) as j:
            column[j] = column.vector(j, lanes) * scale

    def mix(self, e: Equation, ends: list[Word], side: int) -> None:
        """Replace one matrix's columns with the roots' vectors, followed by the deflated ones."""
        f, vectors, gathered = self.f, self.vectors[side], self.gathered
        with (
            strips(f, self.count, self.rows * self.rows * 8) as (left, count),
            f.loop(left, left + count) as j,
        ):
            source = vectors.column(self.sources[j])
            with f.loop(0, self.rows + _LINE, _LINE) as i:
                gathered.column(j)[i] = source.vector(i, _LINE)
        with strips(f, self.count, self.rows * e.size * e.size // 2) as (left, count):
            right = left + count
            with f.loop(left.at_least(e.size), right) as j, f.loop(0, self.rows, _LINE) as i:
                vectors.column(j)[i] = gathered.column(j).vector(i, _LINE)
            with f.loop(left, right.at_most(e.size)) as j:
                self._mixing_column(e, j, left=side == 1)
            zero, columns = f.integer(0), (right.at_most(e.size) - left).at_least(0)
            for top, bottom, first, last in (
                (zero, self.upper, zero, ends[1]),
                (self.upper, self.rows, ends[0], e.size),
            ):
                blocks = gathered.corner(top, first), self.mixing.corner(first, left)
                shape = bottom - top, columns, last - first
                multiply(f, shape, *blocks, vectors.corner(top, left), "set")


@procedure
def _merge(f: Code, s: Spectrum, start: Word, middle: Word, stop: Word) -> None:
    m = _Merge(f, s, start, middle, stop)
    rho, scale = m.couple()
    size, ends = m.deflate(rho), m.arrange()
    e = m.solve(rho, size)
    for side in range(len(s.vectors)):
        m.mix(e, ends, side)
    with f.loop(size, m.count) as j:
        m.weights[j] = m.values[m.sources[j]]
    with f.loop(0, size) as i:
        m.weights[i] = e.root(i)
    if s.singular:
        with f.when(abs(m.z[m.upper - 1]) <= _LEAST_WEIGHT):
            m.weights[0] = 0
    inverse = 1 / scale
    with f.loop(0, m.count) as j:
        m.values[j] = m.weights[j] * inverse


def _merge_levels(f: Code, s: Spectrum, first: Word, n: Word) -> None:
    """Merge n single columns, from `first` on, into one range."""
    nodes = Variable(f, 1)
    with f.repeat() as deepest:
        f.jump_if(nodes.get() * 2 > n - 1, deepest)
        nodes.set(nodes.get() * 2)
    with f.repeat() as done:
        count = nodes.get()
        # Threads take whole merges while there are enough, and then share each one's steps.
        work = f.select(count < f.team().threads, 0, n * (n // count * 100 + 4000))
        with f.shared(count, work) as node:
            start, middle, stop = (first + (node * 2 + k) * n // (count * 2) for k in range(3))
            with f.when(f.all_of(start < middle, middle < stop)):
                _merge(f, s, start, middle, stop)
        f.jump_if(count.eq(1), done)
        nodes.set(count // 2)


def merge_all(f: Code, s: Spectrum) -> None:
    """Find the band's values, and its vectors in matrices that start as the identity.

    Blocks that nothing couples are merged apart, so that each is accurate on its own scale. A
    bidiagonal block's column of zeros is the next one's first, whose vector it leaves as it was.
    """
    order, (diagonal, beside), first = s.size - int(s.singular), s.band, Variable(f, 0)
    with f.loop(0, order - 1) as j:
        mean = abs(diagonal[j]).sqrt() * abs(diagonal[j + 1]).sqrt()
        with f.when(abs(beside[j]) <= mean * (EPSILON / 2)):
            beside[j] = 0
    with f.loop(0, s.size) as j:
        s.values[j] = 0 if s.singular else diagonal[j] - abs(beside[j])
        if not s.singular:
            with f.when(j > 0):
                s.values[j] = s.values[j] - abs(beside[j - 1])
    with f.loop(0, order) as j, f.when(beside[j].eq(0)):
        _merge_levels(f, s, first.get(), j + 1 + int(s.singular) - first.get())
        first.set(j + 1)
