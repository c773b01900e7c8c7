"""The types that Krylov eigensolvers give."""

# The variables are declared and never assigned, since this file is only checked.
# ruff: noqa: F821

from typing import TypeVar, assert_type

import tenferro as tn
from tenferro import BackendSession, EagerTensor, TypedTensor, krylov
from tenferro.symmetric import SymmetricTensor

F = TypeVar("F", bound=tn.Floating)
V = TypeVar("V")

s: BackendSession
x: TypedTensor[tn.float32]
d: TypedTensor[tn.float64]
c: TypedTensor[tn.complex64]
z: TypedTensor[tn.complex128]
e: EagerTensor[tn.complex128]
blocks: SymmetricTensor[tn.complex64]
tree: dict[str, TypedTensor[tn.float64]]


def same(v: V, s: BackendSession) -> V:
    return v


def listed(v: TypedTensor[tn.complex64], s: BackendSession) -> list[TypedTensor[tn.complex64]]:
    return [v]


def tensors() -> None:
    assert_type(krylov.eigsh(lambda v, s: v.neg(s), z, s).values, TypedTensor[tn.float64])
    assert_type(krylov.eigsh(z.matmul, z, s, k=2).vectors, list[TypedTensor[tn.complex128]])
    assert_type(krylov.eigsh(c.matmul, c, s, which="largest").values, TypedTensor[tn.float32])
    assert_type(krylov.eigsh(x.matmul, x, s).vectors[0], TypedTensor[tn.float32])
    assert_type(krylov.eigsh(d.matmul, d, s).residuals, list[float])
    assert_type(krylov.eigs(d.matmul, d, s).vectors[0], TypedTensor[tn.complex128])
    assert_type(krylov.eigs(x.matmul, x, s, which="real").values, TypedTensor[tn.complex64])
    assert_type(krylov.eigs(c.matmul, c, s).vectors[0], TypedTensor[tn.complex64])
    assert_type(krylov.svds(listed, c, s).u[0], list[TypedTensor[tn.complex64]])
    assert_type(krylov.svds(listed, c, s).s, TypedTensor[tn.float32])
    assert_type(krylov.svds(listed, c, s).v[0], TypedTensor[tn.complex64])


def layers_and_trees() -> None:
    assert_type(krylov.eigsh(lambda v, s: -v, e, s).values, EagerTensor[tn.float64])
    assert_type(krylov.eigs(lambda v, s: -v, e, s).vectors[0], EagerTensor[tn.complex128])
    assert_type(krylov.eigsh(lambda v, s: v.neg(s), blocks, s).values, TypedTensor[tn.float32])
    assert_type(
        krylov.eigsh(lambda v, s: v.neg(s), blocks, s).vectors[0], SymmetricTensor[tn.complex64]
    )
    assert_type(
        krylov.eigs(lambda v, s: v.neg(s), blocks, s).vectors[0], SymmetricTensor[tn.complex64]
    )
    assert_type(krylov.eigsh(same, tree, s).vectors[0], dict[str, TypedTensor[tn.float64]])
    assert_type(krylov.eigsh(same, tree, s).values, tn.Tensor)


def generic(real: TypedTensor[F]) -> None:
    assert_type(krylov.eigsh(real.matmul, real, s).values, TypedTensor[F])
