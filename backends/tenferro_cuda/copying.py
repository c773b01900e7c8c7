"""Copies between layouts, which other kernels build on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from tenferro_kernels.cuda.tiles import tile_plan
from tenferro_kernels.layout import axes_of, merged
from tenferro_kernels.movement import copy_body
from tenferro_kernels.planning import result_strides
from tenferro_typed.spec import TensorSpec

from .device import DeviceArray, Queue
from .launching import Launch, Table, launcher, map_elements

Arrange: TypeAlias = Callable[[DeviceArray], DeviceArray]

CACHED_BYTES = 1 << 17
"""An array smaller than this stays in the cache, whatever order it is read in."""

# A run of this many bytes that both sides share is read well enough with no tiles.
_DIRECT_BYTES = 128


def copier(queue: Queue, spec: TensorSpec, source: Sequence[int], target: Sequence[int]) -> Launch:
    """Copy between arrays with these strides."""
    itemsize = spec.dtype.itemsize
    axes = merged(sorted(axes_of(spec.shape, (source, target)), key=lambda a: abs(a.strides[1])))
    if len(axes) > 1 and spec.size * itemsize >= CACHED_BYTES:
        run = axes[0].extent * itemsize if abs(axes[0].strides[0]) <= itemsize else 0
        if run < _DIRECT_BYTES and (plan := tile_plan(axes, itemsize)) is not None:
            tables = Table(queue, plan.tables)
            launch = launcher(queue, plan.code, plan.words, plan.blocks)
            return lambda source, target: launch(source, target, tables.pointer)
    return map_elements(queue, copy_body(itemsize), axes)


def rearranger(
    queue: Queue, spec: TensorSpec, source: Sequence[int], target: Sequence[int] | None = None
) -> Arrange:
    """A function that copies an array into a new one with no gaps, by default a compact one."""
    strides = result_strides(spec) if target is None else tuple(target)
    copy, nbytes = copier(queue, spec, source, strides), spec.size * spec.dtype.itemsize

    def rearranged(x: DeviceArray) -> DeviceArray:
        result = queue.empty(nbytes, strides)
        copy(x.pointer, result.pointer)
        return result

    return rearranged


def compactor(queue: Queue, spec: TensorSpec, strides: Sequence[int]) -> Arrange:
    """A function that gives an array itself if it is compact, and otherwise a compact copy."""
    steps = zip(spec.shape, strides, result_strides(spec), strict=True)
    if all(extent == 1 or stride == compact for extent, stride, compact in steps):
        return lambda x: x
    return rearranger(queue, spec, strides)


def strides_in_order(spec: TensorSpec, order: Sequence[int]) -> tuple[int, ...]:
    """The strides of an array with no gaps whose axes lie in `order`, fastest first."""
    packed = result_strides(TensorSpec(tuple(spec.shape[axis] for axis in order), spec.dtype))
    return tuple(stride for _, stride in sorted(zip(order, packed, strict=True)))
