"""Runs a script from Python, with the helpers written in NumPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenferro_typed.values import Array

from . import library
from .script import Script


def _integer(memory: Array) -> int:
    return int(memory[:8].view(np.int64)[0])


def _read(memory: Array, dtype: Any, rows: int, columns: int = 1) -> Array:
    """The matrix at the start of some bytes, as a view."""
    return np.ndarray((rows, columns), dtype, memory, order="F")


def _copy_finite(dtype: Any, size: Array, source: Array, target: Array, info: Array) -> None:
    values = _read(source, dtype, _integer(size))
    _read(target, dtype, len(values))[...] = values
    info[0] = not np.isfinite(values).all()


def _lower_hermitian(dtype: Any, order: Array, source: Array, target: Array, info: Array) -> None:
    n = _integer(order)
    half = _read(source, dtype, n, n) * 0.5
    _read(target, dtype, n, n)[...] = np.tril(half + half.T.conj())
    info[0] = not np.isfinite(half).all()


def _permutation(dtype: Any, m: Array, k: Array, swaps: Array, _: Array, target: Array) -> None:
    rows = list(range(_integer(m)))
    for row, other in enumerate((_read(swaps, np.int32, _integer(k))[:, 0] - 1).tolist()):
        rows[row], rows[other] = rows[other], rows[row]
    matrix = _read(target, dtype, len(rows), len(rows))
    matrix[...] = 0
    matrix[rows, np.arange(len(rows))] = 1


def _signed_diagonal(dtype: Any, order: Array, packed: Array, swaps: Array, target: Array) -> None:
    n = _integer(order)
    diagonal = _read(packed, dtype, n, n).diagonal()
    stayed = _read(swaps, np.int32, n)[:, 0] == np.arange(1, n + 1)
    _read(target, dtype, n)[:, 0] = np.where(stayed, diagonal, -diagonal)


def _unpack_pairs(dtype: Any, order: Array, height: Array, *memories: Array) -> None:
    n, rows, joined = _integer(order), _integer(height), np.result_type(dtype, np.complex64)
    real, imaginary = (_read(part, dtype, n)[:, 0] for part in memories[:2])
    _read(memories[3], joined, n)[:, 0] = real + 1j * imaginary
    vectors, first = _read(memories[4], joined, rows, n), np.flatnonzero(imaginary > 0)
    vectors[...] = _read(memories[2], dtype, rows, n)
    vectors[:, first] += 1j * vectors[:, first + 1]
    vectors[:, first + 1] = vectors[:, first].conj()


_HELPERS: dict[str, Callable[..., None]] = {
    "copy_finite": _copy_finite,
    "lower_hermitian": _lower_hermitian,
    "permutation": _permutation,
    "signed_diagonal": _signed_diagonal,
    "unpack_pairs": _unpack_pairs,
}


def interpreter(script: Script, arrays: Sequence[Array]) -> Callable[[int], str | None]:
    """A function that does one batch entry of compact arrays, and gives its complaint, if any."""
    scratch = np.empty(script.scratch_bytes, np.uint8)
    wholes: list[Array] = [np.array(script.constants, np.int64), scratch, *arrays]
    memories = [whole.reshape(-1, order="F").view(np.uint8) for whole in wholes]
    addresses = [memory.ctypes.data for memory in memories]
    info = scratch[:4].view(np.int32)

    def run(entry: int) -> str | None:
        info[0] = 0
        for name, places, is_helper, complaint in script.steps:
            starts = [(base, offset + entry * stride) for base, offset, stride in places]
            if is_helper:
                _HELPERS[name](script.dtype.numpy, *[memories[base][at:] for base, at in starts])
            else:
                library.routine(name, len(starts))(*[addresses[base] + at for base, at in starts])
            if info[0]:
                return complaint if info[0] > 0 else f"was refused by {name} with status {info[0]}"
        return None

    return run
