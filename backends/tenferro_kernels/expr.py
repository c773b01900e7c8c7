"""`Expr`: the value of one element, as a graph that any printer can follow.

Values are bool, integers, float32 or float64. A half is its uint16 bits, and a complex number is a
pair of expressions. No printer may reassociate or contract: `fma` is the only fused operation.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from tenferro_typed.dtypes import DType, Floating, bool_, float32, int64, integer_range, uint16

Fold: TypeAlias = Literal["add", "mul", "min", "max", "and", "or"]


class Expr:
    """An operation on other expressions. Nodes compare by identity; `eq` compares values.

    A Python number beside an expression takes its dtype. Integers wrap; `/` and `%` truncate and
    need a divisor that is neither 0 nor overflows; a shift needs a count below the width.
    """

    __slots__ = ("args", "dtype", "op", "value")

    def __init__(self, op: str, dtype: DType, *args: Expr, value: Any = None) -> None:
        self.op = op
        self.dtype = dtype
        self.args = args
        self.value = value

    def like(self, other: Operand) -> Expr:
        """`other` as an expression of this dtype."""
        if isinstance(other, Expr):
            assert other.dtype is self.dtype, f"{self.dtype} beside {other.dtype}"
            return other
        return constant(other, self.dtype)

    def _with(self, op: str, *others: Operand) -> Expr:
        return Expr(op, self.dtype, self, *map(self.like, others))

    def __add__(self, other: Operand) -> Expr:
        return self._with("add", other)

    def __sub__(self, other: Operand) -> Expr:
        return self._with("sub", other)

    def __mul__(self, other: Operand) -> Expr:
        return self._with("mul", other)

    def __truediv__(self, other: Operand) -> Expr:
        return self._with("div", other)

    def __mod__(self, other: Operand) -> Expr:
        return self._with("rem", other)

    def __rsub__(self, other: float) -> Expr:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Expr:
        return self.like(other) / self

    __radd__ = __add__
    __rmul__ = __mul__

    def __and__(self, other: Operand) -> Expr:
        return self._with("and", other)

    def __or__(self, other: Operand) -> Expr:
        return self._with("or", other)

    def __xor__(self, other: Operand) -> Expr:
        return self._with("xor", other)

    def __lshift__(self, other: Operand) -> Expr:
        return self._with("shl", other)

    def __rshift__(self, other: Operand) -> Expr:
        return self._with("shr", other)

    def __invert__(self) -> Expr:
        return self ^ -1

    def __neg__(self) -> Expr:
        return self._with("neg") if issubclass(self.dtype, Floating) else 0 - self

    def __abs__(self) -> Expr:
        if issubclass(self.dtype, Floating):
            return self._with("abs")
        return select(self < 0, -self, self)

    def __lt__(self, other: Operand) -> Expr:
        return Expr("lt", bool_, self, self.like(other))

    def __le__(self, other: Operand) -> Expr:
        return Expr("le", bool_, self, self.like(other))

    def __gt__(self, other: Operand) -> Expr:
        return self.like(other) < self

    def __ge__(self, other: Operand) -> Expr:
        return self.like(other) <= self

    def eq(self, other: Operand) -> Expr:
        """Whether the values are equal, which NaN never is."""
        return Expr("eq", bool_, self, self.like(other))

    def ne(self, other: Operand) -> Expr:
        """Whether the values differ."""
        return ~self.eq(other)

    def fma(self, factor: Operand, addend: Operand) -> Expr:
        """self * factor + addend for floats, rounded once."""
        return self._with("fma", factor, addend)

    def sqrt(self) -> Expr:
        """The correctly rounded square root."""
        return self._with("sqrt")

    def floor(self) -> Expr:
        """The float rounded down."""
        return self._with("floor")

    def round(self) -> Expr:
        """The float rounded to the nearest integer, ties to even."""
        return self._with("round")

    def copysign(self, other: Operand) -> Expr:
        """This float's magnitude with the sign of `other`."""
        return self._with("copysign", other)

    def at_least(self, bound: Operand) -> Expr:
        """The larger of the two, in one instruction. NaN in `self` passes through."""
        return select(self < bound, bound, self)

    def at_most(self, bound: Operand) -> Expr:
        """The smaller of the two, in one instruction. NaN in `self` passes through."""
        return select(self > bound, bound, self)

    def convert(self, dtype: DType) -> Expr:
        """The value in another dtype. A float must be within an integer dtype's range."""
        if dtype is self.dtype:
            return self
        return self.ne(0) if dtype is bool_ else Expr("convert", dtype, self)

    def bitcast(self, dtype: DType) -> Expr:
        """The same bits as a dtype of the same size."""
        return self if dtype is self.dtype else Expr("bitcast", dtype, self)

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth value; use select")


