"""`gather` and `scatter`.

An axis of the domain that walks one operand axis, and along which no index varies, stays a window.
Every other one becomes an axis of StableHLO's indices, and its position is added to them.
"""

from __future__ import annotations

from typing import NamedTuple

from tenferro_typed.dtypes import int64, uint64
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import elementwise
from tenferro_typed.primitives import indexing as p
from tenferro_typed.primitives.shape import concatenate, iota
from tenferro_typed.spec import Shape, TensorSpec, other_axes
from tenferro_typed.tensor import Tensor, TypedTensor

from .syntax import dimension_numbers, integers
from .writer import Rules, Writer

_COMBINERS = {
    "add": elementwise.add,
    "mul": elementwise.mul,
    "min": elementwise.minimum,
    "max": elementwise.maximum,
}


class _Walk(NamedTuple):
    """A walk in StableHLO's terms."""

    starts: Tensor
    """The domain's other axes, then a start for each of `started`."""
    started: list[int]
    collapsed: Shape
    """The operand axes that have no window."""
    order: Shape
    """The domain's axes as StableHLO has them: those of `starts`, then the windows."""

    @property
    def batch_rank(self) -> int:
        return self.starts.ndim - 1


def _walk(w: Writer, domain: Shape, dims: p.Dims, indices: dict[int, Tensor]) -> _Walk:
    windows = {
        axis: dim
        for axis, dim in enumerate(dims)
        if dim is not None
        and dims.count(dim) == 1
        and all(index.shape[dim] == 1 for index in indices.values())
    }
    batch = other_axes(len(domain), tuple(windows.values()))
    column = (*(domain[dim] for dim in batch), 1)
    starts = {
        axis: index.reshape((*(index.shape[dim] for dim in batch), 1), w).broadcast_to(column, w)
        for axis, index in indices.items()
    }
    for axis, dim in enumerate(dims):
        if dim is not None and axis not in windows:
            steps = w.op("iota", [], TensorSpec(column, int64), iota_dimension=batch.index(dim))
            starts[axis] = starts[axis].add(steps, w) if axis in starts else steps
    # XLA's scatter goes astray when there is no start at all.
    starts = starts or {0: TypedTensor.scalar(0, int64).broadcast_to(column, w)}
    joined = w.apply(concatenate, *starts.values(), axis=len(batch))
    collapsed = other_axes(len(dims), tuple(windows))
    return _Walk(joined, list(starts), collapsed, (*batch, *windows.values()))


def _signed(w: Writer, index: Tensor) -> Tensor:
    """An index as int64. One too large for that stays too large for any axis."""
    return (index.minimum(2**63 - 1, w) if index.dtype is uint64 else index).cast(int64, w)


def _gather(w: Writer, call: Call, x: Tensor, *indices: Tensor) -> Tensor:
    domain, dims = call.result.shape, call.params["dims"]
    if not x.ndim:
        return x.broadcast_to(domain, w)
    last = p.last_starts(x.shape, domain, dims)
    pairs = zip(call.params["axes"], indices, strict=True)
    walk = _walk(w, domain, dims, {a: _signed(w, i).clamp(0, last[a], w) for a, i in pairs})
    gathered = w.op(
        "gather",
        [x, walk.starts],
        TensorSpec(tuple(domain[dim] for dim in walk.order), x.dtype),
        dimension_numbers=dimension_numbers(
            "gather",
            offset_dims=range(walk.batch_rank, len(domain)),
            collapsed_slice_dims=walk.collapsed,
            start_index_map=walk.started,
            index_vector_dim=walk.batch_rank,
        ),
        slice_sizes=integers(
            1 if axis in walk.collapsed else domain[dim] for axis, dim in enumerate(dims)
        ),
    )
    return gathered.transpose(tuple(map(walk.order.index, range(len(domain)))), w)


def _scattered(w: Writer, x: Tensor, updates: Tensor, walk: _Walk, region: list[str]) -> Tensor:
    numbers = dimension_numbers(
        "scatter",
        update_window_dims=range(walk.batch_rank, updates.ndim),
        inserted_window_dims=walk.collapsed,
        scatter_dims_to_operand_dims=walk.started,
        index_vector_dim=walk.batch_rank,
    )
    operands = [x, walk.starts, updates.transpose(walk.order, w)]
    return w.op("scatter", operands, x.spec, region, scatter_dimension_numbers=numbers)


def _scatter(w: Writer, call: Call, x: Tensor, updates: Tensor, *indices: Tensor) -> Tensor:
    domain, dims, combine = updates.shape, call.params["dims"], call.params["combine"]
    last = p.last_starts(x.shape, domain, dims)
    if not updates.size or min(last, default=0) < 0:
        return x
    if not x.ndim:
        vector = x.reshape((1,), w)
        vector = w.apply(p.scatter, vector, updates, axes=(), dims=(None,), combine=combine)
        return vector.reshape((), w)

    def start(axis: int, index: Tensor) -> Tensor:
        """A window that does not fit is moved wholly outside, where every compiler drops it."""
        fits = index.ge(0, w).logical_and(index.le(last[axis], w), w)
        return fits.where_select(index, x.shape[axis], w)

    pairs = zip(call.params["axes"], indices, strict=True)
    walk = _walk(w, domain, dims, {axis: start(axis, _signed(w, i)) for axis, i in pairs})
    if combine != "set":
        wide = w.wide(x)
        region = w.combiner(_COMBINERS[combine], wide.dtype)
        return _scattered(w, wide, w.wide(updates), walk, region).cast(x.dtype, w)
    every_axis_moves = all(extent == 1 or dim in dims for dim, extent in enumerate(domain))
    if every_axis_moves and all(index.size == 1 for index in indices):
        region = w.region([TensorSpec((), x.dtype)] * 2, lambda old, new: [new])
        return _scattered(w, x, updates, walk, region)
    # StableHLO leaves open which of several writes wins, so find the last one and read that.
    numbers = w.apply(iota, length=updates.size).reshape(domain, w)
    unwritten = TypedTensor.scalar(-1, int64).broadcast_in_dim(x.shape, (), w)
    winners = _scattered(w, unwritten, numbers, walk, w.combiner(elementwise.maximum, int64))
    flat = updates.flatten(w)
    written = w.apply(p.gather, flat, winners, shape=x.shape, axes=(0,), dims=(None,))
    return winners.ge(0, w).where_select(written, x, w)


def _wrap_indices(w: Writer, call: Call, indices: Tensor) -> Tensor:
    signed = _signed(w, indices)
    return signed.lt(0, w).where_select(signed.add(call.params["extent"], w), signed, w)


RULES: Rules = {p.gather: _gather, p.scatter: _scatter, p.wrap_indices: _wrap_indices}
