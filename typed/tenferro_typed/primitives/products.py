"""`dot_general`, which every product lowers to."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ..dtypes import Number, require_kind
from ..errors import RankMismatchError, ShapeMismatchError
from ..primitive import Params, Primitive
from ..spec import Shape, TensorSpec, check_axes, check_same_dtype, checked_spec, other_axes
from .elementwise import mul
from .shape import broadcast_in_dim, transpose

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor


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


PairLabels: TypeAlias = tuple[Shape, Shape, Shape]
"""A label for each axis of two operands and their product. Each is on two or three of them."""


@functools.lru_cache(maxsize=4096)
def _is_a_product(labels: PairLabels) -> bool:
    """Whether no tensor repeats a label, and each label is on two or three."""
    left, right, result = distinct = [set(term) for term in labels]
    return [*map(len, distinct)] == [*map(len, labels)] and left ^ right <= result <= left | right


def _paired_rule(lhs: TensorSpec, rhs: TensorSpec, *, labels: PairLabels) -> TensorSpec:
    op, (left, right, result) = "paired_product", labels
    check_same_dtype(op, lhs.dtype, rhs.dtype)
    require_kind(op, lhs.dtype, Number)
    if (len(left), len(right)) != (len(lhs.shape), len(rhs.shape)) or not _is_a_product(labels):
        raise RankMismatchError(f"{op}: labels {labels} do not fit {lhs.shape} and {rhs.shape}")
    extents = dict(zip(left, lhs.shape, strict=True))
    if tuple(map(extents.setdefault, right, rhs.shape)) != rhs.shape:
        raise ShapeMismatchError(f"{op}: {lhs.shape} and {rhs.shape} disagree on labels {labels}")
    return checked_spec(op, tuple([extents[label] for label in result]), lhs.dtype)


def _arranged(s: BackendSession, x: Tensor, labels: Shape, wanted: Shape) -> Tensor:
    if labels == wanted:
        return x
    return s._unary(transpose, x, (("perm", tuple(map(labels.index, wanted))),))


def _paired(s: BackendSession, lhs: Tensor, rhs: Tensor, *, labels: PairLabels) -> Tensor:
    left, right, result = labels
    if len({*left, *right}) == len(result):
        extents = dict(zip((*left, *right), (*lhs.shape, *rhs.shape), strict=True))
        shape = tuple([extents[label] for label in result])
        lhs, rhs = (
            x
            if term == result
            else s.apply(broadcast_in_dim, x, shape=shape, dims=tuple(map(result.index, term)))
            for x, term in ((lhs, left), (rhs, right))
        )
        return s.apply(mul, lhs, rhs)
    swapped, params, order = as_dot_general(labels)
    product = s._binary(dot_general, *((rhs, lhs) if swapped else (lhs, rhs)), params)
    return _arranged(s, product, order, result)


def as_dot_general(labels: PairLabels) -> tuple[bool, Params, Shape]:
    """Whether to swap the operands, the parameters of their `dot_general`, and its labels."""
    left, right, result = labels
    if swapped := bool(result) and result[0] not in left:
        left, right = right, left
    summed = [label for label in left if label not in result]
    batch = [label for label in result if label in left and label in right]
    config = DotGeneralConfig(
        *(tuple(map(term.index, group)) for group in (summed, batch) for term in (left, right))
    )
    free = [x for x in left if x not in right] + [x for x in right if x not in left]
    return swapped, (("config", config), ("conj", (False, False))), (*free, *batch)


paired_product = Primitive("paired_product", _paired_rule, decomposition=_paired)
"""One step of an einsum: a product whose axes are in any order. A backend that has a kernel for it
writes that order directly; the decomposition may give a transposed view.
"""
