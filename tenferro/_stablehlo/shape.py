"""Primitives that move data. StableHLO's flat order is row-major, and ours column-major."""

from __future__ import annotations

from tenferro_typed.dtypes import Complex, real_dtype, uint8
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import elementwise
from tenferro_typed.primitives import shape as p
from tenferro_typed.primitives.composing import parts
from tenferro_typed.spec import Shape, TensorSpec
from tenferro_typed.tensor import Tensor

from .syntax import integers
from .writer import Rule, Rules, Writer


def _renamed(name: str, **params: str) -> Rule:
    """The op whose attributes are the primitive's parameters under other names."""

    def rule(w: Writer, call: Call, *operands: Tensor) -> Tensor:
        attributes = {theirs: integers(call.params[ours]) for theirs, ours in params.items()}
        return w.op(name, operands, call.result, **attributes)

    return rule


def _transpose(w: Writer, call: Call, x: Tensor) -> Tensor:
    perm = call.params["perm"]
    if perm == tuple(range(x.ndim)):
        return x
    return w.op("transpose", [x], call.result, permutation=integers(perm))


def _row_major(w: Writer, x: Tensor, shape: Shape) -> Tensor:
    return x if x.shape == shape else w.op("reshape", [x], TensorSpec(shape, x.dtype))


def _reshape(w: Writer, call: Call, x: Tensor) -> Tensor:
    shape = call.result.shape
    if [n for n in x.shape if n != 1] == [n for n in shape if n != 1]:
        return _row_major(w, x, shape)
    backward = _row_major(w, x.transpose(range(x.ndim)[::-1], w), shape[::-1])
    return backward.transpose(range(len(shape))[::-1], w)


def _concatenate(w: Writer, call: Call, *operands: Tensor) -> Tensor:
    return w.op("concatenate", operands, call.result, dimension=call.params["axis"])


def _bitcast(w: Writer, call: Call, x: Tensor) -> Tensor:
    shape, dtype = call.result
    if x.dtype is dtype:
        return x
    if not issubclass(x.dtype, Complex) and not issubclass(dtype, Complex):
        return w.op("bitcast_convert", [x], call.result)
    # The op keeps complex and real apart, so go through the bytes of the parts.
    columns = [_row_major(w, part, (x.size, 1)) for part in parts(x, w)]
    data: Tensor = w.apply(p.concatenate, *columns, axis=1).bitcast(uint8, w)
    real, count = real_dtype(dtype), call.result.size
    words = (count, dtype.itemsize // real.itemsize)
    data = _row_major(w, data, (*words, real.itemsize) if real.itemsize > 1 else words)
    numbers = w.apply(p.bitcast, data, dtype=real)
    pieces = [_row_major(w, piece, shape) for piece in numbers.unstack(1, w)]
    return w.apply(elementwise.complex, *pieces) if len(pieces) == 2 else pieces[0]


RULES: Rules = {
    p.iota: lambda w, call: w.op("iota", [], call.result, iota_dimension=0),
    p.contiguous: lambda w, call, x: x,
    p.reshape: _reshape,
    p.transpose: _transpose,
    p.broadcast_in_dim: _renamed("broadcast_in_dim", broadcast_dimensions="dims"),
    p.slice: _renamed("slice", start_indices="starts", limit_indices="limits", strides="strides"),
    p.reverse: _renamed("reverse", dimensions="axes"),
    p.pad: _renamed(
        "pad", edge_padding_low="low", edge_padding_high="high", interior_padding="interior"
    ),
    p.concatenate: _concatenate,
    p.bitcast: _bitcast,
}
