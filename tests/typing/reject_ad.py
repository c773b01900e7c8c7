"""Mistakes with `tenferro.ad`."""

# The variables are declared and never assigned, since this file is only checked.
# ruff: noqa: F821

from collections.abc import Callable

import tenferro as tn
from tenferro import BackendSession, TypedTensor, ad

s: BackendSession
x: TypedTensor[tn.float32]
d: TypedTensor[tn.float64]
loss: Callable[[TypedTensor[tn.float32], BackendSession], TypedTensor[tn.float32]]
nested: Callable[[list[TypedTensor[tn.float32]], int, BackendSession], TypedTensor[tn.float32]]
complex_loss: Callable[[TypedTensor[tn.complex64], BackendSession], TypedTensor[tn.complex64]]
pair: Callable[[TypedTensor[tn.float32], BackendSession], tuple[TypedTensor[tn.float32], int]]


def transforms() -> None:
    ad.grad(loss)(x)
    ad.grad(loss)(d, s)
    ad.grad(loss)(x, s).add(d, s)
    ad.grad(nested)([d], 0, s)
    ad.grad(nested)([x], "first", s)
    ad.grad(nested)([x], 0, s)[0].add(d, s)
    ad.grad(complex_loss)
    ad.grad(pair)
    ad.value_and_grad(pair)
    ad.value_and_grad(loss, has_aux=True)
    ad.jvp(loss, x, d, s)
    ad.vjp(loss, x, s)[1](d, s)
    ad.hvp(loss, x, d, s)
    ad.hessian(loss)(d, s)
    ad.checkpoint(loss)(d, s)
    ad.custom_jvp(loss, loss)
    ad.custom_vjp(loss, loss)
