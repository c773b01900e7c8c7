"""Kernels that move data. Those that can give a view do."""

from __future__ import annotations

from operator import itemgetter, methodcaller

import numpy as np

from tenferro_typed.backend import Kernel
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import shape as p
from tenferro_typed.primitives.sliding import sliding_windows
from tenferro_typed.spec import compact_strides
from tenferro_typed.values import Array

from .planning import Table, fortran


def _iota(call: Call) -> Kernel:
    length = call.result.size
    return lambda: np.arange(length, dtype=np.int64)


def _reshape(call: Call) -> Kernel:
    shape = call.result.shape
    return lambda x: x.reshape(shape, order="F")


def _broadcast_in_dim(call: Call) -> Kernel:
    shape, dims = call.result.shape, call.params["dims"]
    order = sorted(range(len(dims)), key=dims.__getitem__)
    extents = dict(zip(dims, call.operands[0].shape, strict=True))
    aligned = tuple(extents.get(axis, 1) for axis in range(len(shape)))
    if aligned == shape:
        return lambda x: x.transpose(order).reshape(shape)
    own, dtype = call.operands[0].shape, call.result.dtype.numpy
    steps = dict(zip(dims, compact_strides(own, dtype.itemsize), strict=True))
    strides = tuple(0 if extent == 1 else steps[axis] for axis, extent in enumerate(aligned))

    def kernel(x: Array) -> Array:
        # Naming the strides takes a fifth of the time of np.broadcast_to.
        if x.flags.f_contiguous:
            return np.ndarray(shape, dtype, x, 0, strides)
        return np.broadcast_to(x.transpose(order).reshape(aligned), shape)

    return kernel


def _slice(call: Call) -> Kernel:
    params = call.params
    # The ellipsis keeps rank 0 an array.
    return itemgetter((*map(slice, params["starts"], params["limits"], params["strides"]), ...))


def _reverse(call: Call) -> Kernel:
    steps = (-1 if axis in call.params["axes"] else 1 for axis in range(call.result.ndim))
    return itemgetter((*(slice(None, None, step) for step in steps), ...))


def _sliding_windows(call: Call) -> Kernel:
    shape, windows = call.result.shape, call.params["windows"]
    return lambda x: np.lib.stride_tricks.as_strided(
        x, shape, windows.view_strides(shape, x.strides)
    )


def _pad(call: Call) -> Kernel:
    shape, dtype = call.result
    sources, targets = [], []
    edges = (call.params[name] for name in ("low", "high", "interior"))
    for extent, low, high, interior in zip(call.operands[0].shape, *edges, strict=True):
        step = interior + 1
        # Negative padding cuts elements off.
        first, cut = max(-(low // step), 0), max(-(high // step), 0)
        count, start = max(extent - first - cut, 0), low + first * step
        sources.append(slice(first, first + count))
        targets.append(slice(start, start + count * step, step))
    source, target = tuple(sources), tuple(targets)

    def kernel(x: Array, value: Array) -> Array:
        result = np.full(shape, value, dtype.numpy, "F")
        result[target] = x[source]
        return result

    return kernel


def _concatenate(call: Call) -> Kernel:
    (shape, dtype), axis = call.result, call.params["axis"]
    return lambda *pieces: np.concatenate(pieces, axis, np.empty(shape, dtype.numpy, "F"))


def _bitcast(call: Call) -> Kernel:
    dtype, added_axes = call.result.dtype.numpy, call.result.ndim - call.operands[0].ndim
    if added_axes > 0:
        return lambda x: fortran(x[..., None].view(dtype))
    if added_axes < 0:
        return lambda x: fortran(np.ascontiguousarray(x).view(dtype)[..., 0])
    return lambda x: fortran(x.view(dtype))


MAKERS: Table = {
    p.iota: _iota,
    p.contiguous: lambda call: fortran,
    p.reshape: _reshape,
    p.transpose: lambda call: methodcaller("transpose", call.params["perm"]),
    p.broadcast_in_dim: _broadcast_in_dim,
    p.slice: _slice,
    p.reverse: _reverse,
    sliding_windows: _sliding_windows,
    p.pad: _pad,
    p.concatenate: _concatenate,
    p.bitcast: _bitcast,
}
