"""Transposes of the primitives that move data."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from tenferro_typed.dtypes import DType, bool_
from tenferro_typed.errors import UnsupportedError
from tenferro_typed.ops.dispatch import stretched
from tenferro_typed.primitives import shape as p
from tenferro_typed.primitives.reductions import reduce_sum
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape, other_axes, replaced
from tenferro_typed.tensor import Tensor

from .._registering import register_jvp, register_transpose, spec_of
from .._rule import ZERO_DERIVATIVE, Active, Tangents
from .._slabs import Slabs


def inverse(perm: Sequence[int]) -> tuple[int, ...]:
    """The permutation that sorts `perm`."""
    return tuple(sorted(range(len(perm)), key=perm.__getitem__))


def permuted(x: Tensor, perm: tuple[int, ...], s: BackendSession) -> Tensor:
    """x transposed, unless that would change nothing."""
    return x if perm == tuple(range(len(perm))) else s._unary(p.transpose, x, (("perm", perm),))


def reshaped(x: Tensor, shape: Shape, s: BackendSession) -> Tensor:
    """x in another shape, unless it has that one."""
    return x if x._spec[0] == shape else s._unary(p.reshape, x, (("shape", shape),))


@functools.lru_cache(maxsize=1024)
def _collapse(own: Shape, shape: Shape, dims: Shape) -> tuple[Shape, Shape | None]:
    """The axes that a broadcast stretched or added, and the order of the rest if it changed."""
    kept = [dim for extent, dim in zip(own, dims, strict=True) if extent == shape[dim]]
    return other_axes(len(shape), kept), None if kept == sorted(kept) else inverse(inverse(kept))


def _broadcast_in_dim(
    s: BackendSession,
    ct: Tensor,
    operands: Sequence[Any],
    wanted: Active,
    *,
    shape: Shape,
    dims: Shape,
) -> Tangents:
    own = operands[0].shape
    axes, perm = _collapse(own, shape, dims)
    summed = s._unary(reduce_sum, ct, (("axes", axes),)) if axes else ct
    return [reshaped(summed if perm is None else permuted(summed, perm, s), own, s)]


def _slice(
    s: BackendSession,
    ct: Tensor,
    operands: Sequence[Any],
    wanted: Active,
    *,
    starts: Shape,
    limits: Shape,
    strides: Shape,
) -> Sequence[Any]:
    spec = spec_of(operands[0])
    cut = [axis for axis, extent in enumerate(spec.shape) if ct.shape[axis] != extent]
    if len(cut) == 1 and strides[cut[0]] == 1:
        return [Slabs(spec, cut[0], starts[cut[0]], ct)]
    walks = zip(spec.shape, starts, strides, ct.shape, strict=True)
    high = [
        extent - start - (count and (count - 1) * stride + 1)
        for extent, start, stride, count in walks
    ]
    return [ct.pad(0, starts, high, s, interior=[stride - 1 for stride in strides])]


def _pad(
    s: BackendSession, ct: Tensor, operands: Sequence[Any], wanted: Active, **edges: Shape
) -> Tangents:
    by_operand = by_value = None
    if wanted[0]:
        low, high, interior = edges["low"], edges["high"], edges["interior"]
        # Slicing alone is a view; padding is needed only to put back what was cut off.
        whole = ct
        if min((*low, *high), default=0) < 0:
            whole = ct.pad(0, [max(-n, 0) for n in low], [max(-n, 0) for n in high], s)
        starts = [max(n, 0) for n in low]
        limits = [extent - max(n, 0) for extent, n in zip(whole.shape, high, strict=True)]
        by_operand = whole.slice(starts, limits, s, strides=[n + 1 for n in interior])
    if wanted[1]:
        inside = stretched(s._scalar("pad", False, bool_), operands[0].shape, s)
        padding = s.apply(p.pad, inside, s._scalar("pad", True, bool_), **edges)
        by_value = padding.where_select(ct, 0, s).reduce_sum(None, s)
    return [by_operand, by_value]


def part(x: Tensor, axis: int, start: int, limit: int, s: BackendSession, step: int = 1) -> Tensor:
    """A slice along one axis."""
    starts, strides = replaced((0,) * x.ndim, axis, start), replaced((1,) * x.ndim, axis, step)
    limits = replaced(x.shape, axis, limit)
    return s._unary(p.slice, x, (("starts", starts), ("limits", limits), ("strides", strides)))


def _concatenate(
    s: BackendSession, ct: Tensor, operands: Sequence[Any], wanted: Active, *, axis: int
) -> Tangents:
    pieces, start = [], 0
    for x, flag in zip(operands, wanted, strict=True):
        limit = start + x.shape[axis]
        pieces.append(part(ct, axis, start, limit, s) if flag else None)
        start = limit
    return pieces


def _bitcast(
    s: BackendSession, operands: Sequence[Any], y: Any, tangents: Tangents, *, dtype: DType
) -> Tensor | None:
    if dtype is not operands[0].dtype:
        raise UnsupportedError(
            f"bitcast: {operands[0].dtype} to {dtype} has no derivative; "
            "use `cast`, or `stop_gradient` first"
        )
    return tangents[0]


ZERO_DERIVATIVE.add(p.stop_gradient)

register_jvp(p.bitcast, _bitcast, uses_operands=False, uses_result=False)
register_transpose(p.contiguous, lambda s, ct, operands, wanted: [ct])
register_transpose(
    p.reshape, lambda s, ct, operands, wanted, *, shape: [reshaped(ct, operands[0].shape, s)]
)
register_transpose(
    p.transpose, lambda s, ct, operands, wanted, *, perm: [permuted(ct, inverse(perm), s)]
)
register_transpose(p.reverse, lambda s, ct, operands, wanted, *, axes: [ct.reverse(axes, s)])
register_transpose(p.broadcast_in_dim, _broadcast_in_dim)
register_transpose(p.slice, _slice)
register_transpose(p.pad, _pad)
register_transpose(p.concatenate, _concatenate)
