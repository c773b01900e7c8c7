"""Primitives that move data without looking at it."""

from __future__ import annotations

import math

from ..dtypes import DType, Number, int64, require_kind
from ..errors import (
    IndexOutOfBoundsError,
    InvalidArgumentError,
    InvalidPermutationLengthError,
    RankMismatchError,
    ShapeMismatchError,
)
from ..primitive import Primitive
from ..spec import (
    Shape,
    TensorSpec,
    check_axes,
    check_rank,
    check_same_dtype,
    checked_spec,
    per_axis,
    replaced,
    without,
)


def _iota_rule(*, length: int) -> TensorSpec:
    return checked_spec("iota", (length,), int64)


def _reshape_rule(x: TensorSpec, *, shape: Shape) -> TensorSpec:
    result = checked_spec("reshape", shape, x.dtype)
    if math.prod(shape) != x.size:
        raise ShapeMismatchError(
            f"reshape: {x.shape} has {x.size} elements, but {shape} has {result.size}"
        )
    return result


def check_permutation_length(perm: tuple[int, ...], shape: Shape) -> None:
    """Refuse a permutation with too few or too many entries."""
    if len(perm) != len(shape):
        raise InvalidPermutationLengthError(
            f"transpose: permutation {perm} must name all {len(shape)} axes of shape {shape}"
        )


def _transpose_rule(x: TensorSpec, *, perm: tuple[int, ...]) -> TensorSpec:
    check_permutation_length(perm, x.shape)
    check_axes("transpose", perm, x.ndim)
    return TensorSpec(tuple(x.shape[axis] for axis in perm), x.dtype)


def _broadcast_rule(x: TensorSpec, *, shape: Shape, dims: tuple[int, ...]) -> TensorSpec:
    op = "broadcast_in_dim"
    result = checked_spec(op, shape, x.dtype)
    check_axes(op, per_axis(op, "dims", dims, x.shape), len(shape))
    if any(extent not in (1, shape[dim]) for extent, dim in zip(x.shape, dims, strict=True)):
        raise ShapeMismatchError(f"{op}: shape {x.shape} does not fit axes {dims} of {shape}")
    return result


def _slice_rule(x: TensorSpec, *, starts: Shape, limits: Shape, strides: Shape) -> TensorSpec:
    for what, values in (("starts", starts), ("limits", limits), ("strides", strides)):
        per_axis("slice", what, values, x.shape)
    shape = []
    for start, limit, stride, extent in zip(starts, limits, strides, x.shape, strict=True):
        if not (0 <= start <= extent and 0 <= limit <= extent):
            raise IndexOutOfBoundsError(f"slice: {starts} to {limits} lies outside shape {x.shape}")
        if start > limit:
            raise InvalidArgumentError(f"slice: starts {starts} pass limits {limits}")
        if stride < 1:
            raise InvalidArgumentError(f"slice: strides {strides} must be positive; see `reverse`")
        shape.append(-((start - limit) // stride))
    return TensorSpec(tuple(shape), x.dtype)


def _reverse_rule(x: TensorSpec, *, axes: tuple[int, ...]) -> TensorSpec:
    check_axes("reverse", axes, x.ndim)
    return x


def _pad_rule(
    x: TensorSpec, value: TensorSpec, *, low: Shape, high: Shape, interior: Shape
) -> TensorSpec:
    check_same_dtype("pad", x.dtype, value.dtype)
    check_rank("pad", value.shape, 0, 0)
    for what, values in (("low", low), ("high", high), ("interior", interior)):
        per_axis("pad", what, values, x.shape)
    if min(interior, default=0) < 0:
        raise InvalidArgumentError(f"pad: interior padding {interior} is negative")
    shape = tuple(
        before + extent + max(extent - 1, 0) * between + after
        for extent, before, after, between in zip(x.shape, low, high, interior, strict=True)
    )
    if min(shape, default=0) < 0:
        raise InvalidArgumentError(f"pad: low {low} and high {high} cut more than {x.shape} has")
    return checked_spec("pad", shape, x.dtype)


def _concatenate_rule(first: TensorSpec, *others: TensorSpec, axis: int) -> TensorSpec:
    op = "concatenate"
    check_axes(op, (axis,), first.ndim)
    for other in others:
        check_same_dtype(op, first.dtype, other.dtype)
        if other.ndim != first.ndim:
            raise RankMismatchError(f"{op}: shapes {first.shape} and {other.shape} differ in rank")
        if without(other.shape, (axis,)) != without(first.shape, (axis,)):
            raise ShapeMismatchError(
                f"{op}: shapes {first.shape} and {other.shape} may differ only along axis {axis}"
            )
    extent = sum(x.shape[axis] for x in (first, *others))
    return checked_spec(op, replaced(first.shape, axis, extent), first.dtype)


def _bitcast_rule(x: TensorSpec, *, dtype: DType) -> TensorSpec:
    require_kind("bitcast", x.dtype, Number)
    require_kind("bitcast", dtype, Number)
    if dtype.itemsize == x.dtype.itemsize:
        return TensorSpec(x.shape, dtype)
    if dtype.itemsize < x.dtype.itemsize:
        return checked_spec("bitcast", (*x.shape, x.dtype.itemsize // dtype.itemsize), dtype)
    pieces = dtype.itemsize // x.dtype.itemsize
    if x.shape[-1:] != (pieces,):
        raise ShapeMismatchError(
            f"bitcast: {x.dtype} to {dtype} needs a last axis of {pieces}, got shape {x.shape}"
        )
    return TensorSpec(x.shape[:-1], dtype)


iota = Primitive("iota", _iota_rule)
contiguous = Primitive("contiguous", lambda x: x)
# An identity for every backend. Only differentiation gives it a meaning.
stop_gradient = Primitive("stop_gradient", lambda x: x, decomposition=lambda s, x: x)
reshape = Primitive("reshape", _reshape_rule)
transpose = Primitive("transpose", _transpose_rule)
broadcast_in_dim = Primitive("broadcast_in_dim", _broadcast_rule)
slice = Primitive("slice", _slice_rule)
reverse = Primitive("reverse", _reverse_rule)
pad = Primitive("pad", _pad_rule)
concatenate = Primitive("concatenate", _concatenate_rule)
bitcast = Primitive("bitcast", _bitcast_rule)
