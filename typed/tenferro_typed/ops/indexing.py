"""Reads and writes at integer indices.

A negative index counts from the end, and one out of range is an `IndexOutOfBoundsError`. A write
gives a new tensor; where it sets one place twice, the last value in column-major order wins.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

from ..dtypes import Inexact, compute_dtype, int64, require_kind
from ..errors import InvalidArgumentError, RankMismatchError, ShapeMismatchError
from ..primitives.composing import by_parts
from ..primitives.indexing import COMBINERS, Dims, dims_beside, index_out_of_bounds
from ..primitives.shape import iota
from ..spec import (
    Shape,
    TensorSpec,
    as_axis,
    as_flag,
    as_int,
    broadcast_shapes,
    check_choice,
    checked_spec,
    replaced,
    without,
)
from ..tensor_base import NumberTensor, T, TensorBase
from .dispatch import check_session, erased, like, named
from .shape import Order, as_order, flat, reshaped
from .walks import Indices, Walk, constant, index_tensor, positions, slices_at, window_at

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor

_COMBINER_OF = {"sum": "add", "prod": "mul", "mean": "add", "amax": "max", "amin": "min"}


class IndexingOps(TensorBase[T]):
    """The methods of `TypedTensor` that read and write at integer indices."""

    __slots__ = ()

    @named
    def take(
        self, indices: Indices, axis: int | None, session: BackendSession, *, order: Order = "F"
    ) -> Self:
        """The slices at `indices` along `axis`, whose place the axes of `indices` take.

        With an `axis` of `None` the indices count through all elements in `order`.

        For axis 1, y[a, i, b] = x[a, indices[i], b].

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> x.take([2, 0], 1, s).to_list()
        [[3, 1], [6, 4]]
        >>> x.take([1, 2], None, s).to_list()
        [4, 2]
        """
        x, order = erased(self), as_order("take", order)
        if axis is None:
            x, axis = flat("take", x, order, session), 0
        return like(self, _slices("take", x, indices, axis, session).read(x, session))

    @named
    def take_along_axis(self, indices: Indices, axis: int, session: BackendSession) -> Self:
        """y[i, j] = x[indices[i, j], j] for axis 0, and so on. The other axes broadcast.

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> i = tn.TypedTensor.from_list([[1, 0, 1]], tn.int64)
        >>> x.take_along_axis(i, 0, s).to_list()
        [[4, 2, 6]]
        """
        x = erased(self)
        return like(self, _lanes("take_along_axis", x, indices, axis, session).read(x, session))

    @named
    def put_along_axis(
        self, indices: Indices, values: Self | complex, axis: int, session: BackendSession
    ) -> Self:
        """With `values` at the places that `take_along_axis` reads.

        For axis 0, y[indices[i, j], j] = values[i, j].

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> i = tn.TypedTensor.from_list([[1, 0, 1]], tn.int64)
        >>> x.put_along_axis(i, x.zeros_like(s).slice((0, 0), (1, 3), s), 0, s).to_list()
        [[1, 0, 3], [0, 5, 0]]
        """
        op, x = "put_along_axis", erased(self)
        return like(
            self, _lanes(op, x, indices, axis, session).write(op, x, values, "set", session)
        )

    @named
    def scatter_add(
        self: NumberTensor,
        indices: Indices,
        values: NumberTensor | complex,
        axis: int,
        session: BackendSession,
    ) -> NumberTensor:
        """y[indices[i, j], j] += values[i, j] for axis 0, and so on.

        `values` broadcasts to `indices`, which may be shorter than x on the other axes.

        >>> x = tn.TypedTensor.from_list([10, 20, 30, 40], tn.int64)
        >>> i = tn.TypedTensor.from_list([0, 3, 0], tn.int64)
        >>> values = tn.TypedTensor.from_list([1, 2, 3], tn.int64)
        >>> x.scatter_add(i, values, 0, s).to_list()
        [14, 20, 30, 42]
        """
        op, x = "scatter_add", erased(self)
        walk = _elements(op, x, indices, axis, session)
        return like(self, walk.write(op, x, values, "add", session))

    @named
    def scatter_reduce(
        self: NumberTensor,
        indices: Indices,
        values: NumberTensor | complex,
        axis: int,
        session: BackendSession,
        *,
        reduce: Literal["sum", "prod", "mean", "amax", "amin"] = "sum",
        include_self: bool = True,
    ) -> NumberTensor:
        """`scatter_add` with a choice of reduction.

        Without `include_self`, a place that receives values leaves its old one out.

        >>> x = tn.TypedTensor.from_list([10, 20, 30, 40], tn.int64)
        >>> i = tn.TypedTensor.from_list([0, 3, 0], tn.int64)
        >>> values = tn.TypedTensor.from_list([1, 2, 3], tn.int64)
        >>> x.scatter_reduce(i, values, 0, s, reduce="prod", include_self=False).to_list()
        [3, 20, 30, 2]
        """
        op, x = "scatter_reduce", erased(self)
        check_choice(op, "reduce", reduce, list(_COMBINER_OF))
        combine = _COMBINER_OF[reduce]
        require_kind(op, x.dtype, Inexact if reduce == "mean" else COMBINERS[combine])
        walk = _elements(op, x, indices, axis, session)
        updates = walk.updates(op, x, values, session)
        if not as_flag(op, "include_self", include_self):
            # A minimum or maximum may as well start from any one of its own values.
            x = walk.write(op, x, {"add": 0, "mul": 1}.get(combine, updates), "set", session)
        if reduce == "mean":
            return like(self, _mean(op, walk, x, updates, include_self, session))
        return like(self, walk.write(op, x, updates, combine, session))

    @named
    def index_add(
        self: NumberTensor,
        indices: Indices,
        values: NumberTensor | complex,
        axis: int,
        session: BackendSession,
    ) -> NumberTensor:
        """With `values` added to the slices that `take` reads. Repeated indices accumulate.

        For axis 1, y[a, indices[i], b] += values[a, i, b].

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> values = tn.TypedTensor.from_list([[10, 100], [20, 200]], tn.int64)
        >>> x.index_add([2, 2], values, 1, s).to_list()
        [[1, 2, 113], [4, 5, 226]]
        """
        return like(self, _write_slices("index_add", self, indices, values, axis, "add", session))

    @named
    def index_copy(
        self, indices: Indices, values: Self, axis: int, session: BackendSession
    ) -> Self:
        """With `values` in place of the slices that `take` reads.

        For axis 1, y[a, indices[i], b] = values[a, i, b].

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> values = tn.TypedTensor.from_list([[10], [20]], tn.int64)
        >>> x.index_copy([2], values, 1, s).to_list()
        [[1, 2, 10], [4, 5, 20]]
        """
        return like(self, _write_slices("index_copy", self, indices, values, axis, "set", session))

    @named
    def index_fill(
        self, indices: Indices, value: Self | complex, axis: int, session: BackendSession
    ) -> Self:
        """With one value throughout the slices that `take` reads.

        For axis 1, y[a, indices[i], b] = value.

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> x.index_fill([0, 2], 0, 1, s).to_list()
        [[0, 2, 0], [0, 5, 0]]
        """
        return like(self, _write_slices("index_fill", self, indices, value, axis, "set", session))

    @named
    def index_put(
        self,
        indices: Sequence[Indices],
        values: Self | complex,
        session: BackendSession,
        *,
        accumulate: bool = False,
    ) -> Self:
        """NumPy's `x[i, j, ...] = values`, with one index tensor for each leading axis.

        The indices broadcast together. With `accumulate` the values are added instead.

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> values = tn.TypedTensor.from_list([-1, -2], tn.int64)
        >>> x.index_put(([0, 1], [2, 0]), values, s).to_list()
        [[1, 2, -1], [-2, 5, 6]]
        """
        op, x = "index_put", erased(self)
        check_session(op, session)
        if not isinstance(indices, Sequence):
            raise InvalidArgumentError(
                f"{op}: expected a tuple of index tensors, got {type(indices).__name__}"
            )
        if len(indices) > x.ndim:
            raise RankMismatchError(f"{op}: got {len(indices)} indices for shape {x.shape}")
        given = [index_tensor(op, x, index, session) for index in indices]
        batch = broadcast_shapes(op, (), *(index.shape for index in given))
        domain = checked_spec(op, (*batch, *x.shape[len(given) :]), x.dtype).shape
        places = []
        for index, extent in zip(given, x.shape, strict=False):
            padded = (1,) * (len(batch) - index.ndim) + index.shape + (1,) * (x.ndim - len(given))
            places.append(positions(op, index, extent, session).reshape(padded, session))
        dims = (*(None,) * len(given), *range(len(batch), len(domain)))
        walk = Walk(domain, places, tuple(range(len(given))), dims)
        return like(self, walk.write(op, x, values, _combiner(op, accumulate), session))

    @named
    def put(
        self,
        indices: Indices,
        values: Self | complex,
        session: BackendSession,
        *,
        accumulate: bool = False,
        order: Order = "F",
    ) -> Self:
        """With `values` at the places that a flat `take` reads, or added with `accumulate`.

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> values = tn.TypedTensor.from_list([-1, -2], tn.int64)
        >>> x.put([1, 2], values, s).to_list()
        [[1, -2, 3], [-1, 5, 6]]
        """
        x, combine = flat("put", erased(self), order, session), _combiner("put", accumulate)
        written = _write_slices("put", x, indices, values, 0, combine, session)
        return like(self, reshaped("put", written, self.shape, order, session))

    @named
    def select_scatter(
        self, index: int, values: Self | complex, axis: int, session: BackendSession
    ) -> Self:
        """With `values`, which lacks `axis`, in place of the slice at one index.

        For axis 1, y[a, index, b] = values[a, b].

        >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
        >>> values = tn.TypedTensor.from_list([-1, -2], tn.int64)
        >>> x.select_scatter(2, values, 1, s).to_list()
        [[1, 2, -1], [4, 5, -2]]
        """
        op, x = "select_scatter", erased(self)
        check_session(op, session)
        axis, index = as_axis(op, axis, x.ndim), as_int(op, "index", index)
        extent = x.shape[axis]
        if not -extent <= index < extent:
            raise index_out_of_bounds(op, index, extent)
        dims = (*range(axis), None, *range(axis, x.ndim - 1))
        walk = window_at(op, without(x.shape, (axis,)), {axis: index % extent}, dims, session)
        return like(self, walk.write(op, x, values, "set", session))

    @named
    def slice_scatter(
        self,
        values: Self | complex,
        axis: int,
        session: BackendSession,
        *,
        start: int | None = None,
        stop: int | None = None,
        step: int = 1,
    ) -> Self:
        """With `values` in place of `start:stop:step` along `axis`, read as Python reads it.

        >>> x = tn.TypedTensor.from_list([10, 20, 30, 40], tn.int64)
        >>> values = tn.TypedTensor.from_list([1, 2], tn.int64)
        >>> x.slice_scatter(values, 0, s, start=1, step=2).to_list()
        [10, 1, 30, 2]
        """
        op, x = "slice_scatter", erased(self)
        check_session(op, session)
        axis = as_axis(op, axis, x.ndim)
        start, stop = (None if at is None else as_int(op, "a bound", at) for at in (start, stop))
        if as_int(op, "step", step) == 0:
            raise InvalidArgumentError(f"{op}: the step must not be zero")
        chosen = range(x.shape[axis])[start:stop:step]
        if chosen.step == 1 or len(chosen) < 2:
            window = replaced(x.shape, axis, len(chosen))
            walk = window_at(op, window, {axis: chosen.start}, tuple(range(x.ndim)), session)
        else:
            steps = session.apply(iota, length=len(chosen)).mul(chosen.step, session)
            walk = slices_at(op, x, steps.add(chosen.start, session), axis, session)
        return like(self, walk.write(op, x, values, "set", session))


def _combiner(op: str, accumulate: bool) -> str:
    return "add" if as_flag(op, "accumulate", accumulate) else "set"


def _slices(op: str, x: Tensor, indices: Any, axis: int, session: BackendSession) -> Walk:
    axis = as_axis(op, axis, x.ndim)
    places = positions(op, index_tensor(op, x, indices, session), x.shape[axis], session)
    return slices_at(op, x, places, axis, session)


def _write_slices(
    op: str, x: Any, indices: Any, values: Any, axis: int, combine: str, session: BackendSession
) -> Tensor:
    return _slices(op, x, indices, axis, session).write(op, x, values, combine, session)


def _same_rank(op: str, x: Tensor, indices: Any, session: BackendSession) -> Tensor:
    given = index_tensor(op, x, indices, session)
    if given.ndim != x.ndim:
        raise RankMismatchError(
            f"{op}: indices {given.shape} must have the rank of shape {x.shape}; "
            "`take` and `index_add` index whole slices"
        )
    return given


def _lanes(op: str, x: Tensor, indices: Any, axis: int, session: BackendSession) -> Walk:
    """NumPy's places along an axis: the other axes of `x` and of the indices broadcast."""
    axis, given = as_axis(op, axis, x.ndim), _same_rank(op, x, indices, session)
    domain, dims = _lanes_layout(op, x._spec, given._spec[0], axis)
    return Walk(domain, (positions(op, given, x._spec[0][axis], session),), (axis,), dims)


