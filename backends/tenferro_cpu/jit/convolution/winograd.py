"""Convolutions with 3 by 3 kernels, by Winograd's method.

What fixes the order of additions depends on shapes alone, so the threads change no bit.
"""

from __future__ import annotations

from tenferro_kernels.llvm.builder import LINE
from tenferro_kernels.llvm.products.panels import tile_shape
from tenferro_kernels.llvm.winograd import (
    PLANES,
    WORKSPACE_BYTES,
    Images,
    WinogradHeader,
    print_convolution,
    print_kernel_planes,
    print_kernel_transpose,
)
from tenferro_typed.dtypes import float32, float64, uint8
from tenferro_typed.primitive import Call
from tenferro_typed.primitives.sliding import Padding, Windows
from tenferro_typed.spec import TensorSpec

from ...native.c_library import scratch_key
from ..builder import Builder
from ..copying import copied
from ..products.kernel import sum_of_parts
from ..products.methods import work_of
from ..schedule import Launch, View, new_view
from .padding import cropped

_WINDOWS = Windows((3, 3), (1, 1), (1, 1))
# With fewer channels or patches, the transforms cost more than they save.
_LEAST_CHANNELS, _LEAST_WIDTH, _LEAST_PATCHES = 16, 4, 8
# The planes of one tile of patches must fit in the workspace.
_MOST_INPUT_BYTES = 4096
# The patches and channels that a task takes at a time.
_BLOCK, _OUTPUTS, _STREAMED_OUTPUTS, _SIDE_BYTES = 64, 48, 12, 512
# A kernel's transpose is summed in parts: up to so many tasks, if each gets so many blocks.
_TASKS_AND_BLOCKS = (8, 2), (64, 8)


def suits(call: Call, kernel: TensorSpec, y: TensorSpec) -> bool:
    """Whether the method serves the convolution that has this kernel and result, and is quicker."""
    windows = Windows(kernel.shape[:-2], call.params["strides"], call.params["dilation"])
    if windows != _WINDOWS or call.params["groups"] > 1 or y.dtype not in (float32, float64):
        return False
    (width, height, outputs, batch), inputs = y.shape, kernel.shape[-2]
    return (
        min(inputs, outputs) >= _LEAST_CHANNELS
        and inputs * y.dtype.itemsize <= _MOST_INPUT_BYTES
        and min(width, 2 * height) >= _LEAST_WIDTH
        and width * height * batch >= 4 * _LEAST_PATCHES
        # Columns are compared in lanes of 32 bits.
        and max(width, *map(abs, call.params["padding"][0])) < 1 << 29
    )


