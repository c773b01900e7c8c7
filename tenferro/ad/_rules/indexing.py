"""Derivatives of `gather` and `scatter`, which are each other's transposes but for the edges.

A gather clamps a window that does not fit and a scatter drops it, so the transpose of a gather
clamps its indices, and that of a scatter masks what it gathers.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tenferro_typed.dtypes import HALVES, DType, float32, int64, integer_range
from tenferro_typed.primitives.composing import nonzero
from tenferro_typed.primitives.indexing import Dims, gather, last_starts, scatter
from tenferro_typed.primitives.shape import iota
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape, TensorSpec
from tenferro_typed.tensor import Tensor

from .._diagonal import absorbing_product
from .._registering import Registered, register_transpose, spec_of, total, zeros
from .._rule import BY_PARAMS, Active, Tangents
from .reductions import hits


@functools.lru_cache(maxsize=256)
def _last_indices(shape: Shape, domain: Shape, dims: Dims, axes: Shape, *dtypes: DType) -> Shape:
    last, pairs = last_starts(shape, domain, dims), zip(axes, dtypes, strict=True)
    return tuple(min(last[axis], integer_range(dtype)[1]) for axis, dtype in pairs)


class _IndexMap(NamedTuple):
    """Which element of a tensor of `shape` each position of `domain` touches."""

    s: BackendSession
    shape: Shape
    domain: Shape
    indices: Sequence[Tensor]
    axes: Shape
    dims: Dims

    @property
    def touches_nothing(self) -> bool:
        return (
            0 in self.domain or min(last_starts(self.shape, self.domain, self.dims), default=0) < 0
        )

    @property
    def may_repeat(self) -> bool:
        """Whether two positions can touch one element."""
        unwalked = (extent for axis, extent in enumerate(self.domain) if axis not in self.dims)
        return any(index.size > 1 for index in self.indices) or math.prod(unwalked) > 1

    def bounded_indices(self) -> list[tuple[Tensor, int]]:
        """Each index with the greatest value at which its window fits."""
        dtypes: list[Any] = [index.dtype for index in self.indices]
        lasts = _last_indices(self.shape, self.domain, self.dims, self.axes, *dtypes)
        return list(zip(self.indices, lasts, strict=True))

    def write(self, x: Tensor, updates: Tensor, combine: str) -> Tensor:
        return self.s.apply(
            scatter, x, updates, *self.indices, axes=self.axes, dims=self.dims, combine=combine
        )

    def collect(self, updates: Tensor) -> Tensor:
        """The sum of the updates that land on each element."""
        return self.write(zeros(TensorSpec(self.shape, updates.dtype), self.s), updates, "add")

    def read(self, x: Tensor) -> Tensor:
        return self.s.apply(
            gather, x, *self.indices, shape=self.domain, axes=self.axes, dims=self.dims
        )

    def landed(self, x: Tensor) -> Tensor:
        """x over the domain, with 0 where an update is dropped."""
        s = self.s
        fits = [at.ge(0, s).logical_and(at.le(last, s), s) for at, last in self.bounded_indices()]
        if not fits:
            return x
        return functools.reduce(lambda a, b: a.logical_and(b, s), fits).where_select(x, 0, s)

    def survives(self) -> Tensor:
        """Whether each update of a `set` is the one that stays."""
        s = self.s
        numbers = s.apply(iota, length=math.prod(self.domain)).reshape(self.domain, s).add(1, s)
        winners = self.write(zeros(TensorSpec(self.shape, int64), s), numbers, "set")
        return self.read(winners).eq(numbers, s)


def _gather(
    s: BackendSession,
    ct: Tensor,
    operands: Sequence[Any],
    wanted: Active,
    *,
    shape: Shape,
    axes: Shape,
    dims: Dims,
) -> Tangents:
    x, *indices = operands
    if 0 in shape:
        return [None] * len(operands)
    spec = spec_of(x)
    lasts = _last_indices(spec[0], shape, dims, axes, *[index._spec[1] for index in indices])
    clamped = [
        index.maximum(0, s).minimum(last, s) for index, last in zip(indices, lasts, strict=True)
    ]
    found = s.apply(scatter, zeros(spec, s), ct, *clamped, axes=axes, dims=dims, combine="add")
    return [found, *[None] * len(indices)]


def _scatter_map(s: BackendSession, operands: Sequence[Any], axes: Shape, dims: Dims) -> _IndexMap:
    return _IndexMap(s, operands[0].shape, operands[1].shape, operands[2:], axes, dims)


def _scatter_transpose(
    s: BackendSession,
    ct: Tensor,
    operands: Sequence[Any],
    wanted: Active,
    *,
    axes: Shape,
    dims: Dims,
    combine: str,
) -> Tangents:
    index_map = _scatter_map(s, operands, axes, dims)
    input_cotangents: list[Tensor | None] = [ct, *[None] * (len(operands) - 1)]
    if index_map.touches_nothing:
        return input_cotangents
    if wanted[0] and combine == "set":
        input_cotangents[0] = index_map.write(
            ct, zeros(TensorSpec(index_map.domain, ct.dtype), s), "set"
        )
    if wanted[1]:
        found = index_map.read(ct)
        if combine == "set" and index_map.may_repeat:
            input_cotangents[1] = index_map.survives().where_select(found, 0, s)
        else:
            input_cotangents[1] = index_map.landed(found)
    return input_cotangents


def _extreme(
    index_map: _IndexMap, x: Tensor, updates: Tensor, y: Tensor, tangents: Tangents
) -> Tensor:
    """The mean of the tangents of all that tie for each element."""
    s, (dx, dupdates) = index_map.s, tangents
    counting = float32 if x.dtype in HALVES else x.dtype
    stays, wins = hits(x, y, s), hits(updates, index_map.read(y), s)
    ties = index_map.write(stays.cast(counting, s), wins.cast(counting, s), "add")
    kept = zeros(x.spec, s) if dx is None else stays.where_select(dx, 0, s)
    if dupdates is not None:
        kept = index_map.write(kept, wins.where_select(dupdates, 0, s), "add")
    return absorbing_product(kept, ties.reciprocal(s).cast(x.dtype, s), s)


def _product(index_map: _IndexMap, x: Tensor, updates: Tensor, tangents: Tangents) -> Tensor | None:
    """Each tangent times the product of the other factors of its element.

    For a factor that is not zero, that is a quotient. For a zero it is the product of the nonzero
    factors and of the other zeros, where one other zero is found as a sum less this one. Two or
    more other zeros count as a constant, which is exact to second order.
    """
    s, (dx, dupdates) = index_map.s, tangents
    terms = [
        None
        if dx is None
        else absorbing_product(dx, index_map.write(x.ones_like(s), updates, "mul"), s)
    ]
    if dupdates is not None:
        is_zero, safe = updates.eq(0, s), nonzero(updates, s)
        count = index_map.read(index_map.collect(is_zero.cast(int64, s)))
        partner = index_map.read(index_map.collect(is_zero.where_select(updates, 0, s))).sub(
            updates, s
        )
        other_zeros = count.eq(1, s).where_select(1, count.eq(2, s).where_select(partner, 0, s), s)
        at_zero = index_map.read(index_map.write(x, safe, "mul")).mul(other_zeros, s)
        elsewhere = index_map.read(index_map.write(x, updates, "mul")).div(safe, s)
        terms.append(
            index_map.collect(
                absorbing_product(dupdates, is_zero.where_select(at_zero, elsewhere, s), s)
            )
        )
    return total(terms, s)


def _scatter_jvp(
    s: BackendSession,
    operands: Sequence[Tensor],
    y: Tensor,
    tangents: Tangents,
    *,
    axes: Shape,
    dims: Dims,
    combine: str,
) -> Tensor | None:
    index_map = _scatter_map(s, operands, axes, dims)
    if index_map.touches_nothing:
        return tangents[0]
    if combine == "mul":
        return _product(index_map, operands[0], operands[1], tangents[:2])
    return _extreme(index_map, operands[0], operands[1], y, tangents[:2])


register_transpose(gather, _gather, linear_in=(0,))

_LINEAR = Registered(scatter, transpose_rule=_scatter_transpose, linear_in=(0, 1))
_NONLINEAR = Registered(scatter, jvp_rule=_scatter_jvp)
BY_PARAMS[scatter] = lambda params: (
    _LINEAR if params.get("combine") in ("set", "add") else _NONLINEAR
)
