"""Mistakes in linear algebra. Every statement in a function here is an error."""

# The variables are declared and never assigned, since this file is only checked.
# ruff: noqa: F821

import tenferro as tn
from tenferro import BackendSession, TypedTensor, factorize, fft, linalg

s: BackendSession
x: TypedTensor[tn.float32]
z: TypedTensor[tn.complex128]
i: TypedTensor[tn.int32]


def mistakes() -> None:
    linalg.svd(i, s)
    linalg.qr(i, s)
    linalg.svdvals(i, s)
    linalg.svdvals(x)
    linalg.solve(x, z, s)
    linalg.svd(z, s).u.mul(linalg.svd(z, s).s, s)
    linalg.truncated_svd(x, s, max_rank=0.5)
    linalg.matrix_norm(x, s, ord="frobenius")
    factorize.qr("ab->ac,cb", i, s)
    factorize.svd("ab->ac,cb", x)
    factorize.svd("ab->ac,cb", x, s, absorb="up")
    factorize.svd("ab->ac,cb", x, s, rank=2)
    fft.fft(i, s)
    fft.fft(x, s, norm="unitary")
