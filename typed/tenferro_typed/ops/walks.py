"""What the ops that lower to the `gather` and `scatter` primitives share."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..dtypes import DType, Integer, int64, require_kind
from ..errors import InvalidArgumentError
from ..primitives import indexing
from ..primitives.indexing import Dims
from ..primitives.shape import broadcast_in_dim, reshape
from ..spec import Shape, TensorSpec, check_same_dtype, checked_spec, replaced
from ..tensor_base import TensorBase
from ..values import data_array
from .dispatch import check_session, operand, unary
from .shape import fitted

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor

Indices: TypeAlias = TensorBase[Integer] | int | NDArray[np.integer] | Sequence["Indices"]


class Walk(NamedTuple):
    """A set of places in a tensor, in the terms of the `gather` and `scatter` primitives."""

    domain: Shape
    indices: Sequence[Tensor]
    axes: Shape
    dims: Dims

    def read(self, x: Tensor, session: BackendSession) -> Tensor:
        """The elements of `x` at these places."""
        if len(self.indices) == 1:
            params = (("shape", self.domain), ("axes", self.axes), ("dims", self.dims))
            return session._binary(indexing.gather, x, self.indices[0], params)
        return session.apply(
            indexing.gather, x, *self.indices, shape=self.domain, axes=self.axes, dims=self.dims
        )

    def updates(self, op: str, x: Tensor, values: Any, session: BackendSession) -> Tensor:
        """A tensor or a number, checked against `x` and broadcast to one value for each place."""
        given = operand(op, values, x.dtype, session)
        check_same_dtype(op, x.dtype, given.dtype)
        if given.shape == self.domain:
            return given
        return fitted(op, "a value tensor", given, self.domain, session)

    def write(
        self, op: str, x: Tensor, values: Any, combine: str, session: BackendSession
    ) -> Tensor:
        """`x` with `values` combined into it at these places."""
        require_kind(op, x.dtype, indexing.COMBINERS[combine])
        operands = (x, self.updates(op, x, values, session), *self.indices)
        return session.apply(
            indexing.scatter, *operands, axes=self.axes, dims=self.dims, combine=combine
        )


def constant(op: str, value: Any, shape: Shape, dtype: DType, session: BackendSession) -> Tensor:
    """A number or a rank-0 tensor, repeated to fill `shape`."""
    checked_spec(op, shape, dtype)
    number = operand(op, value, dtype, session)
    return unary(broadcast_in_dim, number, session, shape=shape, dims=())


def index_tensor(op: str, x: Tensor, indices: Any, session: BackendSession) -> Tensor:
    """Indices into `x` as an integer tensor. Python integers and lists go to the device."""
    check_session(op, session)
    if isinstance(indices, TensorBase):
        if not issubclass(indices._spec[1], Integer):
            require_kind(f"{op} (indices)", indices.dtype, Integer)
        return indices  # type: ignore[return-value]
    leaf = indices
    while isinstance(leaf, list | tuple) and leaf:
        leaf = leaf[0]
    if isinstance(leaf, bool | float) or str(getattr(leaf, "dtype", "int"))[0] not in "iu":
        raise InvalidArgumentError(
            f"{op}: indices must be integers, got {getattr(leaf, 'dtype', type(leaf).__name__)}; "
            "a mask goes to `masked_select` or `masked_fill`"
        )
    return session.upload(x.from_numpy(data_array(op, indices, int64), copy=False))


def positions(op: str, indices: Tensor, extent: int, session: BackendSession) -> Tensor:
    """Indices counted from the front. One that is out of range is an error."""
    return unary(indexing.wrap_indices, indices, session, extent=extent, op=op)


def slices_at(op: str, x: Tensor, places: Tensor, axis: int, session: BackendSession) -> Walk:
    """Whole slices of `x` across `axis`, with the axes of `places` standing in for it."""
    domain, padded, dims = _slices_layout(op, x._spec, places._spec[0], axis)
    if padded != places._spec[0]:
        places = unary(reshape, places, session, shape=padded)
    return Walk(domain, (places,), (axis,), dims)


# Cached because an embedding look-up is on a language model's per-token path.
@functools.lru_cache(maxsize=256)
def _slices_layout(op: str, x: TensorSpec, places: Shape, axis: int) -> tuple[Shape, Shape, Dims]:
    """The domain, the shape of the places at its rank, and the dims."""
    domain = checked_spec(op, replaced(x.shape, axis, *places), x.dtype).shape
    dims = (*range(axis), None, *range(axis + len(places), len(domain)))
    return domain, replaced((1,) * x.ndim, axis, *places), dims


def window_at(
    op: str, sizes: Shape, starts: dict[int, Any], dims: Dims, session: BackendSession
) -> Walk:
    """One window, which begins on each axis of `starts` at an int or a rank-0 tensor."""
    corner = [constant(op, start, (1,) * len(sizes), int64, session) for start in starts.values()]
    return Walk(sizes, corner, tuple(starts), dims)
