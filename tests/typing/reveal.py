"""The exact static type of every op. `assert_type` fails on `Any`, and so does any expression."""

# mypy: disallow-any-expr

from typing import assert_type

import tenferro as tn
from tenferro import (
    BackendSession,
    TypedTensor,
    bfloat16,
    bool_,
    complex64,
    complex128,
    float32,
    float64,
    int32,
    int64,
)


def arithmetic(
    x: TypedTensor[float32], i: TypedTensor[int32], z: TypedTensor[complex64], s: BackendSession
) -> None:
    assert_type(x.add(x, s), TypedTensor[float32])
    assert_type(x.sub(x, s), TypedTensor[float32])
    assert_type(x.mul(x, s), TypedTensor[float32])
    assert_type(x.div(x, s), TypedTensor[float32])
    assert_type(x.rem(x, s), TypedTensor[float32])
    assert_type(x.pow(x, s), TypedTensor[float32])
    assert_type(x.maximum(x, s), TypedTensor[float32])
    assert_type(x.minimum(x, s), TypedTensor[float32])
    assert_type(x.floor_div(x, s), TypedTensor[float32])
    assert_type(x.mod(x, s), TypedTensor[float32])
    assert_type(x.atan2(x, s), TypedTensor[float32])
    assert_type(x.logaddexp(x, s), TypedTensor[float32])
    assert_type(x.prelu(x, s), TypedTensor[float32])
    assert_type(x.neg(s), TypedTensor[float32])
    assert_type(x.sign(s), TypedTensor[float32])
    assert_type(x.square(s), TypedTensor[float32])
    assert_type(x.reciprocal(s), TypedTensor[float32])
    assert_type(x.add(2.0, s), TypedTensor[float32])
    assert_type(i.mul(2, s), TypedTensor[int32])
    assert_type(z.div(1j, s), TypedTensor[complex64])
    assert_type(x.fma(x, 1.0, s), TypedTensor[float32])
    assert_type(x.clamp(0.0, x, s), TypedTensor[float32])
    assert_type(i.clamp(None, 3, s), TypedTensor[int32])
    assert_type(i.scale_real(2.0, s), TypedTensor[int32])
    assert_type(z.scale_complex(1j, s), TypedTensor[complex64])


def functions(
    x: TypedTensor[float32], z: TypedTensor[complex64], h: TypedTensor[bfloat16], s: BackendSession
) -> None:
    assert_type(x.exp(s), TypedTensor[float32])
    assert_type(x.expm1(s), TypedTensor[float32])
    assert_type(x.log(s), TypedTensor[float32])
    assert_type(x.log1p(s), TypedTensor[float32])
    assert_type(x.log2(s), TypedTensor[float32])
    assert_type(x.log10(s), TypedTensor[float32])
    assert_type(x.sqrt(s), TypedTensor[float32])
    assert_type(x.rsqrt(s), TypedTensor[float32])
    assert_type(x.sin(s), TypedTensor[float32])
    assert_type(x.cos(s), TypedTensor[float32])
    assert_type(x.tan(s), TypedTensor[float32])
    assert_type(x.asin(s), TypedTensor[float32])
    assert_type(x.acos(s), TypedTensor[float32])
    assert_type(x.atan(s), TypedTensor[float32])
    assert_type(x.sinh(s), TypedTensor[float32])
    assert_type(x.cosh(s), TypedTensor[float32])
    assert_type(x.tanh(s), TypedTensor[float32])
    assert_type(x.asinh(s), TypedTensor[float32])
    assert_type(x.acosh(s), TypedTensor[float32])
    assert_type(x.atanh(s), TypedTensor[float32])
    assert_type(x.erf(s), TypedTensor[float32])
    assert_type(x.erfc(s), TypedTensor[float32])
    assert_type(x.floor(s), TypedTensor[float32])
    assert_type(x.ceil(s), TypedTensor[float32])
    assert_type(x.round(s), TypedTensor[float32])
    assert_type(x.trunc(s), TypedTensor[float32])
    assert_type(x.sigmoid(s), TypedTensor[float32])
    assert_type(x.silu(s), TypedTensor[float32])
    assert_type(x.softplus(s), TypedTensor[float32])
    assert_type(x.gelu(s), TypedTensor[float32])
    assert_type(x.gelu_tanh(s), TypedTensor[float32])
    assert_type(x.mish(s), TypedTensor[float32])
    assert_type(x.hard_swish(s), TypedTensor[float32])
    assert_type(x.relu(s), TypedTensor[float32])
    assert_type(x.leaky_relu(s), TypedTensor[float32])
    assert_type(x.elu(s), TypedTensor[float32])
    assert_type(z.exp(s), TypedTensor[complex64])
    assert_type(h.gelu(s), TypedTensor[bfloat16])


