"""The loops around the transforms and the products of planes, which stay in a thread's scratch."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from tenferro_typed.dtypes import DType

from ..builder import Integer, Word, kernel, module
from ..products.frame import thread_scratch
from ..products.packing import PARAMETERS, print_packing
from ..products.panels import MULTIPLY, call_helper, print_multiply, tile_shape
from ..target import Target
from .plan import PLANES, TABLE_LENGTH, TABLES_BYTES, Images, WinogradHeader
from .transforms import Transforms


class _Frame:
    """A kernel being printed."""

    def __init__(self, dtype: DType, target: Target) -> None:
        f, self.begin, self.end = kernel()
        self.f = f
        self.header, rest = f.fields("%plan", WinogradHeader)
        self.x, rest = f.fields(rest, Images)
        self.y = f.fields(rest, Images)[0]
        self.transforms = Transforms(f, dtype, self.header)
        self._scratch = thread_scratch(f, target.system, self.header.scratch_key)
        self._tables = 0
        self.x_planes = f.moved(self._scratch, TABLES_BYTES)
        self.y_planes = f.moved(self.x_planes, self.header.x_plane * PLANES)
        self.kernel_planes = f.moved(self.y_planes, self.header.y_plane * PLANES)

    def table(self) -> str:
        """Room for `TABLE_LENGTH` words."""
        self._tables += 8 * TABLE_LENGTH
        assert self._tables <= TABLES_BYTES
        return self.f.moved(self._scratch, self._tables - 8 * TABLE_LENGTH)

    def multiples(self, step: Integer, count: Word) -> str:
        """A table of evenly spaced offsets."""
        table = self.table()
        with self.f.loop(0, count) as index:
            self.f.set_word(table, index, index * step)
        return table

    @contextmanager
    def blocks(self, start: Integer, stop: Word, length: Word) -> Iterator[tuple[Word, Word]]:
        """Gives the start and the length of each block."""
        with self.f.loop(start, stop, length) as first:
            yield first, (stop - first).at_most(length)

    def multiply(self, **arguments: object) -> None:
        """The product of two planes."""
        call_helper(
            self.f, "multiply", MULTIPLY, streaming=0, left_conj=0, right_conj=0, **arguments
        )


def _covering(extent: Word, length: Integer) -> Word:
    return (extent + length - 1) // length


def print_kernel_planes(dtype: DType) -> str:
    """Operands: the kernel, and its planes. A task is a block of output channels."""
    f, begin, end = kernel()
    header = f.fields("%plan", WinogradHeader)[0]
    transforms = Transforms(f, dtype, header)
    with f.loop(begin, end) as task:
        first = task * header.output_block
        transforms.from_kernel(
            f.moved(f.pointer_at("%data", 0), first * header.output_stride),
            f.moved(f.pointer_at("%data", 1), task * header.kernel_plane * PLANES),
            (header.outputs - first).at_most(header.output_block),
        )
    f.do("ret i64 0")
    return module(f)


def print_convolution(dtype: DType, target: Target) -> str:
    """Operands: x, the kernel and y. A task is a block of patches and a share of the outputs.

    An `output_stride` of 0 says that the kernel is given as planes.
    """
    frame, size = _Frame(dtype, target), dtype.itemsize
    f, header, transforms = frame.f, frame.header, frame.transforms
    x, taps, y = (f.pointer_at("%data", operand) for operand in range(3))
    image_rows = frame.multiples(header.image_row, header.inputs.at_least(header.output_block))
    elements = frame.multiples(size, header.inputs)
    kernel_rows = frame.multiples(header.kernel_row, header.output_block)
    shares = _covering(header.outputs, header.share)
    # Whole tiles are dealt out evenly among the blocks.
    tile_rows = tile_shape(dtype, target)[0]
    tiles, blocks = (_covering(header.patches, length) for length in (tile_rows, header.block))
    with f.loop(frame.begin, frame.end) as task:
        block, start = task // shares, task % shares * header.share
        patch, end = ((block + n) * tiles // blocks * tile_rows for n in (0, 1))
        count = end.at_most(header.patches) - patch
        x_runs, y_runs = (
            transforms.runs(z, patch, count, frame.table()) for z in (frame.x, frame.y)
        )
        transforms.from_x(x_runs, x, frame.x_planes, header.inputs)
        stop = (start + header.share).at_most(header.outputs)
        with frame.blocks(start, stop, header.output_block) as (first, outputs):
            has_taps = header.output_stride > 0
            with f.when(has_taps):
                own = f.moved(taps, first * header.output_stride)
                transforms.from_kernel(own, frame.kernel_planes, outputs)
            given = f.moved(taps, first // header.output_block * header.kernel_plane * PLANES)
            planes = f.value(f"select i1 {has_taps}, ptr {frame.kernel_planes}, ptr {given}")
            with f.loop(0, PLANES) as plane:
                frame.multiply(
                    left=f.moved(frame.x_planes, plane * header.x_plane),
                    left_terms=image_rows,
                    row_bytes=size,
                    right=f.moved(planes, plane * header.kernel_plane),
                    right_terms=elements,
                    right_columns=kernel_rows,
                    result=f.moved(frame.y_planes, plane * header.y_plane),
                    result_columns=image_rows,
                    rows=count,
                    columns=outputs,
                    terms=header.inputs,
                    adding="false",
                )
            pixels = f.moved(y, first * frame.y.channel_stride)
            transforms.to_y(y_runs, pixels, frame.y_planes, outputs)
    f.do(f"ret i64 {transforms.fault()}")
    return module(f, print_multiply(dtype, target))


def print_kernel_transpose(dtype: DType, target: Target) -> str:
    """Operands: x, y, and a kernel for each share of the patches.

    A task is a block each of inputs and outputs, summed over one share.
    """
    frame, size, tile_rows = _Frame(dtype, target), dtype.itemsize, tile_shape(dtype, target)[0]
    f, header, transforms = frame.f, frame.header, frame.transforms
    x, y, taps = (f.pointer_at("%data", operand) for operand in range(3))
    image_rows = frame.multiples(header.image_row, header.input_block.at_least(header.output_block))
    elements = frame.multiples(size, header.block)
    packed_terms = frame.multiples(tile_rows * size, header.block)
    kernel_rows = frame.multiples(header.kernel_row, header.output_block)
    packed = f.moved(frame.kernel_planes, header.kernel_plane * PLANES)
    input_blocks = _covering(header.inputs, header.input_block)
    output_blocks = _covering(header.outputs, header.output_block)
    with f.loop(frame.begin, frame.end) as task:
        first_input, rest = task % input_blocks * header.input_block, task // input_blocks
        first_output, share = rest % output_blocks * header.output_block, rest // output_blocks
        inputs = (header.inputs - first_input).at_most(header.input_block)
        outputs = (header.outputs - first_output).at_most(header.output_block)
        start = share * header.share
        stop = (start + header.share).at_most(header.patches)
        with frame.blocks(start, stop, header.block) as (patch, count):
            runs = transforms.runs(frame.x, patch, count, frame.table())
            pixels = f.moved(x, first_input * frame.x.channel_stride)
            transforms.from_x(runs, pixels, frame.x_planes, inputs)
            runs = transforms.runs(frame.y, patch, count, frame.table())
            pixels = f.moved(y, first_output * frame.y.channel_stride)
            transforms.from_y(runs, pixels, frame.y_planes, outputs)
            with f.loop(0, PLANES) as plane:
                call_helper(
                    f,
                    "pack",
                    PARAMETERS,
                    source=f.moved(frame.x_planes, plane * header.x_plane),
                    row_table=image_rows,
                    rows=inputs,
                    term_table=elements,
                    terms=count,
                    run=header.block,
                    target=packed,
                    panel_rows=tile_rows,
                    depth=header.block,
                    term_bytes=tile_rows * size,
                )
                frame.multiply(
                    left=packed,
                    left_terms=packed_terms,
                    row_bytes=header.block * size,
                    right=f.moved(frame.y_planes, plane * header.y_plane),
                    right_terms=elements,
                    right_columns=image_rows,
                    result=f.moved(frame.kernel_planes, plane * header.kernel_plane),
                    result_columns=kernel_rows,
                    rows=inputs,
                    columns=outputs,
                    terms=count,
                    adding=patch > start,
                )
        offset = (share * header.outputs + first_output) * header.output_stride
        own = f.moved(taps, offset + first_input * header.input_stride)
        transforms.to_kernel(own, frame.kernel_planes, inputs, outputs)
    f.do(f"ret i64 {transforms.fault()}")
    return module(f, print_packing(dtype, target), print_multiply(dtype, target))
