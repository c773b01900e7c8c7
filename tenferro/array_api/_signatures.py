"""The static types of the elementwise functions. One dtype is kept; a mix of them gives `Any`."""

# Overloads on dtypes overlap only where a dtype is `Any`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol, TypeVar, overload

from tenferro_typed.dtypes import Floating, Integer, MadeOf, Number, Real, Scalar, bool_, float64
from tenferro_typed.tensor_base import U

from ._base import AnyArray, ArrayBase, E, F, N, R

if TYPE_CHECKING:
    from ._array import Array

Bits = TypeVar("Bits", bound=Integer | bool_)
Whole = TypeVar("Whole", bound=Integer)
_Takes = TypeVar("_Takes", bound=Scalar, contravariant=True)


class OfNumbers(Protocol):
    """A function of any numbers."""

    def __call__(self, x: Array[N], /) -> Array[N]: ...


class OfInexact(Protocol):
    """A function of floats and complex numbers."""

    def __call__(self, x: Array[E], /) -> Array[E]: ...


class OfReals(Protocol):
    """A function of integers and floats."""

    def __call__(self, x: Array[R], /) -> Array[R]: ...


class OfBits(Protocol):
    """A function of integers and bools."""

    def __call__(self, x: Array[Bits], /) -> Array[Bits]: ...


class RealValued(Protocol):
    """A function that gives the dtype of a complex number's parts."""

    @overload
    def __call__(self, x: ArrayBase[MadeOf[U]], /) -> Array[U]: ...
    @overload
    def __call__(self, x: Array[R], /) -> Array[R]: ...
    @overload
    def __call__(self, x: ArrayBase[Number], /) -> Array[Any]: ...


class Predicate(Protocol[_Takes]):
    """A test of each element."""

    def __call__(self, x: ArrayBase[_Takes], /) -> Array[bool_]: ...


class Arithmetic(Protocol):
    """An op on two numbers."""

    @overload
    def __call__(self, x1: Array[N], x2: Array[N] | int, /) -> Array[N]: ...
    @overload
    def __call__(self, x1: Array[E], x2: float, /) -> Array[E]: ...
    @overload
    def __call__(self, x1: int, x2: Array[N], /) -> Array[N]: ...
    @overload
    def __call__(self, x1: float, x2: Array[E], /) -> Array[E]: ...
    @overload
    def __call__(self, x1: ArrayBase[Number], x2: AnyArray | complex, /) -> Array[Any]: ...
    @overload
    def __call__(self, x1: AnyArray | complex, x2: ArrayBase[Number], /) -> Array[Any]: ...


class Division(Protocol):
    """An op on two numbers that makes floats of integers."""

    @overload
    def __call__(self, x1: Array[E], x2: Array[E] | float, /) -> Array[E]: ...
    @overload
    def __call__(self, x1: float, x2: Array[E], /) -> Array[E]: ...
    @overload
    def __call__(
        self, x1: ArrayBase[Integer], x2: ArrayBase[Integer] | float, /
    ) -> Array[float64]: ...
    @overload
    def __call__(self, x1: ArrayBase[Number], x2: AnyArray | complex, /) -> Array[Any]: ...
    @overload
    def __call__(self, x1: AnyArray | complex, x2: ArrayBase[Number], /) -> Array[Any]: ...


class RealArithmetic(Protocol):
    """An op on two numbers that have an order."""

    @overload
    def __call__(self, x1: Array[R], x2: Array[R] | int, /) -> Array[R]: ...
    @overload
    def __call__(self, x1: Array[F], x2: float, /) -> Array[F]: ...
    @overload
    def __call__(self, x1: int, x2: Array[R], /) -> Array[R]: ...
    @overload
    def __call__(self, x1: float, x2: Array[F], /) -> Array[F]: ...
    @overload
    def __call__(self, x1: ArrayBase[Real], x2: ArrayBase[Real] | float, /) -> Array[Any]: ...
    @overload
    def __call__(self, x1: float, x2: ArrayBase[Real], /) -> Array[Any]: ...


class FloatArithmetic(Protocol):
    """An op on two floats."""

    @overload
    def __call__(self, x1: Array[F], x2: Array[F] | float, /) -> Array[F]: ...
    @overload
    def __call__(self, x1: float, x2: Array[F], /) -> Array[F]: ...
    @overload
    def __call__(self, x1: ArrayBase[Floating], x2: ArrayBase[Floating], /) -> Array[Any]: ...


class Bitwise(Protocol):
    """An op on the bits of two integers or bools."""

    @overload
    def __call__(self, x1: Array[Bits], x2: Array[Bits] | bool, /) -> Array[Bits]: ...
    @overload
    def __call__(self, x1: Array[Whole], x2: int, /) -> Array[Whole]: ...
    @overload
    def __call__(self, x1: bool, x2: Array[Bits], /) -> Array[Bits]: ...
    @overload
    def __call__(self, x1: int, x2: Array[Whole], /) -> Array[Whole]: ...
    @overload
    def __call__(self, x1: ArrayBase[Integer], x2: ArrayBase[Integer], /) -> Array[Any]: ...


class Logical(Protocol):
    """An op on two bools."""

    def __call__(self, x1: Array[bool_] | bool, x2: Array[bool_] | bool, /) -> Array[bool_]: ...


class Equality(Protocol):
    """A comparison of any two elements."""

    def __call__(self, x1: AnyArray | complex, x2: AnyArray | complex, /) -> Array[bool_]: ...


class Ordering(Protocol):
    """A comparison of two elements that have an order."""

    def __call__(
        self, x1: ArrayBase[Real | bool_] | float, x2: ArrayBase[Real | bool_] | float, /
    ) -> Array[bool_]: ...


class Product(Protocol):
    """A product of two arrays."""

    @overload
    def __call__(self, x1: Array[N], x2: Array[N], /) -> Array[N]: ...
    @overload
    def __call__(self, x1: ArrayBase[Number], x2: ArrayBase[Number], /) -> Array[Any]: ...
