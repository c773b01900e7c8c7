"""A `Tiles` nest as an LLVM kernel. `Tiling.words` gives the plan that it reads."""

from __future__ import annotations

from tenferro_typed.dtypes import int64

from ..expr import named
from ..nests import Tiles
from ..tiling import MAX_TILE_BYTES, TilesHeader
from ..values import unsigned_of
from .builder import LINE, NONTEMPORAL, Function, Variable, Word, kernel, module
from .target import Target
from .vectors import Vectors, mangled

_WORDS_PER_AXIS = 5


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
        with f.loop(0, source_runs) as run:
            start = f.moved(source, f.word_at(source_offsets, run))
            _read_run(f, nest, start, f.moved(buffer, run * run_bytes), run_bytes)
        # The next tile is fetched a run at a time while this one is written.
        following = _locate(f, axes, axis_count, task + 1)
        with f.loop(0, target_runs) as run:
            with f.loop(run, source_runs, target_runs) as ahead:
                _prefetch(f, f.moved(following[0], f.word_at(source_offsets, ahead)), run_bytes)
            if not nest.streaming:
                start = f.moved(following[1], f.word_at(target_offsets, run))
                _prefetch(f, start, target_run * nest.itemsize)
            first = f.moved(buffer, f.word_at(buffer_offsets, run))
            start = f.moved(target, f.word_at(target_offsets, run))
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
