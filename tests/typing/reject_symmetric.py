"""Mistakes with symmetric tensors. Every statement in a function here is an error."""

# The variables are declared and never assigned, since this file is only checked.
# ruff: noqa: F821

import tenferro as tn
from tenferro import BackendSession, TypedTensor, factorize
from tenferro import symmetric as sym
from tenferro.symmetric import SymmetricTensor

s: BackendSession
leg: sym.Leg
x: SymmetricTensor[tn.float64]
z: SymmetricTensor[tn.complex128]
dense: TypedTensor[tn.float64]


def mistakes() -> None:
    tn.einsum("ij,jk", [x, z], s)
    tn.einsum("ij,jk", [x, dense], s)
    tn.linalg.svd(x, s)
    x.add(z, s)
    x.add(1.0, s)
    z.mul(dense, s)
    sym.zeros([leg], tn.int32, s)
    factorize.svd("ab->ac,cb", dense, s, bond=leg)
