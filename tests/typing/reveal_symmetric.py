"""The exact static types of symmetric tensors."""

# The variables are declared and never assigned, since this file is only checked.
# ruff: noqa: F821

from typing import assert_type

import tenferro as tn
from tenferro import BackendSession, TypedTensor, ad, factorize, krylov
from tenferro import symmetric as sym
from tenferro.symmetric import SymmetricTensor

s: BackendSession
leg: sym.Leg
x: SymmetricTensor[tn.float64]
z: SymmetricTensor[tn.complex128]
dense: TypedTensor[tn.float64]


def size(z: SymmetricTensor[tn.complex128], s: BackendSession) -> TypedTensor[tn.float64]:
    return z.norm(s)


def operator(x: SymmetricTensor[tn.float64], s: BackendSession) -> SymmetricTensor[tn.float64]:
    return tn.einsum("ij,jk->ik", [x, x], s)


def types() -> None:
    assert_type(sym.from_dense(dense, [leg], s), SymmetricTensor[tn.float64])
    assert_type(sym.eye(leg.dual, tn.complex64, s), SymmetricTensor[tn.complex64])
    assert_type(tn.ncon([z, z.conj(s)], [[1], [1]], s), SymmetricTensor[tn.complex128])
    assert_type(x.cast(tn.float32, s).to_dense(s), TypedTensor[tn.float32])
    assert_type(x.norm(s), TypedTensor[tn.float64])
    assert_type(z.vdot(z, s), TypedTensor[tn.complex128])
    assert_type(z.div_real(z.norm(s), s), SymmetricTensor[tn.complex128])
    u, values, _, discarded = factorize.svd("ab->ac,cb", z, s, bond=leg, absorb="left")
    assert_type(u, SymmetricTensor[tn.complex128])
    assert_type(values, SymmetricTensor[tn.float64])
    assert_type(discarded, TypedTensor[tn.float64])
    assert_type(factorize.eigh("ab->ac,cb", x, s, max_rank=2).values, SymmetricTensor[tn.float64])
    assert_type(factorize.qr("ab->ac,cb", z, s).r, SymmetricTensor[tn.complex128])
    assert_type(factorize.expm("ab->a,b", x, s), SymmetricTensor[tn.float64])
    assert_type(krylov.eigsh(operator, x, s).vectors[0], SymmetricTensor[tn.float64])
    assert_type(tn.compile(ad.grad(size))(z, s), SymmetricTensor[tn.complex128])
    assert_type(s.upload(x), SymmetricTensor[tn.float64])
