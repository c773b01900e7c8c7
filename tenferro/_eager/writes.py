"""Writes in place. Each gives the tensor a new value, so nothing that shared the old changes."""

# An augmented operator takes what its plain form does, which mypy cannot see through `self` types.
# mypy: disable-error-code="misc"

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeVar, overload

import numpy as np

from tenferro_typed.dtypes import StoredAs
from tenferro_typed.errors import (
    InvalidArgumentError,
    SessionError,
    ShapeMismatchError,
    TenferroError,
)
from tenferro_typed.ops.dispatch import named, rename
from tenferro_typed.ops.host import host_array
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import T
from tenferro_typed.values import Array

from . import subscripts
from .base import BitsEager, EagerBase, InexactEager, IntegerEager, NumberEager, RealEager
from .loans import LentTensor
from .operators import key_of, refuse_integers

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .operators import Key

_NumPy = TypeVar("_NumPy", bound=np.generic)
_Eager = TypeVar("_Eager", bound=EagerBase[Any])


def _check_writable(op: str, x: EagerBase[Any], *, recordable: bool = False) -> None:
    """Refuse a write while a gradient is recorded for `x`, unless it can join the history."""
    if x.requires_grad and not x._tape.paused and (x.is_leaf or not recordable):
        raise InvalidArgumentError(
            f"{op}: a gradient is being recorded for this {x.spec} tensor; update it under "
            "`with tn.no_grad(s):`, or write to its detach(), or compute a new tensor"
        )


def _check_not_captured(op: str, x: EagerBase[Any], *operands: object) -> None:
    """Refuse to put a transform's value in a tensor that would outlive it."""
    if x._joined(op, *operands) is not x:
        raise SessionError(
            f"{op}: this {x.spec} tensor is from outside the transform that the other belongs to; "
            "write to x.to(s), with the session that the transform passed in"
        )


def _replace(op: str, x: _Eager, result: Tensor) -> _Eager:
    if result._spec != x._tensor._spec:
        raise ShapeMismatchError(f"{op}: a result of shape {result.shape} does not fit {x.shape}")
    tape = x._tape
    if tape.paused:
        result = tape.linked(tape.plain(result), tape.node(x._current()))
    x._tensor = result
    return x


def _update(op: str, method: str, x: _Eager, rhs: object) -> _Eager:
    if is_operator := op.endswith("="):
        # Python binds the name to the result, so a captured tensor can stay as it is.
        x = x._joined(op, rhs)
    _check_not_captured(op, x, rhs)
    _check_writable(op, x, recordable=is_operator)
    try:
        result = getattr(x._tensor, method)(x._operand(op, rhs), x._tape)
    except TenferroError as error:
        rename(error, op)
        raise
    return _replace(op, x, result)


class Writes(EagerBase[T]):
    """The methods and operators that change an `EagerTensor`."""

    __slots__ = ()

    def add_(self: NumberEager, rhs: NumberEager | complex) -> NumberEager:
        """`add`, in place."""
        return _update("add_", "add", self, rhs)

    def sub_(self: NumberEager, rhs: NumberEager | complex) -> NumberEager:
        """`sub`, in place."""
        return _update("sub_", "sub", self, rhs)

    def mul_(self: NumberEager, rhs: NumberEager | complex) -> NumberEager:
        """`mul`, in place."""
        return _update("mul_", "mul", self, rhs)

    def div_(self: NumberEager, rhs: NumberEager | complex) -> NumberEager:
        """`div`, in place. Integers round toward zero."""
        return _update("div_", "div", self, rhs)

    @named
    def fill_(self, value: complex) -> Self:
        """Set every element to one number."""
        _check_writable("fill_", self)
        return _replace("fill_", self, self._plain().full_like(value, self.session))

    def apply_(self, function: Callable[[Any], complex]) -> Self:
        """Replace each element by `function(element)`: a Python call for each, on the host."""
        op, s = "apply_", self.session
        _check_writable(op, self)
        if not callable(function):
            raise InvalidArgumentError(f"{op}: expected a function, got {type(function).__name__}")
        values = list(map(function, s.download(self._plain()).host_data().tolist()))
        try:
            result = TypedTensor.from_vec_col_major(self.shape, values, self.dtype)
        except TenferroError as error:
            rename(error, op)
            raise
        return _replace(op, self, s.upload(result))

    @overload
    def mutable_data(self: EagerBase[StoredAs[_NumPy]]) -> NDArray[_NumPy]: ...  # type: ignore[type-var]
    @overload
    def mutable_data(self) -> NDArray[np.generic]: ...
    def mutable_data(self: Any) -> Array:
        """The elements of a host tensor as a flat array, axis 0 fastest, to write to.

        Writes change this tensor alone, until its next in-place op. While the array lives, each
        use of the tensor costs a copy.
        """
        _check_writable("mutable_data", self)
        if type(self._tensor) is not LentTensor:
            host_array("mutable_data", self._plain())
            self._tensor = LentTensor(self._tensor, self._tape)
        loan: LentTensor = self._tensor
        return loan.lend()

    def __setitem__(self, key: Key, values: Self | complex) -> None:
        op = "x[...] = values"
        _check_writable(op, self, recordable=True)
        _check_not_captured(op, self, key, values)
        places, given = key_of(op, self, key), self._operand(op, values)
        _replace(op, self, subscripts.written(self._current(), places, given, self._tape))

    def __iadd__(self: NumberEager, rhs: NumberEager | complex) -> NumberEager:
        return _update("+=", "add", self, rhs)

    def __isub__(self: NumberEager, rhs: NumberEager | complex) -> NumberEager:
        return _update("-=", "sub", self, rhs)

    def __imul__(self: NumberEager, rhs: NumberEager | complex) -> NumberEager:
        return _update("*=", "mul", self, rhs)

    def __itruediv__(self: InexactEager, rhs: InexactEager | complex) -> InexactEager:
        refuse_integers("/=", self)
        return _update("/=", "div", self, rhs)

    def __ifloordiv__(self: RealEager, rhs: RealEager | float) -> RealEager:
        return _update("//=", "floor_div", self, rhs)

    def __imod__(self: RealEager, rhs: RealEager | float) -> RealEager:
        return _update("%=", "mod", self, rhs)

    def __ipow__(self: NumberEager, rhs: NumberEager | complex) -> NumberEager:
        return _update("**=", "pow", self, rhs)

    def __iand__(self: BitsEager, rhs: BitsEager | int) -> BitsEager:
        return _update("&=", "bitwise_and", self, rhs)

    def __ior__(self: BitsEager, rhs: BitsEager | int) -> BitsEager:
        return _update("|=", "bitwise_or", self, rhs)

    def __ixor__(self: BitsEager, rhs: BitsEager | int) -> BitsEager:
        return _update("^=", "bitwise_xor", self, rhs)

    def __ilshift__(self: IntegerEager, rhs: IntegerEager | int) -> IntegerEager:
        return _update("<<=", "shift_left", self, rhs)

    def __irshift__(self: IntegerEager, rhs: IntegerEager | int) -> IntegerEager:
        return _update(">>=", "shift_right", self, rhs)