def complex_parts(
    x: TypedTensor[float32],
    i: TypedTensor[int32],
    z: TypedTensor[complex64],
    w: TypedTensor[complex128],
    h: TypedTensor[bfloat16],
    s: BackendSession,
) -> None:
    assert_type(z.abs(s), TypedTensor[float32])
    assert_type(w.abs(s), TypedTensor[float64])
    assert_type(x.abs(s), TypedTensor[float32])
    assert_type(z.real(s), TypedTensor[float32])
    assert_type(w.real(s), TypedTensor[float64])
    assert_type(x.real(s), TypedTensor[float32])
    assert_type(z.imag(s), TypedTensor[float32])
    assert_type(w.imag(s), TypedTensor[float64])
    assert_type(x.imag(s), TypedTensor[float32])
    assert_type(z.angle(s), TypedTensor[float32])
    assert_type(w.angle(s), TypedTensor[float64])
    assert_type(x.angle(s), TypedTensor[float32])
    assert_type(z.norm(None, s), TypedTensor[float32])
    assert_type(w.norm(None, s), TypedTensor[float64])
    assert_type(x.norm(None, s), TypedTensor[float32])
    assert_type(z.reduce_var(0, s), TypedTensor[float32])
    assert_type(w.reduce_var(0, s), TypedTensor[float64])
    assert_type(x.reduce_var(0, s), TypedTensor[float32])
    assert_type(z.reduce_std(0, s), TypedTensor[float32])
    assert_type(w.reduce_std(0, s), TypedTensor[float64])
    assert_type(x.reduce_std(0, s), TypedTensor[float32])
    assert_type(i.abs(s), TypedTensor[int32])
    assert_type(h.abs(s), TypedTensor[bfloat16])
    assert_type(z.conj(s), TypedTensor[complex64])
    assert_type(tn.complex(x, x, s), TypedTensor[complex64])
    assert_type(tn.polar(w.abs(s), 0.5, s), TypedTensor[complex128])


def logic(
    x: TypedTensor[float32], m: TypedTensor[bool_], i: TypedTensor[int32], s: BackendSession
) -> None:
    assert_type(x.eq(x, s), TypedTensor[bool_])
    assert_type(x.ne(x, s), TypedTensor[bool_])
    assert_type(x.lt(x, s), TypedTensor[bool_])
    assert_type(x.le(x, s), TypedTensor[bool_])
    assert_type(x.gt(x, s), TypedTensor[bool_])
    assert_type(x.ge(x, s), TypedTensor[bool_])
    assert_type(x.isclose(x, s), TypedTensor[bool_])
    assert_type(x.compare(0, tn.CompareDir.GT, s), TypedTensor[bool_])
    assert_type(m.logical_and(m, s), TypedTensor[bool_])
    assert_type(m.logical_or(m, s), TypedTensor[bool_])
    assert_type(m.logical_xor(m, s), TypedTensor[bool_])
    assert_type(m.bitwise_and(m, s), TypedTensor[bool_])
    assert_type(i.bitwise_or(1, s), TypedTensor[int32])
    assert_type(i.bitwise_xor(1, s), TypedTensor[int32])
    assert_type(i.shift_left(1, s), TypedTensor[int32])
    assert_type(i.shift_right(1, s), TypedTensor[int32])
    assert_type(x.is_nan(s), TypedTensor[bool_])
    assert_type(x.is_inf(s), TypedTensor[bool_])
    assert_type(x.is_finite(s), TypedTensor[bool_])
    assert_type(m.logical_not(s), TypedTensor[bool_])
    assert_type(i.bitwise_not(s), TypedTensor[int32])
    assert_type(x.nan_to_num(s), TypedTensor[float32])
    assert_type(x.allclose(x, s), bool)
    assert_type(x.nonfinite_report(s).nan_count, int)
    assert_type(x.nonfinite_report(s).inf_indices, TypedTensor[int64])
    assert_type(m.where_select(x, x, s), TypedTensor[float32])
    assert_type(m.where_select(x, 0.0, s), TypedTensor[float32])
    assert_type(m.where_select(0, i, s), TypedTensor[int32])


