"""A convolution as one product, which reads the windows where they lie in the padded images."""

from __future__ import annotations

from typing import NamedTuple

from tenferro_kernels.blocking import summed_as
from tenferro_kernels.layout import Axis, axes_of, merged
from tenferro_typed.primitive import Call
from tenferro_typed.primitives.sliding import Windows
from tenferro_typed.spec import TensorSpec

from ..builder import Builder
from ..products.kernel import multiplied
from ..products.methods import Groups
from ..schedule import View, new_view
from .padding import padded


class _Axes(NamedTuple):
    """Those of `y[places, outputs, batch] = Σ x[places + taps, inputs, batch] kernel[taps, inputs,
    outputs]` for each group, with the strides of x, the kernel and y.
    """

    places: list[Axis]
    taps: list[Axis]
    inputs: Axis
    outputs: Axis
    groups: Axis
    batch: Axis


def _axes(call: Call, x: View, kernel: View, y: View) -> _Axes:
    *taps, inputs, outputs = kernel.spec.shape
    rank, groups = len(taps), call.params["groups"]
    windows = Windows(tuple(taps), call.params["strides"], call.params["dilation"])
    places, none, outputs = y.spec.shape[:rank], (0,) * rank, outputs // groups
    *walk, by_input, by_image = windows.view_strides((*places, *taps), x.strides)
    by_output = 0, kernel.strides[-1], y.strides[-2]
    return _Axes(
        axes_of(places, (walk[:rank], none, y.strides[:rank])),
        axes_of(taps, (walk[rank:], kernel.strides[:rank], none)),
        Axis(inputs, (by_input, kernel.strides[-2], 0)),
        Axis(outputs, by_output),
        Axis(groups, (by_input * inputs, by_output[1] * outputs, by_output[2] * outputs)),
        Axis(y.spec.shape[-1], (by_image, 0, y.strides[-1])),
    )


def _wide(spec: TensorSpec) -> View:
    return new_view(TensorSpec(spec.shape, summed_as(spec.dtype)))


def convolved(b: Builder, call: Call, x: View, kernel: View) -> View:
    """Rows are the places of one image, and terms the taps of every input channel."""
    x = padded(b, x, call.params["padding"])
    axes = _axes(call, x, kernel, _wide(call.result))
    rows, batch, terms = axes.places, [axes.groups, axes.batch], [*axes.taps, axes.inputs]
    groups = Groups(*map(merged, (rows, [axes.outputs], batch, terms)))
    return multiplied(b, groups, (x, kernel), call.result, overlapping=True)


def kernel_transposed(b: Builder, call: Call, x: View, y: View) -> View:
    """Rows are the taps of every input channel, and terms the places of every image."""
    x = padded(b, x, call.params["padding"])
    axes = _axes(call, x, _wide(call.result), y)
    rows, terms = [*axes.taps, axes.inputs], [*axes.places, axes.batch]
    listed = rows, [axes.outputs], [axes.groups], terms
    groups = Groups(*(merged(Axis(n, (i, k, j)) for n, (i, j, k) in group) for group in listed))
    return multiplied(b, groups, (x, y), call.result, overlapping=True)
