"""Dtypes: classes that serve both as `TypedTensor`'s type parameter and as run-time values."""

from __future__ import annotations

from typing import ClassVar, Generic, TypeAlias, TypeVar, final

import ml_dtypes
import numpy as np

from .errors import InvalidArgumentError, UnsupportedDTypeError

_NumPy_co = TypeVar("_NumPy_co", bound=np.generic, covariant=True)
_Part_co = TypeVar("_Part_co", bound="Scalar", covariant=True)
_Python_co = TypeVar("_Python_co", covariant=True)


class StoredAs(Generic[_NumPy_co]):
    """Tells a type checker which NumPy scalar type holds a dtype."""


class ReadAs(Generic[_Python_co]):
    """Tells a type checker which Python type `item` gives for a dtype."""


class _DTypeClass(type):
    def __repr__(cls) -> str:
        return cls.__name__

    @property
    def dtype(cls) -> np.dtype[np.generic]:
        # NumPy looks here, and takes any other class to mean `object`.
        stored: np.dtype[np.generic] = cls.numpy  # type: ignore[attr-defined]
        return stored


class Scalar(metaclass=_DTypeClass):
    """Any dtype."""

    numpy: ClassVar[np.dtype[np.generic]]
    """The NumPy dtype of host data."""
    itemsize: ClassVar[int]
    """Bytes per element."""

    def __init_subclass__(cls, stored_as: type | None = None) -> None:
        if stored_as is not None:
            cls.numpy = np.dtype(stored_as)
            cls.itemsize = cls.numpy.itemsize


class Number(Scalar):
    """Any dtype but `bool_`."""


class Real(Number):
    """Integers and floats: the numbers that have an order."""


class Inexact(Number):
    """Floats and complex numbers."""


class Integer(Real, ReadAs[int]):
    """Signed and unsigned integers."""


class Floating(Real, Inexact, ReadAs[float]):
    """Real floats, the half types included."""


class Complex(Inexact, ReadAs[complex]):
    """Complex numbers."""


class MadeOf(Complex, Generic[_Part_co]):
    """Tells a type checker which dtype the parts of a complex dtype have."""


@final
class bool_(Scalar, StoredAs[np.bool_], ReadAs[bool], stored_as=np.bool_):
    """True or false, in one byte."""


@final
class int8(Integer, StoredAs[np.int8], stored_as=np.int8):
    """Signed 8-bit integer."""


@final
class int16(Integer, StoredAs[np.int16], stored_as=np.int16):
    """Signed 16-bit integer."""


@final
class int32(Integer, StoredAs[np.int32], stored_as=np.int32):
    """Signed 32-bit integer."""


@final
class int64(Integer, StoredAs[np.int64], stored_as=np.int64):
    """Signed 64-bit integer."""


@final
class uint8(Integer, StoredAs[np.uint8], stored_as=np.uint8):
    """Unsigned 8-bit integer."""


@final
class uint16(Integer, StoredAs[np.uint16], stored_as=np.uint16):
    """Unsigned 16-bit integer."""


@final
class uint32(Integer, StoredAs[np.uint32], stored_as=np.uint32):
    """Unsigned 32-bit integer."""


@final
class uint64(Integer, StoredAs[np.uint64], stored_as=np.uint64):
    """Unsigned 64-bit integer."""


@final
class float16(Floating, StoredAs[np.float16], stored_as=np.float16):
    """IEEE half precision. Ops compute and accumulate in float32."""


@final
class bfloat16(Floating, StoredAs[np.generic], stored_as=ml_dtypes.bfloat16):
    """The upper half of a float32. Ops compute and accumulate in float32."""


@final
class float32(Floating, StoredAs[np.float32], stored_as=np.float32):
    """IEEE single precision."""


@final
class float64(Floating, StoredAs[np.float64], stored_as=np.float64):
    """IEEE double precision."""


@final
class complex64(MadeOf[float32], StoredAs[np.complex64], stored_as=np.complex64):
    """A pair of float32."""


@final
class complex128(MadeOf[float64], StoredAs[np.complex128], stored_as=np.complex128):
    """A pair of float64."""


DType: TypeAlias = type[Scalar]
"""Any dtype as a value, such as `tn.float32`."""
Kinds: TypeAlias = DType | tuple[DType, ...]

SIGNED: tuple[DType, ...] = (int8, int16, int32, int64)
UNSIGNED: tuple[DType, ...] = (uint8, uint16, uint32, uint64)
HALVES: tuple[DType, ...] = (float16, bfloat16)
_FULL: tuple[DType, ...] = (float32, float64, complex64, complex128)
DTYPES: tuple[DType, ...] = (bool_, *SIGNED, *UNSIGNED, *HALVES, *_FULL)

_BY_NUMPY = {dtype.numpy: dtype for dtype in DTYPES}
_REAL_PART: dict[DType, DType] = {complex64: float32, complex128: float64}
_KIND_WORDS: dict[DType, str] = {
    Number: "numeric",
    Real: "integer or float",
    Inexact: "float or complex",
    Integer: "integer",
    Floating: "float",
    Complex: "complex",
}


def real_dtype(dtype: DType) -> DType:
    """The dtype of the real part."""
    return _REAL_PART.get(dtype, dtype)


def compute_dtype(dtype: DType) -> DType:
    """The dtype that arithmetic runs in: float32 for the half types, otherwise the same."""
    return float32 if dtype in HALVES else dtype


def integer_range(dtype: DType) -> tuple[int, int]:
    """The least and greatest value of an integer or bool dtype."""
    bits = 1 if dtype is bool_ else 8 * dtype.itemsize
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if dtype in SIGNED else (0, (1 << bits) - 1)


def dtype_from_numpy(op: str, dtype: np.dtype[np.generic]) -> DType:
    """The dtype that holds a NumPy dtype of either byte order."""
    found = _BY_NUMPY.get(dtype if dtype.isnative else dtype.newbyteorder("="))
    if found is None:
        raise UnsupportedDTypeError(
            f"{op}: NumPy's {dtype} has no tenferro dtype; convert the array with astype"
        )
    return found


def check_dtype(op: str, dtype: object) -> None:
    """Refuse anything that is not one of the concrete dtypes."""
    if not isinstance(dtype, _DTypeClass) or dtype not in DTYPES:
        raise InvalidArgumentError(
            f"{op}: expected a concrete tenferro dtype such as tenferro.float64, got {dtype!r}"
        )


def require_kind(op: str, dtype: DType, kinds: Kinds) -> None:
    """Refuse a dtype for which `op` has no meaning."""
    if not issubclass(dtype, kinds):
        listed = kinds if isinstance(kinds, tuple) else (kinds,)
        wanted = " or ".join(_KIND_WORDS.get(kind, kind.__name__) for kind in listed)
        fix = "take `real` or `abs`" if issubclass(dtype, Complex) else "`cast` it"
        raise UnsupportedDTypeError(f"{op}: needs {wanted} input, got {dtype}; {fix} first")
