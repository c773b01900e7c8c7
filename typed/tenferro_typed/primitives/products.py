"""`dot_general`, which every product lowers to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..dtypes import Number, require_kind
from ..errors import RankMismatchError, ShapeMismatchError
from ..primitive import Primitive
from ..spec import TensorSpec, check_axes, check_same_dtype, checked_spec, other_axes


class DotGeneralConfig(NamedTuple):
    """Which axes of two tensors are summed over in pairs, and which are paired as batch axes."""

    lhs_contracting_dims: Sequence[int]
    rhs_contracting_dims: Sequence[int]
    lhs_batch_dims: Sequence[int] = ()
    rhs_batch_dims: Sequence[int] = ()


def free_axes(config: DotGeneralConfig, lhs_rank: int, rhs_rank: int) -> list[tuple[int, ...]]:
    """The axes of each operand that are neither contracted nor batched."""
    return [
        other_axes(lhs_rank, (*config.lhs_contracting_dims, *config.lhs_batch_dims)),
        other_axes(rhs_rank, (*config.rhs_contracting_dims, *config.rhs_batch_dims)),
    ]


def product_spec(op: str, lhs: TensorSpec, rhs: TensorSpec, config: DotGeneralConfig) -> TensorSpec:
    """The rule of `dot_general`, raising in the name of `op`."""
    check_same_dtype(op, lhs.dtype, rhs.dtype)
    require_kind(op, lhs.dtype, Number)
    lhs_summed, rhs_summed, lhs_batch, rhs_batch = config
    check_axes(op, (*lhs_summed, *lhs_batch), lhs.ndim)
    check_axes(op, (*rhs_summed, *rhs_batch), rhs.ndim)
    for what, left, right in (
        ("contracted", lhs_summed, rhs_summed),
        ("batch", lhs_batch, rhs_batch),
    ):
        if len(left) != len(right):
            raise RankMismatchError(f"{op}: {what} axes {left} and {right} do not pair up")
        for i, j in zip(left, right, strict=True):
            if lhs.shape[i] != rhs.shape[j]:
                raise ShapeMismatchError(
                    f"{op}: {what} axis {i} of {lhs.shape} has extent {lhs.shape[i]}, "
                    f"but axis {j} of {rhs.shape} has {rhs.shape[j]}"
                )
    lhs_free, rhs_free = free_axes(config, lhs.ndim, rhs.ndim)
    shape = (
        *(lhs.shape[axis] for axis in lhs_free),
        *(rhs.shape[axis] for axis in rhs_free),
        *(lhs.shape[axis] for axis in lhs_batch),
    )
    return checked_spec(op, shape, lhs.dtype)


def _dot_general_rule(
    lhs: TensorSpec, rhs: TensorSpec, *, config: DotGeneralConfig, conj: tuple[bool, bool]
) -> TensorSpec:
    return product_spec("dot_general", lhs, rhs, config)


dot_general = Primitive("dot_general", _dot_general_rule)
