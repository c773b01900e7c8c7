"""Sorting and the positions of extremes. NaN ranks above every number, and ties keep order."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..dtypes import Floating, Real, bool_, int64, require_kind, uint8
from ..errors import InvalidArgumentError
from ..primitive import Primitive
from ..spec import TensorSpec, check_axes, checked_spec, replaced
from . import indexing
from .composing import composite, spread
from .reductions import reduced_spec
from .shape import iota

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor


def _sort_rule(op: str, x: TensorSpec, *, axis: int, descending: bool) -> TensorSpec:
    require_kind(op, x.dtype, (Real, bool_))
    check_axes(op, (axis,), x.ndim)
    return x


def _argsort_rule(x: TensorSpec, *, axis: int, descending: bool) -> TensorSpec:
    _sort_rule("argsort", x, axis=axis, descending=descending)
    return checked_spec("argsort", x.shape, int64)


argsort = Primitive("argsort", _argsort_rule)


@composite(_sort_rule)
def sort(s: BackendSession, x: Tensor, *, axis: int, descending: bool) -> Tensor:
    """The values in `argsort`'s order."""
    return gather_along(x, x.argsort(axis, s, descending=descending), axis, s)


def gather_along(x: Tensor, positions: Tensor, axis: int, s: BackendSession) -> Tensor:
    """`take_along_axis` for positions that are known to be in range."""
    dims = indexing.dims_beside(axis, x.ndim)
    return s.apply(indexing.gather, x, positions, shape=positions.shape, axes=(axis,), dims=dims)


def _argtopk_rule(op: str, x: TensorSpec, *, k: int, axis: int, descending: bool) -> TensorSpec:
    _sort_rule("topk", x, axis=axis, descending=descending)
    if not 0 <= k <= x.shape[axis]:
        raise InvalidArgumentError(f"topk: k = {k} does not fit axis {axis} of {x.shape}")
    return checked_spec("topk", replaced(x.shape, axis, k), int64)


@composite(_argtopk_rule)
def argtopk(s: BackendSession, x: Tensor, *, k: int, axis: int, descending: bool) -> Tensor:
    """The first k of `argsort`."""
    order = x.argsort(axis, s, descending=descending)
    return order.slice((0,) * x.ndim, replaced(x.shape, axis, k), s).contiguous(s)


def _position_rule(op: str, x: TensorSpec, *, axis: int) -> TensorSpec:
    reduced = reduced_spec(op, x, axes=(axis,), kinds=(Real, bool_), needs_elements=True)
    return TensorSpec(reduced.shape, int64)


def _first_equal(x: Tensor, extreme: Tensor, axis: int, s: BackendSession) -> Tensor:
    found = x.eq(spread(extreme, x.shape, (axis,), s), s)
    if issubclass(x.dtype, Floating):
        found = found.logical_or(x.is_nan(s), s)
    positions = s.apply(iota, length=x.shape[axis]).broadcast_in_dim(x.shape, (axis,), s)
    return found.where_select(positions, 2**63 - 1, s).reduce_min(axis, s)


@composite(_position_rule, rowwise=True)
def argmax(s: BackendSession, x: Tensor, *, axis: int) -> Tensor:
    """The first position that holds NaN, or else the maximum."""
    values = x.cast(uint8, s) if x.dtype is bool_ else x
    return _first_equal(values, values.reduce_max(axis, s), axis, s)


@composite(_position_rule, rowwise=True)
def argmin(s: BackendSession, x: Tensor, *, axis: int) -> Tensor:
    """The first position that holds NaN, or else the minimum."""
    values = x.cast(uint8, s) if x.dtype is bool_ else x
    return _first_equal(values, values.reduce_min(axis, s), axis, s)
