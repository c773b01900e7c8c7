"""Primitives and whole decompositions as the body of one loop nest.

A decomposition runs on a session whose tensors hold the expression for one element. Every tensor
is a row or a single value, so a broadcast is nothing and a reduction is a fold over the row.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Hashable
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Complex, DType, Floating, compute_dtype, float32, float64
from tenferro_typed.errors import SessionError
from tenferro_typed.primitive import Call, Primitive, call_of
from tenferro_typed.primitives import reductions, shape
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor, TypedTensor, wrap_storage
from tenferro_typed.tensor_base import HOST, T, Trace

from . import elementwise
from .expr import Expr, Fold, argument, constant, position, reduced, row_length, running
from .nests import Body, Store
from .values import (
    NotLoweredError,
    Value,
    from_order_key,
    held_as,
    loaded,
    narrowed,
    order_key,
    widened,
)

ROW = (2,)
"""The shape that stands for a row of any length."""

FOLDS: dict[Primitive, Fold] = {
    reductions.reduce_sum: "add",
    reductions.reduce_prod: "mul",
    reductions.reduce_max: "max",
    reductions.reduce_min: "min",
    reductions.reduce_all: "and",
    reductions.reduce_any: "or",
}
_SCANS: dict[Primitive, Fold] = {reductions.cumsum: "add", reductions.cumprod: "mul"}


def _folded(fold: Fold, x: Expr) -> Expr:
    if fold in ("min", "max"):
        return from_order_key(reduced(fold, order_key(x, nan_first=fold == "min")), x.dtype)
    return reduced(fold, x)


def _scanned(fold: Fold, x: Expr) -> Expr:
    if x.dtype is float32:
        return running(fold, x.convert(float64)).convert(float32)
    return running(fold, x, compensated=fold == "add" and issubclass(x.dtype, Floating))


def _mean(x: Expr) -> Expr:
    return reduced("add", x) / row_length().convert(x.dtype)


class _Lowering(BackendSession):
    def __init__(self) -> None:
        self.trace = Trace()
        self.trace.device = HOST
        self.faults: list[Expr] = []

    @property
    def device(self) -> str:
        return HOST

    def apply_many(
        self, primitive: Primitive, /, *operands: Tensor, **params: object
    ) -> tuple[Tensor, ...]:
        call = call_of(primitive, *(x.spec for x in operands), **params)
        value = self._direct(call, [x._data for x in operands])
        if value is not None:
            return (wrap_storage(value, call.result, self.trace),)
        if primitive.decomposition is None:
            raise NotLoweredError
        results = primitive.decomposition(self, *operands, **params)
        return tuple(results) if primitive.multiple_results else (results,)

    def _direct(self, call: Call, operands: list[Value]) -> Value | None:
        primitive, dtype = call.primitive, call.result.dtype
        if primitive in (shape.broadcast_in_dim, shape.contiguous):
            return operands[0]
        if primitive is shape.iota:
            return (position(),)
        if primitive.elementwise:
            source = call.operands[-1].dtype
            return elementwise.lowered(primitive, operands, source, dtype, self.faults)
        fold = FOLDS.get(primitive) or _SCANS.get(primitive)
        if primitive is reductions.reduce_mean:
            over_row: Any = _mean
        elif fold is None or (fold == "mul" and issubclass(dtype, Complex)):
            return None
        else:
            over_row = functools.partial(_folded if primitive in FOLDS else _scanned, fold)
        return tuple(narrowed(over_row(widened(part, dtype)), dtype) for part in operands[0])

    def upload(self, x: TypedTensor[T]) -> TypedTensor[T]:
        if x._owner is self.trace:
            return x
        held = held_as(x.dtype)[0]
        parts = np.reshape(x._data, 1).view(held.numpy).tolist()
        return wrap_storage(tuple(constant(part, held) for part in parts), x.spec, self.trace)

    def download(self, x: TypedTensor[T]) -> TypedTensor[T]:
        raise SessionError("download: an element of a kernel has no value to read")


@functools.lru_cache(maxsize=4096)
def body_of(
    primitive: Primitive, operands: tuple[TensorSpec, ...], params: tuple[tuple[str, Hashable], ...]
) -> Body | None:
    """The body for operands that are each a `ROW` or of rank 0, or `None` if no nest serves.

    Parameters must speak of such operands: axis 0, and a length of `ROW[0]`.
    """
    session = _Lowering()
    tensors = [
        wrap_storage(loaded(number, spec.dtype, fixed=not spec.shape), spec, session.trace)
        for number, spec in enumerate(operands)
    ]
    try:
        results = session.apply_many(primitive, *tensors, **dict(params))
    except NotLoweredError:
        return None
    stores = [(Store(number, x._data), x.shape) for number, x in enumerate(results, len(operands))]
    return Body(
        itemsizes(*(x.dtype for x in (*tensors, *results))),
        tuple(store for store, stored in stores if stored),
        tuple(store for store, stored in stores if not stored),
        functools.reduce(operator.or_, session.faults) if session.faults else None,
    )


def itemsizes(*dtypes: DType) -> tuple[int, ...]:
    """The bytes in an element of each dtype."""
    return tuple(dtype.itemsize for dtype in dtypes)


@functools.cache
def stage_body(primitive: Primitive, dtype: DType, *, first: bool, last: bool) -> Body:
    """One stage of a fold, a mean or a sum of squares that is taken a piece at a time.

    Between stages halves are held in float32. A mean's last stage divides by argument 0.
    """
    source, target = (dtype if outermost else compute_dtype(dtype) for outermost in (first, last))
    parts = [widened(part, source) for part in loaded(0, source)]
    if first and primitive is reductions.reduce_sum_squares:
        parts = [part * part for part in parts]
    parts = [_folded(FOLDS.get(primitive, "add"), part) for part in parts]
    if last and primitive is reductions.reduce_mean:
        parts = [part / argument(0).convert(part.dtype) for part in parts]
    store = Store(1, tuple(narrowed(part, target) for part in parts))
    return Body(itemsizes(source, target), row_stores=(store,))