def conversions(x: TypedTensor[float32], s: BackendSession) -> None:
    assert_type(x.cast(int32, s), TypedTensor[int32])
    assert_type(x.bitcast(int32, s), TypedTensor[int32])
    assert_type(x.cast(x.dtype, s), TypedTensor[float32])
    assert_type(x.full_like(2, s), TypedTensor[float32])
    assert_type(x.zeros_like(s), TypedTensor[float32])
    assert_type(x.ones_like(s), TypedTensor[float32])
    assert_type(x.stop_gradient(s), TypedTensor[float32])


def reductions(x: TypedTensor[float32], m: TypedTensor[bool_], s: BackendSession) -> None:
    assert_type(x.reduce_sum(0, s), TypedTensor[float32])
    assert_type(x.reduce_prod(0, s), TypedTensor[float32])
    assert_type(x.reduce_max(0, s), TypedTensor[float32])
    assert_type(x.reduce_min(0, s), TypedTensor[float32])
    assert_type(x.reduce_mean(0, s), TypedTensor[float32])
    assert_type(x.reduce_sum_squares(0, s), TypedTensor[float32])
    assert_type(x.logsumexp(0, s), TypedTensor[float32])
    assert_type(x.cumsum(0, s), TypedTensor[float32])
    assert_type(x.cumprod(0, s), TypedTensor[float32])
    assert_type(x.sort(0, s), TypedTensor[float32])
    assert_type(x.softmax(0, s), TypedTensor[float32])
    assert_type(x.log_softmax(0, s), TypedTensor[float32])
    assert_type(m.reduce_all(None, s), TypedTensor[bool_])
    assert_type(m.reduce_any(None, s), TypedTensor[bool_])
    assert_type(x.argmax(0, s), TypedTensor[int64])
    assert_type(x.argmin(0, s), TypedTensor[int64])
    assert_type(x.argsort(0, s), TypedTensor[int64])
    assert_type(x.cov(s), TypedTensor[float32])
    assert_type(x.corrcoef(s), TypedTensor[float32])
    assert_type(x.masked_softmax(m, 0, s), TypedTensor[float32])
    assert_type(x.masked_log_softmax(m, 0, s), TypedTensor[float32])
    assert_type(x.layer_norm(0, x, None, 1e-5, s), TypedTensor[float32])
    assert_type(x.rms_norm(0, x, None, 1e-5, s), TypedTensor[float32])
    assert_type(x.topk(2, 0, s).values, TypedTensor[float32])
    assert_type(x.topk(2, 0, s).indices, TypedTensor[int64])


def products(
    x: TypedTensor[float32],
    z: TypedTensor[complex64],
    config: tn.DotGeneralConfig,
    s: BackendSession,
) -> None:
    assert_type(x.matmul(x, s), TypedTensor[float32])
    assert_type(x.dot(x, s), TypedTensor[float32])
    assert_type(x.vdot(x, s), TypedTensor[float32])
    assert_type(x.outer(x, s), TypedTensor[float32])
    assert_type(x.kron(x, s), TypedTensor[float32])
    assert_type(x.batch_matmul(x, s), TypedTensor[float32])
    assert_type(x.tensordot(x, ([0], [1]), s), TypedTensor[float32])
    assert_type(x.dot_general(x, config, s), TypedTensor[float32])
    assert_type(z.dot_general_with_conj(z, config, True, False, s), TypedTensor[complex64])


