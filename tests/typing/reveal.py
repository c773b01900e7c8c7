"""Exact static types that `from_records.py` does not reach: other forms of call, and what is no op.

`assert_type` fails on `Any`, and so does any expression.
"""

# mypy: disallow-any-expr

from typing import assert_type

import tenferro as tn
from tenferro import (
    BackendSession,
    TypedTensor,
    bool_,
    complex64,
    complex128,
    float32,
    int32,
)


def numbers_as_operands(
    x: TypedTensor[float32],
    m: TypedTensor[bool_],
    i: TypedTensor[int32],
    z: TypedTensor[complex64],
    w: TypedTensor[complex128],
    s: BackendSession,
) -> None:
    assert_type(x.add(2.0, s), TypedTensor[float32])
    assert_type(i.mul(2, s), TypedTensor[int32])
    assert_type(z.div(1j, s), TypedTensor[complex64])
    assert_type(x.fma(x, 1.0, s), TypedTensor[float32])
    assert_type(x.clamp(0.0, x, s), TypedTensor[float32])
    assert_type(i.clamp(None, 3, s), TypedTensor[int32])
    assert_type(tn.polar(w.abs(s), 0.5, s), TypedTensor[complex128])
    assert_type(x.compare(0, tn.CompareDir.GT, s), TypedTensor[bool_])
    assert_type(i.bitwise_or(1, s), TypedTensor[int32])
    assert_type(i.bitwise_xor(1, s), TypedTensor[int32])
    assert_type(i.shift_left(1, s), TypedTensor[int32])
    assert_type(i.shift_right(1, s), TypedTensor[int32])
    assert_type(m.where_select(x, 0.0, s), TypedTensor[float32])
    assert_type(m.where_select(0, i, s), TypedTensor[int32])
    assert_type(x.full_like(2, s), TypedTensor[float32])
    assert_type(x.pad(0.0, (1,), (1,), s), TypedTensor[float32])
    assert_type(x.put(i, 1.0, s), TypedTensor[float32])


def other_forms(
    x: TypedTensor[float32],
    m: TypedTensor[bool_],
    i: TypedTensor[int32],
    z: TypedTensor[complex64],
    writes: tn.ScatterConfig,
    s: BackendSession,
) -> None:
    assert_type(x.cast(int32, s), TypedTensor[int32])
    assert_type(x.cast(x.dtype, s), TypedTensor[float32])
    assert_type(z.norm(None, s), TypedTensor[float32])
    assert_type(m.reduce_all(None, s), TypedTensor[bool_])
    assert_type(m.reduce_any(None, s), TypedTensor[bool_])
    assert_type(x.layer_norm(0, x, None, 1e-5, s), TypedTensor[float32])
    assert_type(x.rms_norm(0, x, None, 1e-5, s), TypedTensor[float32])
    assert_type(x.tensordot(x, ([0], [1]), s), TypedTensor[float32])
    assert_type(x.squeeze((1, 0), s), TypedTensor[float32])
    assert_type(x.unsqueeze((1, 0), s), TypedTensor[float32])
    assert_type(x.reverse((1, 0), s), TypedTensor[float32])
    assert_type(x.tile((1, 0), s), TypedTensor[float32])
    assert_type(x.expand_as(i, s), TypedTensor[float32])
    assert_type(x.split(2, 0, s), tuple[TypedTensor[float32], ...])
    assert_type(tn.stack((i, i), 0, s), TypedTensor[int32])
    assert_type(x.take(i, 0, s), TypedTensor[float32])
    assert_type(x.index_put((i,), x, s), TypedTensor[float32])
    assert_type(x.dynamic_update_slice(x, (i, 0), s), TypedTensor[float32])
    assert_type(x.scatter(i, x, writes, s, combine="max"), TypedTensor[float32])


def constructors(s: BackendSession) -> None:
    assert_type(TypedTensor.from_vec_col_major((2,), [1, 2], float32), TypedTensor[float32])
    assert_type(TypedTensor.from_vec_row_major((2,), [1, 2], float32), TypedTensor[float32])
    assert_type(TypedTensor.from_list([[1, 2]], int32), TypedTensor[int32])
    assert_type(TypedTensor.scalar(1j, complex64), TypedTensor[complex64])
    assert_type(TypedTensor.from_bytes(b"", (0,), float32), TypedTensor[float32])


def keys() -> None:
    assert_type(tn.random.split(tn.random.key(0), 2), tuple[tn.random.Key, ...])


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
