"""Convolution and its two transposes, as composites.

Images are `[*space, channels, batch]`, and kernels `[*window, in_channels / groups, out_channels]`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..dtypes import Number, require_kind
from ..errors import InvalidArgumentError, RankMismatchError, ShapeMismatchError
from ..spec import Shape, TensorSpec, check_same_dtype, checked_spec
from .composing import composite, widened
from .elementwise import add
from .products import PairLabels, paired_product
from .sliding import Padding, Phases, Windows, by_phases, cut, in_pieces, padded, sliding_windows

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor


def check_ranks(op: str, x: Shape, kernel: Shape) -> None:
    """Refuse images and a kernel that do not have the same spatial axes, and two more."""
    if len(x) != len(kernel) or len(x) < 2:
        raise RankMismatchError(
            f"{op}: needs images [*space, channels, batch] and a kernel of the same rank, whose "
            f"window comes first, got shapes {x} and {kernel}; one image needs a batch axis of 1"
        )


def _check(op: str, x: TensorSpec, kernel: TensorSpec, padding: Padding, groups: int) -> None:
    check_same_dtype(op, x.dtype, kernel.dtype)
    require_kind(op, x.dtype, Number)
    check_ranks(op, x.shape, kernel.shape)
    if len(padding) != x.ndim - 2:
        raise RankMismatchError(f"{op}: padding {padding} needs a pair for each spatial axis")
    if groups < 1:
        raise InvalidArgumentError(f"{op}: groups must be 1 or more, got {groups}")


def _check_channels(op: str, x: Shape, kernel: Shape, taken: int, groups: int) -> None:
    if x[-2] != taken:
        raise ShapeMismatchError(
            f"{op}: the images {x} have {x[-2]} channels, but the kernel {kernel} takes {taken} "
            f"with groups={groups}; both have PyTorch's axes in reverse order"
        )
    if kernel[-1] % groups:
        raise ShapeMismatchError(
            f"{op}: groups={groups} does not divide the last axis of the kernel {kernel}"
        )


def _conv_rule(
    op: str,
    x: TensorSpec,
    kernel: TensorSpec,
    *,
    strides: Shape,
    padding: Padding,
    dilation: Shape,
    groups: int,
) -> TensorSpec:
    _check(op, x, kernel, padding, groups)
    _check_channels(op, x.shape, kernel.shape, kernel.shape[-2] * groups, groups)
    counts = Windows(kernel.shape[:-2], strides, dilation).counts(op, x.shape, padding)
    return checked_spec(op, (*counts, kernel.shape[-1], x.shape[-1]), x.dtype)


def _split(x: Tensor, axis: int, groups: int, s: BackendSession) -> Tensor:
    """With an axis of channels as those within a group, and the groups."""
    axis %= x.ndim
    return x.reshape((*x.shape[:axis], x.shape[axis] // groups, groups, *x.shape[axis + 1 :]), s)


def product_labels(rank: int) -> PairLabels:
    """Those of the windows, the kernel and the result, each with its channels split by group."""
    places, taps = range(rank), range(rank, 2 * rank)
    source, target, group, batch = range(2 * rank, 2 * rank + 4)
    return (
        (*places, *taps, source, group, batch),
        (*taps, source, target, group),
        (*places, target, group, batch),
    )


@composite(_conv_rule)
@widened
def conv(
    s: BackendSession,
    x: Tensor,
    kernel: Tensor,
    *,
    strides: Shape,
    padding: Padding,
    dilation: Shape,
    groups: int,
) -> Tensor:
    """The product of the kernel and each window of x."""
    windows, rank = Windows(kernel.shape[:-2], strides, dilation), len(strides)
    shape = *windows.counts("conv", x.shape, padding), kernel.shape[-1], x.shape[-1]
    if not x.size or not kernel.size:
        return s._scalar("conv", 0, x.dtype).broadcast_in_dim(shape, (), s).contiguous(s)
    x, kernel = _split(padded(x, padding, 0, s), -2, groups, s), _split(kernel, -1, groups, s)

    def product(first: Shape, view: Tensor) -> Tensor:
        taps = cut(kernel, first, view.shape[rank : 2 * rank], s)
        return s.apply(paired_product, view, taps, labels=product_labels(rank))

    return (
        in_pieces(s, [x], windows, math.prod(shape), product, add).contiguous(s).reshape(shape, s)
    )


def _transposed_rule(
    op: str,
    x: TensorSpec,
    kernel: TensorSpec,
    *,
    strides: Shape,
    padding: Padding,
    dilation: Shape,
    groups: int,
) -> TensorSpec:
    _check(op, x, kernel, padding, groups)
    _check_channels(op, x.shape, kernel.shape, kernel.shape[-1], groups)
    windows = Windows(kernel.shape[:-2], strides, dilation)
    windows.check(op)
    if 0 in x.shape[:-2]:
        raise ShapeMismatchError(f"{op}: the images {x.shape} have an empty spatial axis")
    reach = windows.reach(x.shape)
    space = [n - low - high for n, (low, high) in zip(reach, padding, strict=True)]
    if min(space, default=0) < 0:
        raise ShapeMismatchError(f"{op}: padding {padding} cuts more than the result {reach} has")
    return checked_spec(op, (*space, kernel.shape[-2] * groups, x.shape[-1]), x.dtype)


@composite(_transposed_rule)
def conv_transpose(s: BackendSession, x: Tensor, kernel: Tensor, **params: Any) -> Tensor:
    """A convolution for each kind of phase, with the taps that reach it in reverse order."""
    shape = _transposed_rule("conv_transpose", x.spec, kernel.spec, **params).shape
    windows = Windows(kernel.shape[:-2], params["strides"], params["dilation"])
    rank, groups = len(windows.window), params["groups"]
    # A lone window may have any stride, and with this one each place has one tap.
    axes = zip(x.shape, *windows, strict=False)
    strides = tuple(taps if n == dilation == 1 else step for n, taps, step, dilation in axes)
    windows = windows._replace(strides=strides)

    def convolved(phases: Sequence[Phases], own: Windows, padding: Padding) -> Tensor:
        lengths = tuple(run.length for run in phases)
        picked = Windows(lengths, tuple(run.tap_step for run in phases), (1,) * rank)
        taps = cut(kernel, tuple(run.tap for run in phases), picked.reach(own.window), s)
        if math.prod(lengths) > 1:
            taps = s.apply(sliding_windows, taps, windows=picked)
        else:
            taps = cut(taps, (0,) * rank, own.window, s, picked.strides)
        # The phases become further output channels.
        outputs, inputs = math.prod(lengths) * kernel.shape[-2], kernel.shape[-1] // groups
        taps = taps.reverse(range(rank), s).reshape((*own.window, outputs, inputs, groups), s)
        taps = taps.moveaxis(-2, -3, s).reshape((*own.window, inputs, outputs * groups), s)
        steps = {"strides": own.strides, "dilation": own.dilation}
        y = s.apply(conv, x, taps, padding=padding, groups=groups, **steps)
        return y.reshape((*y.shape[:rank], *lengths, *shape[rank:]), s)

    return by_phases(s, x, shape, windows, params["padding"], convolved).contiguous(s)


def _kernel_rule(
    op: str,
    x: TensorSpec,
    y: TensorSpec,
    *,
    window: Shape,
    groups: int,
    **params: Any,
) -> TensorSpec:
    _check(op, x, y, params["padding"], groups)
    kernel = checked_spec(op, (*window, x.shape[-2] // groups, y.shape[-2]), x.dtype)
    if (result := _conv_rule(op, x, kernel, groups=groups, **params)) != y:
        raise ShapeMismatchError(f"{op}: the convolution gives {result}, not {y}")
    return kernel


@composite(_kernel_rule)
def conv_kernel_transpose(
    s: BackendSession,
    x: Tensor,
    y: Tensor,
    *,
    window: Shape,
    strides: Shape,
    padding: Padding,
    dilation: Shape,
    groups: int,
) -> Tensor:
    """The transpose of `conv` as a function of its kernel: a convolution of x with y, in which
    batch and channels trade places, as do strides and dilation.
    """
    padding = Windows(window, strides, dilation).fitted(x.shape, y.shape, padding)
    *space, channels, batch = x.shape
    x = _split(x, -2, groups, s).transpose((*range(len(space)), -1, -2, -3), s)
    x, y = x.reshape((*space, batch * groups, channels // groups), s), y.moveaxis(-1, -2, s)
    swapped = s.apply(
        conv, x, y, strides=dilation, padding=padding, dilation=strides, groups=groups
    )
    return swapped.moveaxis(-1, -2, s).contiguous(s)
