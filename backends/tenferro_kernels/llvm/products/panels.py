"""The general matrix product: a tile of the result stays in registers while terms are added.

Lanes hold neighbouring rows, and the right operand's elements are broadcast. Both operands are
read through tables, so the same loop serves one that lies in place and one that was packed.
"""

from __future__ import annotations

import functools

from tenferro_typed.dtypes import Complex, DType

from ...blocking import LEFT, RESULT, RIGHT, summed_as
from ..builder import LINE, Function, Variable, Word, module
from ..target import Target
from .frame import Frame, entry
from .numbers import Numbers, Sum, write
from .packing import PARAMETERS, print_packing

MULTIPLY = {
    "left": "ptr",
    "left_terms": "ptr",
    "row_bytes": "i64",
    "right": "ptr",
    "right_terms": "ptr",
    "right_columns": "ptr",
    "result": "ptr",
    "result_columns": "ptr",
    "rows": "i64",
    "columns": "i64",
    "terms": "i64",
    "adding": "i1",
    "streaming": "i1",
    "left_conj": "i64",
    "right_conj": "i64",
}
# With fewer terms than this, a tile is done before a prefetch could arrive.
PREFETCH_TERMS = 24
_AHEAD_BYTES = 512


def tile_shape(dtype: DType, target: Target) -> tuple[int, int]:
    """The rows and columns of a full tile, whose sums take three quarters of the registers."""
    rows = target.registers // 8 * target.vector_bytes // summed_as(dtype).itemsize
    return rows, 3 if issubclass(dtype, Complex) else 6


def call_helper(f: Function, name: str, kinds: dict[str, str], **arguments: object) -> None:
    """Call a function of the same module, whose parameters have these names and types."""
    listed = ", ".join(f"{kind} {arguments[key]}" for key, kind in kinds.items())
    f.do(f"call void @{name}({listed})")


