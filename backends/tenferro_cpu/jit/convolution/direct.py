"""A convolution as one product, which reads the windows where they lie in the padded images."""

from __future__ import annotations

from typing import NamedTuple

from tenferro_kernels.blocking import LEFT, extent_of, summed_as
from tenferro_kernels.layout import Axis, axes_of, merged
from tenferro_kernels.llvm.products.panels import tile_shape
from tenferro_typed.primitive import Call
from tenferro_typed.primitives.sliding import Windows
from tenferro_typed.spec import Shape, TensorSpec

from ..builder import Builder
from ..copying import compact, copied
from ..products.kernel import multiplied
from ..products.methods import Groups
from ..schedule import View, new_view
from .padding import padded

# A row or an image of fewer tiles than these leaves many lanes idle at its end.
_LONG_ROW_TILES, _SMALL_IMAGE_TILES = 16, 4
# With this many terms, a copy of the result costs little beside the product.
_MANY_TERMS = 64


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


def _as_one_run(places: list[Axis], itemsize: int) -> Axis | None:
    """A run through x that passes every place, and not too many of the gaps between its rows."""
    steps = [axis.strides[LEFT] for axis in places]
    if len(places) < 2 or steps[0] != itemsize or any(n <= 0 or n % itemsize for n in steps):
        return None
    length = 1 + sum((n - 1) * strides[LEFT] for n, strides in places) // itemsize
    return Axis(length, places[0].strides) if length <= 2 * extent_of(places) else None


def convolved(b: Builder, call: Call, x: View, kernel: View) -> View:
    """Rows are the places of an image, and terms the taps of every input channel."""
    spec, x = call.result, padded(b, x, call.params["padding"])
    axes, itemsize = _axes(call, x, kernel, _wide(spec)), spec.dtype.itemsize
    tile_rows, tile_columns = tile_shape(spec.dtype, b.machine.target)
    places, terms = merged(axes.places), merged([*axes.taps, axes.inputs])
    (*space, channels, batch), size = spec.shape, extent_of(places)

    def product(shape: Shape, rows: list[Axis], *others: Axis) -> View:
        """A compact result, whose axes are the rows, the output channels and the others."""
        listed, step = [], summed_as(spec.dtype).itemsize
        for extent, (left, right, _) in (*rows, axes.outputs, axes.groups, *others):
            listed.append(Axis(extent, (left, right, step)))
            step *= extent
        parts = listed[: len(rows)], [listed[len(rows)]], listed[len(rows) + 1 :]
        groups = Groups(*map(merged, (*parts, terms)))
        return multiplied(b, groups, (x, kernel), TensorSpec(shape, spec.dtype), overlapping=True)

    # Packing would take longer than so few columns, and one run needs none.
    short = bool(places) and places[0].extent < _LONG_ROW_TILES * tile_rows
    if short and axes.outputs.extent <= tile_columns and (run := _as_one_run(places, itemsize)):
        y = product((run.extent, channels, batch), [run], axes.batch)
        strides = *(axis.strides[LEFT] for axis in axes.places), *y.strides[1:]
        return copied(b, y._replace(spec=spec, strides=strides))
    # Small images fill tiles only together.
    if batch > 1 and size < _SMALL_IMAGE_TILES * tile_rows and extent_of(terms) >= _MANY_TERMS:
        y = product((*space, batch, channels), [*places, axes.batch])
        return compact(b, y._replace(spec=spec, strides=(*y.strides[:-2], *y.strides[:-3:-1])))
    return product(spec.shape, places, axes.batch)


def kernel_transposed(b: Builder, call: Call, x: View, y: View) -> View:
    """Rows are the taps of every input channel, and terms the places of every image."""
    x = padded(b, x, call.params["padding"])
    axes = _axes(call, x, _wide(call.result), y)
    rows, terms = [*axes.taps, axes.inputs], [*axes.places, axes.batch]
    listed = rows, [axes.outputs], [axes.groups], terms
    groups = Groups(*(merged(Axis(n, (i, k, j)) for n, (i, j, k) in group) for group in listed))
    return multiplied(b, groups, (x, y), call.result, overlapping=True)
