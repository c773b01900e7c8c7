"""A function on a grid of 2**bits points, compressed to a tensor train."""

from typing import TypeVar

import tenferro as tn
from tenferro import BackendSession, TypedTensor, linalg

T = TypeVar("T", bound=tn.Inexact)


def compress(values: TypedTensor[T], rtol: float, s: BackendSession) -> list[TypedTensor[T]]:
    cores: list[TypedTensor[T]] = []
    rest = values.reshape((1, -1), s)
    while rest.shape[1] > 2:
        rank = rest.shape[0]
        u, weights, vh, _ = linalg.truncated_svd(rest.reshape((2 * rank, -1), s), s, rtol=rtol)
        cores.append(u.reshape((rank, 2, -1), s))
        rest = vh.mul(weights.cast(values.dtype, s).unsqueeze(1, s), s)
    return [*cores, rest.unsqueeze(2, s)]


def expand(cores: list[TypedTensor[T]], s: BackendSession) -> TypedTensor[T]:
    labels = [(2 * n, 2 * n + 1, 2 * n + 2) for n in range(len(cores))]
    return tn.einsum((labels, [bit for _, bit, _ in labels]), cores, s).flatten(s)


def value_at(
    index: TypedTensor[tn.int64], cores: list[TypedTensor[T]], s: BackendSession
) -> TypedTensor[T]:
    row = tn.ones((1, 1), cores[0].dtype, s)
    for n, core in enumerate(cores):
        row = row.matmul(core.take(index.shift_right(n, s).bitwise_and(1, s), 1, s), s)
    return row.reshape((), s)


def mean(cores: list[TypedTensor[T]], s: BackendSession) -> TypedTensor[T]:
    row = tn.eye(1, cores[0].dtype, s)
    for core in cores:
        row = row.matmul(core.reduce_mean(1, s), s)
    return row.squeeze(None, s)
