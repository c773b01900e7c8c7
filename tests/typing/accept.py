"""Code that users write, generic code above all. No expression in it may be `Any`."""

# mypy: disallow-any-expr

from typing import TypeVar, assert_type

import numpy as np
from numpy.typing import NDArray

import tenferro as tn
from tenferro import BackendSession, CpuBackend, TypedTensor, float32, float64

F = TypeVar("F", bound=tn.Floating)
N = TypeVar("N", bound=tn.Number)
R = TypeVar("R", bound=tn.Real)
S = TypeVar("S", bound=tn.Scalar)
Whole = TypeVar("Whole", bound=tn.Integer)


def attention(
    q: TypedTensor[F], k: TypedTensor[F], mask: TypedTensor[tn.bool_], s: BackendSession
) -> TypedTensor[F]:
    scores = k.transpose((1, 0), s).matmul(q, s).scale_real(0.125, s)
    return k.matmul(scores.masked_softmax(mask, 0, s), s).layer_norm(0, None, None, 1e-5, s).gelu(s)


def floats_keep_their_type(x: TypedTensor[F], s: BackendSession) -> float:
    assert_type(x.abs(s), TypedTensor[F])
    assert_type(x.norm(None, s), TypedTensor[F])
    assert_type(x.reduce_std(0, s), TypedTensor[F])
    assert_type(x.topk(1, 0, s).values, TypedTensor[F])
    assert_type(x.gt(0, s).where_select(x, 0.0, s), TypedTensor[F])
    assert_type(tn.zeros(x.shape, x.dtype, s), TypedTensor[F])
    return s.item(x.reduce_mean(None, s))


def gram(x: TypedTensor[N], s: BackendSession) -> TypedTensor[N]:
    return x.conj(s).transpose((1, 0), s).matmul(x, s).add(tn.eye(x.shape[1], x.dtype, s), s)


def spread(x: TypedTensor[R], s: BackendSession) -> TypedTensor[R]:
    return x.reduce_max(None, s).sub(x.reduce_min(None, s), s).abs(s)


def rows(x: TypedTensor[S], at: TypedTensor[Whole], s: BackendSession) -> TypedTensor[S]:
    return tn.concatenate([x.take(at.bitwise_and(7, s), 0, s), x], 0, s)


def main() -> None:
    a = TypedTensor.from_vec_col_major((2, 3), [1, 2, 3, 4, 5, 6], float64)
    with CpuBackend(threads=1, kernels="numpy").session() as s:
        b = a.cast(float32, s)
        assert_type(attention(b, b, b.gt(0, s), s), TypedTensor[float32])
        assert_type(gram(a, s), TypedTensor[float64])
        assert_type(rows(a, a.argmax(0, s), s), TypedTensor[float64])
        values, indices = a.topk(1, 0, s)
        assert_type(values, TypedTensor[float64])
        assert_type(indices, TypedTensor[tn.int64])


def loose_shapes_and_indices(x: TypedTensor[F], at: NDArray[np.int32], s: BackendSession) -> None:
    assert_type(tn.zeros(3, float64, s).broadcast_to(3, s), TypedTensor[float64])
    assert_type(tn.random.normal(tn.random.key(0), 3, float32, s), TypedTensor[float32])
    assert_type(x.take(at, 0, s), TypedTensor[F])
    assert_type(tn.EagerTensor(x, s).take(at, 0), tn.EagerTensor[F])
