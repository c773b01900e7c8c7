"""`convolution` and `reduce_window`. The transposes of a convolution are convolutions."""

from __future__ import annotations

from tenferro_typed.primitive import Call
from tenferro_typed.primitives import convolution, elementwise, pooling
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor

from .products import HIGHEST_PRECISION
from .reductions import identity
from .syntax import integers
from .writer import Rules, Writer

_STEPS = {
    pooling.reduce_window_sum: elementwise.add,
    pooling.reduce_window_max: elementwise.maximum,
    pooling.reduce_window_min: elementwise.minimum,
}


def _conv(w: Writer, call: Call, x: Tensor, kernel: Tensor) -> Tensor:
    params, (shape, dtype) = call.params, call.result
    if not x.size:
        return w._scalar("conv", 0, dtype).broadcast_in_dim(shape, (), w)
    space = "".join(f"{axis}, " for axis in range(x.ndim - 2))
    edges = [list(pair) for pair in params["padding"]]
    operands = [w.wide(x), w.wide(kernel)]
    y = w.op(
        "convolution",
        operands,
        TensorSpec(shape, operands[0].dtype),
        dimension_numbers=f"#stablehlo.conv<[{space}f, b]x[{space}i, o]->[{space}f, b]>",
        window_strides=integers(params["strides"]),
        padding=f"dense<{edges or ''}> : tensor<{len(edges)}x2xi64>",
        rhs_dilation=integers(params["dilation"]),
        feature_group_count=f"{params['groups']} : i64",
        batch_group_count="1 : i64",
        precision_config=HIGHEST_PRECISION,
    )
    return y.cast(dtype, w)


def _reduce_window(w: Writer, call: Call, x: Tensor) -> Tensor:
    step, wide = _STEPS[call.primitive], w.wide(x)
    window, strides, dilation = (
        integers((*values, *(1,) * (x.ndim - len(values)))) for values in call.params["windows"]
    )
    y = w.op(
        "reduce_window",
        [wide, identity(step, wide.dtype)],
        TensorSpec(call.result.shape, wide.dtype),
        w.combiner(step, wide.dtype),
        window_dimensions=window,
        window_strides=strides,
        window_dilations=dilation,
    )
    return y.cast(x.dtype, w)


RULES: Rules = {convolution.conv: _conv, **dict.fromkeys(_STEPS, _reduce_window)}
