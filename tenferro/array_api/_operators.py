"""Python's operators and subscripts on an `Array`."""

# Overloads on dtypes overlap only where a dtype is `Any`, and mypy cannot match an operator with
# its reflection through `self` types.
# mypy: disable-error-code="overload-overlap, misc"

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar, overload
from weakref import ref

import numpy as np

from tenferro_typed.dtypes import Floating, Inexact, Integer, MadeOf, Number, Real, bool_, float64
from tenferro_typed.errors import DTypeMismatchError, ShapeMismatchError
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import T_co, U

from .._eager import subscripts
from .._eager.operators import NoLength
from ._base import AnyArray, ArrayBase
from ._elementwise import Elementwise
from ._parts import caught_up, is_in_place, note_slice, pass_on
from ._products import Products
from ._promotion import NUMBERS, converted, innermost, tensor_on

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._array import Array

    _Places: TypeAlias = ArrayBase[Integer | bool_] | NDArray[np.integer | np.bool_]
    _Entry: TypeAlias = int | np.integer | slice | EllipsisType | Sequence[int] | _Places | None
    Key: TypeAlias = _Entry | tuple[_Entry, ...]

_Number = TypeVar("_Number", bound=ArrayBase[Number])
_Real = TypeVar("_Real", bound=ArrayBase[Real])
_Inexact = TypeVar("_Inexact", bound=ArrayBase[Inexact])
_Float = TypeVar("_Float", bound=ArrayBase[Floating])
_Integer = TypeVar("_Integer", bound=ArrayBase[Integer])
_Bits = TypeVar("_Bits", bound=ArrayBase[Integer | bool_])
# A tensor is let in to be told the fix.
_OPERANDS = (ArrayBase, *NUMBERS, np.ndarray, TypedTensor)
_new = object.__new__


class Operators(ArrayBase[T_co]):
    """The operators of `Array`. Each is a function of the namespace, installed below."""

    __slots__ = ()
    # NumPy then leaves `a * x` to `__rmul__`, which keeps the gradient.
    __array_ufunc__ = None

    if TYPE_CHECKING:

        @overload
        def __add__(self: _Inexact, other: float, /) -> _Inexact: ...
        @overload
        def __add__(self: _Number, other: int, /) -> _Number: ...
        @overload
        def __add__(self: _Number, other: _Number, /) -> _Number: ...
        @overload
        def __add__(self: ArrayBase[Number], other: AnyArray | complex, /) -> Array[Any]: ...
        def __add__(self, other: Any, /) -> Any: ...

        @overload
        def __truediv__(self: _Inexact, other: _Inexact | float, /) -> _Inexact: ...
        @overload
        def __truediv__(
            self: ArrayBase[Integer], other: ArrayBase[Integer] | float, /
        ) -> Array[float64]: ...
        @overload
        def __truediv__(self: ArrayBase[Number], other: AnyArray | complex, /) -> Array[Any]: ...
        def __truediv__(self, other: Any, /) -> Any: ...

        @overload
        def __mod__(self: _Float, other: float, /) -> _Float: ...
        @overload
        def __mod__(self: _Real, other: _Real | int, /) -> _Real: ...
        @overload
        def __mod__(self: ArrayBase[Real], other: ArrayBase[Real] | float, /) -> Array[Any]: ...
        def __mod__(self, other: Any, /) -> Any: ...

        @overload
        def __matmul__(self: _Number, other: _Number, /) -> _Number: ...
        @overload
        def __matmul__(self: ArrayBase[Number], other: ArrayBase[Number], /) -> Array[Any]: ...
        def __matmul__(self, other: Any, /) -> Any: ...

        @overload
        def __and__(self: _Integer, other: int, /) -> _Integer: ...
        @overload
        def __and__(self: _Bits, other: _Bits | bool, /) -> _Bits: ...
        @overload
        def __and__(self: ArrayBase[Integer], other: ArrayBase[Integer], /) -> Array[Any]: ...
        def __and__(self, other: Any, /) -> Any: ...

        @overload
        def __abs__(self: ArrayBase[MadeOf[U]]) -> Array[U]: ...
        @overload
        def __abs__(self: _Real) -> _Real: ...
        @overload
        def __abs__(self: ArrayBase[Number]) -> Array[Any]: ...
        def __abs__(self) -> Any: ...

        def __neg__(self: _Number) -> _Number: ...
        def __invert__(self: _Bits) -> _Bits: ...
        def __eq__(self, other: AnyArray | complex, /) -> Array[bool_]: ...  # type: ignore[override]
        def __ne__(self, other: AnyArray | complex, /) -> Array[bool_]: ...  # type: ignore[override]
        def __lt__(
            self: ArrayBase[Real | bool_], other: ArrayBase[Real | bool_] | float, /
        ) -> Array[bool_]: ...

        # Python falls back on these for `+=` and its kin, and so does a type checker.
        __sub__ = __mul__ = __pow__ = __radd__ = __rsub__ = __rmul__ = __rpow__ = __add__
        __rtruediv__ = __truediv__
        __floordiv__ = __rfloordiv__ = __rmod__ = __mod__
        __or__ = __xor__ = __rand__ = __ror__ = __rxor__ = __and__
        __lshift__ = __rshift__ = __rlshift__ = __rrshift__ = __and__
        __le__ = __gt__ = __ge__ = __lt__
        __pos__ = __neg__
    else:
        __hash__ = None

    def __len__(self) -> int:
        if not self.shape:
            raise NoLength(f"len: a {self._value.spec} array has no axis")
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Key, /) -> Self:
        entries = key if isinstance(key, tuple) else (key,)
        kind = type(self)
        for given in entries:
            if type(given) is slice:
                if given.step is not None or type(given.start) is kind or type(given.stop) is kind:
                    return self._subscripted(entries)
            elif type(given) is not int:
                return self._subscripted(entries)
        # Most keys are ints and plain slices, whose cost `note_slice` would double.
        part = _new(kind)
        part._session = s = self._session
        part._value = x = subscripts.read(self._value, entries, s)
        part._origin = (ref(self), entries, self._origin) if x._spec[0] else None
        return part

    def _subscripted(self, entries: tuple[Any, ...]) -> Self:
        lead: ArrayBase[Any] = self
        x = self._value
        for entry in entries:
            if isinstance(entry, ArrayBase):
                lead = innermost("x[...]", (self, *entries))
                x, *places = _plain((self, *entries), lead)
                entries = tuple(places)
                if len(entries) == 1 and entry.dtype is bool_ and 0 in entry.shape:
                    x = _emptied(x, entry.shape, lead._session)
                break
        else:
            part = self._holding(subscripts.read(x, entries, self._session))
            note_slice(part, self, entries)
            return part  # type: ignore[return-value]
        return lead._holding(subscripts.read(x, entries, lead._session))  # type: ignore[return-value]

    def __setitem__(self, key: Key, value: AnyArray | complex, /) -> None:
        op = "x[...] = values"
        keys = key if isinstance(key, tuple) else (key,)
        if is_in_place(value, self, keys):
            return
        wholes = caught_up(self)
        operands = (self, value, *keys)
        lead = innermost(op, operands)
        s = lead._session
        x, given, *entries = _plain(operands, lead)
        if not isinstance(value, NUMBERS):
            given = converted(tensor_on(op, value, s), x.dtype, s)
        self._value, self._session = subscripts.written(x, tuple(entries), given, s), s
        pass_on(self, wholes)


