"""A `Tiles` nest as an LLVM kernel. `Tiling.words` gives the plan that it reads."""

from __future__ import annotations

from tenferro_typed.dtypes import int64

from ..expr import named
from ..nests import Tiles
from ..tiling import MAX_TILE_BYTES, SQUARE_BYTES, TilesHeader
from ..values import unsigned_of
from .builder import LINE, NONTEMPORAL, Function, Integer, Variable, Word, kernel, module
from .target import Target
from .vectors import Vectors, mangled

_WORDS_PER_AXIS = 5
_SQUARES_AHEAD = 2


def print_tiles(nest: Tiles, cpu: Target) -> str:
    """The module for a nest. A task is one tile."""
    f, begin, end = kernel()
    header, axes = f.fields("%plan", TilesHeader)
    source_run, source_runs, target_run, target_runs, axis_count = header
    source_offsets = f.moved(axes, axis_count * _WORDS_PER_AXIS, "i64")
    target_offsets = f.moved(source_offsets, source_runs, "i64")
    buffer_offsets = f.moved(target_offsets, target_runs, "i64")
    run_offsets = f.moved(buffer_offsets, target_runs, "i64")
    buffer = f.stack(f"[{MAX_TILE_BYTES + LINE} x i8]")
    run_bytes = source_run * nest.itemsize
    with f.loop(begin, end) as task:
        source, target = _locate(f, axes, axis_count, task)
        following = _locate(f, axes, axis_count, task + 1)
        if nest.squares:
            base, offsets = (buffer, buffer_offsets) if nest.buffered else (target, target_offsets)
            side = SQUARE_BYTES // nest.itemsize
            with f.loop(0, source_runs, side) as run:
                top = run.at_most(source_runs - side)
                rows = [f.moved(source, f.word_at(source_offsets, top + n)) for n in range(side)]
                for n in range(side) if nest.prefetching and not nest.buffered else ():
                    later = (top + (_SQUARES_AHEAD * side + n)).at_most(source_runs - 1)
                    _prefetch(f, f.moved(source, f.word_at(source_offsets, later)), run_bytes)
                _transpose(f, nest, rows, source_run, f.moved(base, top * nest.itemsize), offsets)
        else:
            with f.loop(0, source_runs) as run:
                start = f.moved(source, f.word_at(source_offsets, run))
                _read_run(f, nest, start, f.moved(buffer, run * run_bytes), run_bytes)
        if nest.buffered:
            # The next tile is fetched a run at a time while this one is written.
            with f.loop(0, target_runs) as run:
                offset = f.word_at(target_offsets, run)
                if nest.prefetching:
                    with f.loop(run, source_runs, target_runs) as ahead:
                        start = f.moved(following[0], f.word_at(source_offsets, ahead))
                        _prefetch(f, start, run_bytes)
                if nest.prefetching and not nest.streaming:
                    _prefetch(f, f.moved(following[1], offset), target_run * nest.itemsize)
                first = f.moved(buffer, f.word_at(buffer_offsets, run))
                start = f.moved(target, offset)
                if nest.squares:
                    _copy_run(f, nest, first, start, target_run, f.moved(following[1], offset))
                else:
                    _write_run(f, nest, first, run_offsets, start, target_run)
    if nest.streaming:
        f.do(cpu.fence)
    f.do("ret i64 0")
    return module(f)


