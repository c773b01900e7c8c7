"""Stable sorts, in which NaN ranks above every number and the two zeros tie."""

from __future__ import annotations

from tenferro_typed.dtypes import Floating, int64
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import ordering as p
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor

from .writer import Rules, Writer


def _sorted(w: Writer, call: Call, *operands: Tensor) -> Tensor:
    """The last operand, in the order that sorts the first."""

    def precedes(x: Tensor, y: Tensor, *others: Tensor) -> list[Tensor]:
        low, high = (y, x) if call.params["descending"] else (x, y)
        if not issubclass(x.dtype, Floating):
            return [low.lt(high, w)]
        return [low.ge(high, w).logical_or(low.is_nan(w), w).logical_not(w)]

    scalars = [TensorSpec((), x.dtype) for x in operands for _ in range(2)]
    specs, order = [x.spec for x in operands], w.region(scalars, precedes)
    axis = call.params["axis"]
    return w.op_many("sort", operands, specs, order, dimension=axis, is_stable="true")[-1]


def _argsort(w: Writer, call: Call, x: Tensor) -> Tensor:
    positions = w.op("iota", [], TensorSpec(x.shape, int64), iota_dimension=call.params["axis"])
    return _sorted(w, call, x, positions)


RULES: Rules = {p.argsort: _argsort, p.sort: _sorted}
