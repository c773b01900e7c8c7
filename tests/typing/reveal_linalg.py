"""The dtypes that linear algebra and Fourier transforms give."""

# The variables are declared and never assigned, since this file is only checked.
# ruff: noqa: F821

from typing import TypeVar, assert_type

import tenferro as tn
from tenferro import BackendSession, TypedTensor, factorize, fft, linalg

F = TypeVar("F", bound=tn.Floating)
E = TypeVar("E", bound=tn.Inexact)

s: BackendSession
x: TypedTensor[tn.float32]
d: TypedTensor[tn.float64]
c: TypedTensor[tn.complex64]
z: TypedTensor[tn.complex128]


def by_legs() -> None:
    assert_type(factorize.svd("ab->ac,cb", z, s, absorb="left").s, TypedTensor[tn.float64])
    assert_type(factorize.svd("ab->ac,cb", x, s, max_discarded=0.1).u, TypedTensor[tn.float32])
    assert_type(factorize.eigh("ab->ac,cb", c, s, max_rank=2).values, TypedTensor[tn.float32])
    assert_type(factorize.qr("ab->ac,cb", c, s).r, TypedTensor[tn.complex64])
    assert_type(factorize.polar("ab->ac,cb", d, s).u, TypedTensor[tn.float64])
    assert_type(factorize.expm("ab->a,b", z, s), TypedTensor[tn.complex128])


def decompositions() -> None:
    assert_type(linalg.svd(z, s).s, TypedTensor[tn.float64])
    assert_type(linalg.svd(z, s, full=True).u, TypedTensor[tn.complex128])
    assert_type(linalg.svd(x, s), linalg.Svd[tn.float32, tn.float32])
    assert_type(linalg.svdvals(c, s), TypedTensor[tn.float32])
    assert_type(linalg.svdvals(d, s), TypedTensor[tn.float64])
    assert_type(linalg.truncated_svd(c, s, max_rank=2).discarded, TypedTensor[tn.float32])
    assert_type(linalg.truncated_eigh(z, s, rtol=1e-8).values, TypedTensor[tn.float64])
    assert_type(linalg.eigh(c, s).vectors, TypedTensor[tn.complex64])
    assert_type(linalg.eig(d, s).values, TypedTensor[tn.complex128])
    assert_type(linalg.eigvals(x, s), TypedTensor[tn.complex64])
    assert_type(linalg.qr(z, s).r, TypedTensor[tn.complex128])
    assert_type(linalg.slogdet(z, s).logabsdet, TypedTensor[tn.float64])
    assert_type(linalg.solve(x, x, s), TypedTensor[tn.float32])
    assert_type(linalg.matrix_norm(z, s, ord="nuc"), TypedTensor[tn.float64])
    assert_type(linalg.hermitian_function(z, lambda v, s: v.exp(s), s), TypedTensor[tn.complex128])
    assert_type(linalg.lanczos(lambda v, s: v.neg(s), z, s).value, TypedTensor[tn.float64])


def transforms() -> None:
    assert_type(fft.fft(d, s, axis=0), TypedTensor[tn.complex128])
    assert_type(fft.rfftn(x, s, s=(2, 2)), TypedTensor[tn.complex64])
    assert_type(fft.irfft(z, s, n=4), TypedTensor[tn.float64])


def generic(real: TypedTensor[F], either: TypedTensor[E]) -> None:
    assert_type(linalg.svd(real, s).s, TypedTensor[F])
    assert_type(linalg.svd(either, s).u, TypedTensor[E])
    assert_type(linalg.svdvals(either, s), tn.Tensor)
