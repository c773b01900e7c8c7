"""The exact types of the Array API's functions and operators."""

from typing import Any, assert_type

import tenferro as tn
from tenferro import TypedTensor, array_api, bool_, complex64, float32, float64, int8, int64
from tenferro.array_api import Array


def functions(s: tn.BackendSession, x: Array[float32], z: Array[complex64], i: Array[int8]) -> None:
    xp = array_api.namespace(s)
    assert_type(xp.zeros(3), Array[float64])
    assert_type(xp.asarray([1], dtype=xp.int8), Array[int8])
    assert_type(xp.asarray(x.value), Array[float32])
    assert_type(xp.exp(x) * 2.0 - x @ x.mT, Array[float32])
    assert_type(1 / x[0], Array[float32])
    assert_type(xp.add(x, z), Array[Any])
    assert_type(x + z, Array[Any])
    assert_type(i / i, Array[float64])
    assert_type(xp.abs(z), Array[float32])
    assert_type((x > 0) & xp.isnan(x), Array[bool_])
    assert_type(xp.where(x > 0, x, 0.0), Array[float32])
    assert_type(xp.sum(i), Array[int64])
    assert_type(xp.linalg.svd(z).S, Array[float32])
    assert_type(xp.fft.rfft(x), Array[complex64])


def doubled(x: Array[float32]) -> Array[float32]:
    return x + x


def lifted(x: TypedTensor[float32], s: tn.BackendSession) -> None:
    assert_type(array_api.lift(doubled)(x, s), TypedTensor[float32])
