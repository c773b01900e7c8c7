"""LU with partial pivoting, Cholesky's factorization, and solving by substitution."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ..builder import Variable, Word
from .blocks import (
    STRIP,
    checked_scale,
    clear_padding,
    copy,
    copy_adjoint,
    copy_elements,
    copy_hermitian,
    copy_in,
    copy_upper,
    largest_part,
    multiply,
    strips,
)
from .numbers import Kind, Number
from .panels import WIDEST_PANEL, by_panels, panel_width
from .procedures import Code, procedure
from .storage import Array, Cell, Indices, Matrix, Workspace, rounded_up


def _eliminate(f: Code, a: Matrix, m: Word, j: Word, last: Word, *, hermitian: bool) -> None:
    """Divide the foot of column j by its pivot, and take it from the columns up to `last`."""
    lanes, own = f.vector.lanes, a.column(j)
    top, pivot = j // lanes * lanes, own[j].part(0) if hermitian else own[j]
    below, old = f.vector.positions(f, top - j) > 0, own.vector(top, lanes)
    head = below.where(old, 0).over(pivot)
    own[top] = below.where(head, old)
    with f.loop(top + lanes, m, lanes) as i:
        own[i] = own.vector(i, lanes).over(pivot)
    with f.loop(j + 1, last) as k:
        column = a.column(k)
        factor = (-(own[k].conj() if hermitian else column[j])).factor(f.vector)
        column[top] = column.vector(top, lanes).add_product(head.turns(), factor)
        with f.loop(top + lanes, m, lanes) as i:
            column[i] = column.vector(i, lanes).add_product(own.vector(i, lanes).turns(), factor)


def _size(x: Number) -> Number:
    """|re| + |im| of each element, by which LAPACK chooses a pivot, in each of its floats."""
    first, *rest = map(abs, x.turns())
    return sum(rest, first)


def _swap(x: Array, i: Word, j: Word) -> None:
    x[i], x[j] = x[j], x[i]


@procedure
def _lu_panel(
    f: Code, a: Matrix, shape: tuple[Word, Word, Word], swaps: Array, first: Word
) -> None:
    (m, n, k), lanes = shape, f.vector.lanes
    last = (first + panel_width(f, k)).at_most(n)
    with f.loop(first, last.at_most(k)) as j:
        column, top, row = a.column(j), j // lanes * lanes, Variable(f, j)
        head = (f.vector.positions(f, top - j) >= 0).where(_size(column.vector(top, lanes)), 0)
        sizes = Cell(head)
        with f.loop(top + lanes, m, lanes) as i:
            sizes.set(sizes.get().at_least(_size(column.vector(i, lanes))))
        largest, found = sizes.get().folded(greatest=True), f.label()
        with f.loop(j, m) as i, f.when(_size(column[i]).part(0).eq(largest)):
            row.set(i)
            f.jump_if("true", found)
        f.enter(found)
        Indices(swaps)[j] = row.get()
        with f.when(largest > 0):
            with f.loop(first, last) as other:
                _swap(a.column(other), j, row.get())
            _eliminate(f, a, m, j, last, hermitian=False)


def _swap_rows(f: Code, column: Array, swaps: Array, start: Word, stop: Word) -> None:
    with f.loop(start, stop) as i:
        _swap(column, i, Indices(swaps)[i])


@procedure
def _substitute(
    f: Code, t: Matrix, order: Word, b: Matrix, columns: Word, *, lower: bool, unit: bool
) -> None:
    """Solve with a small triangle, a line of rows at a time. Rows past its order must be zero."""
    line, end = Kind(f.dtype, f.line), rounded_up(order, f.line)
    with f.loop(0, end, f.line) as done:
        top = done if lower else end - done - f.line
        first, count = (f.integer(0), top) if lower else (top + f.line, order - top - f.line)
        with f.when(count > 0):
            blocks = t.corner(top, first), b.corner(first, 0), b.corner(top, 0)
            multiply(f, (f.integer(f.line), columns, count), *blocks, "subtract")
        steps, rows = [], line.positions(f, 0)
        for k in range(f.line) if lower else reversed(range(f.line)):
            column = t.column(at := (top + k).at_most(order - 1))
            beyond = (rows > k if lower else rows < k) & (line.positions(f, top - order) < 0)
            inverse = None if unit else column[at].inverse()
            steps.append((k, beyond.where(-column.vector(top, f.line), 0).turns(), inverse))
        with f.loop(0, columns) as j:
            x, solved = b.column(j).vector(top, f.line), []
            for k, turns, inverse in steps:
                value = x.picked(range(k * line.parts, (k + 1) * line.parts), Kind(f.dtype))
                solved.append((k, value := value.times(inverse) if inverse else value))
                x = x.add_product(turns, value.factor(line))
            if unit:
                b.column(j)[top] = x
            else:
                target = b.column(j).after(top)
                for k, value in solved:
                    target[k] = value


def _solve_strip(f: Code, t: Matrix, n: Word, b: Matrix, columns: Word, *, lower: bool) -> None:
    end = rounded_up(n, WIDEST_PANEL)
    with f.loop(0, end, WIDEST_PANEL) as done:
        top = done if lower else end - done - WIDEST_PANEL
        order, solved = (n - top).at_most(WIDEST_PANEL), b.corner(top, 0)
        _substitute(f, t.corner(top, top), order, solved, columns, lower=lower, unit=False)
        first, rows = (top + order, n - top - order) if lower else (f.integer(0), top)
        blocks = t.corner(first, top), solved, b.corner(first, 0)
        multiply(f, (rows, columns, order), *blocks, "subtract")


@procedure
def _apply_panel(
    f: Code,
    a: Matrix,
    shape: tuple[Word, Word],
    swaps: Array,
    first: Word,
    b: Matrix,
    columns: Word,
) -> None:
    """Repeat a panel's swaps and eliminations on a strip. `shape` counts rows and pivots."""
    m, k = shape
    order, top = (k - first).at_most(panel_width(f, k)), b.corner(first, 0)
    with f.loop(0, columns) as j:
        _swap_rows(f, b.column(j), swaps, first, first + order)
    _substitute(f, a.corner(first, first), order, top, columns, lower=True, unit=True)
    blocks = a.corner(first + order, first), top, top.corner(order, 0)
    multiply(f, (m - first - order, columns, order), *blocks, "subtract")


