"""Comparisons, selection, bit operations, and tests for NaN and infinity."""

from __future__ import annotations

import math
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple, overload

from ..dtypes import Inexact, bool_, compute_dtype, float64, int64, require_kind
from ..errors import InvalidArgumentError
from ..primitives import elementwise
from ..primitives import math as composites
from ..primitives.composing import by_parts
from ..spec import as_flag, check_mask
from ..tensor_base import (
    AnyTensor,
    BitsTensor,
    IntegerTensor,
    OrderedTensor,
    T,
    TensorBase,
    U,
)
from ..values import as_finite, as_float, largest
from .dispatch import (
    binary,
    broadcasting,
    check_session,
    erased,
    like,
    named,
    operand,
    unary,
    unchanged,
)

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor, TypedTensor


class CompareDir(Enum):
    """The relation that `compare` tests."""

    EQ = "eq"
    NE = "ne"
    LT = "lt"
    LE = "le"
    GT = "gt"
    GE = "ge"


class NonfiniteReport(NamedTuple):
    """How many elements are NaN or infinite, and their indices as `nonzero` gives them."""

    nan_count: int
    inf_count: int
    nan_indices: TypedTensor[int64]
    inf_indices: TypedTensor[int64]


def _mask(op: str, x: TensorBase[bool_]) -> Tensor:
    require_kind(op, x.dtype, bool_)
    return erased(x)