def print_panels(dtype: DType, target: Target) -> str:
    """The module of the `panels` method."""
    frame = Frame(target)
    f, options, itemsize = frame.f, frame.options, summed_as(dtype).itemsize
    side, tile_rows = target.vector_bytes // itemsize, tile_shape(dtype, target)[0]
    pack_left, pack_right = options["left_run"] > 0, options["right_run"] > 0
    depth = (frame.terms.length + (side - 1)) // side * side
    term_bytes = ((frame.rows.length + (side - 1)) // side * side).at_most(tile_rows) * itemsize

    def choose(condition: str, packed: object, in_place: object, kind: str = "ptr") -> str:
        return f.value(f"select i1 {condition}, {kind} {packed}, {kind} {in_place}")

    call = functools.partial(call_helper, f)

    left_rows = frame.table(frame.rows, LEFT, pack_left)
    left_terms, right_terms = (frame.table(frame.terms, n) for n in (LEFT, RIGHT))
    right_columns, result_columns = (frame.table(frame.columns, n) for n in (RIGHT, RESULT))
    packed_left_terms = frame.table_of(frame.terms.length, lambda p: p * term_bytes, pack_left)
    packed_right_terms = frame.table_of(
        frame.terms.length, lambda p: p * target.vector_bytes, pack_right
    )
    packed_columns = frame.table_of(
        options["packed_columns"],
        lambda j: (j // side * side * depth + j % side) * itemsize,
        pack_right,
    )
    at_once = Word(f, choose(pack_right, options["packed_columns"], frame.columns.length, "i64"))
    with frame.blocks() as block:
        with f.when(pack_left):
            call(
                "pack",
                PARAMETERS,
                source=block.left,
                row_table=left_rows,
                rows=block.rows,
                term_table=left_terms,
                terms=block.terms,
                run=options["left_run"],
                target=frame.packed_left,
                panel_rows=tile_rows,
                depth=depth,
                term_bytes=term_bytes,
            )
        with f.loop(0, block.columns, at_once) as first:
            columns = (block.columns - first).at_most(at_once)
            with f.when(pack_right):
                call(
                    "pack",
                    PARAMETERS,
                    source=block.right,
                    row_table=f.moved(right_columns, first, "i64"),
                    rows=columns,
                    term_table=right_terms,
                    terms=block.terms,
                    run=options["right_run"],
                    target=frame.packed_right,
                    panel_rows=side,
                    depth=depth,
                    term_bytes=target.vector_bytes,
                )
            call(
                "multiply",
                MULTIPLY,
                left=choose(pack_left, frame.packed_left, block.left),
                left_terms=choose(pack_left, packed_left_terms, left_terms),
                row_bytes=choose(pack_left, depth * itemsize, itemsize, "i64"),
                right=choose(pack_right, frame.packed_right, block.right),
                right_terms=choose(pack_right, packed_right_terms, right_terms),
                right_columns=choose(pack_right, packed_columns, right_columns),
                result=block.result,
                result_columns=f.moved(result_columns, first, "i64"),
                rows=block.rows,
                columns=columns,
                terms=block.terms,
                adding=block.adding,
                streaming=frame.streaming,
                left_conj=frame.left_conj,
                right_conj=frame.right_conj,
            )
    multiply = print_multiply(summed_as(dtype), target)
    return module(f, print_packing(dtype, target), multiply)


def print_multiply(dtype: DType, target: Target) -> Function:
    """The function `multiply`, whose parameters are `MULTIPLY`."""
    listed = ", ".join(f"{kind} %{name}" for name, kind in MULTIPLY.items())
    f = Function(f"internal void @multiply({listed}) noinline")
    numbers = Numbers.filling(f, dtype, target.vector_bytes)
    rows, columns, row_bytes = (Word(f, name) for name in ("%rows", "%columns", "%row_bytes"))
    tile_rows, tile_columns = tile_shape(dtype, target)
    column = Variable(f, 0)
    widths = list(dict.fromkeys((tile_columns, tile_columns * 2 // 3, 2, 1)))
    for width, narrower in zip(widths, [*widths[1:], 0], strict=True):
        stop = columns - narrower
        if width == tile_columns:
            # A narrow tile waits on its own additions, so two middling ones end the row instead.
            spared = f.all_of(columns > width, (columns - 1) % width < 2 * narrower - width)
            stop = f.select(spared, stop - narrower, stop)
        with f.loop(column.get(), stop, width) as first:
            # A tile that is one column too wide does the last twice, and stores it twice.
            places = [first + j for j in range(width)]
            places[-1] = places[-1].at_most(columns - 1)
            rights, results = (
                [entry(f, f"%{name}", f"%{name}_columns", place) for place in places]
                for name in ("right", "result")
            )
            whole = rows - rows % tile_rows
            with f.loop(0, whole, tile_rows) as row:
                left = f.moved("%left", row * row_bytes)
                _tile(numbers, left, row, tile_rows // numbers.count, rights, results, None)
            # The tallest masked tile is slow to compile, so two halves stand in where they can.
            tallest = tile_rows // numbers.count - (tile_rows > 2 * numbers.count)
            step = f.select(rows - whole > tallest * numbers.count, tile_rows // 2, tile_rows)
            with f.loop(whole, rows, step) as row:
                height = (rows - row).at_most(step)
                left = f.moved("%left", whole * row_bytes + (row - whole) * numbers.itemsize)
                vectors = (height + (numbers.count - 1)) // numbers.count
                for count in range(1, tallest + 1):
                    with f.when(vectors.eq(count)):
                        mask = numbers.mask(height - (count - 1) * numbers.count)
                        _tile(numbers, left, row, count, rights, results, mask)
            column.set(first + width)
    f.do("ret void")
    return f


def _tile(
    numbers: Numbers,
    left: str,
    row: Word,
    count: int,
    rights: list[str],
    results: list[str],
    mask: str | None,
) -> None:
    """`count` vectors of rows by some columns. The mask is that of the last vector."""
    f, terms = numbers.function, Word(numbers.function, "%terms")
    size = numbers.count * numbers.itemsize
    masks = [*[None] * (count - 1), mask]
    starts = [f.moved(result, row * numbers.itemsize) for result in results]
    with f.when(terms > PREFETCH_TERMS), f.when(f.value("xor i1 %streaming, true")):
        for start in starts:
            for offset in (*range(0, count * size, 64), count * size - 1):
                f.prefetch(f.moved(start, offset))
    sums = [[Sum(numbers) for _ in masks] for _ in rights]
    with f.loop(0, terms) as term:
        here, offset = entry(f, left, "%left_terms", term), f.word_at("%right_terms", term)
        xs = [numbers.load(f.moved(here, i * size), lanes) for i, lanes in enumerate(masks)]
        # What follows is a later term of a packed panel, or later rows of an operand in place.
        for line in range(0, count * size, LINE) if mask is None else ():
            f.prefetch(f.moved(here, line + _AHEAD_BYTES))
        for right, column in zip(rights, sums, strict=True):
            for part in range(numbers.parts):
                factor = numbers.broadcast(f.moved(right, offset), part)
                for x, total in zip(xs, column, strict=True):
                    total.add(x, factor, part)
    signs = numbers.signs(Word(f, "%left_conj"), Word(f, "%right_conj"))
    outputs = [
        (total.total(signs), f.moved(start, i * size), masks[i])
        for start, column in zip(starts, sums, strict=True)
        for i, total in enumerate(column)
    ]
    write(numbers, outputs, "%adding", "%streaming")