Operand: TypeAlias = Expr | float


class Source(NamedTuple):
    """Which memory a load reads."""

    operand: int
    part: int = 0
    parts: int = 1
    """2 where an element is a pair, as a complex number is."""
    fixed: bool = False
    """Whether the operand has one element, so that the load never varies."""


def constant(value: float, dtype: DType) -> Expr:
    """A number, rounded to a float dtype or wrapped into any other."""
    if issubclass(dtype, Floating):
        return Expr("constant", dtype, value=float(np.array(value, dtype.numpy)))
    least, greatest = integer_range(dtype)
    return Expr("constant", dtype, value=(int(value) - least) % (greatest - least + 1) + least)


def select(condition: Expr, on_true: Operand, on_false: Operand) -> Expr:
    """One of two values, both of which are computed. At least one must be an expression."""
    model = on_true if isinstance(on_true, Expr) else on_false
    assert isinstance(model, Expr)
    return Expr("select", model.dtype, condition, model.like(on_true), model.like(on_false))


def rarely(condition: Expr, slow: Expr, usual: Expr) -> Expr:
    """`select`, where `slow` is computed only when some element in flight needs it."""
    return Expr("rarely", usual.dtype, condition, usual.like(slow), usual)


def library_call(name: str, *args: Expr) -> Expr:
    """A function of C's math library, by its name for doubles, one element at a time."""
    return Expr("call", args[0].dtype, *args, value=name)


def from_half(bits: Expr) -> Expr:
    """The float32 that the uint16 bits of a float16 stand for."""
    return Expr("from_half", float32, bits)


def to_half(x: Expr) -> Expr:
    """A float32 rounded to float16, as uint16 bits."""
    return Expr("to_half", uint16, x)


def load(source: Source, dtype: DType, offset: Expr | None = None) -> Expr:
    """The operand's element at the current position, moved by an int64 `offset` in bytes."""
    return Expr("load", dtype, *(() if offset is None else (offset,)), value=source)


def argument(number: int) -> Expr:
    """An int64 given at launch, so that its value generates no new code."""
    return Expr("argument", int64, value=number)


def position() -> Expr:
    """The index along the row."""
    return Expr("position", int64)


def row_length() -> Expr:
    """The number of elements in the row."""
    return Expr("row_length", int64)


def reduced(fold: Fold, x: Expr) -> Expr:
    """`x` folded over the row. Float sums are compensated, and max takes integers only.

    The min of floats has -0 below 0, and is some NaN if any of them is.
    """
    return Expr("reduced", x.dtype, x, value=fold)


def running(fold: Fold, x: Expr, *, compensated: bool = False) -> Expr:
    """`x` folded over the row up to and including the current position."""
    return Expr("running", x.dtype, x, value=(fold, compensated))


def fold_results(node: Expr, further: Iterable[DType]) -> tuple[Expr, ...]:
    """A `reduced` or `running` node, followed by the other results of its fold."""
    return node, *(Expr("further", dtype, node, value=n) for n, dtype in enumerate(further))


def named(name: str, dtype: DType) -> Expr:
    """A value that a printer has already computed, under the printer's name for it."""
    return Expr("named", dtype, value=name)


def walk(roots: Iterable[Expr]) -> Iterator[Expr]:
    """Each node once, after its arguments."""
    seen: set[Expr] = set()
    stack = [(root, False) for root in roots][::-1]
    while stack:
        node, ready = stack.pop()
        if ready:
            yield node
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend((arg, False) for arg in reversed(node.args))
