"""Kernels of `gather` and `scatter`.

In general both go through flat offsets, since NumPy's indexing fails at high rank. One window, or
whole slices along one axis, need no offset for each element.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import HALVES, Floating
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import indexing as p
from tenferro_typed.spec import Shape, TensorSpec, compact_strides, replaced
from tenferro_typed.values import Array

from .planning import Table, fortran

_SIZE = attrgetter("size")
_INT64 = np.dtype(np.int64)
# A kernel keeps the offsets of a domain this small, where making them is most of the work.
_TABULATED = 1024
_COMBINERS: dict[str, np.ufunc] = {
    "add": np.add,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}


class _Walk(NamedTuple):
    """How a domain maps into an operand, in the terms of `primitives.indexing`."""

    operand: Shape
    domain: Shape
    axes: Shape
    dims: p.Dims
    last_starts: Shape

    @classmethod
    def of(cls, call: Call, domain: Shape) -> _Walk:
        operand, dims = call.operands[0].shape, call.params["dims"]
        return cls(operand, domain, call.params["axes"], dims, p.last_starts(operand, domain, dims))

    def is_one_window(self, indices: Sequence[TensorSpec]) -> bool:
        """Whether the domain is one box of the operand, with its axes in the same order."""
        walked = [dim for dim in self.dims if dim is not None and self.domain[dim] > 1]
        long = [dim for dim, extent in enumerate(self.domain) if extent > 1]
        return walked == long and all(index.size == 1 for index in indices)

    def window(self, starts: Sequence[int]) -> tuple[slice, ...]:
        """The box that begins at `starts` along the indexed axes."""
        begins = dict(zip(self.axes, starts, strict=True))
        return tuple(
            slice(begins.get(axis, 0), begins.get(axis, 0) + extent - last)
            for axis, (extent, last) in enumerate(zip(self.operand, self.last_starts, strict=True))
        )

    def is_whole_slices(self, indices: Sequence[TensorSpec]) -> bool:
        """Whether the domain is the operand with one axis replaced by the axes of one index."""
        if len(indices) != 1:
            return False
        axis, index = self.axes[0], indices[0].shape
        end = axis + len(self.domain) - len(self.operand) + 1
        return (
            end >= axis
            and self.dims == (*range(axis), None, *range(end, len(self.domain)))
            and self.domain == replaced(self.operand, axis, *index[axis:end])
            and math.prod(index) == math.prod(index[axis:end])
        )

    def locator(self) -> Callable[[Sequence[Array]], Array]:
        """From the starts, the column-major offset of each position of the domain, flat."""
        strides, rank = compact_strides(self.operand), len(self.domain)
        scales = [strides[axis] for axis in self.axes]
        walked = [
            (self.domain[dim], stride, (-1,) + (1,) * (rank - dim - 1))
            for dim, stride in zip(self.dims, strides, strict=True)
            if dim is not None and self.domain[dim] > 1
        ]

        def steps() -> list[Array]:
            return [np.arange(0, n * step, step).reshape(shape) for n, step, shape in walked]

        def offsets(starts: Sequence[Array]) -> Array:
            terms = [
                i if scale == 1 else i * scale for i, scale in zip(starts, scales, strict=True)
            ]
            total, *others = sorted(terms + steps(), key=_SIZE) or [np.zeros((), np.int64)]
            for term in others:
                total = np.add(total, term, order="F")
            return self.flat(total)

        if len(scales) != 1 or math.prod(self.domain) > _TABULATED:
            return offsets
        (scale,) = scales
        table = fortran(sum(steps(), np.zeros(self.domain, np.int64)))

        def from_table(starts: Sequence[Array]) -> Array:
            total: Array = table + (starts[0] if scale == 1 else starts[0] * scale)
            return total.ravel("F")

        return from_table

    def flat(self, values: Array) -> Array:
        """Values for each position of the domain, in column-major order."""
        full = values if values.shape == self.domain else np.broadcast_to(values, self.domain)
        return full.ravel("F")


def _signed(index: Array) -> Array:
    """An index as int64. One too large for that stays out of range."""
    if index.dtype is _INT64:
        return index
    return np.asarray(np.minimum(index, 2**63 - 1) if index.dtype == np.uint64 else index, np.int64)


def _read(x: Array, offsets: Array) -> Array:
    """The elements at column-major offsets, without copying a large view for the sake of a few."""
    if x.flags.f_contiguous or x.size <= 8 * offsets.size:
        return x.ravel("F").take(offsets)
    x, coordinates = x.squeeze(), []
    for extent in x.shape:
        offsets, coordinate = np.divmod(offsets, extent)
        coordinates.append(coordinate)
    found: Array = x[tuple(coordinates)]
    return found


def _gather(call: Call) -> Kernel:
    shape = call.result.shape
    walk = _Walk.of(call, shape)
    lasts, locate = [walk.last_starts[axis] for axis in walk.axes], walk.locator()
    # NumPy takes longer to convert a Python number than to do a small op.
    zero, limits = np.array(0), list(map(np.array, lasts))

    def one_window(x: Array, *indices: Array) -> Array:
        starts = [min(max(i.item(), 0), last) for i, last in zip(indices, lasts, strict=True)]
        return np.array(x[walk.window(starts)], order="F").reshape(shape, order="F")

    def whole_slices(x: Array, index: Array) -> Array:
        axis, positions = walk.axes[0], _signed(index).ravel("F")
        # `take` would first copy all of an operand that is not compact and aligned.
        if x.flags.f_contiguous and x.flags.aligned:
            taken = x.T.take(positions, -1 - axis, mode="clip").T
        else:
            taken = fortran(x[(slice(None),) * axis + (positions.clip(0, lasts[0]),)])
        return taken.reshape(shape, order="F")

    def by_offsets(x: Array, *indices: Array) -> Array:
        pairs = zip(indices, limits, strict=True)
        starts = [np.minimum(np.maximum(_signed(i), zero), last) for i, last in pairs]
        return _read(x, locate(starts)).reshape(shape, order="F")

    if walk.is_whole_slices(call.operands[1:]):
        return whole_slices
    return one_window if walk.is_one_window(call.operands[1:]) else by_offsets


def _settle_zeros(result: Array, offsets: Array, values: Array, negative: bool) -> None:
    """Where a minimum or maximum is zero, give it the winning sign if any of its values has it."""
    winners = offsets[(values == 0) & (np.signbit(values) == negative)]
    result[winners[result[winners] == 0]] = -0.0 if negative else 0.0


def _scatter(call: Call) -> Kernel:
    (shape, dtype), combine = call.result, call.params["combine"]
    walk = _Walk.of(call, call.operands[1].shape)
    if 0 in walk.domain or min(walk.last_starts, default=0) < 0:
        return lambda x, *others: fortran(x)
    lasts, locate = [walk.last_starts[axis] for axis in walk.axes], walk.locator()
    work = np.float32 if dtype in HALVES and combine != "set" else dtype.numpy
    orders_zeros = combine in ("min", "max") and issubclass(dtype, Floating)

    def one_window(x: Array, updates: Array, *indices: Array) -> Array:
        result, starts = x.copy("F"), [index.item() for index in indices]
        if all(0 <= start <= last for start, last in zip(starts, lasts, strict=True)):
            window = walk.window(starts)
            result[window] = updates.reshape(result[window].shape)
        return result

    def by_offsets(x: Array, updates: Array, *indices: Array) -> Array:
        starts = [_signed(index) for index in indices]
        offsets, values = locate(starts), np.asarray(updates, work).ravel("F")
        # Read as unsigned, a negative start is too large.
        fits = [start.view(np.uint64) <= last for start, last in zip(starts, lasts, strict=True)]
        if any(np.count_nonzero(fit) != fit.size for fit in fits):
            kept = np.logical_and.reduce([walk.flat(fit) for fit in fits])
            offsets, values = offsets[kept], values[kept]
        result = x.astype(work, "F").ravel("F")
        if combine == "set":
            result[offsets] = values
        elif orders_zeros:
            zeros = np.flatnonzero(result == 0)
            offsets, values = np.append(offsets, zeros), np.append(values, result[zeros])
            _COMBINERS[combine].at(result, offsets, values)
            _settle_zeros(result, offsets, values, combine == "min")
        else:
            _COMBINERS[combine].at(result, offsets, values)
        return np.asarray(result, dtype.numpy).reshape(shape, order="F")

    def along_one_axis(x: Array, updates: Array, index: Array) -> Array:
        """`by_offsets` for the sum that is the transpose of a gather, whose starts all fit."""
        start = _signed(index)
        flat = start.ravel("K").view(np.uint64)
        if flat.item(flat.argmax()) > lasts[0]:
            return by_offsets(x, updates, index)
        result = x.copy("F")
        np.add.at(result.ravel("F"), locate((start,)), updates.ravel("F"))
        return result

    if combine == "add" and len(lasts) == 1 and dtype not in HALVES:
        return along_one_axis
    return one_window if combine == "set" and walk.is_one_window(call.operands[2:]) else by_offsets


def _wrap_indices(call: Call) -> Kernel:
    op, extent = call.params["op"], call.params["extent"]

    def kernel(indices: Array) -> Array:
        flat = indices.ravel("K")
        least, greatest = flat.item(flat.argmin()), flat.item(flat.argmax())
        if least < -extent or greatest >= extent:
            raise p.index_out_of_bounds(op, greatest if greatest >= extent else least, extent)
        wide = np.asarray(indices, np.int64, "F")
        return wide if least >= 0 else fortran(wide + (wide >> 63 & extent))

    return kernel


def _true_positions(call: Call) -> Kernel:
    return lambda mask: mask.nonzero()[0]


MAKERS: Table = {
    p.gather: _gather,
    p.scatter: _scatter,
    p.wrap_indices: _wrap_indices,
    p.true_positions: _true_positions,
}
