"""Copies between layouts, which other kernels build on."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from tenferro_kernels.layout import axes_of, merged
from tenferro_kernels.movement import copy_body
from tenferro_kernels.nests import Tiles
from tenferro_kernels.planning import result_strides
from tenferro_kernels.tiling import tiling_of
from tenferro_typed.spec import TensorSpec
from tenferro_typed.values import Array

from ..pool import ALIGNMENT
from .machine import Launch, Machine
from .schedule import STREAMED_BYTES, map_elements

# A shared run of this many bytes is long enough to copy directly, with no tiles.
_DIRECT_BYTES = 128


def copier(
    machine: Machine,
    spec: TensorSpec,
    source: Sequence[int],
    target: Sequence[int],
    *,
    whole: int = 0,
) -> Launch:
    """Copy between arrays with these strides. `whole` is as in `map_elements`."""
    itemsize = spec.dtype.itemsize
    axes = merged(sorted(axes_of(spec.shape, (source, target)), key=lambda a: abs(a.strides[1])))
    direct = len(axes) < 2 or (
        abs(axes[0].strides[0]) <= itemsize and axes[0].extent * itemsize >= _DIRECT_BYTES
    )
    tiling = None if direct else tiling_of(axes, itemsize, 32 if itemsize > 4 else 64)
    if tiling is None:
        return map_elements(machine, copy_body(itemsize), axes, whole=whole)
    starts = (
        start * axis.strides[1]
        for axis, step in tiling.steps
        for start in (step, axis.extent - step)
    )
    aligned = math.gcd(len(tiling.run_offsets) * itemsize, *starts, *tiling.target_offsets.tolist())
    size = spec.size * itemsize
    nest = Tiles(itemsize, not whole and size >= STREAMED_BYTES and aligned % ALIGNMENT == 0)
    return machine.launcher(machine.compiled(nest), tiling.words(), tiling.tasks, 20 * spec.size)


def compactor(
    machine: Machine, spec: TensorSpec, strides: Sequence[int]
) -> Callable[[Array], Array]:
    """A function that gives a compact copy of an array with these strides."""
    allocate = machine.allocator(spec)
    copy = copier(machine, spec, strides, result_strides(spec))

    def compact(x: Array) -> Array:
        result = allocate()
        copy(x, result)
        return result

    return compact
