"""The methods of `LogicOps`, for `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from tenferro_typed.dtypes import bool_
from tenferro_typed.ops.logic import CompareDir, NonfiniteReport
from tenferro_typed.tensor_base import T, U

from ..base import AnyEager, BitsEager, EagerBase, IntegerEager, OrderedEager

if TYPE_CHECKING:
    from ..tensor import EagerTensor


class EagerLogicOps(EagerBase[T]):
    """The methods of `LogicOps`, for `EagerTensor`."""

    __slots__ = ()

    def compare(
        self: AnyEager, rhs: AnyEager | complex, direction: CompareDir
    ) -> EagerTensor[bool_]:
        """Where x stands in the relation `direction` to rhs. Complex numbers have no order."""
        self = self._joined("compare", rhs)
        result: EagerTensor[bool_] = self._wrap(
            self._tensor.compare(self._operand("compare", rhs), direction, self._tape)
        )
        return result

    def eq(self: AnyEager, rhs: AnyEager | complex) -> EagerTensor[bool_]:
        """Where x equals rhs. NaN equals nothing."""
        self = self._joined("eq", rhs)
        result: EagerTensor[bool_] = self._wrap(
            self._tensor.eq(self._operand("eq", rhs), self._tape)
        )
        return result

    def ne(self: AnyEager, rhs: AnyEager | complex) -> EagerTensor[bool_]:
        """Where x differs from rhs."""
        self = self._joined("ne", rhs)
        result: EagerTensor[bool_] = self._wrap(
            self._tensor.ne(self._operand("ne", rhs), self._tape)
        )
        return result

    def lt(self: OrderedEager, rhs: OrderedEager | float) -> EagerTensor[bool_]:
        """Where x < rhs."""
        self = self._joined("lt", rhs)
        return self._wrap(self._tensor.lt(self._operand("lt", rhs), self._tape))

    def le(self: OrderedEager, rhs: OrderedEager | float) -> EagerTensor[bool_]:
        """Where x ≤ rhs."""
        self = self._joined("le", rhs)
        return self._wrap(self._tensor.le(self._operand("le", rhs), self._tape))

    def gt(self: OrderedEager, rhs: OrderedEager | float) -> EagerTensor[bool_]:
        """Where x > rhs."""
        self = self._joined("gt", rhs)
        return self._wrap(self._tensor.gt(self._operand("gt", rhs), self._tape))

    def ge(self: OrderedEager, rhs: OrderedEager | float) -> EagerTensor[bool_]:
        """Where x ≥ rhs."""
        self = self._joined("ge", rhs)
        return self._wrap(self._tensor.ge(self._operand("ge", rhs), self._tape))

    @overload
    def where_select(
        self: EagerBase[bool_], on_true: EagerTensor[U], on_false: EagerTensor[U] | complex
    ) -> EagerTensor[U]: ...
    @overload
    def where_select(
        self: EagerBase[bool_], on_true: complex, on_false: EagerTensor[U]
    ) -> EagerTensor[U]: ...
    def where_select(
        self: EagerBase[bool_],
        on_true: EagerTensor[Any] | complex,
        on_false: EagerTensor[Any] | complex,
    ) -> EagerTensor[Any]:
        """`on_true` where this mask is true, and `on_false` elsewhere. One may be a number."""
        self = self._joined("where_select", on_true, on_false)
        return self._wrap(
            self._tensor.where_select(
                self._operand("where_select", on_true),
                self._operand("where_select", on_false),
                self._tape,
            )
        )

    def logical_and(self: EagerBase[bool_], rhs: EagerTensor[bool_] | bool) -> EagerTensor[bool_]:
        """Where both masks are true."""
        self = self._joined("logical_and", rhs)
        return self._wrap(self._tensor.logical_and(self._operand("logical_and", rhs), self._tape))

    def logical_or(self: EagerBase[bool_], rhs: EagerTensor[bool_] | bool) -> EagerTensor[bool_]:
        """Where either mask is true."""
        self = self._joined("logical_or", rhs)
        return self._wrap(self._tensor.logical_or(self._operand("logical_or", rhs), self._tape))

    def logical_xor(self: EagerBase[bool_], rhs: EagerTensor[bool_] | bool) -> EagerTensor[bool_]:
        """Where exactly one mask is true."""
        self = self._joined("logical_xor", rhs)
        return self._wrap(self._tensor.logical_xor(self._operand("logical_xor", rhs), self._tape))

    def logical_not(self: EagerBase[bool_]) -> EagerTensor[bool_]:
        """Where the mask is false."""
        return self._wrap(self._tensor.logical_not(self._tape))

    def bitwise_and(self: BitsEager, rhs: BitsEager | int) -> BitsEager:
        """x & rhs."""
        self = self._joined("bitwise_and", rhs)
        return self._like(self._tensor.bitwise_and(self._operand("bitwise_and", rhs), self._tape))

    def bitwise_or(self: BitsEager, rhs: BitsEager | int) -> BitsEager:
        """x | rhs."""
        self = self._joined("bitwise_or", rhs)
        return self._like(self._tensor.bitwise_or(self._operand("bitwise_or", rhs), self._tape))

    def bitwise_xor(self: BitsEager, rhs: BitsEager | int) -> BitsEager:
        """x ^ rhs."""
        self = self._joined("bitwise_xor", rhs)
        return self._like(self._tensor.bitwise_xor(self._operand("bitwise_xor", rhs), self._tape))

    def bitwise_not(self: BitsEager) -> BitsEager:
        """x with every bit flipped."""
        return self._like(self._tensor.bitwise_not(self._tape))

    def shift_left(self: IntegerEager, rhs: IntegerEager | int) -> IntegerEager:
        """x << rhs. A count that is negative or past the width shifts every bit out."""
        self = self._joined("shift_left", rhs)
        return self._like(self._tensor.shift_left(self._operand("shift_left", rhs), self._tape))

    def shift_right(self: IntegerEager, rhs: IntegerEager | int) -> IntegerEager:
        """x >> rhs, which keeps the sign of a signed integer."""
        self = self._joined("shift_right", rhs)
        return self._like(self._tensor.shift_right(self._operand("shift_right", rhs), self._tape))

    def is_nan(self) -> EagerTensor[bool_]:
        """Where x, or either part of a complex x, is NaN."""
        return self._wrap(self._tensor.is_nan(self._tape))

    def is_inf(self) -> EagerTensor[bool_]:
        """Where x, or either part of a complex x, is infinite."""
        return self._wrap(self._tensor.is_inf(self._tape))

    def is_finite(self) -> EagerTensor[bool_]:
        """Where x is neither NaN nor infinite."""
        return self._wrap(self._tensor.is_finite(self._tape))

    def nan_to_num(
        self: AnyEager,
        *,
        nan: float = 0.0,
        posinf: float | None = None,
        neginf: float | None = None,
    ) -> AnyEager:
        """x with NaN and infinities replaced, the latter by default with the dtype's extremes."""
        result: AnyEager = self._like(
            self._tensor.nan_to_num(self._tape, nan=nan, posinf=posinf, neginf=neginf)
        )
        return result

    def isclose(
        self: AnyEager,
        rhs: AnyEager | complex,
        *,
        rtol: float = 1e-05,
        atol: float = 1e-08,
        equal_nan: bool = False,
    ) -> EagerTensor[bool_]:
        """Where abs(x - rhs) ≤ atol + rtol abs(rhs). An infinity is close only to itself."""
        self = self._joined("isclose", rhs)
        result: EagerTensor[bool_] = self._wrap(
            self._tensor.isclose(
                self._operand("isclose", rhs), self._tape, rtol=rtol, atol=atol, equal_nan=equal_nan
            )
        )
        return result

    def allclose(
        self: AnyEager,
        rhs: AnyEager | complex,
        *,
        rtol: float = 1e-05,
        atol: float = 1e-08,
        equal_nan: bool = False,
    ) -> bool:
        """Whether `isclose` holds everywhere. It waits for the values, as `session.item` does."""
        self = self._joined("allclose", rhs)
        result: bool = self._tensor.allclose(
            self._operand("allclose", rhs), self._tape, rtol=rtol, atol=atol, equal_nan=equal_nan
        )
        return result

    def nonfinite_report(self) -> NonfiniteReport:
        """The counts and places of NaN and infinite elements. It waits for the values."""
        result: NonfiniteReport = self._tensor.nonfinite_report(self._tape)
        return result
