"""The primitives that only change strides, and so add no step."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tenferro_kernels.layout import axes_of, merged
from tenferro_typed.primitive import Call, Primitive
from tenferro_typed.primitives import shape, sliding
from tenferro_typed.spec import TensorSpec

from .schedule import View


def window(x: View, spec: TensorSpec, starts: Sequence[int], steps: Sequence[int]) -> View:
    """The elements of `x` from `starts` on, at every `steps` along each axis."""
    offset = sum([start * stride for start, stride in zip(starts, x.strides, strict=True)])
    strides = tuple([step * stride for step, stride in zip(steps, x.strides, strict=True)])
    return View(x.buffer, x.offset + offset, spec, strides)


def reshaped(x: View, spec: TensorSpec) -> View | None:
    """`x` in another shape, unless an axis of that would span two runs of memory."""
    runs, strides = iter(merged(axes_of(x.spec.shape, [x.strides]))), []
    left, stride = 1, spec.dtype.itemsize
    for extent in spec.shape:
        if left == 1 and extent > 1:
            left, (stride,) = next(runs)
        if left % extent:
            return None
        strides.append(stride)
        left, stride = left // extent, stride * extent
    return View(x.buffer, x.offset, spec, tuple(strides))


def _transpose(call: Call, x: View) -> View:
    return View(x.buffer, x.offset, call.result, tuple(x.strides[a] for a in call.params["perm"]))


def _broadcast(call: Call, x: View) -> View:
    strides = [0] * call.result.ndim
    for dim, extent, stride in zip(call.params["dims"], x.spec.shape, x.strides, strict=True):
        strides[dim] = stride if extent > 1 else 0
    return View(x.buffer, x.offset, call.result, tuple(strides))


def _slice(call: Call, x: View) -> View:
    return window(x, call.result, call.params["starts"], call.params["strides"])


def _reverse(call: Call, x: View) -> View:
    flips = [axis in call.params["axes"] for axis in range(x.spec.ndim)]
    starts = [(extent - 1) * flip for extent, flip in zip(x.spec.shape, flips, strict=True)]
    return window(x, x.spec, starts, [-1 if flip else 1 for flip in flips])


def _sliding_windows(call: Call, x: View) -> View:
    strides = call.params["windows"].view_strides(call.result.shape, x.strides)
    return View(x.buffer, x.offset, call.result, strides)


VIEWS: dict[Primitive, Callable[[Call, View], View]] = {
    shape.transpose: _transpose,
    shape.broadcast_in_dim: _broadcast,
    shape.slice: _slice,
    shape.reverse: _reverse,
    sliding.sliding_windows: _sliding_windows,
}