def _locate(f: Function, axes: str, axis_count: Word, task: Word) -> list[str]:
    """Where a tile begins in the source and in the target."""
    remaining, offsets = Variable(f, task), [Variable(f, 0), Variable(f, 0)]
    with f.loop(0, axis_count) as number:
        count, step, last, *strides = (
            f.word_at(axes, number * _WORDS_PER_AXIS + word) for word in range(_WORDS_PER_AXIS)
        )
        start = (remaining.get() % count * step).at_most(last)
        remaining.set(remaining.get() // count)
        for offset, stride in zip(offsets, strides, strict=True):
            offset.set(offset.get() + start * stride)
    return [f.moved(f.pointer_at("%data", side), offsets[side].get()) for side in (0, 1)]


def _prefetch(f: Function, start: str, size: Word) -> None:
    with f.loop(0, size, LINE) as offset:
        f.prefetch(f.moved(start, offset))
    f.prefetch(f.moved(start, size - 1))


def _read_run(f: Function, nest: Tiles, source: str, buffer: str, size: Word) -> None:
    """Copy `size` bytes. The last line spills into buffer space that a later run overwrites."""
    unit = unsigned_of(min(nest.itemsize, 8))
    vectors = Vectors(f, LINE // unit.itemsize)
    kind, left = vectors.kind(unit), size % LINE
    last = size - left
    with f.loop(0, last, LINE) as offset:
        line = f.value(f"load {kind}, ptr {f.moved(source, offset)}, align 1")
        f.do(f"store {kind} {line}, ptr {f.moved(buffer, offset)}, align 1")
    with f.when(left > 0):
        count = named(vectors.splat(left // unit.itemsize, int64), int64).convert(unit)
        mask = vectors.value(named(vectors.numbers(unit), unit) < count)
        line = f.call(
            kind,
            f"llvm.masked.load.{mangled(vectors.lanes, unit)}.p0",
            ("ptr", f.moved(source, last)),
            ("i32", 1),
            (f"<{vectors.lanes} x i1>", mask),
            (kind, "zeroinitializer"),
        )
        f.do(f"store {kind} {line}, ptr {f.moved(buffer, last)}, align 1")


def _write_run(
    f: Function, nest: Tiles, first: str, offsets: str, target: str, length: Word
) -> None:
    """Write `length` elements, picked from the buffer at `first` plus each of `offsets`."""
    scalar = {4: "float", 8: "double", 16: "<2 x double>"}.get(
        nest.itemsize, f"i{8 * nest.itemsize}"
    )

    def pick(index: Word) -> str:
        return f.value(f"load {scalar}, ptr {f.moved(first, f.word_at(offsets, index))}, align 1")

    # Sixteen bytes at a time: building wider vectors costs more shuffles than it saves stores.
    lanes = 16 // nest.itemsize
    kind = scalar if lanes == 1 else f"<{lanes} x {scalar}>"
    step = max(lanes, min(8, LINE // nest.itemsize))
    last = length - length % step
    with f.loop(0, last, step) as index:
        for start in range(0, step, lanes):
            piece = pick(index + start) if lanes == 1 else "poison"
            for lane in range(lanes if lanes > 1 else 0):
                value = pick(index + (start + lane))
                piece = f.value(f"insertelement {kind} {piece}, {scalar} {value}, i32 {lane}")
            ending = f"align 16{NONTEMPORAL}" if nest.streaming else "align 1"
            f.do(f"store {kind} {piece}, ptr {f.moved(target, index + start, scalar)}, {ending}")
    with f.loop(last, length) as index:
        f.do(f"store {scalar} {pick(index)}, ptr {f.moved(target, index, scalar)}, align 1")


def _transpose(
    f: Function, nest: Tiles, rows: list[str], length: Word, target: str, offsets: str
) -> None:
    """Write each column of a square's worth of rows to `target` plus its entry in `offsets`."""
    scalar, parts = ("float", 1) if nest.itemsize == 4 else ("double", nest.itemsize // 8)
    side, count = len(rows), len(rows) // 2
    lanes = side * parts
    half, whole, vectors = f"<{lanes // 2} x {scalar}>", f"<{lanes} x {scalar}>", Vectors(f, lanes)
    # Loads bring the halves of a vector from two rows, so no shuffle need cross between halves.
    low = [n // count * count + n % count // 2 + n % 2 * lanes for n in range(lanes)]
    zips = low, [lane + count // 2 for lane in low]
    with f.loop(0, length, side) as left:
        first = left.at_most(length - side)
        for start in (first, first + count):
            offset = start * nest.itemsize
            halves = [f.value(f"load {half}, ptr {f.moved(row, offset)}, align 1") for row in rows]
            pairs = zip(halves, halves[count:], strict=False)
            square = [vectors.shuffle(half, *pair, range(lanes)) for pair in pairs]
            for _ in range(count.bit_length() - 1):
                pairs = zip(square, square[count // 2 :], strict=False)
                square = [vectors.shuffle(whole, *pair, picks) for pair in pairs for picks in zips]
            for number, column in enumerate(square):
                address = f.moved(target, f.word_at(offsets, start + number))
                f.do(f"store {whole} {column}, ptr {address}, align 1")
                if nest.prefetching and not nest.buffered:
                    f.prefetch(f.moved(address, _SQUARES_AHEAD * SQUARE_BYTES))


def _copy_run(
    f: Function, nest: Tiles, source: str, target: str, length: Word, following: str
) -> None:
    """Copy `length` elements.

    Streaming leaves part of a line at each end to the cache, so it fetches those of `following`.
    """

    def copy(first: Integer, stop: Word, size: int, ending: str = "align 1") -> None:
        kind = f"<{size // 4} x float>"
        with f.loop(first, stop, size) as offset:
            at = offset.at_most(stop - size) if size == SQUARE_BYTES else offset
            value = f.value(f"load {kind}, ptr {f.moved(source, at)}, align 1")
            f.do(f"store {kind} {value}, ptr {f.moved(target, at)}, {ending}")

    size = length * nest.itemsize
    if not nest.streaming:
        copy(0, size, SQUARE_BYTES)
        return
    head = ((f.word(f"ptrtoint ptr {target} to i64") * -1) % LINE).at_most(size)
    tail = size - (size - head) % LINE
    start = f.word(f"ptrtoint ptr {following} to i64")
    for edge, inside in ((start, following), (start + size, f.moved(following, size - 1))):
        with f.when(edge % LINE > 0):
            f.prefetch(inside)
    copy(0, head, nest.itemsize)
    copy(head, tail, LINE, f"align {LINE}{NONTEMPORAL}")
    copy(tail, size, nest.itemsize)
