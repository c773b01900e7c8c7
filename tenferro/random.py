"""Counter-based random numbers, with Threefry-2x64-20.

There is no hidden state: a key gives the same draw every time, and `split` and `fold_in` make keys.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from tenferro_cpu import CpuBackend
from tenferro_typed import dtypes
from tenferro_typed.errors import (
    IntegerOverflowError,
    InvalidArgumentError,
    RankMismatchError,
    SessionError,
    UnsupportedDTypeError,
)
from tenferro_typed.keys import WORD, Key, key_of, word
from tenferro_typed.node_types import SessionBound
from tenferro_typed.ops.creation import requested_spec
from tenferro_typed.ops.dispatch import broadcast_together, check_session, erased, named
from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives import random as primitives
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec, as_int, checked_spec
from tenferro_typed.tensor import Tensor, TypedTensor, host_tensor
from tenferro_typed.tensor_base import HOST, TensorBase, Trace
from tenferro_typed.values import Array, scalar_array

__all__ = ["Key", "fold_in", "integers", "key", "normal", "split", "uniform"]

_Op = TypeVar("_Op", bound=Callable[..., object])
_Float = TypeVar("_Float", bound=dtypes.Floating)
_Inexact = TypeVar("_Inexact", bound=dtypes.Inexact)
_Integer = TypeVar("_Integer", bound=dtypes.Integer)


def key(seed: int) -> Key:
    """The key for a seed from 0 to 2¹²⁸ - 1. Neighbouring seeds give unrelated streams."""
    return Key(seed)


def split(key: Key, n: int = 2, session: BackendSession | None = None) -> tuple[Key, ...]:
    """`n` new keys, independent of each other and of every draw from `key`.

    Only a key that is on a device needs the session.
    """
    op = "random.split"
    count = as_int(op, "n", n)
    if count < 0:
        raise InvalidArgumentError(f"{op}: cannot make {count} keys")
    checked_spec(op, (count,), dtypes.uint64)
    owner = _words(op, key)[0]._owner
    if session is not None:
        check_session(op, session)
    if owner == HOST and not key.shape:
        counters = host_tensor(np.arange(count, dtype=np.uint64), dtypes.uint64)
        words = _derived(op, key, counters, primitives.SPLIT_STREAM, None)._words
        pairs = zip(*(x.host_data().tolist() for x in words), strict=True)
        return tuple(key_of(word(low), word(high)) for low, high in pairs)
    if session is None and isinstance(owner, Trace):
        session = owner.session()
    return tuple(_derived(op, key, word(i), primitives.SPLIT_STREAM, session) for i in range(count))


def fold_in(
    key: Key,
    i: int | TensorBase[dtypes.Integer] | SessionBound[dtypes.Integer],
    session: BackendSession,
) -> Key:
    """A new key for each integer `i`, independent of the others and of the keys from `split`.

    A tensor of integers gives a batch of keys of its shape, for `vmap` or `scan` to go over.
    """
    op = "random.fold_in"
    check_session(op, session)
    if isinstance(i, SessionBound):
        i = i._plain()
    if isinstance(i, TensorBase):
        if not issubclass(i.dtype, dtypes.Integer):
            raise UnsupportedDTypeError(f"{op}: needs an integer dtype, got {i.dtype}; `cast` it")
        counter = erased(i)
    else:
        number = as_int(op, "i", i)
        if not -WORD // 2 <= number < WORD:
            raise IntegerOverflowError(f"{op}: i must fit int64 or uint64, got {number}")
        counter = word(number)
    return _derived(op, key, counter, primitives.FOLD_STREAM, session)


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
    start, span = (np.array(value % WORD, np.uint64) for value in (low, high - low))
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


def _words(op: str, key: Key) -> tuple[Tensor, Tensor]:
    if not isinstance(key, Key):
        raise InvalidArgumentError(f"{op}: expected a key, got {key!r}; use random.key(seed)")
    return key._words


def _derived(
    op: str, key: Key, counter: Tensor, stream: int, session: BackendSession | None
) -> Key:
    """The keys that are the blocks `(counter, stream)`. Host operands give keys on the host."""
    operands = [*_words(op, key), counter]
    if all(x._owner == HOST for x in operands):
        session = _host_backend().session()
    elif session is None:
        raise SessionError(
            f"{op}: {key!r} needs a session that is open on it; call split(key, n, s), "
            "and return a traced key from its function instead of keeping it"
        )
    check_session(op, session)
    low, high, counter = map(session.upload, operands)
    operands = broadcast_together(op, (low, high, counter.cast(dtypes.uint64, session)), session)
    return key_of(*session.apply_many(primitives.threefry_block, *operands, stream=stream))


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
    words = _words(op, key)
    if key.shape:
        raise RankMismatchError(
            f"{op}: a draw takes one key, got {key!r}; go over them with tn.vmap or tn.scan"
        )
    operands = (
        *map(session.upload, words),
        _operand(op, first, session),
        _operand(op, second, session),
    )
    flat = session.apply(primitive, *operands, length=spec.size, dtype=spec.dtype)
    return flat.reshape(spec.shape, session)
