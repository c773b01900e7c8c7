"""The types that the Krylov linear solvers and the exponential give."""

# The variables are declared and never assigned, since this file is only checked.
# ruff: noqa: F821

from typing import TypeVar, assert_type

import tenferro as tn
from tenferro import BackendSession, EagerTensor, TypedTensor, krylov

V = TypeVar("V")

s: BackendSession
x: TypedTensor[tn.float32]
z: TypedTensor[tn.complex128]
e: EagerTensor[tn.float64]
tree: dict[str, TypedTensor[tn.float64]]


def same(v: V, s: BackendSession) -> V:
    return v


def solves() -> None:
    assert_type(krylov.gmres(x.matmul, x, s), krylov.Solution[TypedTensor[tn.float32]])
    assert_type(krylov.gmres(same, tree, s, start=tree).x, dict[str, TypedTensor[tn.float64]])
    assert_type(krylov.cg(same, z, s, preconditioner=same).x, TypedTensor[tn.complex128])
    assert_type(krylov.cg(same, e, s).x, EagerTensor[tn.float64])
    assert_type(krylov.cg(same, x, s).residual, float)
    assert_type(krylov.gmres(same, x, s).steps, int)


def exponentials() -> None:
    assert_type(krylov.expm_multiply(x.matmul, x, 0.5, s), TypedTensor[tn.float32])
    assert_type(krylov.expm_multiply(same, z, -1j, s, hermitian=True), TypedTensor[tn.complex128])
    assert_type(krylov.expm_multiply(same, z, z, s), TypedTensor[tn.complex128])
    assert_type(krylov.expm_multiply(same, e, e, s), EagerTensor[tn.float64])
    assert_type(krylov.expm_multiply(same, tree, 1, s), dict[str, TypedTensor[tn.float64]])