def shapes(x: TypedTensor[float32], i: TypedTensor[int32], s: BackendSession) -> None:
    assert_type(x.reshape((1, 0), s), TypedTensor[float32])
    assert_type(x.transpose((1, 0), s), TypedTensor[float32])
    assert_type(x.broadcast_to((1, 0), s), TypedTensor[float32])
    assert_type(x.squeeze((1, 0), s), TypedTensor[float32])
    assert_type(x.unsqueeze((1, 0), s), TypedTensor[float32])
    assert_type(x.reverse((1, 0), s), TypedTensor[float32])
    assert_type(x.tile((1, 0), s), TypedTensor[float32])
    assert_type(x.flatten(s), TypedTensor[float32])
    assert_type(x.contiguous(s), TypedTensor[float32])
    assert_type(x.tril(s), TypedTensor[float32])
    assert_type(x.triu(s), TypedTensor[float32])
    assert_type(x.diagonal(s), TypedTensor[float32])
    assert_type(x.embed_diagonal(s), TypedTensor[float32])
    assert_type(x.trace(s), TypedTensor[float32])
    assert_type(x.moveaxis(1, 0, s), TypedTensor[float32])
    assert_type(x.swapaxes(1, 0, s), TypedTensor[float32])
    assert_type(x.repeat(1, 0, s), TypedTensor[float32])
    assert_type(x.roll(1, 0, s), TypedTensor[float32])
    assert_type(x.broadcast_in_dim((0,), (1,), s), TypedTensor[float32])
    assert_type(x.slice((0,), (1,), s), TypedTensor[float32])
    assert_type(x.dynamic_slice((0,), (1,), s), TypedTensor[float32])
    assert_type(x.expand_as(i, s), TypedTensor[float32])
    assert_type(x.unflatten(0, (2, 2), s), TypedTensor[float32])
    assert_type(x.pad(0.0, (1,), (1,), s), TypedTensor[float32])
    assert_type(x.split(2, 0, s), tuple[TypedTensor[float32], ...])
    assert_type(x.unstack(0, s), tuple[TypedTensor[float32], ...])
    assert_type(tn.concatenate([x, x], 0, s), TypedTensor[float32])
    assert_type(tn.stack((i, i), 0, s), TypedTensor[int32])


def indexing(
    x: TypedTensor[float32], m: TypedTensor[bool_], i: TypedTensor[int32], s: BackendSession
) -> None:
    assert_type(x.take(i, 0, s), TypedTensor[float32])
    assert_type(x.take_along_axis(i, 0, s), TypedTensor[float32])
    assert_type(x.put_along_axis(i, x, 0, s), TypedTensor[float32])
    assert_type(x.scatter_add(i, x, 0, s), TypedTensor[float32])
    assert_type(x.scatter_reduce(i, x, 0, s), TypedTensor[float32])
    assert_type(x.index_add(i, x, 0, s), TypedTensor[float32])
    assert_type(x.index_copy(i, x, 0, s), TypedTensor[float32])
    assert_type(x.index_fill(i, x, 0, s), TypedTensor[float32])
    assert_type(x.masked_fill(m, x, s), TypedTensor[float32])
    assert_type(x.masked_scatter(m, x, s), TypedTensor[float32])
    assert_type(x.index_put((i,), x, s), TypedTensor[float32])
    assert_type(x.put(i, 1.0, s), TypedTensor[float32])
    assert_type(x.masked_select(m, s), TypedTensor[float32])
    assert_type(x.nonzero(s), TypedTensor[int64])
    assert_type(x.diagonal_scatter(x, s), TypedTensor[float32])
    assert_type(x.select_scatter(0, x, 0, s), TypedTensor[float32])
    assert_type(x.slice_scatter(x, 0, s), TypedTensor[float32])
    assert_type(x.dynamic_update_slice(x, (i, 0), s), TypedTensor[float32])


