"""`TypedTensor`, assembled from its families of methods, and its host constructors."""

# Overloads on dtypes overlap only where a dtype is `Any`, and those give `Tensor`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeAlias, TypeVar, final, overload

import numpy as np

from . import dtypes
from .dlpack import IMPORTERS, array_from_dlpack, device_of
from .dtypes import DType, Scalar, check_dtype, dtype_from_numpy
from .errors import DTypeMismatchError, InvalidArgumentError, ShapeMismatchError
from .host_buffers import array_from_bytes, host_memory
from .operators import refuse_operators
from .ops.activations import ActivationOps
from .ops.arithmetic import ArithmeticOps
from .ops.complex_parts import ComplexOps
from .ops.conversion import ConversionOps
from .ops.convolution import ConvolutionOps
from .ops.creation import requested_spec
from .ops.diagonals import DiagonalOps
from .ops.dispatch import refuse_short_calls, tensor_argument
from .ops.host import HostAccess, host_array
from .ops.indexing import IndexingOps
from .ops.logic import LogicOps
from .ops.masking import MaskOps
from .ops.math import MathOps
from .ops.movement import MovementOps
from .ops.normalization import NormalizationOps
from .ops.ordering import OrderingOps
from .ops.products import ProductOps
from .ops.reductions import ReductionOps
from .ops.searching import SearchOps
from .ops.shape import ShapeOps
from .ops.windows import WindowOps
from .spec import TensorSpec
from .tensor_base import HOST, T, TensorBase, Trace, U
from .values import Array, data_array, scalar_array

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from typing_extensions import Buffer

    class _NoScalar(np.generic): ...

    class _Unknown(np.generic):
        """Only an array whose dtype is `Any` matches this."""


_NumPy = TypeVar("_NumPy", bound=np.generic)
# Given one expected type, mypy bends a call such as np.zeros(2, np.int8) to fit the first overload.
# The second member, which nothing has, makes it infer the argument on its own.
_ArrayOf: TypeAlias = "NDArray[_NumPy] | NDArray[_NoScalar]"
_Data: TypeAlias = "Iterable[complex | np.generic]"
_Rows: TypeAlias = "complex | np.generic | Sequence[_Rows] | NDArray[np.generic]"


