"""Products that reuse too little for tiles: each lane adds up one element of the result.

Rows, columns and batch are here just three nested groups of the result's axes, the first of which
is contiguous in the result.
"""

from __future__ import annotations

from tenferro_typed.dtypes import DType

from ...blocking import LEFT, RESULT, RIGHT
from ..builder import Word, module
from ..target import Target
from .frame import Frame, entry
from .numbers import Cell, Numbers, Sum, write

# How the elements of one vector lie in an operand.
_SCATTERED, _CONSECUTIVE, _REPEATED = range(3)


def print_elements(dtype: DType, target: Target) -> str:
    """The module of the `elements` method."""
    frame = Frame(target)
    f, operands = frame.f, (LEFT, RIGHT)
    numbers = Numbers.filling(f, dtype, target.vector_bytes)
    side, signs = numbers.count, numbers.signs(frame.left_conj, frame.right_conj)
    rows, terms = ([frame.table(g, n) for n in operands] for g in (frame.rows, frame.terms))
    columns = [frame.table(frame.columns, n) for n in (*operands, RESULT)]

    def patterns_of(table: str) -> str:
        def pattern(vector: Word) -> Word:
            row = vector * side
            near, same = (
                numbers.evenly_spaced(table, row, frame.rows.length - row, step)
                for step in (dtype.itemsize, 0)
            )
            other = f.value(f"select i1 {same}, i64 {_REPEATED}, i64 {_SCATTERED}")
            return f.word(f"select i1 {near}, i64 {_CONSECUTIVE}, i64 {other}")

        return frame.table_of((frame.rows.length + (side - 1)) // side, pattern)

    patterns = [patterns_of(table) for table in rows]

    def fetch(operand: int, start: str, row: Word, mask: str | None) -> str:
        table, value = rows[operand], Cell(numbers)
        pattern = f.word_at(patterns[operand], row // side)
        with f.when(pattern.eq(_CONSECUTIVE)):
            value.set(numbers.load(entry(f, start, table, row), mask))
        with f.when(pattern.eq(_REPEATED)):
            value.set(numbers.gather([entry(f, start, table, row)]))
        with f.when(pattern.eq(_SCATTERED)):
            lanes = [row + lane for lane in range(side)]
            if mask is not None:
                lanes = [lane.at_most(block.rows - 1) for lane in lanes]
            value.set(numbers.gather([entry(f, start, table, lane) for lane in lanes]))
        return value.get()

    def add_up(row: Word, mask: str | None) -> None:
        total = Sum(numbers)
        with f.loop(0, block.terms) as term:
            x, y = (fetch(n, entry(f, bases[n], terms[n], term), row, mask) for n in operands)
            for part, factor in enumerate(numbers.factors(y)):
                total.add(x, factor, part)
        address = f.moved(bases[RESULT], row * numbers.itemsize)
        write(numbers, [(total.total(signs), address, mask)], block.adding, frame.streaming)

    with frame.blocks() as block, f.loop(0, block.columns) as column:
        corner = (block.left, block.right, block.result)
        bases = [entry(f, *pair, column) for pair in zip(corner, columns, strict=True)]
        left_over = block.rows % side
        with f.loop(0, block.rows - left_over, side) as row:
            add_up(row, None)
        with f.when(left_over > 0):
            add_up(block.rows - left_over, numbers.mask(left_over))
    return module(f)