def windows(
    x: TypedTensor[float32],
    i: TypedTensor[int32],
    reads: tn.GatherConfig,
    writes: tn.ScatterConfig,
    s: BackendSession,
) -> None:
    assert_type(x.gather(i, reads, s), TypedTensor[float32])
    assert_type(x.scatter(i, x, writes, s, combine="max"), TypedTensor[float32])


def constructors(s: BackendSession) -> None:
    assert_type(TypedTensor.from_vec_col_major((2,), [1, 2], float32), TypedTensor[float32])
    assert_type(TypedTensor.from_vec_row_major((2,), [1, 2], float32), TypedTensor[float32])
    assert_type(TypedTensor.from_list([[1, 2]], int32), TypedTensor[int32])
    assert_type(TypedTensor.scalar(1j, complex64), TypedTensor[complex64])
    assert_type(TypedTensor.from_bytes(b"", (0,), float32), TypedTensor[float32])
    assert_type(tn.zeros((2,), float32, s), TypedTensor[float32])
    assert_type(tn.ones((2,), float32, s), TypedTensor[float32])
    assert_type(tn.full((2,), True, bool_, s), TypedTensor[bool_])
    assert_type(tn.eye(2, complex64, s), TypedTensor[complex64])
    assert_type(tn.arange(0, 4, 1, int32, s), TypedTensor[int32])
    assert_type(tn.linspace(0, 1, 5, float32, s), TypedTensor[float32])
    assert_type(tn.iota((2, 3), 0, int32, s), TypedTensor[int32])


def random(key: tn.random.Key, s: BackendSession) -> None:
    assert_type(tn.random.split(tn.random.key(0), 2), tuple[tn.random.Key, ...])
    assert_type(tn.random.normal(key, (2,), complex64, s), TypedTensor[complex64])
    assert_type(tn.random.uniform(key, (2,), float32, s), TypedTensor[float32])
    assert_type(tn.random.integers(key, (2,), int32, s, high=5), TypedTensor[int32])


def facts(x: TypedTensor[float32], i: TypedTensor[int32]) -> None:
    assert_type(x.shape, tuple[int, ...])
    assert_type(x.strides, tuple[int, ...])
    assert_type(x.ndim, int)
    assert_type(x.size, int)
    assert_type(x.nbytes, int)
    assert_type(x.dtype, type[float32])
    assert_type(x.device, str)
    assert_type(x.name, str | None)
    assert_type(x.spec, tn.TensorSpec)
    assert_type(x.is_contiguous, bool)
    assert_type(x.with_name("x"), TypedTensor[float32])
    assert_type(x.shares_storage(i), bool)
    assert_type(x.is_broadcastable_with(i), bool)
    assert_type(x.summary(), str)


def contraction(x: TypedTensor[float32], z: TypedTensor[complex64], s: BackendSession) -> None:
    assert_type(tn.einsum("ij,jk", [x, x], s, path=[(0, 1)]), TypedTensor[float32])
    assert_type(tn.einsum(([(0, 1), (1, ...)], None), (z, z), s), TypedTensor[complex64])
    assert_type(tn.ncon([z, z], [(-1, 1), (1, -2)], s), TypedTensor[complex64])
    assert_type(tn.einsum_plan("ii", [(2, 2)], memory_limit=64)([x], s), TypedTensor[float32])


def reading(
    x: TypedTensor[float32],
    m: TypedTensor[bool_],
    i: TypedTensor[int32],
    z: TypedTensor[complex64],
    s: BackendSession,
) -> None:
    assert_type(x.item(), float)
    assert_type(i.item(), int)
    assert_type(m.item(), bool)
    assert_type(z.get((0,)), complex)
    assert_type(s.item(x), float)
    assert_type(s.item(m), bool)
    assert_type(s.download(s.upload(x)), TypedTensor[float32])
    assert_type(x.to_bytes(), bytes)
    assert_type(tn.CpuBackend().session(), BackendSession)
