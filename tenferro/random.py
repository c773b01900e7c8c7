"""Counter-based random numbers, with Threefry-2x64-20.

There is no hidden state: a key gives the same draw every time, and `split` makes new keys.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar, final

import numpy as np

from tenferro_cpu import CpuBackend
from tenferro_typed import dtypes
from tenferro_typed.errors import IntegerOverflowError, InvalidArgumentError, UnsupportedDTypeError
from tenferro_typed.ops.creation import requested_spec
from tenferro_typed.ops.dispatch import check_session, named
from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives import random as primitives
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec, as_int, checked_spec
from tenferro_typed.tensor import Tensor, TypedTensor, host_tensor
from tenferro_typed.values import Array, scalar_array

__all__ = ["Key", "integers", "key", "normal", "split", "uniform"]

_Op = TypeVar("_Op", bound=Callable[..., object])
_Float = TypeVar("_Float", bound=dtypes.Floating)
_Inexact = TypeVar("_Inexact", bound=dtypes.Inexact)
_Integer = TypeVar("_Integer", bound=dtypes.Integer)

_WORD = 2**64


@final
class Key:
    """The name of one stream of random numbers: an immutable host value from `key` or `split`."""

    __slots__ = ("_bits",)

    def __init__(self, seed: int) -> None:
        self._bits = as_int("random.key", "the seed", seed)
        if not 0 <= self._bits < _WORD**2:
            raise InvalidArgumentError("random.key: the seed must be from 0 to 2**128 - 1")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Key) and self._bits == other._bits

    def __hash__(self) -> int:
        return hash(self._bits)

    def __repr__(self) -> str:
        return f"key({self._bits})"

    def __reduce__(self) -> tuple[object, ...]:
        return key, (self._bits,)


def key(seed: int) -> Key:
    """The key for a seed from 0 to 2¹²⁸ - 1. Neighbouring seeds give unrelated streams."""
    return Key(seed)


def split(key: Key, n: int = 2) -> tuple[Key, ...]:
    """`n` new keys, independent of each other and of every draw from `key`."""
    op = "random.split"
    count = as_int(op, "n", n)
    if count < 0:
        raise InvalidArgumentError(f"{op}: cannot make {count} keys")
    checked_spec(op, (count,), dtypes.uint64)
    s = _host_backend().session()
    low, high = primitives.blocks(*_words(op, key, s), count, s, stream=primitives.KEY_STREAM)
    words = zip(low.host_data().tolist(), high.host_data().tolist(), strict=True)
    return tuple(Key(first + second * _WORD) for first, second in words)


def _named(function: _Op) -> _Op:
    return named(function, "random.")


@_named
def normal(
    key: Key,
    shape: int | Sequence[int],
    dtype: type[_Inexact],
    session: BackendSession,
    *,
    mean: complex = 0.0,
    std: float = 1.0,
) -> TypedTensor[_Inexact]:
    """Normal numbers. Complex ones are circular, with E|z - mean|² = std², as in PyTorch."""
    op = "random.normal"
    spec = _spec(op, shape, dtype, dtypes.Inexact, "a float or complex")
    wide = dtypes.compute_dtype(dtype)
    centre, spread = (
        _finite(op, "mean", mean, wide),
        _finite(op, "std", std, dtypes.real_dtype(wide)),
    )
    if spread < 0:
        raise InvalidArgumentError(f"{op}: std must not be negative, got {std}")
    return _draw(op, primitives.random_normal, key, spec, centre, spread, session)


@_named
def uniform(
    key: Key,
    shape: int | Sequence[int],
    dtype: type[_Float],
    session: BackendSession,
    *,
    low: float = 0.0,
    high: float = 1.0,
) -> TypedTensor[_Float]:
    """Floats spread evenly over [low, high). Rounding never yields `high`."""
    op = "random.uniform"
    spec = _spec(op, shape, dtype, dtypes.Floating, "a float")
    start, stop = _finite(op, "low", low, dtype), _finite(op, "high", high, dtype)
    if start >= stop:
        raise InvalidArgumentError(f"{op}: low {low} must be below high {high} in {dtype}")
    return _draw(op, primitives.random_uniform, key, spec, start, stop, session)


@_named
def integers(
    key: Key,
    shape: int | Sequence[int],
    dtype: type[_Integer],
    session: BackendSession,
    *,
    low: int = 0,
    high: int,
) -> TypedTensor[_Integer]:
    """Integers from `low` to `high - 1`, each equally likely."""
    op = "random.integers"
    spec = _spec(op, shape, dtype, dtypes.Integer, "an integer")
    low, high = as_int(op, "low", low), as_int(op, "high", high)
    if low >= high:
        raise InvalidArgumentError(f"{op}: low {low} must be below high {high}")
    least, greatest = dtypes.integer_range(dtype)
    if low < least or high - 1 > greatest:
        raise IntegerOverflowError(
            f"{op}: {low} to {high - 1} is outside {dtype}'s {least} to {greatest}"
        )
    start, span = (np.array(value % _WORD, np.uint64) for value in (low, high - low))
    return _draw(op, primitives.random_integers, key, spec, start, span, session)


@functools.cache
def _host_backend() -> CpuBackend:
    return CpuBackend(threads=1, kernels="numpy")


def _spec(
    op: str, shape: int | Sequence[int], dtype: dtypes.DType, kind: dtypes.DType, wanted: str
) -> TensorSpec:
    spec = requested_spec(op, shape, dtype)
    if not issubclass(dtype, kind):
        raise UnsupportedDTypeError(f"{op}: needs {wanted} dtype, got {dtype}")
    return spec


def _finite(op: str, what: str, value: complex, dtype: dtypes.DType) -> Array:
    array = scalar_array(op, value, dtype)
    if not np.isfinite(array):
        raise InvalidArgumentError(f"{op}: {what} must be finite, got {value}")
    return array


def _operand(op: str, array: Array, session: BackendSession) -> Tensor:
    return session.upload(host_tensor(array, dtypes.dtype_from_numpy(op, array.dtype)))


def _words(op: str, key: Key, session: BackendSession) -> tuple[Tensor, Tensor]:
    if not isinstance(key, Key):
        raise InvalidArgumentError(f"{op}: expected a key, got {key!r}; use random.key(seed)")
    high, low = (_operand(op, np.array(w, np.uint64), session) for w in divmod(key._bits, _WORD))
    return low, high


def _draw(
    op: str,
    primitive: Primitive,
    key: Key,
    spec: TensorSpec,
    first: Array,
    second: Array,
    session: BackendSession,
) -> Tensor:
    check_session(op, session)
    operands = (
        *_words(op, key, session),
        _operand(op, first, session),
        _operand(op, second, session),
    )
    flat = session.apply(primitive, *operands, length=spec.size, dtype=spec.dtype)
    return flat.reshape(spec.shape, session)
