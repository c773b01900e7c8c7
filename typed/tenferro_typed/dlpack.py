"""Arrays to and from DLPack capsules.

NumPy does the work but knows no bfloat16 and no GPU. So those travel through it as uint16 and as
host memory, which it does not read, with the codes rewritten in the capsule. A capsule describes
one exchange, so nobody else sees the change.
"""

from __future__ import annotations

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .dtypes import bfloat16, dtype_from_numpy
from .errors import (
    DeviceMismatchError,
    InvalidArgumentError,
    UnsupportedDTypeError,
    UnsupportedError,
)
from .host_buffers import column_major_copy
from .spec import TensorSpec
from .tensor_base import root_buffer
from .values import Array

if TYPE_CHECKING:
    from typing_extensions import CapsuleType

    from .tensor import Tensor

CPU_DEVICE = (1, 0)
CUDA, CUDA_MANAGED = 2, 13
_UINT, _BFLOAT = 1, 4
_IS_COPIED = 2

IMPORTERS: dict[int, Callable[[Any, int, bool], Tensor]] = {}
"""By DLPack's code for a kind of device: a function of a producer, a device's number and `copy`."""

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


class ExportError(UnsupportedError, BufferError):
    """The protocol asks for a `BufferError` when an export cannot be made as requested."""


class DeviceStorage(ABC):
    """Storage off the host that DLPack can describe."""

    __slots__ = ()

    @abstractmethod
    def dlpack_device(self) -> tuple[int, int]:
        """DLPack's code for the kind of device, and its number."""

    @abstractmethod
    def export(self, spec: TensorSpec, *options: Any) -> CapsuleType:
        """The capsule for the options of `__dlpack__`, in their order."""


class DeviceMemory(NamedTuple):
    """An array on a device, with strides in bytes."""

    pointer: int
    strides: tuple[int, ...]
    spec: TensorSpec
    owner: object
    """The memory lasts as long as this does."""


def _versioned(capsule: object) -> _Versioned | None:
    name = _capsule_name(capsule)
    if name != b"dltensor_versioned":
        return None
    return _Versioned.from_address(_capsule_pointer(capsule, name))


def _header(capsule: object) -> _Header:
    name, managed = _capsule_name(capsule), _versioned(capsule)
    if name == b"dltensor":
        return _Header.from_address(_capsule_pointer(capsule, name))
    if managed is not None and managed.major == 1:
        header: _Header = managed.tensor
        return header
    raise BufferError(f"the capsule {name!r} is used up, or of an unknown version")


def check_shareable(strides: Sequence[int]) -> None:
    """Refuse negative strides, on which PyTorch aborts the process."""
    if any(stride < 0 for stride in strides):
        raise ExportError("__dlpack__: a reversed view needs a copy; leave out copy=False")


def host_capsule(
    array: Array,
    stream: int | None,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    *,
    is_copy: bool,
) -> CapsuleType:
    """The array's own memory, flagged as a copy that the consumer may keep, or as read-only."""
    is_bfloat = array.dtype == bfloat16.numpy
    plain: Any = array.view(np.uint16) if is_bfloat else array.view()
    if not is_copy and max_version is not None and max_version >= (1, 0):
        plain.flags.writeable = False
    try:
        capsule: CapsuleType = plain.__dlpack__(
            stream=stream, max_version=max_version, dl_device=dl_device
        )
    except (BufferError, RuntimeError, ValueError) as error:
        raise ExportError(f"__dlpack__: {error}") from error
    if is_bfloat:
        _header(capsule).code = _BFLOAT
    if is_copy and (managed := _versioned(capsule)) is not None:
        managed.flags |= _IS_COPIED
    return capsule


def export_capsule(
    array: Array,
    stream: int | None,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> CapsuleType:
    """The capsule that `__dlpack__` gives for a host tensor's storage."""
    if copies := copy is None or copy:
        array = column_major_copy("__dlpack__", array)
    else:
        check_shareable(array.strides)
        if not array.flags.aligned:
            raise ExportError("__dlpack__: unaligned data needs a copy; leave out copy=False")
    return host_capsule(array, stream, max_version, dl_device, is_copy=copies)


def device_capsule(
    memory: DeviceMemory,
    device: tuple[int, int],
    max_version: tuple[int, int] | None,
    is_copy: bool,
) -> CapsuleType:
    """A capsule that holds the memory's owner until its consumer is done."""
    (shape, dtype), pointer = memory.spec, memory.pointer
    # An empty array has no address, but NumPy wants one.
    interface = {"version": 3, "data": (pointer or dtype.numpy.alignment, False), "shape": shape}
    interface |= {"typestr": f"|V{dtype.itemsize}", "strides": memory.strides}
    array = np.asarray(SimpleNamespace(__array_interface__=interface, owner=memory.owner))
    capsule = host_capsule(array.view(dtype.numpy), None, max_version, None, is_copy=is_copy)
    header = _header(capsule)
    header.data, (header.device_type, header.device_id) = pointer, device
    return capsule


class _Relabelling:
    """A producer whose bfloat16 data reads as uint16. Given a stream, it reads as on the host."""

    def __init__(self, producer: Any, stream: int | None) -> None:
        self._producer, self._stream = producer, stream
        self.is_bfloat = False

    def __dlpack__(self, /, **options: object) -> Any:
        if self._stream is not None:
            options["stream"] = self._stream
        capsule = self._producer.__dlpack__(**options)
        header = _header(capsule)
        self.is_bfloat = (header.code, header.bits) == (_BFLOAT, 16)
        if self.is_bfloat:
            header.code = _UINT
        if self._stream is not None:
            header.device_type, header.device_id = CPU_DEVICE
        return capsule


def device_of(producer: Any) -> tuple[int, int]:
    """The kind and number of a producer's device. One that cannot say is tried as on the host."""
    try:
        kind, number = producer.__dlpack_device__()
    except (AttributeError, BufferError, RuntimeError, ValueError):
        return CPU_DEVICE
    return int(kind), int(number)


def device_memory(producer: Any, stream: int) -> DeviceMemory:
    """A producer's memory on a device, which later work on `stream` may read."""
    array = array_from_dlpack(producer, stream)
    spec = TensorSpec(array.shape, dtype_from_numpy("from_dlpack", array.dtype))
    # No array is kept, since printing one would read the device's memory from the host.
    return DeviceMemory(
        array.ctypes.data * bool(array.size), array.strides, spec, root_buffer(array)
    )


def array_from_dlpack(producer: Any, stream: int | None = None) -> Array:
    """A view of a DLPack producer's memory, which is the host's unless there is a stream."""
    op, kind = "from_dlpack", type(producer).__name__
    if not hasattr(producer, "__dlpack__"):
        raise InvalidArgumentError(f"{op}: expected an array with __dlpack__, got {kind}")
    if hasattr(producer, "is_neg") and producer.is_neg():
        # PyTorch would export the stored values, without the negation that it has put off.
        raise InvalidArgumentError(f"{op}: the {kind} is lazily negated; call its resolve_neg()")
    source = _Relabelling(producer, stream)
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
