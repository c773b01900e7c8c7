"""Householder reflectors I - τ v vᴴ, with LAPACK's signs, and their products I - V T Vᴴ."""

from __future__ import annotations

from typing import NamedTuple

from tenferro_typed.dtypes import float64

from ..builder import Variable, Word
from .blocks import STRIP, copy_adjoint, largest_part, multiply
from .numbers import Kind, Number
from .panels import WIDEST_PANEL, panel_width
from .procedures import Code, procedure
from .storage import Array, Cell, Matrix, Workspace, rounded_up


class Reflectors(NamedTuple):
    """Reflectors of `rows` elements, in blocks. Each is zero above its 1 and past its end."""

    rows: Word
    number: Word
    block: Word
    vectors: Matrix
    scales: Array
    adjoints: Matrix
    """Vᴴ of each block, one after another."""
    triangles: Matrix
    """T of each block."""


def new_reflectors(f: Code, space: Workspace, rows: Word, number: Word) -> Reflectors:
    """Room for reflectors."""
    block = panel_width(f, number)
    adjoints = space.matrix(block, rounded_up(number, block) // block * rows)
    vectors, triangles = space.matrix(rows, number), space.matrix(block, number)
    return Reflectors(rows, number, block, vectors, space.array(number), adjoints, triangles)


def _squares(f: Code, x: Array, start: Word, stop: Word, scale: Number) -> Number:
    """The sum of the squares of scaled elements, over whole lines, in double precision."""
    floats = Array(f, x.address, f.vector.real.dtype)
    lanes = f.line * f.vector.parts
    total = Cell(Kind(float64, lanes).constant(f, 0))
    with f.loop(start * f.vector.parts, stop * f.vector.parts, lanes) as i:
        value = (floats.vector(i, lanes) * scale).to(float64)
        total.add(value * value)
    return total.get().folded().to(floats.dtype)


@procedure
def reflect(f: Code, q: Reflectors, j: Word, x: Array, lead: Word) -> None:
    """Make reflector j, whose adjoint takes x from `lead` on to a real multiple of its first axis.

    That multiple replaces x[lead]. The rest of x stays, and must be zero up to a whole line.
    """
    v, line, info = q.vectors.column(j), Kind(f.dtype, f.line), f.vector.limits
    top, end, alpha = lead // f.line * f.line, rounded_up(q.rows, f.line), x[lead]
    with f.loop(j // q.block * q.block, top, f.line) as i:
        v[i] = line.constant(f, 0)
    offsets = line.positions(f, top - lead)
    v[top] = (offsets > 0).where(x.vector(top, f.line), 0)
    with f.loop(top + f.line, end, f.line) as i:
        v[i] = x.vector(i, f.line)
    scale, tail = Cell(f.real(1)), Cell(_squares(f, v, top, end, f.real(1)))
    head, needed = (alpha * alpha).folded(), Variable(f, 1)
    with f.when(
        ~((tail.get() > float(info.tiny / info.eps**2)) & (tail.get() + head < float(info.max)))
    ):
        largest = largest_part(f, end - top, v.after(top))
        with f.when(largest.eq(0)), f.when(alpha.eq(alpha.conj())):
            needed.set(0)
        scale.set(largest.at_least(abs(alpha).folded(greatest=True)).unit_scale())
        tail.set(_squares(f, v, top, end, scale.get()))
    q.scales[j] = 0
    with f.when(needed.get() > 0):
        alpha = alpha * scale.get()
        beta = -(tail.get() + (alpha * alpha).folded()).sqrt().signed_as(alpha.part(0))
        gap = alpha - beta.to(f.dtype)
        q.scales[j], x[lead] = -gap / beta, (beta / scale.get()).to(f.dtype)
        inverse, factor = gap.inverse(), scale.get()
        with f.loop(top, end, f.line) as i:
            v[i] = (v.vector(i, f.line) * factor).times(inverse)
    one = line.constant(f, *(1, 0)[: line.parts])
    v[top] = offsets.eq(0).where(one, v.vector(top, f.line))


def _block_at(q: Reflectors, first: Word) -> tuple[Word, Word, Matrix, Matrix, Matrix]:
    """The rows and the reflectors of a block, and its V, Vᴴ and T."""
    v, t = q.vectors.corner(first, first), q.triangles.corner(0, first)
    adjoint = q.adjoints.corner(0, first // q.block * q.rows)
    return q.rows - first, (q.number - first).at_most(q.block), v, adjoint, t


def _square(f: Code, q: Reflectors, columns: int = WIDEST_PANEL) -> Matrix:
    return Matrix(f.scratch(WIDEST_PANEL * columns), q.block)


@procedure
def join(f: Code, q: Reflectors, first: Word) -> None:
    """Form Vᴴ and T of the block that starts at reflector `first`."""
    rows, count, v, adjoint, t = _block_at(q, first)
    with f.when(count % f.line > 0):
        adjoint.first.clear(adjoint.stride * rows)
    copy_adjoint(f, rows, count, v, adjoint, f.real(1))
    multiply(f, (count, count, rows), adjoint, v, gram := _square(f, q), "set")
    with f.loop(0, count) as j:
        column, scale = t.column(j), q.scales[first + j]
        with f.loop(0, q.block, f.line) as i:
            total = Cell(Kind(f.dtype, f.line).constant(f, 0))
            with f.loop(i, j) as k:
                turns = t.column(k).vector(i, f.line).turns()
                total.set(total.get().add_product(turns, gram.column(j).factor(k, turns[0].kind)))
            column[i] = total.get().times(-scale)
        column[j] = scale


@procedure
def apply_block(
    f: Code, q: Reflectors, first: Word, c: Matrix, columns: Word, *, adjoint: bool
) -> None:
    """Multiply at most a strip of columns by a block's product, or by its adjoint."""
    rows, count, v, v_adjoint, t = _block_at(q, first)
    c, inner, outer = c.corner(first, 0), _square(f, q, STRIP), _square(f, q, STRIP)
    if adjoint:
        t, given = _square(f, q), t
        with f.when(count < q.block):
            t.first.clear(q.block * count)
        copy_adjoint(f, count, count, given, t, f.real(1))
    multiply(f, (count, columns, rows), v_adjoint, c, inner, "set")
    multiply(f, (count, columns, count), t, inner, outer, "set")
    multiply(f, (rows, columns, count), v, outer, c, "subtract")


def apply_first(f: Code, q: Reflectors, count: Word, c: Matrix, columns: Word) -> None:
    """Multiply at most a strip of columns by the blocks that hold the first `count` reflectors."""
    end = rounded_up(count, q.block)
    with f.loop(0, end, q.block) as done:
        apply_block(f, q, end - done - q.block, c, columns, adjoint=False)


def join_all(f: Code, q: Reflectors) -> None:
    """Form every block."""
    with f.dealt(0, rounded_up(q.number, q.block) // q.block, q.rows * q.number * q.block) as task:
        join(f, q, task * q.block)
