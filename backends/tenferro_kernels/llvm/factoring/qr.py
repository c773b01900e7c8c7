"""The QR factorization by blocks of reflectors."""

from __future__ import annotations

from ..builder import Word
from .blocks import checked_scale, copy, copy_in, copy_upper, strips
from .panels import by_panels
from .procedures import Code, procedure
from .reflectors import Reflectors, apply_block, apply_first, join, new_reflectors, reflect
from .storage import Array, Dot, Matrix, Workspace

_COLUMNS_AT_ONCE = 4


@procedure
def _factor_panel(f: Code, q: Reflectors, a: Matrix, first: Word, n: Word) -> None:
    """Make the reflectors of a block, and apply them one by one to the columns that it spans."""
    last, lanes = (first + q.block).at_most(n), f.vector.lanes
    with f.loop(first, last.at_most(q.number)) as j:
        reflect(f, q, j, a.column(j), j)
        v, scale, top = q.vectors.column(j), -q.scales[j].conj(), j // lanes * lanes
        with f.loop(j + 1, last, _COLUMNS_AT_ONCE) as left:
            # Spare columns repeat the last, and write the same values again.
            columns = [a.column((left + n).at_most(last - 1)) for n in range(_COLUMNS_AT_ONCE)]
            dots = [Dot(f, f.vector) for _ in columns]
            with f.loop(top, q.rows, lanes) as i:
                turns = v.vector(i, lanes).turns()
                for dot, column in zip(dots, columns, strict=True):
                    dot.add(turns, column.vector(i, lanes))
            factors = [dot.total().times(scale).factor(f.vector) for dot in dots]
            with f.loop(top, q.rows, lanes) as i:
                turns, old = v.vector(i, lanes).turns(), [x.vector(i, lanes) for x in columns]
                for column, x, factor in zip(columns, old, factors, strict=True):
                    column[i] = x.add_product(turns, factor)
    join(f, q, first)


def triangularize(f: Code, q: Reflectors, a: Matrix, n: Word) -> None:
    """Leave R in the upper triangle of a matrix of n columns."""

    def update(first: Word, left: Word, columns: Word) -> None:
        apply_block(f, q, first, a.corner(0, left), columns, adjoint=True)

    by_panels(f, (q.rows, n, q.number), lambda first: _factor_panel(f, q, a, first, n), update)


def qr(
    f: Code, m: Word, n: Word, given: Array, q_out: Array, r_out: Array, *, full: bool = False
) -> None:
    """Q and R."""
    checked_scale(f, m * n, given)
    k = m.at_most(n)
    width = m if full else k

    def layout(space: Workspace) -> tuple[Matrix, Reflectors]:
        return space.matrix(m, n.at_least(width)), new_reflectors(f, space, m, k)

    a, q = f.allocate(layout)
    copy_in(f, m, n, Matrix(given, m), a, f.real(1))
    triangularize(f, q, a, n)
    with strips(f, n.at_least(width), m * k * width) as (left, count):
        copy_upper(f, width, (left, (left + count).at_most(n)), a, Matrix(r_out, width))
        columns, strip = (width - left).at_most(count), a.corner(0, left)
        with f.when(columns > 0):
            strip.first.clear(a.stride * columns)
            with f.loop(0, columns) as j:
                strip.column(j)[left + j] = 1
            apply_first(f, q, (left + columns).at_most(k), strip, columns)
            copy(f, m, columns, strip, Matrix(q_out, m).corner(0, left), f.real(1))
