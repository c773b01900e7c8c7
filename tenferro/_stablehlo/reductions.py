"""Reductions and running totals."""

from __future__ import annotations

import math

from tenferro_typed.dtypes import DType, Floating, bool_, integer_range
from tenferro_typed.primitive import Call, Primitive
from tenferro_typed.primitives import elementwise
from tenferro_typed.primitives import reductions as p
from tenferro_typed.spec import TensorSpec, replaced
from tenferro_typed.tensor import Tensor, TypedTensor

from .syntax import integers
from .writer import Rules, Writer

_STEPS = {
    p.reduce_sum: elementwise.add,
    p.reduce_prod: elementwise.mul,
    p.reduce_max: elementwise.maximum,
    p.reduce_min: elementwise.minimum,
    p.reduce_all: elementwise.bitwise_and,
    p.reduce_any: elementwise.bitwise_or,
    p.cumsum: elementwise.add,
    p.cumprod: elementwise.mul,
}


def identity(step: Primitive, dtype: DType) -> Tensor:
    """The value that a reduction by `step` starts from."""
    value: float = step in (elementwise.mul, elementwise.bitwise_and)
    if step in (elementwise.maximum, elementwise.minimum):
        ends = (-math.inf, math.inf) if issubclass(dtype, Floating) else integer_range(dtype)
        value = ends[step is elementwise.minimum]
    elif dtype is not bool_:
        value = int(value)
    return TypedTensor.scalar(value, dtype)


def _reduce(w: Writer, call: Call, x: Tensor) -> Tensor:
    step, wide = _STEPS[call.primitive], w.wide(x)
    reduced = w.op(
        "reduce",
        [wide, identity(step, wide.dtype)],
        TensorSpec(call.result.shape, wide.dtype),
        w.combiner(step, wide.dtype),
        dimensions=integers(call.params["axes"]),
    )
    return reduced.cast(x.dtype, w)


def _running(w: Writer, call: Call, x: Tensor) -> Tensor:
    """A window as long as the axis, which ends at each element. XLA turns it into a scan."""
    step, wide, axis = _STEPS[call.primitive], w.wide(x), call.params["axis"]
    window = replaced((1,) * x.ndim, axis, x.shape[axis])
    totals = w.op(
        "reduce_window",
        [wide, identity(step, wide.dtype)],
        wide.spec,
        w.combiner(step, wide.dtype),
        window_dimensions=integers(window),
        padding=f"dense<{[[extent - 1, 0] for extent in window]}> : tensor<{x.ndim}x2xi64>",
    )
    return totals.cast(x.dtype, w)


RULES: Rules = {**dict.fromkeys(_STEPS, _reduce), p.cumsum: _running, p.cumprod: _running}