def _factor(f: Code, a: Matrix, shape: tuple[Word, Word, Word], swaps: Array) -> None:
    """L and U in place. A panel's columns of L lack the swaps of later panels."""
    m, _, k = shape

    def update(first: Word, left: Word, columns: Word) -> None:
        _apply_panel(f, a, (m, k), swaps, first, a.corner(0, left), columns)

    by_panels(f, shape, lambda first: _lu_panel(f, a, shape, swaps, first), update)


def _copy_lower(f: Code, m: Word, j: Word, column: Array, target: Array) -> None:
    target.clear(j)
    copy_elements(f, m - j, column.after(j), target.after(j))


def lu(f: Code, m: Word, n: Word, given: Array, p: Array, lower: Array, upper: Array) -> None:
    """P, L and U."""
    checked_scale(f, m * n, given)
    k = m.at_most(n)

    def layout(space: Workspace) -> tuple[Matrix, Array, Array]:
        return space.matrix(m, n), space.doubles(k), space.doubles(m)

    a, swaps, rows = f.allocate(layout)
    copy_in(f, m, n, Matrix(given, m), a, f.real(1))
    _factor(f, a, (m, n, k), swaps)
    with f.loop(0, m) as i:
        Indices(rows)[i] = i
    _swap_rows(f, rows, swaps, f.integer(0), k)
    with strips(f, m.at_least(n), m * (m + n) * 8) as (left, columns):
        copy_upper(f, k, (left, (left + columns).at_most(n)), a, Matrix(upper, k))
        with f.loop(left, (left + columns).at_most(k)) as j:
            _swap_rows(f, a.column(j), swaps, rounded_up(j + 1, panel_width(f, k)), k)
            _copy_lower(f, m, j, a.column(j), lower.after(j * m))
            lower[j * m + j] = 1
        with f.loop(left, (left + columns).at_most(m)) as j:
            p.after(j * m).clear(m)
            p[j * m + Indices(rows)[j]] = 1


