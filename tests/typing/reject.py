"""Mistakes. Every statement in a function here is an error under both checkers."""

# The variables are declared and never assigned, since this file is only checked.
# ruff: noqa: F821

from typing import TypeVar

import numpy as np

import tenferro as tn
from tenferro import BackendSession, TypedTensor

F = TypeVar("F", bound=tn.Floating)
G = TypeVar("G", bound=tn.Floating)
N = TypeVar("N", bound=tn.Number)

s: BackendSession
x: TypedTensor[tn.float32]
d: TypedTensor[tn.float64]
i: TypedTensor[tn.int32]
m: TypedTensor[tn.bool_]
z: TypedTensor[tn.complex64]
key: tn.random.Key
reads: tn.GatherConfig
writes: tn.ScatterConfig


def convolutions() -> None:
    x.conv(d, s)
    m.conv_transpose(m, s)
    z.reduce_window(2, s, combine="max")
    x.reduce_window(2, s, combine="mean")


def mixed_dtypes() -> None:
    x.add(d, s)
    d.mul(i, s)
    x.lt(d, s)
    x.eq(d, s)
    x.fma(x, d, s)
    x.clamp(d, None, s)
    x.isclose(d, s)
    x.matmul(d, s)
    tn.einsum("i,i", [x, d], s)
    tn.einsum("i,i", [m, m], s)
    tn.ncon([x, d], [(1,), (1,)], s)
    x.kron(z, s)
    x.layer_norm(0, d, None, 1e-5, s)
    x.pad(d, (1,), (1,), s)
    x.scatter_add(i, d, 0, s)
    x.index_copy(i, d, 0, s)
    x.masked_fill(m, d, s)
    x.diagonal_scatter(d, s)
    x.dynamic_update_slice(d, (0,), s)
    x.scatter(i, d, writes, s)
    m.where_select(x, d, s)
    tn.concatenate([x, d], 0, s)
    tn.stack((x, d), 0, s)
    tn.complex(x, d, s)


def dtypes_with_no_meaning() -> None:
    i.exp(s)
    i.erf(s)
    i.softmax(0, s)
    i.reduce_mean(None, s)
    i.norm(None, s)
    i.reduce_var(None, s)
    i.angle(s)
    i.cov(s)
    z.gelu(s)
    z.lt(z, s)
    z.maximum(z, s)
    z.sort(0, s)
    z.argmax(0, s)
    z.topk(1, 0, s)
    z.floor(s)
    m.add(m, s)
    m.abs(s)
    m.matmul(m, s)
    m.trace(s)
    m.cumsum(0, s)
    m.bitcast(tn.int8, s)
    m.shift_left(1, s)
    x.bitwise_and(x, s)
    x.scale_complex(1j, s)
    tn.polar(i, i, s)
    tn.linspace(0, 1, 5, tn.int32, s)
    tn.arange(0, 4, 1, tn.complex64, s)
    tn.random.normal(key, (2,), tn.int32, s)
    tn.random.integers(key, (2,), tn.float32, s, high=2)


def masks_and_indices() -> None:
    x.where_select(x, x, s)
    x.masked_softmax(x, 0, s)
    x.masked_fill(x, 0.0, s)
    x.masked_select(i, s)
    x.logical_and(m, s)
    x.reduce_any(None, s)
    m.logical_or(i, s)
    m.where_select(1.0, 0.0, s)
    x.take(x, 0, s)
    x.gather(x, reads, s)
    x.dynamic_slice((x,), (1,), s)


def sessions() -> None:
    x.exp()
    x.add(x)
    x.reshape((2,))
    x.exp(None)
    x.exp(tn.CpuBackend())
    tn.zeros((2,), tn.float32)


def transfers() -> None:
    s.upload(np.ones(2))
    s.upload(1.0)
    s.upload([1.0, 2.0])
    s.download([np.ones(2)])
    tn.io.save("a.npy", np.ones(2))


def other_arguments() -> None:
    x.add("1", s)
    x.matmul(np.ones((2, 2)), s)
    x.softmax(0.0, s)
    x.compare(x, "gt", s)
    x.cast(np.float32, s)
    x.reshape((2,), s, order="K")
    x.scatter(i, x, writes, s, combine="sum")
    x.gather(i, writes, s)
    x.reduce_sum(0, s, True)
    tn.random.normal(0, (2,), tn.float32, s)
    tn.CpuBackend(kernels="fast")
    x.sofmax(0, s)
    tn.zeroes((2,), tn.float32, s)


def generic_code(a: TypedTensor[F], b: TypedTensor[G], n: TypedTensor[N]) -> None:
    a.add(b, s)
    a.add(x, s)
    n.exp(s)
    n.maximum(n, s)


def the_wrong_result() -> TypedTensor[tn.complex64]:
    return z.abs(s)