def _rounded(n: int, unit: int) -> int:
    return -(-n // unit) * unit


def _even_block(extent: int, most: int, unit: int) -> int:
    """The length of the fewest blocks of about `most` or less that cover an extent."""
    return _rounded(-(-extent // -(-extent // most)), unit)


def _images(b: Builder, x: View, padding: Padding = ((0, 0), (0, 0))) -> tuple[View, Images[int]]:
    x, ((left, _), (top, _)) = cropped(x, padding)
    x = x if x.strides[0] == x.spec.dtype.itemsize else copied(b, x)
    return x, Images._make((*x.spec.shape[:2], left, top, *x.strides[1:]))


def _header(
    kernel: View, y: TensorSpec, block: int, channels: tuple[int, int], share: int
) -> WinogradHeader[int]:
    (*_, inputs, outputs), itemsize = kernel.spec.shape, y.dtype.itemsize
    across, down = (-(-extent // 2) for extent in y.shape[:2])
    image_row, kernel_row = block * itemsize, _rounded(channels[0] * itemsize, LINE)
    # The further line takes a vector that overshoots, and keeps planes in different cache sets.
    x_plane, y_plane = (count * image_row + LINE for count in channels)
    return WinogradHeader(
        scratch_key=scratch_key(),
        inputs=inputs,
        outputs=outputs,
        across=across,
        down=down,
        patches=_patches(y),
        block=block,
        input_block=channels[0],
        output_block=channels[1],
        share=share,
        input_stride=kernel.strides[2],
        output_stride=kernel.strides[3],
        flipped=kernel.strides[0] < 0,
        image_row=image_row,
        x_plane=x_plane,
        y_plane=y_plane,
        kernel_row=kernel_row,
        kernel_plane=channels[1] * kernel_row + LINE,
    )


def _patches(y: TensorSpec) -> int:
    width, height, _, batch = y.shape
    return -(-width // 2) * -(-height // 2) * batch


def _first_tap(b: Builder, kernel: View) -> View:
    """The kernel with contiguous taps, at the lowest address among them."""
    size = kernel.spec.dtype.itemsize
    forward, backward = (kernel.strides[:2] == (step, 3 * step) for step in (size, -size))
    if not (forward or backward) or min(kernel.strides[2:]) <= 0:
        return copied(b, kernel)
    return kernel._replace(offset=kernel.offset - 8 * size * backward)


def _kernel_planes(b: Builder, kernel: View, header: WinogradHeader[int]) -> View:
    tasks = -(-header.outputs // header.output_block)
    planes = new_view(TensorSpec((tasks * PLANES * header.kernel_plane,), uint8))
    code = print_kernel_planes, kernel.spec.dtype
    b.steps.append(Launch(code, b.header(tasks, 2 * planes.nbytes), header, (kernel, planes)))
    return planes


def convolved(b: Builder, call: Call, x: View, kernel: View) -> View:
    """The result of `conv`."""
    (target, threads), spec, kernel = b.machine, call.result, _first_tap(b, kernel)
    x, x_images = _images(b, x, _WINDOWS.fitted(x.spec.shape, spec.shape, call.params["padding"]))
    y, y_images = _images(b, new_view(spec))
    (*_, inputs, outputs), patches = kernel.spec.shape, _patches(spec)
    rows, columns = tile_shape(spec.dtype, target)
    block = _even_block(patches, _BLOCK, rows)
    blocks = -(-patches // block)
    # Planes that one block alone reads are made as it needs them, and never leave the cache.
    streamed = blocks == 1
    at_once = _even_block(outputs, _STREAMED_OUTPUTS if streamed else _OUTPUTS, columns)
    uneven = -blocks % threads * 8 > blocks
    shares = max(-(-threads // blocks), 2) if uneven else 1
    share = _rounded(-(-outputs // shares), at_once)
    header = _header(kernel, spec, block, (inputs, at_once), share)
    held = header.x_plane + header.y_plane + streamed * header.kernel_plane
    assert PLANES * held <= WORKSPACE_BYTES
    if not streamed:
        kernel, header = _kernel_planes(b, kernel, header), header._replace(output_stride=0)
    tasks, work = blocks * -(-outputs // share), work_of(spec.dtype, patches, outputs, inputs)
    code, words = (print_convolution, spec.dtype, target), [*header, *x_images, *y_images]
    b.steps.append(Launch(code, b.header(tasks, PLANES * work), words, (x, kernel, y), True))
    return y


def kernel_transposed(b: Builder, call: Call, x: View, y: View) -> View:
    """The result of `conv_kernel_transpose`."""
    target, spec, (*_, inputs, outputs) = b.machine.target, call.result, call.result.shape
    x, x_images = _images(b, x, _WINDOWS.fitted(x.spec.shape, y.spec.shape, call.params["padding"]))
    y, y_images = _images(b, y)
    side, patches = _SIDE_BYTES // spec.dtype.itemsize, _patches(y.spec)
    rows = tile_shape(spec.dtype, target)[0]
    channels = _even_block(inputs, side, rows), _even_block(outputs, side, 2)
    blocks = -(-inputs // channels[0]) * -(-outputs // channels[1])
    parts = max(min(-(-n // blocks), -(-patches // (k * _BLOCK))) for n, k in _TASKS_AND_BLOCKS)
    share = -(-patches // (1 << parts.bit_length() - 1))
    parts, kernel = -(-patches // share), new_view(spec)
    # Packing takes whole vectors of terms.
    block = _even_block(share, _BLOCK, target.vector_bytes // spec.dtype.itemsize)
    header = _header(kernel, y.spec, block, channels, share)
    # One further plane's worth of x is packed.
    assert (PLANES + 1) * (header.x_plane + header.y_plane + header.kernel_plane) <= WORKSPACE_BYTES
    partial = kernel if parts == 1 else new_view(TensorSpec((spec.size, parts), spec.dtype))
    launch = b.header(blocks * parts, PLANES * work_of(spec.dtype, inputs, outputs, patches))
    code, words = (print_kernel_transpose, spec.dtype, target), [*header, *x_images, *y_images]
    b.steps.append(Launch(code, launch, words, (x, y, partial), may_fault=True))
    return kernel if parts == 1 else sum_of_parts(b, partial, spec)
