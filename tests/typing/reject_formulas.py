"""Mistakes with `EagerTensor` in functions. Every statement in a function here is an error."""

# The variables are declared and never assigned, since this file is only checked.
# ruff: noqa: F821

from collections.abc import Callable

import tenferro as tn
from tenferro import BackendSession, EagerTensor, ad, linalg

s: BackendSession
x: EagerTensor[tn.float32]
z: EagerTensor[tn.complex128]
complex_loss: Callable[[EagerTensor[tn.complex128], BackendSession], EagerTensor[tn.complex128]]
i: EagerTensor[tn.int32]


def mistakes() -> None:
    tn.einsum("i,i", [x, z])
    tn.einsum("i,i", [x.value, x.value])
    linalg.solve(x, z)
    linalg.svd(i)
    tn.fft.fft(i)
    z.mul_real(x)
    z.div_real(z)
    ad.grad(complex_loss)
    tn.cond(x, lambda x, s: x, lambda x, s: x, x, s)
