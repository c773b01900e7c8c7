"""Mistakes with Krylov eigensolvers. Every statement in a function here is an error."""

# The variables are declared and never assigned, since this file is only checked.
# ruff: noqa: F821

import tenferro as tn
from tenferro import BackendSession, TypedTensor, krylov

s: BackendSession
d: TypedTensor[tn.float64]
z: TypedTensor[tn.complex128]


def mistakes() -> None:
    krylov.eigsh(d, d, s)
    krylov.eigsh(d.matmul, d)
    krylov.eigsh(z.matmul, d, s)
    krylov.eigsh(d.matmul, d, s, which="real")
    krylov.eigs(d.matmul, d, s, which="smallest")
    krylov.svds(d.matmul, d, s, k=0.5)
    krylov.eigs(d.matmul, d, s).vectors[0].add(d, s)
    krylov.eigsh(z.matmul, z, s).values.add(z, s)
