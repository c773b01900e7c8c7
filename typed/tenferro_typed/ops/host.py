"""Reading a host tensor from Python, NumPy and DLPack."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias, TypeVar, overload

import numpy as np

from ..dlpack import CPU_DEVICE, DeviceStorage, export_capsule
from ..dtypes import ReadAs, Scalar, StoredAs
from ..errors import IndexOutOfBoundsError, InvalidArgumentError, ShapeMismatchError
from ..host_buffers import column_major_copy, frozen, host_memory
from ..printing import tensor_repr, tensor_summary
from ..spec import per_axis
from ..tensor_base import HOST, T, TensorBase, Trace, misplaced
from ..values import Array

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray
    from typing_extensions import CapsuleType

_Python = TypeVar("_Python")
_NumPy = TypeVar("_NumPy", bound=np.generic)
_Nested: TypeAlias = "_Python | list[_Nested[_Python]]"


def check_one_element(x: TensorBase[Scalar]) -> None:
    """Refuse a tensor that `item` cannot read as one number."""
    if x.size != 1:
        raise ShapeMismatchError(
            f"item: needs exactly one element, got shape {x.shape}; use get(index) or to_list()"
        )


def _check_readable(op: str, x: TensorBase[Scalar]) -> None:
    if isinstance(x._owner, Trace):
        x._owner.check_readable(op)


def device_storage(x: TensorBase[Scalar]) -> DeviceStorage | None:
    """The storage of a tensor that DLPack can describe where it lies, off the host."""
    return x._data if isinstance(x._owner, str) and isinstance(x._data, DeviceStorage) else None


def host_array(op: str, x: TensorBase[Scalar]) -> Array:
    """The storage of a tensor, which must be on the host. It must not be written."""
    if x._owner != HOST:
        _check_readable(op, x)
        raise misplaced(op, x, HOST)
    array: Array = x._data
    return array


class HostAccess(TensorBase[T]):
    """The methods of `TypedTensor` that read its data. None of them moves it off a device."""

    __slots__ = ()

    @overload
    def host_data(self: TensorBase[StoredAs[_NumPy]]) -> NDArray[_NumPy]: ...  # type: ignore[type-var]
    @overload
    def host_data(self) -> NDArray[np.generic]: ...
    def host_data(self: Any) -> Array:
        """The elements as a flat, read-only array, axis 0 fastest. Only a view is copied."""
        with host_memory("host_data"):
            return frozen(host_array("host_data", self).ravel("F"))

    @overload
    def to_numpy(self: TensorBase[StoredAs[_NumPy]]) -> NDArray[_NumPy]: ...  # type: ignore[type-var]
    @overload
    def to_numpy(self) -> NDArray[np.generic]: ...
    def to_numpy(self: Any) -> Array:
        """A new, writable array in Fortran order, with the same value at each index."""
        return column_major_copy("to_numpy", host_array("to_numpy", self))

    @overload
    def to_list(self: TensorBase[ReadAs[_Python]]) -> _Nested[_Python]: ...  # type: ignore[type-var]
    @overload
    def to_list(self) -> _Nested[complex]: ...
    def to_list(self: Any) -> Any:
        """Nested lists in which `rows[i][j]...` is element `(i, j, ...)`. Rank 0 gives a number."""
        return column_major_copy("to_list", host_array("to_list", self)).tolist()

    def to_bytes(self) -> bytes:
        """The elements as little-endian bytes, axis 0 fastest: the inverse of `from_bytes`."""
        with host_memory("to_bytes"):
            return host_array("to_bytes", self).ravel("F").view(np.uint8).tobytes()

    @overload
    def item(self: TensorBase[ReadAs[_Python]]) -> _Python: ...  # type: ignore[type-var]
    @overload
    def item(self) -> complex: ...
    def item(self: Any) -> Any:
        """The value of a one-element tensor as a Python number."""
        array = host_array("item", self)
        check_one_element(self)
        return array.item()

    @overload
    def get(self: TensorBase[ReadAs[_Python]], index: int | Sequence[int]) -> _Python: ...  # type: ignore[type-var]
    @overload
    def get(self, index: int | Sequence[int]) -> complex: ...
    def get(self: Any, index: int | Sequence[int]) -> Any:
        """One element as a Python number. `index` has an entry per axis, which may be negative."""
        array = host_array("get", self)
        place = per_axis("get", "index", index, array.shape)
        if not all(-extent <= i < extent for i, extent in zip(place, array.shape, strict=True)):
            raise IndexOutOfBoundsError(f"get: index {place} is outside shape {array.shape}")
        return array[place].item()

    def summary(self) -> str:
        """One line: the dtype, shape, device and size, and for host data its range and mean."""
        return tensor_summary(self)

    def __repr__(self) -> str:
        return tensor_repr(self)

    def __bool__(self) -> NoReturn:
        _check_readable("bool", self)
        raise InvalidArgumentError(
            f"bool: a {self._spec} tensor has no truth value; read one element with s.item(x), "
            "after reduce_all or reduce_any if there are several"
        )

    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> NDArray[np.generic]:
        """A copy for NumPy, or with `copy=False` a read-only view."""
        array = host_array("__array__", self)
        if copy is None or copy:
            with host_memory("__array__"):
                return np.array(array, dtype, order="F")
        if dtype is not None and np.dtype(dtype) != array.dtype:
            raise InvalidArgumentError(
                f"__array__: converting {self.dtype} to {np.dtype(dtype)} needs a copy"
            )
        view = array.view()
        view.flags.writeable = False
        return view

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> CapsuleType:
        """A compact copy for a DLPack consumer, or with `copy=False` the tensor's own memory.

        The default copies because consumers such as PyTorch write to read-only memory. On a GPU,
        later work on `stream` sees the values.
        """
        if storage := device_storage(self):
            return storage.export(self._spec, stream, max_version, dl_device, copy)
        array = host_array("__dlpack__", self)
        return export_capsule(array, stream, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        """DLPack's code for the kind of device, and its number."""
        if storage := device_storage(self):
            return storage.dlpack_device()
        host_array("__dlpack_device__", self)
        return CPU_DEVICE
