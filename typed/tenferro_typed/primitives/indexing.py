"""`gather` and `scatter`, which every indexed read and write lowers to.

Both walk a domain: the result of a gather, or the updates of a scatter. At position `p` of the
domain they touch the operand at, for each operand axis `a`,

    (index[p] if `a` is in `axes` else 0) + (p[dims[a]] if dims[a] is not None else 0)

There is one index operand for each entry of `axes`. It has the domain's rank, and extent 1 where
it does not vary. The window along `a` is the domain's extent at `dims[a]`, or 1. A gather clamps
each index so that the window fits; a scatter drops an update whose window does not.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

from ..dtypes import Integer, Kinds, Number, Real, Scalar, int64, require_kind
from ..errors import IndexOutOfBoundsError, RankMismatchError, ShapeMismatchError
from ..primitive import Primitive
from ..spec import (
    Shape,
    TensorSpec,
    check_axes,
    check_choice,
    check_mask,
    check_rank,
    check_same_dtype,
    checked_spec,
)
from .composing import composite
from .shape import iota

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor

Dims: TypeAlias = tuple[int | None, ...]

COMBINERS: dict[str, Kinds] = {
    "set": Scalar,
    "add": Number,
    "mul": Number,
    "min": Real,
    "max": Real,
}


def dims_beside(axis: int, rank: int) -> Dims:
    """The `dims` that walk every axis in step with the domain, except an indexed one."""
    return tuple(None if other == axis else other for other in range(rank))


def last_starts(operand: Shape, domain: Shape, dims: Dims) -> tuple[int, ...]:
    """For each operand axis, the greatest index at which the window still fits."""
    windows = (1 if dim is None else domain[dim] for dim in dims)
    return tuple(extent - window for extent, window in zip(operand, windows, strict=True))


def _check_walk(
    op: str, x: TensorSpec, indices: tuple[TensorSpec, ...], domain: Shape, axes: Shape, dims: Dims
) -> None:
    if len(dims) != x.ndim or len(axes) != len(indices):
        raise RankMismatchError(
            f"{op}: dims {dims} and axes {axes} do not fit {x} with {len(indices)} indices"
        )
    check_axes(op, axes, x.ndim)
    check_axes(op, sorted({dim for dim in dims if dim is not None}), len(domain))
    for index in indices:
        require_kind(op, index.dtype, Integer)
        check_rank(op, index.shape, len(domain), len(domain))
        if any(have not in (1, want) for have, want in zip(index.shape, domain, strict=True)):
            raise ShapeMismatchError(f"{op}: indices {index.shape} do not fit {domain}")


def _gather_rule(
    x: TensorSpec, *indices: TensorSpec, shape: Shape, axes: Shape, dims: Dims
) -> TensorSpec:
    result = checked_spec("gather", shape, x.dtype)
    _check_walk("gather", x, indices, shape, axes, dims)
    if result.size and min(last_starts(x.shape, shape, dims), default=0) < 0:
        raise ShapeMismatchError(f"gather: the windows of {shape} do not fit in shape {x.shape}")
    return result


def _scatter_rule(
    x: TensorSpec, updates: TensorSpec, *indices: TensorSpec, axes: Shape, dims: Dims, combine: str
) -> TensorSpec:
    check_choice("scatter", "combine", combine, list(COMBINERS))
    check_same_dtype("scatter", x.dtype, updates.dtype)
    require_kind(f"scatter with {combine!r}", x.dtype, COMBINERS[combine])
    _check_walk("scatter", x, indices, updates.shape, axes, dims)
    return x


def _wrap_rule(indices: TensorSpec, *, extent: int, op: str) -> TensorSpec:
    require_kind(f"{op} (indices)", indices.dtype, Integer)
    return checked_spec(op, indices.shape, int64)


def index_out_of_bounds(op: str, index: int, extent: int) -> IndexOutOfBoundsError:
    """The error that a `wrap_indices` kernel raises."""
    return IndexOutOfBoundsError(f"{op}: index {index} is out of bounds for extent {extent}")


gather = Primitive("gather", _gather_rule)
scatter = Primitive("scatter", _scatter_rule)
# Adds `extent` to negative indices, and raises in the name of `op` for any outside the axis.
wrap_indices = Primitive("wrap_indices", _wrap_rule)


def _true_positions_rule(op: str, mask: TensorSpec, *, count: int) -> TensorSpec:
    check_mask(op, mask.dtype)
    check_rank(op, mask.shape, 1, 1)
    return checked_spec(op, (count,), int64)


@composite(_true_positions_rule)
def true_positions(s: BackendSession, mask: Tensor, *, count: int) -> Tensor:
    """The positions of the `count` true entries of a vector, ascending."""
    slots = mask.where_select(mask.cast(int64, s).cumsum(0, s).sub(1, s), -1, s)
    empty, positions = s.apply(iota, length=count), s.apply(iota, length=mask.size)
    return s.apply(scatter, empty, positions, slots, axes=(0,), dims=(None,), combine="set")
