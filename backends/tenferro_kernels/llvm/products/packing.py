"""Rearranging a block of an operand into panels that the multiplication reads in sequence."""

from __future__ import annotations

from tenferro_typed.dtypes import DType

from ..builder import Function, Word
from ..target import Target
from .frame import entry
from .numbers import Numbers

PARAMETERS = {
    "source": "ptr",
    "row_table": "ptr",
    "rows": "i64",
    "term_table": "ptr",
    "terms": "i64",
    "run": "i64",
    "target": "ptr",
    "panel_rows": "i64",
    "depth": "i64",
    "term_bytes": "i64",
}
"""Those of `pack`. A panel has `panel_rows` rows, a power of two, and room for `depth` terms,
which are `term_bytes` apart. `run` terms of one row are taken before the next row's. Both `run`
and `depth` are whole vectors.
"""


def print_packing(dtype: DType, target: Target) -> Function:
    """The function `pack`, which loads, transposes or gathers each square as its offsets allow."""
    listed = ", ".join(f"{kind} %{name}" for name, kind in PARAMETERS.items())
    f = Function(f"internal void @pack({listed}) noinline")
    numbers = Numbers.filling(f, dtype, target.vector_bytes)
    rows, terms, run, panel_rows, depth, term_bytes = (
        Word(f, f"%{name}") for name, kind in PARAMETERS.items() if kind == "i64"
    )
    side = numbers.count
    with f.loop(0, terms, run) as first, f.loop(0, rows, side) as row:
        stop, height = (first + run).at_most(terms), rows - row
        within = f.word(f"and i64 {row}, {panel_rows - 1}")
        panel = f.moved("%target", ((row - within) * depth + within) * numbers.itemsize)
        done = f.label()

        def put(term: Word, vector: str) -> None:
            numbers.store(vector, f.moved(panel, term * term_bytes))

        with f.when(numbers.evenly_spaced("%row_table", row, height, dtype.itemsize)):
            start, mask = entry(f, "%source", "%row_table", row), numbers.mask(height)
            for condition, chosen in ((height > side - 1, None), (height < side, mask)):
                with f.when(condition), f.loop(first, stop) as term:
                    put(term, numbers.load(entry(f, start, "%term_table", term), chosen))
                    if chosen is None:
                        f.prefetch(entry(f, start, "%term_table", (term + run).at_most(terms - 1)))
            f.jump_if("true", done)
        # Lanes past the last row repeat it, and never reach the result.
        starts = [
            entry(f, "%source", "%row_table", (row + lane).at_most(rows - 1))
            for lane in range(side)
        ]
        ahead = [
            entry(f, "%source", "%row_table", (row + (2 * side + lane)).at_most(rows - 1))
            for lane in range(side)
        ]
        with f.loop(first, stop, side) as term:
            for at in ahead:
                f.prefetch(entry(f, at, "%term_table", term))
            width, onward = stop - term, f.label()
            with (
                f.when(width > side // 2),
                f.when(numbers.evenly_spaced("%term_table", term, width, dtype.itemsize)),
            ):
                offset, mask = f.word_at("%term_table", term), numbers.mask(width)
                squares = [(width > side - 1, None), (width < side, mask)]
                # A transposition is slow to compile, so it is printed once if masks cost nothing.
                for condition, chosen in [("true", mask)] if target.cheap_masks else squares:
                    with f.when(condition):
                        square = [numbers.load(f.moved(at, offset), chosen) for at in starts]
                        for lane, vector in enumerate(transposed(numbers, square)):
                            put(term + lane, vector)
                f.jump_if("true", onward)
            with f.loop(term, (term + side).at_most(stop)) as single:
                offset = f.word_at("%term_table", single)
                put(single, numbers.gather([f.moved(at, offset) for at in starts]))
            f.enter(onward)
        f.enter(done)
    f.do("ret void")
    return f


def transposed(numbers: Numbers, square: list[str]) -> list[str]:
    """A square's columns from its rows, by swapping ever larger off-diagonal blocks."""
    lanes, square, distance = numbers.lanes, list(square), 1
    while distance < numbers.count:
        width = distance * numbers.parts
        low = [lane + lanes - width if lane & width else lane for lane in range(lanes)]
        high = [lane + lanes if lane & width else lane + width for lane in range(lanes)]
        for row in range(numbers.count):
            if not row & distance:
                pair = square[row], square[row + distance]
                square[row] = numbers.shuffle(numbers.vector, *pair, low)
                square[row + distance] = numbers.shuffle(numbers.vector, *pair, high)
        distance *= 2
    return square
