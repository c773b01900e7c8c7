"""A whole third-party backend, written with tenferro's public names alone.

Its device is "tiny", where a tensor's storage is an immutable string of column-major bytes. It has
a kernel for each primitive that is no composite, but for those of linear algebra and FFTs, and
leaves out the half and complex dtypes.

    cd examples && python -m tenferro.conformance tiny_backend:TinyBackend
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import tenferro as tn
from tenferro import primitives as p

Array: TypeAlias = NDArray[Any]
Axes: TypeAlias = tuple[int, ...]
Dims: TypeAlias = tuple[int | None, ...]


class TinyBackend(tn.Backend):
    """Runs every op on bools, integers, float32 and float64."""

    device = "tiny"

    def to_device(self, array: Array) -> bytes:
        """Pack a host array, whatever its strides."""
        return array.tobytes("F")

    def to_host(self, storage: bytes, spec: tn.TensorSpec) -> Array:
        """Unpack storage, which does not know its own shape or dtype."""
        return np.frombuffer(storage, spec.dtype.numpy).reshape(spec.shape, order="F")

    def kernel(self, call: tn.Call) -> tn.Kernel | None:
        """A function from the operands' storage to the result's, if this backend has one."""
        function = FUNCTIONS.get(call.primitive)
        dtypes = [spec.dtype for spec in (*call.operands, call.result)]
        if function is None or any(issubclass(dtype, LEFT_OUT) for dtype in dtypes):
            return None

        def run(*operands: bytes) -> bytes:
            if call.result.size == 0:
                return b""
            result = function(*map(self.to_host, operands, call.operands), **call.params)
            return self.to_device(np.asarray(result).astype(call.result.dtype.numpy))

        return run


def _check_divisor(op: str, y: Array) -> None:
    if y.dtype.kind != "f" and not y.all():
        raise tn.NumericalError(f"{op}: integer division by zero")


def _div(x: Array, y: Array) -> Any:
    _check_divisor("div", y)
    return x / y if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y


def _rem(x: Array, y: Array) -> Any:
    _check_divisor("rem", y)
    return np.fmod(x, y)


def _pow(x: Array, y: Array) -> Any:
    if y.dtype.kind != "f" and (y < 0).any():
        raise tn.NumericalError("pow: an integer exponent is negative")
    return np.power(x, y)


def _cast(x: Array, dtype: tn.DType) -> Array:
    if x.dtype.kind == "f" and issubclass(dtype, tn.Integer):
        limits, whole = np.iinfo(dtype.numpy.name), np.trunc(x)
        if not ((whole >= float(limits.min)) & (whole < float(limits.max + 1))).all():
            raise tn.NumericalError(f"cast: a value is NaN or outside the range of {dtype}")
    return x


def _bitcast(x: Array, dtype: tn.DType) -> Array:
    # The pieces of one element lie along the last axis, which is fastest in row-major order.
    shape = x.shape[:-1] if dtype.itemsize > x.itemsize else x.shape
    return np.frombuffer(x.tobytes("C"), dtype.numpy).reshape(*shape, -1)


def _broadcast_in_dim(x: Array, shape: Axes, dims: Axes) -> Array:
    added = tuple(axis for axis in range(len(shape)) if axis not in dims)
    return np.broadcast_to(np.expand_dims(x.transpose(np.argsort(dims)), added), shape)


def _pad(x: Array, value: Array, low: Axes, high: Axes, interior: Axes) -> Array:
    for axis, (before, after, between) in enumerate(zip(low, high, interior, strict=True)):
        lanes = np.moveaxis(x, axis, 0)
        span = len(lanes) + between * max(len(lanes) - 1, 0)
        start, cut = max(before, 0), max(-before, 0)
        padded = np.full((start + span + max(after, 0), *lanes.shape[1:]), value)
        padded[start : start + span : between + 1] = lanes
        x = np.moveaxis(padded[cut : cut + before + span + after], 0, axis)
    return x


def _grouped(x: Array, *groups: Axes) -> Array:
    """`x` with one axis for each group of its axes, the first of a group varying fastest."""
    extents = [math.prod(x.shape[axis] for axis in group) for group in groups]
    return x.transpose(sum(groups, ())).reshape(extents, order="F")


def _others(x: Array, axes: Axes) -> Axes:
    return tuple(axis for axis in range(x.ndim) if axis not in axes)


def _reduction(combine: np.ufunc) -> Callable[..., Any]:
    # NumPy adds in pairs only along a contiguous axis.
    return lambda x, axes: combine.reduce(np.asfortranarray(_grouped(x, axes, _others(x, axes))))


def _dot_general(x: Array, y: Array, config: tn.DotGeneralConfig, conj: object) -> Any:
    x_summed, y_summed, x_batch, y_batch = map(tuple, config)
    left = _grouped(x, x_batch, _others(x, x_summed + x_batch), x_summed)
    right = _grouped(y, y_batch, y_summed, _others(y, y_summed + y_batch))
    return np.moveaxis(left @ right, 0, -1)


def _argsort(x: Array, axis: int, descending: bool) -> Any:
    if descending:
        return x.shape[axis] - 1 - np.flip(_argsort(np.flip(x, axis), axis, False), axis)
    lanes = _grouped(x, tuple(range(axis)), (axis,), tuple(range(axis + 1, x.ndim)))
    return np.argsort(lanes, 1, kind="stable").reshape(x.shape, order="F")


def _walk(x: Array, indices: tuple[Array, ...], domain: Axes, axes: Axes, dims: Dims) -> Any:
    """For each place of the domain, a flat position in `x`, and whether its window fitted."""
    grid, stride = np.indices(domain, sparse=True), 1
    positions, fits = np.zeros(domain, np.int64), np.ones(domain, bool)
    for axis, (extent, dim) in enumerate(zip(x.shape, dims, strict=True)):
        last = extent - (1 if dim is None else domain[dim])
        index = indices[axes.index(axis)].astype(float) if axis in axes else np.zeros(())
        fits &= (index >= 0) & (index <= last)
        start = np.clip(index, 0, last).astype(np.int64)
        positions += stride * (start if dim is None else start + grid[dim])
        stride *= extent
    return positions.ravel("F"), fits.ravel("F")


def _gather(x: Array, *indices: Array, shape: Axes, axes: Axes, dims: Dims) -> Any:
    return x.ravel("F")[_walk(x, indices, shape, axes, dims)[0]]


def _scatter(x: Array, updates: Array, *at: Array, axes: Axes, dims: Dims, combine: str) -> Array:
    positions, fits = _walk(x, at, updates.shape, axes, dims)
    result, values = x.flatten("F"), updates.ravel("F")[fits]
    if combine == "set":
        result[positions[fits]] = values
    else:
        COMBINERS[combine].at(result, positions[fits], values)
    return result


def _wrap_indices(indices: Array, extent: int, op: str) -> Any:
    outside = indices[(indices < -extent) | (indices >= extent)]
    if outside.size:
        raise tn.IndexOutOfBoundsError(f"{op}: index {outside[0]} is outside extent {extent}")
    return indices.astype(np.int64) % extent


LEFT_OUT = (tn.float16, tn.bfloat16, tn.Complex)
COMBINERS: dict[str, np.ufunc] = {
    "add": np.add,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}
_NAMED_AS_IN_NUMPY = """abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_not
    bitwise_or bitwise_xor conj cos cosh exp expm1 floor log log1p maximum minimum round sin sinh
    sqrt tan tanh"""

# Each function takes the operands as arrays and the parameters as keywords. Only the column-major
# order of its result matters, so `reshape` has nothing to do.
FUNCTIONS: dict[tn.Primitive, Callable[..., Any]] = {
    **{getattr(p, name): getattr(np, name) for name in _NAMED_AS_IN_NUMPY.split()},
    p.sub: np.subtract,
    p.mul: np.multiply,
    p.div: _div,
    p.rem: _rem,
    p.pow: _pow,
    p.neg: np.negative,
    p.sign: lambda x: np.where(x == 0, x, np.sign(x)),
    p.erf: lambda x: [math.erf(value) for value in x.ravel("F")],
    p.erfc: lambda x: [math.erfc(value) for value in x.ravel("F")],
    p.eq: np.equal,
    p.ne: np.not_equal,
    p.lt: np.less,
    p.le: np.less_equal,
    p.gt: np.greater,
    p.ge: np.greater_equal,
    p.shift_left: np.left_shift,
    p.shift_right: np.right_shift,
    p.where_select: np.where,
    p.cast: _cast,
    p.bitcast: _bitcast,
    p.iota: lambda length: np.arange(length),
    p.contiguous: lambda x: x,
    p.reshape: lambda x, shape: x,
    p.transpose: lambda x, perm: x.transpose(perm),
    p.broadcast_in_dim: _broadcast_in_dim,
    p.slice: lambda x, starts, limits, strides: x[tuple(map(slice, starts, limits, strides))],
    p.reverse: lambda x, axes: np.flip(x, axes),
    p.pad: _pad,
    p.concatenate: lambda *pieces, axis: np.concatenate(pieces, axis),
    p.reduce_sum: _reduction(np.add),
    p.reduce_prod: _reduction(np.multiply),
    p.reduce_max: _reduction(np.maximum),
    p.reduce_min: _reduction(np.minimum),
    p.reduce_all: _reduction(np.logical_and),
    p.reduce_any: _reduction(np.logical_or),
    p.cumsum: np.cumsum,
    p.cumprod: np.cumprod,
    p.dot_general: _dot_general,
    p.argsort: _argsort,
    p.gather: _gather,
    p.scatter: _scatter,
    p.wrap_indices: _wrap_indices,
}


def main() -> None:
    """Run a composite, for which this backend has no kernel of its own."""
    x = tn.TypedTensor.from_list([[1.0, 2.0], [3.0, 5.0]], tn.float64)
    with TinyBackend().session() as s:
        y = s.upload(x).softmax(0, s)
        print(y.device, s.download(y))


if __name__ == "__main__":
    main()
