"""Products whose terms are consecutive in both operands, with lanes laid along the sum."""

from __future__ import annotations

from tenferro_typed.dtypes import DType

from ...blocking import LEFT, RESULT, RIGHT
from ..builder import Word, module
from ..target import Target
from .frame import Frame, entry
from .numbers import Numbers, Sum, write

_ROWS = 4
_AHEAD_BYTES = 256


def print_dots(dtype: DType, target: Target) -> str:
    """The module of the `dots` method."""
    frame = Frame(target)
    f = frame.f
    numbers, one = Numbers.filling(f, dtype, target.vector_bytes), Numbers(f, dtype, 1)
    signs = numbers.signs(frame.left_conj, frame.right_conj)
    left_rows, result_rows = (frame.table(frame.rows, n) for n in (LEFT, RESULT))
    right_columns, result_columns = (frame.table(frame.columns, n) for n in (RIGHT, RESULT))

    def tile(wanted: list[Word], first: Word, width: int) -> None:
        rows = [row.at_most(block.rows - 1) for row in wanted]
        lefts = [entry(f, block.left, left_rows, row) for row in rows]
        rights = [entry(f, block.right, right_columns, first + j) for j in range(width)]
        sums = [[Sum(numbers) for _ in lefts] for _ in rights]

        def add_terms(term: Word, mask: str | None) -> None:
            offset = term * dtype.itemsize
            xs = [numbers.load(f.moved(left, offset), mask) for left in lefts]
            for start in (*lefts, *rights[: width == 1]):
                f.prefetch(f.moved(start, offset + _AHEAD_BYTES))
            for right, column in zip(rights, sums, strict=True):
                factors = numbers.factors(numbers.load(f.moved(right, offset), mask))
                for part, factor in enumerate(factors):
                    for x, total in zip(xs, column, strict=True):
                        total.add(x, factor, part)

        left_over = block.terms % numbers.count
        whole = block.terms - left_over
        with f.loop(0, whole, numbers.count) as term:
            add_terms(term, None)
        with f.when(left_over > 0):
            add_terms(whole, numbers.mask(left_over))
        totals = [[_over_lanes(numbers, total.total(signs)) for total in column] for column in sums]
        for i, row in enumerate(rows):
            with f.when(row.eq(wanted[i])):
                start = entry(f, block.result, result_rows, row)
                for j, values in enumerate(totals):
                    address = entry(f, start, result_columns, first + j)
                    write(one, [(values[i], address, None)], block.adding)

    def tiles(wanted: list[Word]) -> None:
        widest = target.registers // 8 // numbers.parts
        wide = block.columns - block.columns % widest
        with f.loop(0, wide, widest) as column:
            tile(wanted, column, widest)
        with f.loop(wide, block.columns) as column:
            tile(wanted, column, 1)

    with frame.blocks() as block:
        with f.when(block.rows > 2):
            # Rows far apart are read together, so that each is part of a long run through memory.
            apart = (block.rows + (_ROWS - 1)) // _ROWS
            with f.loop(0, apart) as row:
                tiles([row + apart * i for i in range(_ROWS)])
        with f.when(block.rows < 3), f.loop(0, block.rows) as row:
            tiles([row])
    return module(f)


def _over_lanes(numbers: Numbers, vector: str) -> str:
    """The sum of a vector's elements."""
    while numbers.count > 1:
        half = Numbers(numbers.function, numbers.dtype, numbers.count // 2)
        low, high = (
            numbers.shuffle(numbers.vector, vector, "poison", range(start, start + half.lanes))
            for start in (0, half.lanes)
        )
        numbers, vector = half, half.add(low, high)
    return vector
