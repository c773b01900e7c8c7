"""Operands brought to one dtype and one session. Only this layer promotes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tenferro_typed.dtypes import (
    DTYPES,
    Complex,
    DType,
    Floating,
    Inexact,
    bfloat16,
    bool_,
    complex64,
    complex128,
    dtype_from_numpy,
    float16,
    float32,
    float64,
    int64,
)
from tenferro_typed.errors import InvalidArgumentError, TenferroError
from tenferro_typed.ops.dispatch import rename
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor

from ._base import ArrayBase, not_an_array
from ._sessions import Unplaced, depth

if TYPE_CHECKING:
    from ._array import Array

NUMBERS = (bool, int, float, complex, np.generic)
_new = object.__new__


@functools.cache
def promoted(first: DType, second: DType) -> DType:
    """The standard's table, and NumPy's between the kinds that it leaves open."""
    if first is second:
        return first
    if bfloat16 in (first, second):
        other = second if first is bfloat16 else first
        half = promoted(float16, other)
        return float32 if other is float16 else bfloat16 if half is float16 else half
    return dtype_from_numpy("result_type", np.promote_types(first.numpy, second.numpy))


def with_number(dtype: DType, number: object) -> DType:
    """The dtype of an op between an array and a number, which counts by its kind alone."""
    if isinstance(number, np.generic):
        number = number.item()
    if isinstance(number, complex):
        if issubclass(dtype, Floating):
            return promoted(dtype, complex64)
        return dtype if issubclass(dtype, Complex) else complex128
    if isinstance(number, float):
        return dtype if issubclass(dtype, Inexact) else float64
    return int64 if dtype is bool_ and not isinstance(number, bool) else dtype


def common_dtype(dtypes: Iterable[DType], numbers: Iterable[object] = ()) -> DType:
    """The dtype of an op on arrays of these dtypes, and on these numbers."""
    return functools.reduce(with_number, numbers, functools.reduce(promoted, dtypes))


def converted(x: Tensor, dtype: DType, s: BackendSession) -> Tensor:
    """`cast`, where a complex number too has a truth value."""
    if x._spec[1] is dtype:
        return x
    return x.ne(0, s) if dtype is bool_ else x.cast(dtype, s)


def innermost(op: str, operands: Sequence[object]) -> ArrayBase[Any]:
    """The array among the operands whose session the op runs on."""
    found = None
    for x in operands:
        if isinstance(x, ArrayBase) and (
            found is None
            or (x._session is not found._session and depth(x._session) > depth(found._session))
        ):
            found = x
    if found is None:
        if not operands:
            raise InvalidArgumentError(f"{op}: needs at least one array")
        raise not_an_array(op, operands[0])
    return found


def tensor_on(op: str, x: object, s: BackendSession) -> Tensor:
    """The tensor of an array, for a session as deep as its own. NumPy's are constants."""
    if isinstance(x, ArrayBase):
        return s.upload(x._value) if type(x._session) is Unplaced else x._value
    if isinstance(x, np.ndarray):
        return s.upload(TypedTensor.from_numpy(x))
    raise not_an_array(op, x)


def together(op: str, operands: Sequence[Any]) -> tuple[ArrayBase[Any], list[Tensor]]:
    """The innermost array, and each array or number as a tensor of their common dtype."""
    if operands and isinstance(lead := operands[0], ArrayBase):
        kind, s, dtype, tensors = type(lead), lead._session, lead._value._spec[1], []
        for x in operands:
            if type(x) is not kind or x._session is not s or x._value._spec[1] is not dtype:
                break
            tensors.append(x._value)
        else:
            return lead, tensors
    lead = innermost(op, operands)
    s = lead._session
    given = [x if isinstance(x, NUMBERS) else tensor_on(op, x, s) for x in operands]
    dtype = common_dtype(
        [x._spec[1] for x in given if isinstance(x, TypedTensor)],
        [x for x in given if not isinstance(x, TypedTensor)],
    )
    return lead, [
        converted(x, dtype, s) if isinstance(x, TypedTensor) else s._scalar(op, x, dtype)
        for x in given
    ]


def unary(op: str, method: Callable[..., Tensor], doc: str | None = None) -> Callable[..., Any]:
    """`method(x, session)` of a tensor, as the function `op` of an array."""

    def function(x: Any, /) -> Array[Any]:
        if not isinstance(x, ArrayBase):
            raise not_an_array(op, x)
        made: Any = _new(type(x))
        made._session = s = x._session
        made._origin = None
        try:
            made._value = method(x._value, s)
        except TenferroError as error:
            rename(error, op)
            raise
        return made  # type: ignore[no-any-return]

    return _described(function, op, doc or method.__doc__)


def binary(op: str, method: Callable[..., Tensor], doc: str | None = None) -> Callable[..., Any]:
    """`method(x, rhs, session)` of tensors, as the function `op`, which promotes."""

    def function(x1: Any, x2: Any, /) -> Array[Any]:
        try:
            # Most calls have nothing to promote, and `together` would double their cost.
            if isinstance(x1, ArrayBase):
                lead, x, s, kind = x1, x1._value, x1._session, type(x2)
                if kind is type(x1) and x2._session is s and x2._value._spec[1] is x._spec[1]:
                    y = x2._value
                elif (kind, x._spec[1]) in _FITTING:
                    y = s._scalar(op, x2, x._spec[1])
                else:
                    lead, (x, y) = together(op, (x1, x2))
            elif isinstance(x2, ArrayBase) and (type(x1), x2._value._spec[1]) in _FITTING:
                lead, y = x2, x2._value
                x = x2._session._scalar(op, x1, y._spec[1])
            else:
                lead, (x, y) = together(op, (x1, x2))
            made: Any = _new(type(lead))
            made._session = s = lead._session
            made._origin = None
            made._value = method(x, y, s)
        except TenferroError as error:
            rename(error, op)
            raise
        return made  # type: ignore[no-any-return]

    return _described(function, op, doc or method.__doc__)


def _described(function: Callable[..., Any], op: str, doc: str | None) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = op
    function.__doc__ = doc and doc.replace("rhs", "x2")
    return function


_FITTING = frozenset(
    (kind, dtype)
    for kind in (bool, int, float, complex)
    for dtype in DTYPES
    if with_number(dtype, kind()) is dtype
)
