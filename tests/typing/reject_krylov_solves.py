"""Mistakes with Krylov solves and exponentials. Every statement in a function here is an error."""

# The variables are declared and never assigned, since this file is only checked.
# ruff: noqa: F821

import tenferro as tn
from tenferro import BackendSession, TypedTensor, krylov

s: BackendSession
d: TypedTensor[tn.float64]
z: TypedTensor[tn.complex128]
i: TypedTensor[tn.int32]


def mistakes() -> None:
    krylov.gmres(d, d, s)
    krylov.gmres(d.matmul, d)
    krylov.gmres(z.matmul, d, s)
    krylov.gmres(d.matmul, d, s, start=z)
    krylov.gmres(d.matmul, d, s).x.add(z, s)
    krylov.cg(d.matmul, d, s, preconditioner=z.matmul)
    krylov.cg(d.matmul, d, s, restart=10)
    krylov.expm_multiply(d.matmul, d, s)
    krylov.expm_multiply(d.matmul, z, 1j, s)
    krylov.expm_multiply(d.matmul, d, i, s)
    krylov.expm_multiply(z.matmul, z, 1j, s).add(d, s)