@final
class TypedTensor(
    ActivationOps[T],
    ArithmeticOps[T],
    ComplexOps[T],
    ConversionOps[T],
    ConvolutionOps[T],
    DiagonalOps[T],
    HostAccess[T],
    IndexingOps[T],
    LogicOps[T],
    MaskOps[T],
    MathOps[T],
    MovementOps[T],
    NormalizationOps[T],
    OrderingOps[T],
    ProductOps[T],
    ReductionOps[T],
    SearchOps[T],
    ShapeOps[T],
    WindowOps[T],
    Generic[T],
):
    """An immutable column-major tensor of dtype `T`. Every op takes a session last."""

    __slots__ = ("__weakref__",)

    def __init__(self, *arguments: object, **options: object) -> None:
        raise InvalidArgumentError(
            "TypedTensor: make one with from_list, from_vec_col_major, from_numpy or scalar"
        )

    @staticmethod
    def from_vec_col_major(
        shape: int | Sequence[int], data: _Data, dtype: type[U]
    ) -> TypedTensor[U]:
        """A host tensor from flat data in which axis 0 varies fastest.

        For a matrix of m rows, x[i, j] = data[i + m j].

        >>> tn.TypedTensor.from_vec_col_major((2, 3), range(6), tn.int64).to_list()
        [[0, 2, 4], [1, 3, 5]]
        """
        return _from_flat("from_vec_col_major", shape, data, dtype, "F")

    @staticmethod
    def from_vec_row_major(
        shape: int | Sequence[int], data: _Data, dtype: type[U]
    ) -> TypedTensor[U]:
        """A host tensor from flat data in which the last axis varies fastest.

        For a matrix of n columns, x[i, j] = data[n i + j].

        >>> tn.TypedTensor.from_vec_row_major((2, 3), range(6), tn.int64).to_list()
        [[0, 1, 2], [3, 4, 5]]
        """
        return _from_flat("from_vec_row_major", shape, data, dtype, "C")

    @staticmethod
    def from_list(rows: _Rows, dtype: type[U]) -> TypedTensor[U]:
        """A host tensor whose element `(i, j, ...)` is `rows[i][j]...`."""
        check_dtype("from_list", dtype)
        with host_memory("from_list"):
            return host_tensor(data_array("from_list", rows, dtype), dtype)

    @staticmethod
    def scalar(value: complex | np.generic, dtype: type[U]) -> TypedTensor[U]:
        """A rank-0 host tensor."""
        check_dtype("scalar", dtype)
        return host_tensor(scalar_array("scalar", value, dtype), dtype)

    @overload
    @staticmethod
    def from_numpy(array: _ArrayOf[_Unknown], *, copy: bool = True) -> Tensor: ...
    @overload
    @staticmethod
    def from_numpy(
        array: _ArrayOf[np.bool_], *, copy: bool = True
    ) -> TypedTensor[dtypes.bool_]: ...
    @overload
    @staticmethod
    def from_numpy(array: _ArrayOf[np.int8], *, copy: bool = True) -> TypedTensor[dtypes.int8]: ...
    @overload
    @staticmethod
    def from_numpy(
        array: _ArrayOf[np.int16], *, copy: bool = True
    ) -> TypedTensor[dtypes.int16]: ...
    @overload
    @staticmethod
    def from_numpy(
        array: _ArrayOf[np.int32], *, copy: bool = True
    ) -> TypedTensor[dtypes.int32]: ...
    @overload
    @staticmethod
    def from_numpy(
        array: _ArrayOf[np.int64], *, copy: bool = True
    ) -> TypedTensor[dtypes.int64]: ...
    @overload
    @staticmethod
    def from_numpy(
        array: _ArrayOf[np.uint8], *, copy: bool = True
    ) -> TypedTensor[dtypes.uint8]: ...
    @overload
    @staticmethod
    def from_numpy(
        array: _ArrayOf[np.uint16], *, copy: bool = True
    ) -> TypedTensor[dtypes.uint16]: ...
    @overload
    @staticmethod
    def from_numpy(
        array: _ArrayOf[np.uint32], *, copy: bool = True
    ) -> TypedTensor[dtypes.uint32]: ...
    @overload
    @staticmethod
    def from_numpy(
        array: _ArrayOf[np.uint64], *, copy: bool = True
    ) -> TypedTensor[dtypes.uint64]: ...
    @overload
    @staticmethod
    def from_numpy(
        array: _ArrayOf[np.float16], *, copy: bool = True
    ) -> TypedTensor[dtypes.float16]: ...
    @overload
    @staticmethod
    def from_numpy(
        array: _ArrayOf[np.float32], *, copy: bool = True
    ) -> TypedTensor[dtypes.float32]: ...
    @overload
    @staticmethod
    def from_numpy(
        array: _ArrayOf[np.float64], *, copy: bool = True
    ) -> TypedTensor[dtypes.float64]: ...
    @overload
    @staticmethod
    def from_numpy(
        array: _ArrayOf[np.complex64], *, copy: bool = True
    ) -> TypedTensor[dtypes.complex64]: ...
    @overload
    @staticmethod
    def from_numpy(
        array: _ArrayOf[np.complex128], *, copy: bool = True
    ) -> TypedTensor[dtypes.complex128]: ...
    @overload
    @staticmethod
    def from_numpy(array: NDArray[np.generic], *, copy: bool = True) -> Tensor: ...
    @staticmethod
    def from_numpy(array: Array, *, copy: bool = True) -> Tensor:
        """A host tensor with the same value at each index, whatever the array's layout.

        With `copy=False` the tensor shares the array's memory, and sees later writes to it.
        """
        if not isinstance(array, np.ndarray | np.generic):
            raise InvalidArgumentError(
                f"from_numpy: expected a NumPy array, got {type(array).__name__}; "
                "use from_list or from_dlpack"
            )
        if hasattr(array, "mask") and np.ma.is_masked(array):
            raise InvalidArgumentError("from_numpy: tensors have no mask; pass array.filled(value)")
        dtype = dtype_from_numpy("from_numpy", array.dtype)
        if copy:
            with host_memory("from_numpy"):
                return host_tensor(np.array(array, dtype.numpy, order="F"), dtype)
        if not array.dtype.isnative:
            raise InvalidArgumentError("from_numpy: swapping the byte order needs copy=True")
        return host_tensor(np.asarray(array).view(dtype.numpy), dtype)

    @staticmethod
    def from_bytes(
        data: Buffer,
        shape: int | Sequence[int],
        dtype: type[U],
        *,
        offset: int = 0,
        order: Literal["F", "C"] = "F",
    ) -> TypedTensor[U]:
        """A host tensor copied from little-endian bytes that begin `offset` bytes into `data`."""
        spec = requested_spec("from_bytes", shape, dtype)
        return host_tensor(array_from_bytes(data, spec, offset, order), dtype)

    @staticmethod
    def from_dlpack(obj: object, *, copy: bool = True) -> Tensor:
        """A tensor from a DLPack producer such as a PyTorch array, on the host or on its GPU."""
        kind, number = device_of(obj)
        if kind in IMPORTERS:
            return IMPORTERS[kind](obj, number, copy)
        if isinstance(obj, TensorBase):
            return TypedTensor.from_numpy(host_array("from_dlpack", obj), copy=copy)
        return TypedTensor.from_numpy(array_from_dlpack(obj), copy=copy)

    def as_typed(self, dtype: type[U]) -> TypedTensor[U]:
        """This tensor with its static type narrowed. The dtype is checked; nothing is copied."""
        if not (isinstance(dtype, type) and issubclass(dtype, Scalar)):
            check_dtype("as_typed", dtype)
        if not issubclass(self._spec.dtype, dtype):
            raise DTypeMismatchError(
                f"as_typed: the tensor holds {self.dtype}, not {dtype}; `cast` converts values"
            )
        narrowed: Tensor = self
        return narrowed

    def with_name(self, name: str | None) -> TypedTensor[T]:
        """The same data under a label, which `repr` and `summary` show."""
        if not isinstance(name, str | None):
            raise InvalidArgumentError(f"with_name: the name must be a string, got {name!r}")
        named = wrap_storage(self._data, self._spec, self._owner)
        named._name = name
        return named

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickle, (self.to_bytes(), self.shape, self._spec.dtype.__name__, self.name)

    def __copy__(self) -> TypedTensor[T]:
        return self

    def __deepcopy__(self, memo: object) -> TypedTensor[T]:
        return self


