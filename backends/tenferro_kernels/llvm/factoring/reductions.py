"""Reductions by reflectors to real tridiagonal and bidiagonal form.

Each step reads what is left of the matrix once: it applies the last step's update of rank two, and
while a column is in cache takes the products that the next one needs. Threads take *parts*, each
with its own sum. Parts depend on the shape alone, so the bits do not depend on the threads.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from tenferro_typed.dtypes import float64

from ..builder import Word
from .numbers import Number
from .procedures import Code, procedure
from .reflectors import Reflectors, reflect
from .storage import Array, Dot, Matrix, Workspace

SPARE_COLUMNS = 4
"""Columns of zeros that must follow a matrix, since several are taken at once."""

# Parts take turns at this many columns, so that no two write one line of a vector.
_TURN = 16
_MAX_PARTS, _PART_BYTES = 8, 1 << 18


class Band(NamedTuple):
    """A real diagonal and the one beside it, in double precision."""

    diagonal: Array
    beside: Array


def new_vectors(space: Workspace, size: Word) -> Matrix:
    """Room for the vectors that a reduction works with."""
    return space.matrix(size + SPARE_COLUMNS, 5 + _MAX_PARTS)


class _Update(NamedTuple):
    """The pending a += x pᵀ + y qᵀ."""

    x: Array
    p: Array
    y: Array
    q: Array

    def factors(self, f: Code, j: Word) -> list[list[Number]]:
        return [self.p.factor(j, f.vector), self.q.factor(j, f.vector)]

    def turns(self, f: Code, i: Word) -> list[list[Number]]:
        return [side.vector(i, f.vector.lanes).turns() for side in (self.x, self.y)]

    def apply(self, f: Code, column: Array, j: Word, rows: tuple[Word, Word]) -> None:
        """Update one column."""
        factors = self.factors(f, j)
        with f.loop(*rows, f.vector.lanes) as i:
            _updated(f, column, i, self.turns(f, i), factors)


def _updated(
    f: Code, column: Array, i: Word, turns: Sequence[list[Number]], factors: Sequence[list[Number]]
) -> Number:
    value = column.vector(i, f.vector.lanes)
    for side, factor in zip(turns, factors, strict=True):
        value = value.add_product(side, factor)
    column[i] = value
    return value


@contextmanager
def _swept(
    f: Code,
    columns: tuple[Word, Word],
    step: int,
    rows: tuple[Word, Word],
    size: Word,
    sums: Matrix,
) -> Iterator[tuple[Word, Array]]:
    """For each `step` columns, the first and a sum to add to. The total ends in the first sum."""
    (start, stop), lanes, parts = columns, f.vector.lanes, f.integer(1)
    # More parts than threads cost a little, so their number grows slowly.
    for count, multiple in ((2, 1), (4, 4), (_MAX_PARTS, 16)):
        parts = f.select(size * f.dtype.itemsize > _PART_BYTES * multiple, count, parts)
    with f.shared(parts, size * 8) as part:
        total = sums.column(part)
        with f.loop(*rows, lanes) as i:
            total[i] = f.vector.constant(f, 0)
        cycle = parts * _TURN
        with f.loop(start // cycle * cycle + part * _TURN, stop, cycle) as turn:
            first, last = turn.at_least(start), (turn + _TURN).at_most(stop)
            with f.loop(first, last, step) as j:
                yield j, total
    with f.loop(1, parts) as part, f.loop(*rows, lanes) as i:
        sums.first[i] = sums.first.vector(i, lanes) + sums.column(part).vector(i, lanes)


@procedure
def tridiagonalize(f: Code, q: Reflectors, a: Matrix, band: Band, vectors: Matrix) -> None:
    """Qᴴ a Q, from the lower triangle and the whole of each vector-sized square on the diagonal."""
    n, lanes, step = q.rows, f.vector.lanes, 2
    w, minus_w, minus_v, zeros = map(vectors.column, range(4))
    sums = vectors.corner(0, 5)
    vectors.first.clear(vectors.stride * 5)
    with f.loop(0, n) as j:
        last = q.vectors.column(j - 1).or_else(j > 0, zeros)
        update = _Update(last, minus_w, w, minus_v)
        update.apply(f, column := a.column(j), j, (j // lanes * lanes, n))
        band.diagonal[j], band.beside[j] = column[j].part(0).to(float64), 0
        with f.when(j < n - 1):
            reflect(f, q, j, column, lead := j + 1)
            band.beside[j] = column[lead].part(0).to(float64)
            v, rows, size = q.vectors.column(j), (lead // lanes * lanes, n), (n - j) * (n - j) // 2
            with _swept(f, (lead // step * step, n), step, rows, size, sums) as (left, total):
                _hermitian_columns(f, a, [left + k for k in range(step)], update, v, total, n)
            dot, scale = Dot(f, f.vector), q.scales[j]
            with f.loop(*rows, lanes) as i:
                below = f.vector.positions(f, i - j) > 0
                w[i] = product = below.where(sums.first.vector(i, lanes).times(scale), 0)
                dot.add(product.turns(), v.vector(i, lanes))
            factor = (dot.total().times(scale) * -0.5).factor(f.vector)
            with f.loop(*rows, lanes) as i:
                w[i] = value = w.vector(i, lanes).add_product(v.vector(i, lanes).turns(), factor)
                minus_w[i], minus_v[i] = -value.conj(), -v.vector(i, lanes).conj()


def _hermitian_columns(
    f: Code, a: Matrix, indices: Sequence[Word], update: _Update, v: Array, total: Array, n: Word
) -> None:
    """Update columns, and add to a v what they give as columns and as rows."""
    lanes, columns = f.vector.lanes, [a.column(j) for j in indices]
    top, dots = indices[0] // lanes * lanes, [Dot(f, f.vector) for _ in indices]
    factors = [update.factors(f, j) for j in indices]
    weights = [v.factor(j, f.vector) for j in indices]

    def visit(i: Word) -> list[Number]:
        turns, own = update.turns(f, i), v.vector(i, lanes).turns()
        values = [_updated(f, x, i, turns, y) for x, y in zip(columns, factors, strict=True)]
        for dot, value in zip(dots, values, strict=True):
            dot.add(own, value)
        return values

    visit(top)
    with f.loop(top + lanes, n, lanes) as i:
        partial = total.vector(i, lanes)
        for value, weight in zip(visit(i), weights, strict=True):
            partial = partial.add_product(value.turns(), weight)
        total[i] = partial
    for j, dot in zip(indices, dots, strict=True):
        total[j] = total[j] + dot.total().conj()


@procedure
def bidiagonalize(
    f: Code, q: Reflectors, p: Reflectors, a: Matrix, band: Band, vectors: Matrix
) -> None:
    """Qᴴ a P, upper bidiagonal, for a matrix that is not wide and whose elements are about 1.

    A row's reflector is that row, changed in one element and scaled. So each column is added to
    a v as soon as its own element of the row is known.
    """
    m, n, lanes, step = q.rows, p.rows, f.vector.lanes, SPARE_COLUMNS // f.vector.parts
    left, x, right, zeros, row = map(vectors.column, range(5))
    sums = vectors.corner(0, 5)
    vectors.first.clear(vectors.stride * 5)
    with f.loop(0, n) as j:
        last = q.vectors.column(j - 1).or_else(j > 0, zeros)
        update, rows = _Update(last, left, x, right), (j // lanes * lanes, m)
        update.apply(f, column := a.column(j), j, rows)
        reflect(f, q, j, column, j)
        band.diagonal[j], band.beside[j] = column[j].part(0).to(float64), 0
        with f.when(j < n - 1):
            u, lead, size = q.vectors.column(j), j + 1, (m - j) * (n - j)
            # A group may reach back to columns that are done, which must then add nothing.
            with f.loop(*rows, lanes) as i:
                column[i] = f.vector.constant(f, 0)
            left[j] = right[j] = 0
            with _swept(f, (lead // step * step, n), step, rows, size, sums) as (first, total):
                indices = [first + k for k in range(step)]
                _general_columns(f, a, indices, update, (u, q.scales[j]), j, rows, row, total)
            reflect(f, p, j, row, lead)
            beta, v, dot = row[lead].part(0), p.vectors.column(j), Dot(f, f.vector)
            band.beside[j] = beta.to(float64)
            # The products of so small a row may have underflowed, and it changes no result.
            with f.when(abs(beta) < float(f.vector.limits.tiny) ** 0.5):
                p.scales[j] = 0
            reflects = ~p.scales[j].part(0).eq(0)
            sign, inverse = reflects.where(f.real(-1), 0), reflects.where(-1 / beta, 0)
            with f.loop(lead // lanes * lanes, n, lanes) as i:
                dot.add(left.vector(i, lanes).conj().turns(), value := v.vector(i, lanes))
                right[i] = value.conj() * sign
            factor = dot.total().times(p.scales[j]).factor(f.vector)
            with f.loop(*rows, lanes) as i:
                value = a.column(lead).vector(i, lanes) + sums.first.vector(i, lanes) * inverse
                x[i] = value.add_product(u.vector(i, lanes).turns(), factor)


def _general_columns(
    f: Code,
    a: Matrix,
    indices: Sequence[Word],
    update: _Update,
    reflector: tuple[Array, Number],
    j: Word,
    rows: tuple[Word, Word],
    row: Array,
    total: Array,
) -> None:
    """Update columns, find what reflector j will leave in their row j, and add each times that."""
    (u, scale), lanes, columns = reflector, f.vector.lanes, [a.column(k) for k in indices]
    factors, dots = [update.factors(f, k) for k in indices], [Dot(f, f.vector) for _ in indices]
    with f.loop(*rows, lanes) as i:
        turns, own = update.turns(f, i), u.vector(i, lanes).turns()
        for column, factor, dot in zip(columns, factors, dots, strict=True):
            dot.add(own, _updated(f, column, i, turns, factor))
    weights = []
    for k, column, dot in zip(indices, columns, dots, strict=True):
        update.p[k] = change = dot.total().times(-scale.conj())
        row[k] = element = (column[j] + change).conj()
        weights.append(element.factor(f.vector))
    with f.loop(*rows, lanes) as i:
        partial = total.vector(i, lanes)
        for column, weight in zip(columns, weights, strict=True):
            partial = partial.add_product(column.vector(i, lanes).turns(), weight)
        total[i] = partial
