"""Host arrays copied, frozen, or made from raw bytes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np

from .dtypes import bool_
from .errors import InvalidArgumentError, OutOfMemoryError, ShapeMismatchError
from .spec import TensorSpec, as_int, check_choice
from .values import Array


@contextmanager
def host_memory(op: str) -> Iterator[None]:
    """Report a failed allocation as tenferro's own error."""
    try:
        yield
    except MemoryError as error:
        raise OutOfMemoryError(f"{op}: out of host memory: {error}") from error


def array_from_bytes(data: Any, spec: TensorSpec, offset: int, order: Literal["F", "C"]) -> Array:
    """A column-major copy of little-endian bytes."""
    op = "from_bytes"
    check_choice(op, "order", order, ("F", "C"))
    offset = as_int(op, "offset", offset)
    try:
        raw = np.frombuffer(data, np.uint8)
    except (TypeError, ValueError, BufferError) as error:
        raise InvalidArgumentError(f"{op}: needs a contiguous buffer: {error}") from error
    if offset < 0:
        raise InvalidArgumentError(f"{op}: offset {offset} is negative")
    end = offset + spec.size * spec.dtype.itemsize
    if end > raw.size:
        raise ShapeMismatchError(
            f"{op}: {spec} at offset {offset} needs {end} bytes, but the data has {raw.size}"
        )
    # A byte above 1 must not reach a kernel as a bool, so those are converted, not viewed.
    flat = raw[offset:end] if spec.dtype is bool_ else raw[offset:end].view(spec.dtype.numpy)
    with host_memory(op):
        return np.array(flat.reshape(spec.shape, order=order), spec.dtype.numpy, order="F")


def column_major_copy(op: str, array: Array) -> Array:
    """A new, writable, compact array."""
    with host_memory(op):
        return array.copy("F")


def frozen(flat: Array) -> Array:
    """A view of a flat, compact array that refuses `flags.writeable = True` too."""
    return np.asarray(flat.view(np.uint8).data.toreadonly()).view(flat.dtype)
