"""The exact static types of `EagerTensor` under the transforms and in functions."""

# The variables are declared and never assigned, since this file is only checked.
# ruff: noqa: F821

from typing import TypeAlias, assert_type

import tenferro as tn
from tenferro import BackendSession, EagerTensor, ad, fft, linalg

Floats: TypeAlias = EagerTensor[tn.float64]
Complexes: TypeAlias = EagerTensor[tn.complex128]

s: BackendSession
x: Floats
z: Complexes


def size(z: Complexes, s: BackendSession) -> Floats:
    return z.norm(None)


def square(x: Floats, s: BackendSession) -> Floats:
    return x * x


def step(carry: Floats, z: Complexes, s: BackendSession) -> tuple[Floats, Complexes]:
    return carry, z.mul_real(carry)


def transforms() -> None:
    assert_type(tn.compile(ad.grad(size))(z, s), Complexes)
    assert_type(ad.value_and_grad(size)(z, s), tuple[Floats, Complexes])
    assert_type(ad.hvp(size, z, z, s), Complexes)
    assert_type(ad.jacobian(square)(x, s), Floats)
    assert_type(ad.hessian(square)(x, s), Floats)
    assert_type(tn.vmap(ad.checkpoint(size))(z, s), Floats)
    assert_type(tn.scan(step, x, z, s), tuple[Floats, Complexes])
    assert_type(tn.cond(x > 0, square, square, x, s), Floats)
    assert_type(tn.while_loop(lambda x, s: x < 9, square, x, s), Floats)


def functions() -> None:
    assert_type(tn.einsum("ij,jk", [z, z.adjoint()]), Complexes)
    assert_type(tn.ncon([x], [[-1]], s), Floats)
    assert_type(tn.einsum_plan("ii", [(2, 2)])([x]), Floats)
    assert_type(linalg.svd(z).s, Floats)
    assert_type(linalg.truncated_eigh(z, s, max_rank=2).vectors, Complexes)
    assert_type(linalg.eig(x).values, Complexes)
    assert_type(linalg.svdvals(z), Floats)
    assert_type(linalg.solve(z, z), Complexes)
    assert_type(linalg.qr(x).q, Floats)
    assert_type(linalg.hermitian_function(z, lambda v, s: v.exp()), Complexes)
    assert_type(fft.rfft(x, n=4), Complexes)
    assert_type(fft.irfft(z), Floats)