def pivots(f: Code, m: Word, n: Word, given: Array, result: Array) -> None:
    """The diagonal of U, negated in each row that was swapped."""
    checked_scale(f, n * n, given)
    a, swaps = f.allocate(lambda space: (space.matrix(n, n), space.doubles(n)))
    copy_in(f, n, n, Matrix(given, n), a, f.real(1))
    _factor(f, a, (n, n, n), swaps)
    with f.loop(0, n) as j:
        result[j] = a.column(j)[j]
        with f.when(Indices(swaps)[j] > j):
            result[j] = -result[j]


@contextmanager
def _right_hand_sides(
    f: Code, n: Word, count: Word, b: Array, room: Matrix, x: Array
) -> Iterator[tuple[Matrix, Word]]:
    """A shared loop over strips of b and their widths, whose block turns them into those of x.

    A result that is not finite is a fault, which covers such a b, and a zero on the diagonal.
    """
    with strips(f, count, n * n * count) as (left, columns):
        strip, target = room.corner(0, left), Matrix(x, n).corner(0, left)
        clear_padding(f, n, columns, strip)
        copy(f, n, columns, Matrix(b, n).corner(0, left), strip, f.real(1))
        yield strip, columns
        copy(f, n, columns, strip, target, f.real(1))
        with f.when(~(largest_part(f, n * columns, target.first) >= 0)):
            f.fail()


def solve(f: Code, n: Word, count: Word, given: Array, b: Array, x: Array) -> None:
    """x with a x = b."""
    checked_scale(f, n * n, given)
    a, swaps = f.allocate(lambda space: (space.matrix(n, n + count), space.doubles(n)))
    copy_in(f, n, n, Matrix(given, n), a, f.real(1))
    _factor(f, a, (n, n, n), swaps)
    with _right_hand_sides(f, n, count, b, a.corner(0, n), x) as (strip, columns):
        with f.loop(0, n, panel_width(f, n)) as first:
            _apply_panel(f, a, (n, n), swaps, first, strip, columns)
        _solve_strip(f, a, n, strip, columns, lower=False)


def triangular_solve(
    f: Code,
    n: Word,
    count: Word,
    given: Array,
    b: Array,
    x: Array,
    *,
    lower: bool,
    adjoint: bool,
    unit_diagonal: bool,
) -> None:
    """The other triangle is only checked."""
    checked_scale(f, n * n, given)
    a = f.allocate(lambda space: space.matrix(n, n + count))
    copy_in(f, n, n, Matrix(given, n), a, f.real(1), adjoint=adjoint)
    if unit_diagonal:
        with f.loop(0, n) as j:
            a.column(j)[j] = 1
    with _right_hand_sides(f, n, count, b, a.corner(0, n), x) as (strip, columns):
        _solve_strip(f, a, n, strip, columns, lower=lower != adjoint)


@procedure
def _cholesky_panel(f: Code, a: Matrix, n: Word, first: Word) -> None:
    last = (first + panel_width(f, n)).at_most(n)
    with f.loop(first, last) as j:
        pivot = a.column(j)[j].part(0)
        f.stop_if(~(pivot > 0))
        a.column(j)[j] = pivot.sqrt().to(f.dtype)
        _eliminate(f, a, n, j, last, hermitian=True)


def cholesky(f: Code, m: Word, n: Word, given: Array, factor: Array) -> None:
    """The lower factor of (a + aᴴ) / 2. A pivot that is not positive is a fault."""
    checked_scale(f, n * n, given)
    a = f.allocate(lambda space: space.matrix(n, n))
    copy_hermitian(f, n, Matrix(given, n), a, f.real(1))
    panel = panel_width(f, n)

    def update(first: Word, left: Word, columns: Word) -> None:
        rows, adjoint = a.corner(left, first), Matrix(f.scratch(WIDEST_PANEL * STRIP), panel)
        copy_adjoint(f, columns, panel, rows, adjoint, f.real(1))
        multiply(f, (n - left, columns, panel), rows, adjoint, a.corner(left, left), "subtract")

    by_panels(f, (n, n, n), lambda first: _cholesky_panel(f, a, n, first), update)
    with strips(f, n, n * n * 8) as (left, columns), f.loop(left, left + columns) as j:
        _copy_lower(f, n, j, a.column(j), factor.after(j * n))
