"""Python's operators, conversions and subscripts on an `EagerTensor`."""

# Overloads on dtypes overlap only where a dtype is `Any`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from collections.abc import Iterator, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Self, TypeAlias, overload

import numpy as np

from tenferro_typed.dtypes import Complex, Integer, MadeOf, Number, Real, bool_
from tenferro_typed.errors import (
    RankMismatchError,
    ShapeMismatchError,
    TenferroError,
    UnsupportedDTypeError,
)
from tenferro_typed.ops.dispatch import operand, rename
from tenferro_typed.primitive import Preset
from tenferro_typed.primitives.products import DotGeneralConfig, dot_general
from tenferro_typed.tensor import TypedTensor
from tenferro_typed.tensor_base import T_co, TensorBase, U

from . import subscripts
from .base import (
    BitsEager,
    EagerBase,
    InexactEager,
    IntegerEager,
    NumberEager,
    OrderedEager,
    RealEager,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .tensor import EagerTensor

    _Places: TypeAlias = (
        EagerBase[Integer | bool_] | TensorBase[Integer | bool_] | NDArray[np.integer | np.bool_]
    )
    _Lists: TypeAlias = Sequence["int | _Lists"]
    _Entry: TypeAlias = int | np.integer | slice | EllipsisType | _Lists | _Places | None
    Key: TypeAlias = _Entry | tuple[_Entry, ...]

# Small products are all overhead, so those of vectors and matrices are worked out once.
_UNBATCHED = {
    (lhs, rhs): Preset([("config", DotGeneralConfig((lhs - 1,), (0,))), ("conj", (False, False))])
    for lhs in (1, 2)
    for rhs in (1, 2)
}


def refuse_integers(op: str, x: EagerBase[Any]) -> None:
    """Python's `/` gives a float, and nothing here is promoted."""
    if issubclass(x._tensor._spec[1], Integer):
        raise UnsupportedDTypeError(
            f"{op}: {x.dtype} tensors have no true division; "
            "`cast` to a float dtype, or use // to round down or `div` to round toward zero"
        )


def key_of(op: str, x: EagerBase[Any], key: object) -> tuple[Any, ...]:
    """A subscript as a tuple, with no `EagerTensor` left in it."""
    return tuple(x._indices(op, key if isinstance(key, tuple) else (key,)))


class Operators(EagerBase[T_co]):
    """The operators of `EagerTensor`. A Python number may stand on either side."""

    __slots__ = ()
    # NumPy then leaves `np.float64(2) * x` to `__rmul__`, and does not drop the gradient.
    __array_ufunc__ = None

    def __add__(self: NumberEager, rhs: NumberEager | complex) -> NumberEager:
        return self._like(self._tensor.add(self._operand("add", rhs), self._tape))

    def __sub__(self: NumberEager, rhs: NumberEager | complex) -> NumberEager:
        return self._like(self._tensor.sub(self._operand("sub", rhs), self._tape))

    def __mul__(self: NumberEager, rhs: NumberEager | complex) -> NumberEager:
        return self._like(self._tensor.mul(self._operand("mul", rhs), self._tape))

    def __truediv__(self: InexactEager, rhs: InexactEager | complex) -> InexactEager:
        refuse_integers("/", self)
        return self._like(self._tensor.div(self._operand("div", rhs), self._tape))

    def __floordiv__(self: RealEager, rhs: RealEager | float) -> RealEager:
        return self._like(self._tensor.floor_div(self._operand("floor_div", rhs), self._tape))

    def __mod__(self: RealEager, rhs: RealEager | float) -> RealEager:
        return self._like(self._tensor.mod(self._operand("mod", rhs), self._tape))

    def __pow__(self: NumberEager, rhs: NumberEager | complex) -> NumberEager:
        return self._like(self._tensor.pow(self._operand("pow", rhs), self._tape))

    def __matmul__(self: NumberEager, rhs: NumberEager) -> NumberEager:
        x, y = self._tensor, self._operand("batch_matmul", rhs)
        ranks = len(x._spec[0]), len(y._spec[0]) if type(y) is TypedTensor else 0
        if (params := _UNBATCHED.get(ranks)) is None:
            return self._like(x.batch_matmul(y, self._tape))
        try:
            return self._like(self._tape._binary(dot_general, x, y, params))
        except TenferroError as error:
            rename(error, "batch_matmul")
            raise

    def __radd__(self: NumberEager, lhs: complex) -> NumberEager:
        return self._like(self._tensor.add(lhs, self._tape))

    def __rsub__(self: NumberEager, lhs: complex) -> NumberEager:
        return self._like(_left("sub", lhs, self).sub(self._current(), self._tape))

    def __rmul__(self: NumberEager, lhs: complex) -> NumberEager:
        return self._like(self._tensor.mul(lhs, self._tape))

    def __rtruediv__(self: InexactEager, lhs: complex) -> InexactEager:
        refuse_integers("/", self)
        return self._like(_left("div", lhs, self).div(self._current(), self._tape))

    def __rfloordiv__(self: RealEager, lhs: float) -> RealEager:
        return self._like(_left("floor_div", lhs, self).floor_div(self._current(), self._tape))

    def __rmod__(self: RealEager, lhs: float) -> RealEager:
        return self._like(_left("mod", lhs, self).mod(self._current(), self._tape))

    def __rpow__(self: NumberEager, lhs: complex) -> NumberEager:
        return self._like(_left("pow", lhs, self).pow(self._current(), self._tape))

    def __neg__(self: NumberEager) -> NumberEager:
        return self._like(self._tensor.neg(self._tape))

    def __pos__(self: NumberEager) -> NumberEager:
        return self._like(self._tensor.contiguous(self._tape))

    @overload
    def __abs__(self: EagerBase[MadeOf[U]]) -> EagerTensor[U]: ...
    @overload
    def __abs__(self: RealEager) -> RealEager: ...
    @overload
    def __abs__(self: EagerBase[Number]) -> EagerTensor[Any]: ...
    def __abs__(self: Any) -> Any:
        return self._like(self._tensor.abs(self._tape))

    def __and__(self: BitsEager, rhs: BitsEager | int) -> BitsEager:
        other = self._operand("bitwise_and", rhs)
        return self._like(self._tensor.bitwise_and(other, self._tape))

    def __or__(self: BitsEager, rhs: BitsEager | int) -> BitsEager:
        other = self._operand("bitwise_or", rhs)
        return self._like(self._tensor.bitwise_or(other, self._tape))

    def __xor__(self: BitsEager, rhs: BitsEager | int) -> BitsEager:
        other = self._operand("bitwise_xor", rhs)
        return self._like(self._tensor.bitwise_xor(other, self._tape))

    def __rand__(self: BitsEager, lhs: int) -> BitsEager:
        return self._like(self._tensor.bitwise_and(lhs, self._tape))

    def __ror__(self: BitsEager, lhs: int) -> BitsEager:
        return self._like(self._tensor.bitwise_or(lhs, self._tape))

    def __rxor__(self: BitsEager, lhs: int) -> BitsEager:
        return self._like(self._tensor.bitwise_xor(lhs, self._tape))

    def __invert__(self: BitsEager) -> BitsEager:
        return self._like(self._tensor.bitwise_not(self._tape))

    def __lshift__(self: IntegerEager, rhs: IntegerEager | int) -> IntegerEager:
        return self._like(self._tensor.shift_left(self._operand("shift_left", rhs), self._tape))

    def __rshift__(self: IntegerEager, rhs: IntegerEager | int) -> IntegerEager:
        other = self._operand("shift_right", rhs)
        return self._like(self._tensor.shift_right(other, self._tape))

    def __rlshift__(self: IntegerEager, lhs: int) -> IntegerEager:
        return self._like(_left("shift_left", lhs, self).shift_left(self._current(), self._tape))

    def __rrshift__(self: IntegerEager, lhs: int) -> IntegerEager:
        return self._like(_left("shift_right", lhs, self).shift_right(self._current(), self._tape))

    def __eq__(self, rhs: Self | complex) -> EagerTensor[bool_]:  # type: ignore[override]
        if not _is_numeric(rhs):
            return NotImplemented
        return self._wrap(self._tensor.eq(self._operand("eq", rhs), self._tape))

    def __ne__(self, rhs: Self | complex) -> EagerTensor[bool_]:  # type: ignore[override]
        if not _is_numeric(rhs):
            return NotImplemented
        return self._wrap(self._tensor.ne(self._operand("ne", rhs), self._tape))

    def __hash__(self) -> int:
        return id(self)

    def __lt__(self: OrderedEager, rhs: OrderedEager | float) -> EagerTensor[bool_]:
        return self._wrap(self._tensor.lt(self._operand("lt", rhs), self._tape))

    def __le__(self: OrderedEager, rhs: OrderedEager | float) -> EagerTensor[bool_]:
        return self._wrap(self._tensor.le(self._operand("le", rhs), self._tape))

    def __gt__(self: OrderedEager, rhs: OrderedEager | float) -> EagerTensor[bool_]:
        return self._wrap(self._tensor.gt(self._operand("gt", rhs), self._tape))

    def __ge__(self: OrderedEager, rhs: OrderedEager | float) -> EagerTensor[bool_]:
        return self._wrap(self._tensor.ge(self._operand("ge", rhs), self._tape))

    def __bool__(self) -> bool:
        return bool(_number("bool", self))

    def __int__(self: EagerBase[Real | bool_]) -> int:
        return int(_number("int", self))

    def __float__(self: EagerBase[Real | bool_]) -> float:
        return float(_number("float", self))

    def __complex__(self) -> complex:
        return complex(_number("complex", self))

    def __format__(self, style: str) -> str:
        return format(_number("format", self), style) if style else str(self)

    def __len__(self) -> int:
        if not self.shape:
            raise _NoLength(f"len: a {self.spec} tensor has no axis; read it with item()")
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Key) -> Self:
        places = key_of("x[...]", self, key)
        return self._like(subscripts.read(self._current(), places, self._tape))

    @property
    def T(self) -> Self:
        """This tensor with its axes in reverse order."""
        return self._like(self._tensor.transpose(range(self.ndim)[::-1], self._tape))


class _NoLength(RankMismatchError, TypeError):
    """Python and NumPy take a `TypeError` from `len` to mean that an object is no sequence."""


def _left(op: str, lhs: object, x: EagerBase[Any]) -> Any:
    """The left operand of a reflected operator, as a tensor."""
    return operand(op, lhs, x.dtype, x._tape)


def _is_numeric(value: object) -> bool:
    return isinstance(value, int | float | complex) or hasattr(value, "__array__")


def _number(op: str, x: EagerBase[Any]) -> Any:
    if x.size != 1:
        raise ShapeMismatchError(
            f"{op}: needs exactly one element, got shape {x.shape}; "
            "reduce first, as with reduce_all or reduce_any"
        )
    if op in ("int", "float") and issubclass(x.dtype, Complex):
        raise UnsupportedDTypeError(f"{op}: the tensor holds {x.dtype}; take `real` or `abs` first")
    return x._item()
