"""A batch of convolutions is one, with more images, more output channels or more groups."""

from __future__ import annotations

import functools
from typing import Any

from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives import convolution, pooling, sliding
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from ..rules import Batch, move_axis, register_batching


def _merged(x: Tensor, axis: int, s: BackendSession) -> Tensor:
    """With the batch axis as the slower part of an earlier one."""
    shape = list(x.shape[:-1])
    shape[axis] *= x.shape[-1]
    return move_axis(x, -1, axis, s).reshape(shape, s)


def _convolved(
    primitive: Primitive, s: BackendSession, batch: Batch, x: Tensor, kernel: Tensor, **params: Any
) -> Tensor:
    pairs = zip((x, kernel), batch.mapped, strict=True)
    specs = [z.spec._replace(shape=z.shape[:-1]) if mapped else z.spec for z, mapped in pairs]
    shape = primitive.result_specs(*specs, **params)[0].shape
    if not batch.size:
        return s._scalar(primitive.name, 0, x.dtype).broadcast_in_dim((*shape, 0), (), s)
    if not batch.mapped[1]:
        y = s.apply(primitive, _merged(x, -1, s), kernel, **params)
        return y.reshape((*shape, batch.size), s)
    if batch.mapped[0] or params["groups"] > 1 or primitive is not convolution.conv:
        x = _merged(batch.spread((x, kernel), s)[0], -2, s)
        params["groups"] *= batch.size
    y = s.apply(primitive, x, _merged(kernel, -1, s), **params)
    return move_axis(y.reshape((*shape[:-1], batch.size, shape[-1]), s), -2, -1, s)


for _primitive in (convolution.conv, convolution.conv_transpose):
    register_batching(_primitive, functools.partial(_convolved, _primitive))

for _primitive in (
    *(pooling.reduce_window_sum, pooling.reduce_window_max, pooling.reduce_window_min),
    *(pooling.sum_of_matches, sliding.sliding_windows),
):
    register_batching(_primitive)
