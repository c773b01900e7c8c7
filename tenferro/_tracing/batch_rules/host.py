"""A host call over a batch is one host call, whose function loops unless it is vectorized."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tenferro_typed.primitives.host import HostFunction, host_call
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor
from tenferro_typed.values import Array

from ..rules import Batch, batches
from .generic import with_batch


@batches(host_call)
def _host_call(
    s: BackendSession,
    batch: Batch,
    *operands: Tensor,
    function: HostFunction,
    results: tuple[TensorSpec, ...],
) -> Sequence[Tensor]:
    wholes = tuple(with_batch(spec, batch.size) for spec in results)
    if function.vectorized:
        spread = batch.spread(operands, s)
        return s.apply_many(host_call, *spread, function=function, results=wholes)

    def looping(*arrays: Array) -> tuple[Array, ...]:
        stacks = tuple(np.empty(shape, dtype.numpy, "F") for shape, dtype in wholes)
        for at in range(batch.size):
            pairs = zip(arrays, batch.mapped, strict=True)
            example = [x[..., at] if has else x for x, has in pairs]
            for stack, result in zip(stacks, function(example, results), strict=True):
                stack[..., at] = result
        return stacks

    looped = HostFunction(function.name, looping, vectorized=False)
    return s.apply_many(host_call, *operands, function=looped, results=wholes)
