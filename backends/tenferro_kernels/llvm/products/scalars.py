"""Products too small in every direction for vectors: each element of the result is its own sum.

Rows, columns and batch are here just three nested groups of the result's axes.
"""

from __future__ import annotations

from tenferro_typed.dtypes import DType

from ...blocking import LEFT, RESULT, RIGHT
from ..builder import Integer, Word, module
from .frame import Frame, entry
from .numbers import Numbers, Sum, write_element

_AT_ONCE = 4


def print_scalars(dtype: DType, vector_bytes: int) -> str:
    """The module of the `scalars` method."""
    frame = Frame()
    f, operands = frame.f, (LEFT, RIGHT, RESULT)
    one = Numbers(f, dtype, 1)
    signs = one.signs(frame.left_conj, frame.right_conj)
    rows, columns = ([frame.table(g, n) for n in operands] for g in (frame.rows, frame.columns))
    terms = [frame.table(frame.terms, operand) for operand in (LEFT, RIGHT)]

    def add_up(bases: list[str], first: Word, count: int) -> None:
        starts = [
            [entry(f, bases[n], rows[n], first + i) for n in (LEFT, RIGHT)] for i in range(count)
        ]
        sums = [Sum(one) for _ in starts]

        def add_term(term: Integer) -> None:
            offsets = [f.word_at(table, term) for table in terms]
            for pair, total in zip(starts, sums, strict=True):
                x, y = (one.load(f.moved(*at)) for at in zip(pair, offsets, strict=True))
                for part, factor in enumerate(one.factors(y)):
                    total.add(x, factor, part)

        add_term(0)
        with f.loop(1, block.terms) as term:
            add_term(term)
        for i, total in enumerate(sums):
            address = entry(f, bases[RESULT], rows[RESULT], first + i)
            write_element(one, total.total(signs), address, block.adding)

    with frame.blocks() as block, f.loop(0, block.columns) as column:
        corner = (block.left, block.right, block.result)
        bases = [entry(f, corner[n], columns[n], column) for n in operands]
        whole = block.rows - block.rows % _AT_ONCE
        with f.loop(0, whole, _AT_ONCE) as row:
            add_up(bases, row, _AT_ONCE)
        with f.loop(whole, block.rows) as row:
            add_up(bases, row, 1)
    f.do("ret i64 0")
    return module(f)
