"""Primitives and whole decompositions as the body of one loop nest.

A decomposition runs on a session whose tensors hold the expression for one element. Every tensor
is a row or a single value, so a broadcast is nothing and a reduction is a fold over the row.

A body is `redoable` if its backend answers a fault by redoing the call with more care. It then
skips the scaling that keeps intermediates in range, and faults where that may have mattered.
Any other body scales as it goes, with the folds of `online`.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Hashable, Mapping

import numpy as np

from tenferro_typed.dtypes import Complex, DType, Floating, compute_dtype, float32, float64
from tenferro_typed.errors import SessionError
from tenferro_typed.primitive import Call, Primitive, call_of
from tenferro_typed.primitives import reductions, shape
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor, TypedTensor, wrap_storage
from tenferro_typed.tensor_base import HOST, T, Trace
from tenferro_typed.trees import over_trees

from . import elementwise, online, ranges
from .expr import Expr, Fold, argument, constant, position, reduced, running, select
from .nests import KernelBody, Store
from .values import (
    NotLoweredError,
    Value,
    held_as,
    loaded,
    narrowed,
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


def _any_of(faults: list[Expr]) -> Expr | None:
    return functools.reduce(operator.or_, faults) if faults else None


class _Folding:
    """Makes the folds of one body, and gathers its faults."""

    def __init__(self, redoable: bool) -> None:
        self.redoable = redoable
        self.faults: list[Expr] = []
        self.row_faults: list[Expr] = []

    def _is_watched(self, fold: Fold, x: Expr) -> bool:
        return self.redoable and fold == "mul" and issubclass(x.dtype, Floating)

    def reduced(self, fold: Fold, x: Expr) -> Expr:
        if fold in ("min", "max") and issubclass(x.dtype, Floating):
            extreme = reduced("min", x) if fold == "min" else -reduced("min", -x)
            return select(extreme.eq(extreme), extreme, math.nan)
        result = reduced(fold, x)
        if self._is_watched(fold, x):
            self.row_faults.append(ranges.product_fault(x, result))
        return result

    def scanned(self, fold: Fold, x: Expr) -> Expr:
        wide = x.convert(float64) if x.dtype is float32 else x
        result = running(fold, wide, compensated=fold == "add" and x.dtype is float64)
        if self._is_watched(fold, x):
            self.faults.append(ranges.running_product_fault(wide, result))
        return result.convert(x.dtype)

    def mean(self, x: Expr) -> Expr:
        if not self.redoable:
            return ranges.mean_in_range(x)
        result = ranges.mean(x)
        self.row_faults.append(ranges.overflowed(result))
        return result


class _Lowering(BackendSession):
    def __init__(self, redoable: bool) -> None:
        self.trace = Trace()
        self.trace.device = HOST
        self.folding = _Folding(redoable)
        self._is_scaled = False
        """Whether this is the inside of `scaled_moment`, which itself watches the range."""

    @property
    def device(self) -> str:
        return HOST

    def apply_many(
        self, primitive: Primitive, /, *operands: Tensor, **params: object
    ) -> tuple[Tensor, ...]:
        call = call_of(primitive, *(x.spec for x in operands), **params)
        if primitive is reductions.scaled_moment:
            return self._scaled_moment(call, *operands)
        value = self._direct(call, [x._data for x in operands])
        if value is not None:
            return (wrap_storage(value, call.result, self.trace),)
        if primitive.decomposition is None:
            raise NotLoweredError
        results = primitive.decomposition(self, *operands, **params)
        return tuple(results) if primitive.multiple_results else (results,)

    def _scaled_moment(self, call: Call, x: Tensor, *eps: Tensor) -> tuple[Tensor, ...]:
        axes, centers = call.params["axes"], call.params["centers"]
        if not self.folding.redoable:
            values = online.scaled_moment(x._data[0], eps[0]._data[0] if eps else None, centers)
            pairs = zip(values, call.results, strict=True)
            return tuple(wrap_storage((value,), spec, self.trace) for value, spec in pairs)
        self._is_scaled = True
        mean = x.reduce_mean(axes, self) if centers else None
        deviation, moment = reductions.plain_moment(x, mean, axes, self)
        self._is_scaled = False
        moment = moment.add(eps[0], self) if eps else moment
        # Any usual eps lifts a constant row's moment clear of suspicion, at no cost.
        center = None if eps or mean is None else mean._data[0]
        self.folding.row_faults.append(ranges.moment_fault(moment._data[0], x._data[0], center))
        return deviation, moment, moment.ones_like(self)

    def _direct(self, call: Call, operands: list[Value]) -> Value | None:
        primitive, dtype = call.primitive, call.result.dtype
        if primitive in (shape.broadcast_in_dim, shape.contiguous):
            return operands[0]
        if primitive is shape.iota:
            return (position(),)
        if primitive is shape.bitcast:
            held, count = held_as(dtype)
            alike = call.operands[0].dtype.itemsize == dtype.itemsize and len(operands[0]) == count
            return tuple(part.bitcast(held) for part in operands[0]) if alike else None
        if primitive.elementwise:
            source = call.operands[-1].dtype
            return elementwise.lowered(primitive, operands, source, dtype, self.folding.faults)
        if primitive in online.FORMS and not self.folding.redoable:
            parts = (widened(part, call.operands[0].dtype) for part in operands[0])
            return (narrowed(online.FORMS[primitive](*parts), dtype),)
        fold = FOLDS.get(primitive) or _SCANS.get(primitive)
        if primitive is reductions.reduce_mean:
            over_row: Callable[[Expr], Expr] = ranges.mean if self._is_scaled else self.folding.mean
        elif fold is None or (fold == "mul" and issubclass(dtype, Complex)):
            return None
        else:
            method = self.folding.reduced if primitive in FOLDS else self.folding.scanned
            over_row = functools.partial(method, fold)
        return tuple(narrowed(over_row(widened(part, dtype)), dtype) for part in operands[0])

    @over_trees
    def upload(self, x: TypedTensor[T]) -> TypedTensor[T]:
        if x._owner is self.trace:
            return x
        held = held_as(x.dtype)[0]
        parts = np.reshape(x._data, 1).view(held.numpy).tolist()
        return wrap_storage(tuple(constant(part, held) for part in parts), x.spec, self.trace)

    @over_trees
    def download(self, x: TypedTensor[T]) -> TypedTensor[T]:
        raise SessionError("download: an element of a kernel has no value to read")


@functools.lru_cache(maxsize=4096)
def body_of(
    primitive: Primitive,
    operands: tuple[TensorSpec, ...],
    params: tuple[tuple[str, Hashable], ...],
    redoable: bool = True,
) -> KernelBody | None:
    """The body for operands that are each a `ROW` or of rank 0, or `None` if no nest serves.

    Parameters must speak of such operands: axis 0, and a length of `ROW[0]`.
    """
    return _lowered(primitive, operands, dict(params), redoable)


def scalar_body(call: Call) -> KernelBody | None:
    """The body for a call on tensors of rank 0, if it is only arithmetic on them."""
    body = _lowered(call.primitive, call.operands, call.params, False)
    if body is None or any(x.op in ("position", "reduced", "running") for x in body.nodes()):
        return None
    return body._replace(stores=body.row_stores, row_stores=())


def _lowered(
    primitive: Primitive,
    operands: tuple[TensorSpec, ...],
    params: Mapping[str, object],
    redoable: bool,
) -> KernelBody | None:
    session = _Lowering(redoable)
    tensors = [
        wrap_storage(loaded(number, spec.dtype, fixed=not spec.shape), spec, session.trace)
        for number, spec in enumerate(operands)
    ]
    try:
        results = session.apply_many(primitive, *tensors, **params)
    except NotLoweredError:
        return None
    stores = [(Store(number, x._data), x.shape) for number, x in enumerate(results, len(operands))]
    return KernelBody(
        itemsizes(*(x.dtype for x in (*tensors, *results))),
        tuple(store for store, stored in stores if stored),
        tuple(store for store, stored in stores if not stored),
        _any_of(session.folding.faults),
        _any_of(session.folding.row_faults),
    )


def itemsizes(*dtypes: DType) -> tuple[int, ...]:
    """The bytes in an element of each dtype."""
    return tuple(dtype.itemsize for dtype in dtypes)


@functools.cache
def stage_body(
    primitive: Primitive, dtype: DType, *, first: bool, last: bool, redoable: bool = True
) -> KernelBody:
    """One stage of a fold, a mean or a sum of squares that is taken a piece at a time.

    Between stages halves are held in float32. A redoable mean adds, and its last stage divides by
    argument 0. Any other takes a mean at each stage, so its pieces must be equally long.
    """
    source, target = (dtype if outermost else compute_dtype(dtype) for outermost in (first, last))
    folding, is_mean = _Folding(redoable), primitive is reductions.reduce_mean
    parts = [widened(part, source) for part in loaded(0, source)]
    if first and primitive is reductions.reduce_sum_squares:
        parts = [part * part for part in parts]
    if is_mean and not redoable:
        parts = [folding.mean(part) for part in parts]
    else:
        parts = [folding.reduced(FOLDS.get(primitive, "add"), part) for part in parts]
    if is_mean and redoable and last:
        parts = [part / argument(0).convert(part.dtype) for part in parts]
        folding.row_faults += map(ranges.overflowed, parts)
    store = Store(1, tuple(narrowed(part, target) for part in parts))
    return KernelBody(
        itemsizes(source, target), (), (store,), row_fault=_any_of(folding.row_faults)
    )
