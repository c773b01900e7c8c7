"""From images and kernels to planes, and back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from tenferro_typed.dtypes import DType, int32

from ...expr import Expr, named
from ..builder import LINE, Function, Integer, Variable, Word
from ..products.numbers import Cell, Numbers
from ..products.packing import transposed
from ..vectors import element
from .plan import PLANES, TRANSFORM_BYTES, Images, WinogradHeader

_Line: TypeAlias = Sequence[Expr]
_TAPS = 9


def _data(d: _Line) -> _Line:
    return d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]


def _kernel(g: _Line) -> _Line:
    ends, middle = (g[0] + g[2]) * 0.5, g[1] * 0.5
    return g[0], ends + middle, ends - middle, g[2]


def _result(m: _Line) -> _Line:
    return m[0] + (m[1] + m[2]), (m[1] - m[2]) - m[3]


def _kernel_transposed(u: _Line) -> _Line:
    both = (u[1] + u[2]) * 0.5
    return u[0] + both, (u[1] - u[2]) * 0.5, both + u[3]


def _result_transposed(y: _Line) -> _Line:
    return y[0], y[0] + y[1], y[0] - y[1], -y[1]


def _along_both(transform: Callable[[_Line], _Line], square: _Line, side: int) -> list[Expr]:
    """Squares are listed row by row."""
    columns = [transform(square[column::side]) for column in range(side)]
    return [x for row in zip(*columns, strict=True) for x in transform(row)]


class _Run(NamedTuple):
    """Up to a vector of neighbouring patches in one row."""

    place: Word
    """The offset of the first within a channel of a plane."""
    offset: Word
    """That of its corner within a channel of the images."""
    column: Word
    row: Word
    stop: Word
    """The column at which the patches or the image end."""


class Runs(NamedTuple):
    """A block of patches, as a table of runs."""

    images: Images[Word]
    table: str
    length: Word


class Transforms:
    """Prints the transforms into a function, and watches their results for what is not finite."""

    def __init__(self, f: Function, dtype: DType, header: WinogradHeader[Word]) -> None:
        self._f, self._header, self._size = f, header, dtype.itemsize
        self._numbers = Numbers.filling(f, dtype, TRANSFORM_BYTES)
        self._lanes = self._numbers.count
        self._watched = Cell(self._numbers)
        self._zeros = f.stack(f"[{3 * TRANSFORM_BYTES} x i8]")
        f.clear(self._zeros, 3 * TRANSFORM_BYTES)

    def runs(self, images: Images[Word], first: Word, count: Word, table: str) -> Runs:
        """List `count` patches, from `first` on."""
        f, header = self._f, self._header
        done, length = Variable(f, 0), Variable(f, 0)
        with f.repeat() as end:
            f.jump_if(done.get().eq(count), end)
            patch = first + done.get()
            across, line = patch % header.across, patch // header.across
            taken = (header.across - across).at_most(count - done.get()).at_most(self._lanes)
            column, row = across * 2 - images.left, line % header.down * 2 - images.top
            offset = line // header.down * images.image_stride + row * images.row_stride
            stop = (column + taken * 2).at_most(images.width)
            run = _Run(done.get() * self._size, offset + column * self._size, column, row, stop)
            for field, word in enumerate(run):
                f.set_word(table, length.get() * len(run) + field, word)
            done.set(done.get() + taken)
            length.set(length.get() + 1)
        return Runs(images, table, length.get())

    @contextmanager
    def _each_run(
        self, runs: Runs, pixels: str, planes: str, channels: Word
    ) -> Iterator[tuple[_Run, str, str]]:
        """Gives the run, and its addresses in the images and the first plane.

        A short run's vector reaches into the next run's place, so they must go in order.
        """
        f = self._f
        with f.loop(0, channels) as channel:
            image = f.moved(pixels, channel * runs.images.channel_stride)
            plane = f.moved(planes, channel * self._header.image_row)
            with f.loop(0, runs.length * len(_Run._fields), len(_Run._fields)) as entry:
                run = f.fields(f.moved(runs.table, entry, "i64"), _Run)[0]
                yield run, f.moved(image, run.offset), f.moved(plane, run.place)

    def _spaced(self, start: str, step: Integer, count: int) -> list[str]:
        addresses = [start]
        for _ in range(count - 1):
            addresses.append(self._f.moved(addresses[-1], step))
        return addresses

    def _named(self, vector: str) -> Expr:
        return named(vector, self._numbers.real)

    def _picked(self, first: str, second: str, picks: Sequence[int]) -> str:
        return self._numbers.shuffle(self._numbers.vector, first, second, picks)

    def _load_planes(self, start: str, plane: Word) -> list[Expr]:
        return [self._named(self._numbers.load(at)) for at in self._spaced(start, plane, PLANES)]

    def _store_planes(self, values: _Line, start: str, plane: Word) -> None:
        for value, address in zip(values, self._spaced(start, plane, PLANES), strict=True):
            self._numbers.store(self._numbers.value(value), address)

    def _watch(self, values: _Line, mask: str) -> None:
        n = self._numbers
        total = n.value(sum(values[1:], values[0]))
        kept = self._f.value(
            f"select <{n.lanes} x i1> {mask}, {n.vector} {total}, {n.vector} zeroinitializer"
        )
        self._watched.set(n.multiply_add(kept, "zeroinitializer", self._watched.get()))

    def fault(self) -> Word:
        """Nonzero if a result was not finite. Our differences turn infinities into NaN."""
        watched = self._named(self._watched.get())
        return self._f.word(f"zext i1 {self._numbers.any(~watched.eq(watched))} to i64")

    def _squares(self, images: Images[Word], run: _Run, corner: str, side: int) -> list[Expr]:
        """A square of pixels at each patch of a run, with zeros outside the image."""
        f, n, lanes = self._f, self._numbers, self._lanes
        kind, starts = (
            f"<{lanes} x i32>",
            [k + half for k in range(0, side, 2) for half in (0, lanes)],
        )
        column, width = (
            n.splat(f.value(f"trunc i64 {x} to i32"), int32) for x in (run.column, images.width)
        )
        masks = []
        for start in starts:
            steps = ", ".join(f"i32 {start + lane}" for lane in range(lanes))
            columns = f.value(f"add {kind} {column}, <{steps}>")
            masks.append(f.value(f"icmp ult {kind} {columns}, {width}"))
        square = []
        for row, address in enumerate(self._spaced(corner, images.row_stride, side)):
            if row >= side - 2:
                f.prefetch(f.moved(address, images.channel_stride * 2))
            inside = f.value(f"icmp ult i64 {run.row + row}, {images.height}")
            line = f.value(f"select i1 {inside}, ptr {address}, ptr {self._zeros}")
            pairs = zip(starts, masks, strict=True)
            halves = [n.load(f.moved(line, start * self._size), mask) for start, mask in pairs]
            for k in range(side):
                first, second = halves[k - k % 2 :][:2]
                square.append(self._named(self._picked(first, second, range(k % 2, 2 * lanes, 2))))
        return square

    def from_x(self, runs: Runs, pixels: str, planes: str, channels: Word) -> None:
        """The planes of the 4 by 4 pixels that each patch reads."""
        with self._each_run(runs, pixels, planes, channels) as (run, corner, place):
            values = _along_both(_data, self._squares(runs.images, run, corner, 4), 4)
            self._store_planes(values, place, self._header.x_plane)

    def from_y(self, runs: Runs, pixels: str, planes: str, channels: Word) -> None:
        """The transpose of `to_y`."""
        with self._each_run(runs, pixels, planes, channels) as (run, corner, place):
            values = _along_both(_result_transposed, self._squares(runs.images, run, corner, 2), 2)
            self._store_planes(values, place, self._header.y_plane)

    def to_y(self, runs: Runs, pixels: str, planes: str, channels: Word) -> None:
        """Write each patch from its products."""
        f, n, lanes, images = self._f, self._numbers, self._lanes, runs.images
        with self._each_run(runs, pixels, planes, channels) as (run, corner, place):
            patch = _along_both(_result, self._load_planes(place, self._header.y_plane), 4)
            width = run.stop - run.column
            self._watch(patch, n.mask((width + 1) // 2))
            values = list(map(n.value, patch))
            for row, address in enumerate(self._spaced(corner, images.row_stride, 2)):
                f.prefetch(f.moved(address, images.channel_stride * 2))
                with f.when(run.row + row < images.height):
                    for start in (0, lanes):
                        picks = [k // 2 + k % 2 * lanes for k in range(start, start + lanes)]
                        line = self._picked(values[2 * row], values[2 * row + 1], picks)
                        target = f.moved(address, start * self._size)
                        with f.cases() as case:
                            with case(width > start + lanes - 1):
                                n.store(line, target)
                            with case(width > start):
                                n.store(line, target, n.mask(width - start))

    def _taps_at(self, taps: str, output: Word, first: Word, inputs: Word) -> list[str]:
        """The address of the taps for each lane. Lanes past the last input repeat it."""
        f, header = self._f, self._header
        start = f.moved(taps, output * header.output_stride + first * header.input_stride)
        last = inputs - first - 1
        return [start] + [
            f.moved(start, last.at_most(lane) * header.input_stride)
            for lane in range(1, self._lanes)
        ]

    def from_kernel(self, taps: str, planes: str, outputs: Word) -> None:
        """The planes of some output channels' kernels. Lanes hold input channels."""
        f, n, header, lanes = self._f, self._numbers, self._header, self._lanes
        vectors = (header.inputs + (lanes - 1)) // lanes
        # The inner loop is the one that reads memory in order.
        by_output, flipped = header.input_stride < header.output_stride, header.flipped > 0
        with (
            f.loop(0, f.select(by_output, outputs, vectors)) as outer,
            f.loop(0, f.select(by_output, vectors, outputs)) as inner,
        ):
            output, first = (
                f.select(by_output, outer, inner),
                f.select(by_output, inner, outer) * lanes,
            )
            starts, found = self._taps_at(taps, output, first, header.inputs), []
            for tap in range(0, _TAPS - 1, lanes):
                found += transposed(n, [n.load(f.moved(at, tap * self._size)) for at in starts])
            found.append(n.gather([f.moved(at, (_TAPS - 1) * self._size) for at in starts]))
            place = f.moved(planes, output * header.kernel_row + first * self._size)
            with f.cases() as case:
                for condition, order in ((flipped, found[::-1]), ("true", found)):
                    with case(condition):
                        n.known.clear()
                        values = _along_both(_kernel, list(map(self._named, order)), 3)
                        self._store_planes(values, place, header.kernel_plane)

    def to_kernel(self, taps: str, planes: str, inputs: Word, outputs: Word) -> None:
        """The transpose of `from_kernel`, for a kernel that is not flipped."""
        f, n, header, lanes = self._f, self._numbers, self._header, self._lanes
        with f.loop(0, outputs) as output, f.loop(0, inputs, lanes) as first:
            place = f.moved(planes, output * header.kernel_row + first * self._size)
            square = _along_both(
                _kernel_transposed, self._load_planes(place, header.kernel_plane), 4
            )
            self._watch(square, n.mask(inputs - first))
            found, starts = list(map(n.value, square)), self._taps_at(taps, output, first, inputs)
            for line in range(0, _TAPS * TRANSFORM_BYTES, LINE):
                f.prefetch(f.moved(starts[0], header.output_stride + line))
            pieces = {k: transposed(n, found[k : k + lanes]) for k in range(0, _TAPS - 1, lanes)}
            # Backward, so that the last input's own lane overwrites those that repeat it.
            for lane in reversed(range(lanes)):
                for tap, piece in pieces.items():
                    n.store(piece[lane], f.moved(starts[lane], tap * self._size))
                last = f.moved(starts[lane], (_TAPS - 1) * self._size)
                f.do(f"store {element(n.real)} {n.lane(square[-1], lane)}, ptr {last}, align 1")
