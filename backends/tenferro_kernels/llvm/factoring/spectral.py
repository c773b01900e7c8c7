"""`eigh` and `svd`: reduce to a band, decompose that, and take its vectors back."""

from __future__ import annotations

from typing import NamedTuple

from ..builder import Word
from .bands import decompose, find_values
from .blocks import (
    checked_scale,
    clear_padding,
    copy,
    copy_adjoint,
    copy_hermitian,
    copy_in,
    copy_upper,
    strips,
)
from .divide import new_spectrum
from .numbers import Number
from .procedures import Code, procedure
from .qr import triangularize
from .reductions import SPARE_COLUMNS, Band, bidiagonalize, new_vectors, tridiagonalize
from .reflectors import Reflectors, apply_first, join_all, new_reflectors
from .storage import Array, Indices, Matrix, Workspace


@procedure
def _gather(
    f: Code, vectors: Matrix, order: Array, n: Word, columns: tuple[Word, Word], target: Matrix
) -> None:
    """Some columns of the band's n vectors in order, with the identity around them."""
    lanes = f.vector.lanes
    with f.loop(*columns) as j:
        target.column(j).clear(target.stride)
        with f.when(j > n - 1):
            target.column(j)[j] = 1
        with f.when(j < n):
            source = vectors.column(Indices(order)[j])
            with f.loop(0, n, lanes) as i:
                target.column(j)[i] = source.vector(i, lanes).to(f.dtype)


class _Tridiagonal:
    """(a + aᴴ) / 2 = Q band Qᴴ."""

    def __init__(self, f: Code, space: Workspace, n: Word) -> None:
        self.a, self.q = space.matrix(n, n + SPARE_COLUMNS), new_reflectors(f, space, n, n - 1)
        self.band, self._vectors = Band(space.doubles(n), space.doubles(n)), new_vectors(space, n)

    def reduce(self, f: Code, given: Array, scale: Number) -> None:
        n = self.q.rows
        self.a.column(n).clear(self.a.stride * SPARE_COLUMNS)
        copy_hermitian(f, n, Matrix(given, n), self.a, scale)
        tridiagonalize(f, self.q, self.a, self.band, self._vectors)


def eigvalsh(f: Code, m: Word, n: Word, given: Array, values: Array) -> None:
    """The eigenvalues of (a + aᴴ) / 2."""
    scale = checked_scale(f, n * n, given)
    t = f.allocate(lambda space: _Tridiagonal(f, space, n))
    t.reduce(f, given, scale)
    find_values(f, t.band, n, values, scale)


def eigh(f: Code, m: Word, n: Word, given: Array, values: Array, vectors: Array) -> None:
    """The decomposition of (a + aᴴ) / 2."""
    scale = checked_scale(f, n * n, given)
    t, s, order = f.allocate(
        lambda space: (
            t := _Tridiagonal(f, space, n),
            new_spectrum(f, space, t.band, n, singular=False),
            space.doubles(n),
        )
    )
    t.reduce(f, given, scale)
    join_all(f, t.q)
    decompose(f, s, order, values, scale)
    with strips(f, n, n * n * n) as (left, columns):
        _gather(f, s.vectors[0], order, n, (left, left + columns), t.a)
        apply_first(f, t.q, t.q.number, strip := t.a.corner(0, left), columns)
        copy(f, n, columns, strip, Matrix(vectors, n).corner(0, left), f.real(1))


class _Side(NamedTuple):
    """One side's singular vectors: how many, where they are made, and what multiplies them."""

    number: Word
    matrix: Matrix
    factors: tuple[Reflectors, ...]


class _Bidiagonal:
    """a = outer Q band Pᴴ, or aᴴ if it is wide. `outer` has reflectors only if it is long."""

    def __init__(self, f: Code, space: Workspace, rows: Word, columns: Word, full: bool) -> None:
        m, n = rows.at_least(columns), rows.at_most(columns)
        self.shape, self.order, self._long = (rows, columns), n, m * 2 > n * 3
        width, height = m if full else n, f.select(self._long, n, m)
        sizes = (m, f.select(self._long, n, 0)), (height, n), (n, n - 1)
        self._outer, self.q, self.p = (new_reflectors(f, space, *size) for size in sizes)
        self.longer = _Side(width, space.matrix(m, width + SPARE_COLUMNS), (self.q, self._outer))
        self.shorter = _Side(n, space.matrix(n, n + SPARE_COLUMNS), (self.p,))
        self.band = Band(space.doubles(n), space.doubles(n))
        self._vectors = new_vectors(space, height)

    def reduce(self, f: Code, given: Array, scale: Number) -> None:
        (rows, columns), m, n = self.shape, self._outer.rows, self.order
        a, square = self.longer.matrix, self.shorter.matrix
        for adjoint, applies in ((True, rows < columns), (False, rows > columns - 1)):
            with f.when(applies):
                copy_in(f, m, n, Matrix(given, rows), a, scale, adjoint=adjoint)
        with f.when(self._long):
            triangularize(f, self._outer, a, n)
            clear_padding(f, n, n, square)
            copy_upper(f, n, (f.integer(0), n), a, square)
        first = square.first.or_else(self._long, a.first)
        reduced = Matrix(first, f.select(self._long, square.stride, a.stride))
        reduced.column(n).clear(reduced.stride * SPARE_COLUMNS)
        bidiagonalize(f, self.q, self.p, reduced, self.band, self._vectors)


def svdvals(f: Code, rows: Word, columns: Word, given: Array, values: Array) -> None:
    """The singular values."""
    scale = checked_scale(f, rows * columns, given)
    b, work = f.allocate(
        lambda space: (b := _Bidiagonal(f, space, rows, columns, False), space.doubles(b.order * 4))
    )
    b.reduce(f, given, scale)
    find_values(f, b.band, b.order, values, scale, work)


def svd(
    f: Code,
    rows: Word,
    columns: Word,
    given: Array,
    u: Array,
    values: Array,
    vh: Array,
    *,
    full: bool = False,
) -> None:
    """U, the singular values, and Vᴴ."""
    scale, wide = checked_scale(f, rows * columns, given), rows < columns
    b, s, order = f.allocate(
        lambda space: (
            b := _Bidiagonal(f, space, rows, columns, full),
            new_spectrum(f, space, b.band, b.order, singular=True),
            space.doubles(b.order),
        )
    )
    b.reduce(f, given, scale)
    join_all(f, b.q)
    join_all(f, b.p)
    decompose(f, s, order, values, scale)
    sides = (b.shorter, wide), (b.longer, rows > columns - 1)
    for ((number, matrix, factors), is_u), vectors in zip(sides, s.vectors, strict=True):
        size = factors[-1].rows
        with strips(f, number, size * b.order * number) as (left, count):
            _gather(f, vectors, order, b.order, (left, left + count), matrix)
            strip = matrix.corner(0, left)
            for reflectors in factors:
                apply_first(f, reflectors, reflectors.number, strip, count)
            with f.cases() as case:
                with case(is_u):
                    copy(f, size, count, strip, Matrix(u, size).corner(0, left), f.real(1))
                adjoint = Matrix(vh, number).corner(left, 0)
                copy_adjoint(f, size, count, strip, adjoint, f.real(1))