def _emptied(x: Tensor, mask: Shape, s: BackendSession) -> Tensor:
    """The standard lets a mask's extent of 0 stand for any, so x is cut to match."""
    limits = [0 if mask[at : at + 1] == (0,) else extent for at, extent in enumerate(x.shape)]
    return x.slice((0,) * x.ndim, limits, s)


def _plain(operands: Sequence[object], lead: ArrayBase[Any]) -> list[Any]:
    s = lead._session
    return [tensor_on("x[...]", x, s) if isinstance(x, ArrayBase) else x for x in operands]


def _forward(
    function: Callable[[Any, Any], Any], operands: tuple[type, ...] = _OPERANDS
) -> Callable[[Any, Any], Any]:
    def operator(self: Any, other: Any, /) -> Any:
        return function(self, other) if isinstance(other, operands) else NotImplemented

    return operator


def _reflected(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def operator(self: Any, other: Any, /) -> Any:
        return function(other, self) if isinstance(other, _OPERANDS) else NotImplemented

    return operator


def _in_place(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def operator(self: Any, other: Any, /) -> Any:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        wholes = caught_up(self)
        result = function(self, other)
        y, spec, op = result._value, self._value._spec, function.__name__
        if y._spec != spec:
            if y.shape != spec.shape:
                raise ShapeMismatchError(
                    f"{op}: a result of shape {y.shape} does not fit {spec.shape} in place"
                )
            if not np.can_cast(y.dtype.numpy, spec.dtype.numpy, "same_kind"):
                raise DTypeMismatchError(
                    f"{op}: a {y.dtype} result does not fit {spec.dtype} in place; "
                    "bind it to the name instead, as in x = x + y"
                )
            y = y.cast(spec.dtype, result._session)
        self._value, self._session = y, result._session
        pass_on(self, wholes)
        return self

    return operator


def _install() -> None:
    xp = Elementwise
    arithmetic: dict[str, Callable[[Any, Any], Any]] = {
        "add": xp.add,
        "sub": xp.subtract,
        "mul": xp.multiply,
        "truediv": xp.divide,
        "floordiv": xp.floor_divide,
        "mod": xp.remainder,
        "pow": xp.pow,
        "matmul": Products.matmul,
        "and": xp.bitwise_and,
        "or": xp.bitwise_or,
        "xor": xp.bitwise_xor,
        "lshift": xp.bitwise_left_shift,
        "rshift": xp.bitwise_right_shift,
    }
    comparisons: dict[str, Callable[[Any, Any], Any]] = {
        "eq": xp.equal,
        "ne": xp.not_equal,
        "lt": xp.less,
        "le": xp.less_equal,
        "gt": xp.greater,
        "ge": xp.greater_equal,
    }
    methods: dict[str, object] = {
        "abs": xp.abs,
        "neg": xp.negative,
        "pos": xp.positive,
        "invert": xp.bitwise_invert,
    }
    methods |= {name: _forward(f) for name, f in arithmetic.items()}
    # Left to Python, `x == [1, 2]` would be False, and not an error.
    methods |= {name: _forward(f, (*_OPERANDS, list, tuple)) for name, f in comparisons.items()}
    methods |= {f"r{name}": _reflected(f) for name, f in arithmetic.items()}
    methods |= {f"i{name}": _in_place(f) for name, f in arithmetic.items()}
    for name, method in methods.items():
        setattr(Operators, f"__{name}__", method)


_install()