class LogicOps(TensorBase[T]):
    """The comparisons and logic of `TypedTensor`. Operands broadcast."""

    __slots__ = ()

    @named
    def compare(
        self: AnyTensor, rhs: AnyTensor | complex, direction: CompareDir, session: BackendSession
    ) -> TypedTensor[bool_]:
        """Where x stands in the relation `direction` to rhs. Complex numbers have no order."""
        if not isinstance(direction, CompareDir):
            raise InvalidArgumentError(
                f"compare: expected a direction such as CompareDir.GT, got {direction!r}"
            )
        return erased(binary(getattr(elementwise, direction.value), self, rhs, session))

    def eq(
        self: AnyTensor, rhs: AnyTensor | complex, session: BackendSession
    ) -> TypedTensor[bool_]:
        """Where x equals rhs. NaN equals nothing."""
        return erased(binary(elementwise.eq, self, rhs, session))

    def ne(
        self: AnyTensor, rhs: AnyTensor | complex, session: BackendSession
    ) -> TypedTensor[bool_]:
        """Where x differs from rhs."""
        return erased(binary(elementwise.ne, self, rhs, session))

    def lt(
        self: OrderedTensor, rhs: OrderedTensor | float, session: BackendSession
    ) -> TypedTensor[bool_]:
        """Where x < rhs."""
        return erased(binary(elementwise.lt, self, rhs, session))

    def le(
        self: OrderedTensor, rhs: OrderedTensor | float, session: BackendSession
    ) -> TypedTensor[bool_]:
        """Where x ≤ rhs."""
        return erased(binary(elementwise.le, self, rhs, session))

    def gt(
        self: OrderedTensor, rhs: OrderedTensor | float, session: BackendSession
    ) -> TypedTensor[bool_]:
        """Where x > rhs."""
        return erased(binary(elementwise.gt, self, rhs, session))

    def ge(
        self: OrderedTensor, rhs: OrderedTensor | float, session: BackendSession
    ) -> TypedTensor[bool_]:
        """Where x ≥ rhs."""
        return erased(binary(elementwise.ge, self, rhs, session))

    @overload
    def where_select(
        self: TensorBase[bool_],
        on_true: TypedTensor[U],
        on_false: TypedTensor[U] | complex,
        session: BackendSession,
    ) -> TypedTensor[U]: ...
    @overload
    def where_select(
        self: TensorBase[bool_], on_true: complex, on_false: TypedTensor[U], session: BackendSession
    ) -> TypedTensor[U]: ...
    def where_select(
        self: TensorBase[bool_],
        on_true: Tensor | complex,
        on_false: Tensor | complex,
        session: BackendSession,
    ) -> Tensor:
        """`on_true` where this mask is true, and `on_false` elsewhere. One may be a number.

        >>> x = tn.TypedTensor.from_list([10, 20, 30, 40], tn.int64)
        >>> x.gt(20, s).where_select(x, 0, s).to_list()
        [0, 0, 30, 40]
        """
        op = "where_select"
        check_mask(op, self._spec[1])
        model = on_true if isinstance(on_true, TensorBase) else on_false
        if not isinstance(model, TensorBase):
            raise InvalidArgumentError(
                f"{op}: one branch must be a tensor, to give the dtype; use TypedTensor.scalar"
            )
        branches = [operand(op, branch, model._spec[1], session) for branch in (on_true, on_false)]
        return broadcasting(elementwise.where_select, session, self, *branches)

    @named
    def logical_and(
        self: TensorBase[bool_], rhs: TypedTensor[bool_] | bool, session: BackendSession
    ) -> TypedTensor[bool_]:
        """Where both masks are true."""
        return _mask("logical_and", self).bitwise_and(rhs, session)

    @named
    def logical_or(
        self: TensorBase[bool_], rhs: TypedTensor[bool_] | bool, session: BackendSession
    ) -> TypedTensor[bool_]:
        """Where either mask is true."""
        return _mask("logical_or", self).bitwise_or(rhs, session)

    @named
    def logical_xor(
        self: TensorBase[bool_], rhs: TypedTensor[bool_] | bool, session: BackendSession
    ) -> TypedTensor[bool_]:
        """Where exactly one mask is true."""
        return _mask("logical_xor", self).bitwise_xor(rhs, session)

    @named
    def logical_not(self: TensorBase[bool_], session: BackendSession) -> TypedTensor[bool_]:
        """Where the mask is false."""
        return _mask("logical_not", self).bitwise_not(session)

    def bitwise_and(self: BitsTensor, rhs: BitsTensor | int, session: BackendSession) -> BitsTensor:
        """x & rhs."""
        return binary(elementwise.bitwise_and, self, rhs, session)

    def bitwise_or(self: BitsTensor, rhs: BitsTensor | int, session: BackendSession) -> BitsTensor:
        """x | rhs."""
        return binary(elementwise.bitwise_or, self, rhs, session)

    def bitwise_xor(self: BitsTensor, rhs: BitsTensor | int, session: BackendSession) -> BitsTensor:
        """x ^ rhs."""
        return binary(elementwise.bitwise_xor, self, rhs, session)

    def bitwise_not(self: BitsTensor, session: BackendSession) -> BitsTensor:
        """x with every bit flipped."""
        return unary(elementwise.bitwise_not, self, session)

    def shift_left(
        self: IntegerTensor, rhs: IntegerTensor | int, session: BackendSession
    ) -> IntegerTensor:
        """x << rhs. A count that is negative or past the width shifts every bit out."""
        return binary(elementwise.shift_left, self, rhs, session)

    def shift_right(
        self: IntegerTensor, rhs: IntegerTensor | int, session: BackendSession
    ) -> IntegerTensor:
        """x >> rhs, which keeps the sign of a signed integer."""
        return binary(elementwise.shift_right, self, rhs, session)

    @named
    def is_nan(self, session: BackendSession) -> TypedTensor[bool_]:
        """Where x, or either part of a complex x, is NaN."""
        return erased(binary(elementwise.ne, self, self, session))

    @named
    def is_inf(self, session: BackendSession) -> TypedTensor[bool_]:
        """Where x, or either part of a complex x, is infinite."""
        if issubclass(self.dtype, Inexact):
            return erased(unary(composites.is_inf, self, session))
        return erased(binary(elementwise.ne, self, self, session))

    @named
    def is_finite(self, session: BackendSession) -> TypedTensor[bool_]:
        """Where x is neither NaN nor infinite."""
        if issubclass(self.dtype, Inexact):
            return erased(unary(composites.is_finite, self, session))
        return erased(binary(elementwise.eq, self, self, session))

    @named
    def nan_to_num(
        self: AnyTensor,
        session: BackendSession,
        *,
        nan: float = 0.0,
        posinf: float | None = None,
        neginf: float | None = None,
    ) -> AnyTensor:
        """x with NaN and infinities replaced, the latter by default with the dtype's extremes."""
        op, inexact = "nan_to_num", issubclass(self.dtype, Inexact)
        top = largest(self.dtype) if inexact else 0.0
        high = top if posinf is None else as_float(op, "posinf", posinf)
        low = -top if neginf is None else as_float(op, "neginf", neginf)
        nan = as_float(op, "nan", nan)
        if not inexact:
            return unchanged(self, session)

        def replace(part: Tensor) -> Tensor:
            result = part.eq(math.inf, session).where_select(high, part, session)
            result = part.eq(-math.inf, session).where_select(low, result, session)
            return part.is_nan(session).where_select(nan, result, session)

        check_session(op, session)
        return like(self, by_parts(replace, erased(self), session))

    @named
    def isclose(
        self: AnyTensor,
        rhs: AnyTensor | complex,
        session: BackendSession,
        *,
        rtol: float = 1e-5,
        atol: float = 1e-8,
        equal_nan: bool = False,
    ) -> TypedTensor[bool_]:
        """Where abs(x - rhs) ≤ atol + rtol abs(rhs). An infinity is close only to itself."""
        op, s = "isclose", session
        rtol, atol = as_finite(op, "rtol", rtol, 0), as_finite(op, "atol", atol, 0)
        equal_nan = as_flag(op, "equal_nan", equal_nan)
        x, y = erased(self), operand(op, rhs, self.dtype, s)
        equal = x.eq(y, s)
        wide = compute_dtype(x.dtype) if issubclass(x.dtype, Inexact) else float64
        if wide is not x.dtype:
            x, y = erased(x.cast(wide, s)), erased(y.cast(wide, s))
        gap = x.sub(y, s).abs(s)
        near = gap.le(y.abs(s).mul(rtol, s).add(atol, s), s).logical_and(gap.is_finite(s), s)
        if equal_nan:
            equal = equal.logical_or(x.is_nan(s).logical_and(y.is_nan(s), s), s)
        return near.logical_or(equal, s)

    @named
    def allclose(
        self: AnyTensor,
        rhs: AnyTensor | complex,
        session: BackendSession,
        *,
        rtol: float = 1e-5,
        atol: float = 1e-8,
        equal_nan: bool = False,
    ) -> bool:
        """Whether `isclose` holds everywhere. It waits for the values, as `session.item` does."""
        close = erased(self).isclose(
            operand("allclose", rhs, self.dtype, session),
            session,
            rtol=rtol,
            atol=atol,
            equal_nan=equal_nan,
        )
        everywhere = close.reduce_all(None, session)
        return session.item(everywhere)

    @named
    def nonfinite_report(self, session: BackendSession) -> NonfiniteReport:
        """The counts and places of NaN and infinite elements. It waits for the values."""
        masks = self.is_nan(session), self.is_inf(session)
        nans, infs = (session.item(m.cast(int64, session).reduce_sum(None, session)) for m in masks)
        return NonfiniteReport(nans, infs, masks[0].nonzero(session), masks[1].nonzero(session))