# Cached because a cross-entropy picks its labels this way at every step.
@functools.lru_cache(maxsize=256)
def _lanes_layout(op: str, x: TensorSpec, given: Shape, axis: int) -> tuple[Shape, Dims]:
    lanes = replaced(x.shape, axis, 1)
    if any(1 not in pair and pair[0] != pair[1] for pair in zip(lanes, given, strict=True)):
        raise ShapeMismatchError(
            f"{op}: indices {given} must broadcast with shape {x.shape} outside axis {axis}"
        )
    domain = checked_spec(op, broadcast_shapes(op, lanes, given), x.dtype).shape
    return domain, tuple(None if a == axis or lanes[a] != domain[a] else a for a in range(x.ndim))


def _elements(op: str, x: Tensor, indices: Any, axis: int, session: BackendSession) -> Walk:
    """PyTorch's places along an axis: exactly one for each index."""
    axis, given = as_axis(op, axis, x.ndim), _same_rank(op, x, indices, session)
    if any(given.shape[a] > x.shape[a] for a in range(x.ndim) if a != axis):
        raise ShapeMismatchError(
            f"{op}: indices {given.shape} may exceed shape {x.shape} only along axis {axis}"
        )
    places = positions(op, given, x.shape[axis], session)
    return Walk(given.shape, (places,), (axis,), dims_beside(axis, x.ndim))


def _mean(
    op: str, walk: Walk, x: Tensor, updates: Tensor, include_self: bool, session: BackendSession
) -> Tensor:
    wide = compute_dtype(x.dtype)
    totals = walk.write(op, x.cast(wide, session), updates.cast(wide, session), "add", session)
    counts = constant(op, int(include_self), x.shape, int64, session)
    counts = walk.write(op, counts, 1, "add", session).maximum(1, session)
    means = by_parts(
        lambda part: part.div(counts.cast(part.dtype, session), session), totals, session
    )
    return means.cast(x.dtype, session)
