"""Host arrays to and from DLPack capsules.

NumPy does the work but knows no bfloat16, so that travels through it as uint16, with the type
code rewritten in the capsule. A capsule describes one exchange, so nobody else sees the change.
"""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING, Any

import numpy as np

from .dtypes import bfloat16
from .errors import (
    DeviceMismatchError,
    InvalidArgumentError,
    UnsupportedDTypeError,
    UnsupportedError,
)
from .host_buffers import column_major_copy
from .values import Array

if TYPE_CHECKING:
    from typing_extensions import CapsuleType

CPU_DEVICE = (1, 0)
_UINT, _BFLOAT = 1, 4

# Prototypes of our own, because the attributes of ctypes.pythonapi are shared by the process.
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Header(ctypes.Structure):
    """The leading fields of dlpack.h's DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
    )


class _Versioned(ctypes.Structure):
    """dlpack.h's DLManagedTensorVersioned, for major version 1."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Header),
    )


class _ExportError(UnsupportedError, BufferError):
    """The protocol asks for a `BufferError` when an export cannot be made as requested."""


def _header(capsule: object) -> _Header:
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name)
    if name == b"dltensor":
        return _Header.from_address(address)
    if name == b"dltensor_versioned" and _Versioned.from_address(address).major == 1:
        header: _Header = _Versioned.from_address(address).tensor
        return header
    raise BufferError(f"the capsule {name!r} is used up, or of an unknown version")


def export_capsule(
    array: Array,
    stream: int | None,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> CapsuleType:
    """The capsule that `__dlpack__` gives for a tensor's storage."""
    if copy is None or copy:
        array = column_major_copy("__dlpack__", array)
    elif any(stride < 0 for stride in array.strides):
        # PyTorch aborts the process on these.
        raise _ExportError("__dlpack__: a reversed view needs a copy; leave out copy=False")
    elif not array.flags.aligned:
        raise _ExportError("__dlpack__: unaligned data needs a copy; leave out copy=False")
    is_bfloat = array.dtype == bfloat16.numpy
    plain: Any = array.view(np.uint16) if is_bfloat else array.view()
    if copy is False and max_version is not None and max_version >= (1, 0):
        plain.flags.writeable = False
    try:
        capsule: CapsuleType = plain.__dlpack__(
            stream=stream, max_version=max_version, dl_device=dl_device
        )
    except (BufferError, RuntimeError, ValueError) as error:
        raise _ExportError(f"__dlpack__: {error}") from error
    if is_bfloat:
        _header(capsule).code = _BFLOAT
    return capsule


class _Relabelling:
    """A producer whose bfloat16 data reads as uint16."""

    def __init__(self, producer: Any) -> None:
        self._producer = producer
        self.is_bfloat = False

    def __dlpack__(self, /, **options: object) -> Any:
        capsule = self._producer.__dlpack__(**options)
        header = _header(capsule)
        self.is_bfloat = (header.code, header.bits) == (_BFLOAT, 16)
        if self.is_bfloat:
            header.code = _UINT
        return capsule


def array_from_dlpack(producer: Any) -> Array:
    """A view of a DLPack producer's host memory."""
    op, kind = "from_dlpack", type(producer).__name__
    if not hasattr(producer, "__dlpack__"):
        raise InvalidArgumentError(f"{op}: expected an array with __dlpack__, got {kind}")
    if hasattr(producer, "is_neg") and producer.is_neg():
        # PyTorch would export the stored values, without the negation that it has put off.
        raise InvalidArgumentError(f"{op}: the {kind} is lazily negated; call its resolve_neg()")
    source = _Relabelling(producer)
    try:
        array = np.from_dlpack(source)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        if "Unsupported dtype" in str(error):
            dtype = getattr(producer, "dtype", "its dtype")
            raise UnsupportedDTypeError(f"{op}: tenferro lacks {dtype}; convert it") from error
        if "Unsupported device" in str(error):
            raise DeviceMismatchError(f"{op}: the {kind} is on a device; move it first") from error
        raise InvalidArgumentError(f"{op}: the {kind} cannot be shared: {error}") from error
    return array.view(bfloat16.numpy) if source.is_bfloat else array
