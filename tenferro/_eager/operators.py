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
from tenferro_typed.ops.dispatch import binary, operand, rename
from tenferro_typed.primitive import Preset, Primitive
from tenferro_typed.primitives import elementwise
from tenferro_typed.primitives.products import DotGeneralConfig, dot_general
from tenferro_typed.tensor import TypedTensor
from tenferro_typed.tensor_base import T_co, TensorBase, U

from . import subscripts
from .base import (
    AnyEager,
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
        return _binary(elementwise.add, self, rhs)

    def __sub__(self: NumberEager, rhs: NumberEager | complex) -> NumberEager:
        return _binary(elementwise.sub, self, rhs)

    def __mul__(self: NumberEager, rhs: NumberEager | complex) -> NumberEager:
        return _binary(elementwise.mul, self, rhs)

    def __truediv__(self: InexactEager, rhs: InexactEager | complex) -> InexactEager:
        refuse_integers("/", self)
        return _binary(elementwise.div, self, rhs)

    def __floordiv__(self: RealEager, rhs: RealEager | float) -> RealEager:
        return _method("floor_div", self, rhs)

    def __mod__(self: RealEager, rhs: RealEager | float) -> RealEager:
        return _method("mod", self, rhs)

    def __pow__(self: NumberEager, rhs: NumberEager | complex) -> NumberEager:
        return _binary(elementwise.pow, self, rhs)

    def __matmul__(self: NumberEager, rhs: NumberEager) -> NumberEager:
        if getattr(rhs, "_tape", None) is not self._tape:
            self = self._joined("batch_matmul", rhs)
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
        return _binary(elementwise.add, self, lhs)

    def __rsub__(self: NumberEager, lhs: complex) -> NumberEager:
        return self._like(_left("sub", lhs, self).sub(self._current(), self._tape))

    def __rmul__(self: NumberEager, lhs: complex) -> NumberEager:
        return _binary(elementwise.mul, self, lhs)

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
        return _method("bitwise_and", self, rhs)

    def __or__(self: BitsEager, rhs: BitsEager | int) -> BitsEager:
        return _method("bitwise_or", self, rhs)

    def __xor__(self: BitsEager, rhs: BitsEager | int) -> BitsEager:
        return _method("bitwise_xor", self, rhs)

    def __rand__(self: BitsEager, lhs: int) -> BitsEager:
        return self._like(self._tensor.bitwise_and(lhs, self._tape))

    def __ror__(self: BitsEager, lhs: int) -> BitsEager:
        return self._like(self._tensor.bitwise_or(lhs, self._tape))

    def __rxor__(self: BitsEager, lhs: int) -> BitsEager:
        return self._like(self._tensor.bitwise_xor(lhs, self._tape))

    def __invert__(self: BitsEager) -> BitsEager:
        return self._like(self._tensor.bitwise_not(self._tape))

    def __lshift__(self: IntegerEager, rhs: IntegerEager | int) -> IntegerEager:
        return _method("shift_left", self, rhs)

    def __rshift__(self: IntegerEager, rhs: IntegerEager | int) -> IntegerEager:
        return _method("shift_right", self, rhs)

    def __rlshift__(self: IntegerEager, lhs: int) -> IntegerEager:
        return self._like(_left("shift_left", lhs, self).shift_left(self._current(), self._tape))

    def __rrshift__(self: IntegerEager, lhs: int) -> IntegerEager:
        return self._like(_left("shift_right", lhs, self).shift_right(self._current(), self._tape))

    def __eq__(self, rhs: Self | complex) -> EagerTensor[bool_]:  # type: ignore[override]
        if not _is_numeric(rhs):
            return NotImplemented
        return _compared("eq", self, rhs)

    def __ne__(self, rhs: Self | complex) -> EagerTensor[bool_]:  # type: ignore[override]
        if not _is_numeric(rhs):
            return NotImplemented
        return _compared("ne", self, rhs)

    def __hash__(self) -> int:
        return id(self)

    def __lt__(self: OrderedEager, rhs: OrderedEager | float) -> EagerTensor[bool_]:
        return _compared("lt", self, rhs)

    def __le__(self: OrderedEager, rhs: OrderedEager | float) -> EagerTensor[bool_]:
        return _compared("le", self, rhs)

    def __gt__(self: OrderedEager, rhs: OrderedEager | float) -> EagerTensor[bool_]:
        return _compared("gt", self, rhs)

    def __ge__(self: OrderedEager, rhs: OrderedEager | float) -> EagerTensor[bool_]:
        return _compared("ge", self, rhs)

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
            raise NoLength(f"len: a {self.spec} tensor has no axis; read it with item()")
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Key) -> Self:
        self = self._joined("x[...]", key)
        places = key_of("x[...]", self, key)
        return self._like(subscripts.read(self._current(), places, self._tape))

    @property
    def T(self) -> Self:
        """This tensor with its axes in reverse order."""
        return self._like(self._tensor.transpose(range(self.ndim)[::-1], self._tape))


class NoLength(RankMismatchError, TypeError):
    """Python and NumPy take a `TypeError` from `len` to mean that an object is no sequence."""


def _method(op: str, x: AnyEager, rhs: object) -> AnyEager:
    x = x._joined(op, rhs)
    return x._like(getattr(x._tensor, op)(x._operand(op, rhs), x._tape))


def _compared(op: str, x: Any, rhs: object) -> EagerTensor[bool_]:
    mask: EagerTensor[bool_] = _method(op, x, rhs)
    return mask


def _binary(primitive: Primitive, x: AnyEager, rhs: Any) -> AnyEager:
    """`_method` for an op that is one primitive. Such ops are most of a formula."""
    tape, tensor = x._tape, x._tensor
    if type(tensor) is TypedTensor:
        if type(rhs) is float or type(rhs) is int:
            return x._like(binary(primitive, tensor, rhs, tape))
        if type(rhs) is type(x) and rhs._tape is tape and type(rhs._tensor) is TypedTensor:
            return x._like(tape._binary(primitive, tensor, rhs._tensor))
    return _method(primitive.name, x, rhs)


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