refuse_operators(TypedTensor)
for _family in TypedTensor.__bases__:
    refuse_short_calls(_family)

Tensor: TypeAlias = TypedTensor[Any]
"""A tensor whose dtype is known only at run time. `as_typed` narrows it."""

_new = object.__new__


def wrap_storage(storage: object, spec: TensorSpec, device: str | Trace) -> Tensor:
    """A tensor around a backend's storage, which nothing may change afterwards.

    On the device `"cpu"` the storage is a NumPy array with the spec's shape and dtype.
    """
    tensor: Tensor = _new(TypedTensor)
    tensor._data = storage
    tensor._spec = spec
    tensor._owner = device
    return tensor


def storage_of(x: TensorBase[Scalar]) -> object:
    """The storage that `wrap_storage` was given, to be read and never written."""
    return tensor_argument("storage_of", x)._data


def host_tensor(array: Array, dtype: DType) -> Tensor:
    """A host tensor that takes over `array`."""
    return wrap_storage(array, TensorSpec(array.shape, dtype), HOST)


def _from_flat(
    op: str, shape: int | Sequence[int], data: _Data, dtype: DType, order: Literal["F", "C"]
) -> Tensor:
    spec = requested_spec(op, shape, dtype)
    with host_memory(op):
        flat = data_array(op, data, dtype)
        if flat.shape != (spec.size,):
            raise ShapeMismatchError(
                f"{op}: shape {spec.shape} needs {spec.size} values in a flat sequence, "
                f"got data of shape {flat.shape}"
            )
        return host_tensor(np.asarray(flat.reshape(spec.shape, order=order), order="F"), dtype)


def _unpickle(data: bytes, shape: Sequence[int], dtype: str, name: str | None) -> Tensor:
    # Stored pickles name this function and its arguments, so neither may change.
    return TypedTensor.from_bytes(data, shape, getattr(dtypes, dtype)).with_name(name)
