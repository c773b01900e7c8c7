"""`Number`: real and complex scalars and vectors, with operators that write instructions."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tenferro_typed.dtypes import DType, float64, real_dtype

from ..builder import Function, Integer, Word


def _vector(width: int, scalar: str) -> str:
    return scalar if width == 1 else f"<{width} x {scalar}>"


class Kind(NamedTuple):
    """A number of elements side by side, each of one float or two."""

    dtype: DType
    lanes: int = 1

    @property
    def parts(self) -> int:
        """The floats in an element."""
        return self.dtype.itemsize // real_dtype(self.dtype).itemsize

    @property
    def width(self) -> int:
        """The floats in all."""
        return self.lanes * self.parts

    @property
    def float_name(self) -> str:
        """LLVM's type for one float."""
        return "double" if real_dtype(self.dtype) is float64 else "float"

    @property
    def real(self) -> Kind:
        """The kind of one float."""
        return Kind(real_dtype(self.dtype))

    @property
    def limits(self) -> np.finfo[Any]:
        """The range and precision of one float."""
        return np.finfo(np.float64) if self.float_name == "double" else np.finfo(np.float32)

    def __str__(self) -> str:
        return _vector(self.width, self.float_name)

    def constant(self, f: Function, *floats: float) -> Number:
        """Floats that repeat to fill the kind."""
        rounded = np.array(floats, self.real.dtype.numpy).tolist()
        names = [f"0x{struct.pack('>d', x).hex()}" for x in rounded] * (self.width // len(floats))
        listed = ", ".join(f"{self.float_name} {name}" for name in names)
        return Number(f, names[0] if self.width == 1 else f"<{listed}>", self)

    def positions(self, f: Function, first: Integer) -> Number:
        """The index of each element, in each of its floats, if the first is at `first`."""
        start = Number(f, f.value(f"sitofp i64 {first} to {self.float_name}"), self.real)
        return self.constant(f, *(n // self.parts for n in range(self.width))) + start


class Mask(NamedTuple):
    """A truth for each float of a vector."""

    f: Function
    name: str
    width: int = 1

    @property
    def kind(self) -> str:
        """LLVM's type."""
        return _vector(self.width, "i1")

    def _with(self, instruction: str, other: str) -> Mask:
        return self._replace(name=self.f.value(f"{instruction} {self.kind} {self.name}, {other}"))

    def __and__(self, other: Mask) -> Mask:
        return self._with("and", other.name)

    def __or__(self, other: Mask) -> Mask:
        return self._with("or", other.name)

    def __invert__(self) -> Mask:
        return self._with("xor", "true" if self.width == 1 else "splat (i1 true)")

    def all(self) -> str:
        """Whether every one holds."""
        bits = self.f.value(f"bitcast {self.kind} {self.name} to i{self.width}")
        return self.f.value(f"icmp eq i{self.width} {bits}, -1")

    def where(self, x: Number, y: Operand) -> Number:
        """`x` where it holds, and `y` elsewhere."""
        x, y = x.matched(y)
        return x.like(f"select {self.kind} {self.name}, {x.kind} {x.name}, {x.kind} {y.name}")


class Number:
    """A value of some kind. Operators go float by float, and repeat a real scalar to fit.

    Only `times`, `over` and `add_product` combine the parts of two complex numbers.
    """

    def __init__(self, f: Function, name: str, kind: Kind) -> None:
        self.f, self.name, self.kind = f, name, kind
        f.types[name] = str(kind)

    def like(self, instruction: str) -> Number:
        """The result of an instruction, which has the same kind."""
        return Number(self.f, self.f.value(instruction), self.kind)

    def picked(self, floats: Iterable[int], kind: Kind, other: Number | None = None) -> Number:
        """Some floats of this and of `other`, which lies after it."""
        f, source, names = self.f, str(self.kind), [self.name, (other or self).name]
        if self.kind.width == 1:
            source = f"<1 x {source}>"
            names = [f.value(f"bitcast {self.kind} {name} to {source}") for name in names]
        order = [f"i32 {n}" for n in floats]
        if kind.width == 1:
            return Number(f, f.value(f"extractelement {source} {names[0]}, {order[0]}"), kind)
        operands = f"{source} {names[0]}, {source} {names[1]}, <{kind.width} x i32>"
        return Number(f, f.value(f"shufflevector {operands} <{', '.join(order)}>"), kind)

    def part(self, index: int) -> Number:
        """One float."""
        return self if self.kind.width == 1 else self.picked([index], self.kind.real)

    def spread(self, kind: Kind) -> Number:
        """A real scalar in every float of a kind."""
        return self if self.kind.width == kind.width else self.picked([0] * kind.width, kind)

    def matched(self, other: Operand) -> tuple[Number, Number]:
        """The two in one kind."""
        if not isinstance(other, Number):
            return self, self.kind.constant(self.f, other)
        kind = max(self.kind, other.kind, key=lambda kind: kind.width)
        return self.spread(kind), other.spread(kind)

    def _with(self, instruction: str, other: Operand) -> Number:
        x, y = self.matched(other)
        return x.like(f"{instruction} contract {x.kind} {x.name}, {y.name}")

    def _compared(self, predicate: str, other: Operand) -> Mask:
        x, y = self.matched(other)
        found = self.f.value(f"fcmp {predicate} {x.kind} {x.name}, {y.name}")
        return Mask(self.f, found, x.kind.width)

    def _intrinsic(self, name: str, *others: Number) -> Number:
        kind = self.kind
        suffix = f"v{kind.width}" * (kind.width > 1) + f"f{8 * kind.real.dtype.itemsize}"
        operands = [(str(kind), x.name) for x in (self, *others)]
        return Number(self.f, self.f.call(str(kind), f"llvm.{name}.{suffix}", *operands), kind)

    def __add__(self, other: Operand) -> Number:
        return self._with("fadd", other)

    def __sub__(self, other: Operand) -> Number:
        return self._with("fsub", other)

    def __mul__(self, other: Operand) -> Number:
        return self._with("fmul", other)

    def __truediv__(self, other: Operand) -> Number:
        return self._with("fdiv", other)

    def __rtruediv__(self, other: float) -> Number:
        return self.kind.constant(self.f, other) / self

    def __neg__(self) -> Number:
        return self.like(f"fneg {self.kind} {self.name}")

    def __abs__(self) -> Number:
        return self._intrinsic("fabs")

    def __lt__(self, other: Operand) -> Mask:
        return self._compared("olt", other)

    def __le__(self, other: Operand) -> Mask:
        return self._compared("ole", other)

    def __gt__(self, other: Operand) -> Mask:
        return self._compared("ogt", other)

    def __ge__(self, other: Operand) -> Mask:
        return self._compared("oge", other)

    def eq(self, other: Operand) -> Mask:
        """Where the two are equal."""
        return self._compared("oeq", other)

    def at_least(self, other: Operand) -> Number:
        """The greater of each pair."""
        x, y = self.matched(other)
        return (x > y).where(x, y)

    def sqrt(self) -> Number:
        """The root of each float."""
        return self._intrinsic("sqrt")

    def signed_as(self, other: Number) -> Number:
        """These magnitudes with the other's signs."""
        return self._intrinsic("copysign", other)

    def folded(self, *, greatest: bool = False) -> Number:
        """The sum of all the floats, or the greatest."""
        if self.kind.width == 1:
            return self
        half = Kind(self.kind.real.dtype, self.kind.width // 2)
        x, y = (self.picked(range(at, at + half.width), half) for at in (0, half.width))
        return (x.at_least(y) if greatest else x + y).folded(greatest=greatest)

    def to(self, dtype: DType) -> Number:
        """Real numbers in another precision, or as complex ones."""
        x, real = self, Kind(real_dtype(dtype), self.kind.lanes)
        if real != x.kind:
            cast = "fpext" if real.dtype is float64 else "fptrunc"
            x = Number(self.f, self.f.value(f"{cast} {x.kind} {x.name} to {real}"), real)
        return element(dtype, [x, real.constant(self.f, 0)])

    def truncated(self) -> Word:
        """A real scalar as an integer."""
        return self.f.word(f"fptosi {self.kind} {self.name} to i64")

    def unit_scale(self) -> Number:
        """The power of two that takes a positive scalar to about 1. Its inverse is normal too."""
        info, f = self.kind.limits, self.f
        exponents, integer = (1 << info.nexp) - 1 << info.nmant, f"i{info.bits}"
        least = self.at_least(float(info.tiny))
        x = (least < 1 / float(info.tiny)).where(least, 1 / float(info.tiny))
        bits = f.value(
            f"and {integer} {f.value(f'bitcast {x.kind} {x.name} to {integer}')}, {exponents}"
        )
        negated = f.value(f"sub {integer} {exponents - (1 << info.nmant)}, {bits}")
        return self.like(f"bitcast {integer} {negated} to {x.kind}")

    def conj(self) -> Number:
        """The conjugates."""
        return self if self.kind.parts == 1 else self._negated_at(1)

    def _negated_at(self, part: int) -> Number:
        width = self.kind.width
        return self.picked((n + width * (n % 2 == part) for n in range(width)), self.kind, -self)

    def turns(self) -> list[Number]:
        """x, and i x if it is complex: what each part of a factor multiplies."""
        if self.kind.parts == 1:
            return [self]
        return [
            self,
            self.picked((n ^ 1 for n in range(self.kind.width)), self.kind)._negated_at(0),
        ]

    def factor(self, kind: Kind) -> list[Number]:
        """Each part of a scalar, spread over a kind."""
        return [self.part(n).spread(kind) for n in range(self.kind.parts)]

    def times(self, scalar: Number) -> Number:
        """The product with a scalar that may be complex."""
        first, *rest = (x * y for x, y in zip(self.turns(), scalar.factor(self.kind), strict=False))
        return sum(rest, first)

    def add_product(self, turns: Sequence[Number], factor: Sequence[Number]) -> Number:
        """This plus a vector times a scalar, each prepared so that a loop can reuse it."""
        total = self
        for x, y in zip(turns, factor, strict=False):
            total = x._intrinsic("fma", y, total)
        return total

    def over(self, scalar: Number) -> Number:
        """The quotient by a scalar of any magnitude."""
        if scalar.kind.parts == 1:
            return self / scalar
        scale = abs(scalar).folded(greatest=True).unit_scale()
        divisor = scalar * scale
        return (self * scale).times(divisor.conj()) / (divisor * divisor).folded()

    def inverse(self) -> Number:
        """1 over a scalar of any magnitude."""
        if self.kind.parts == 1:
            return 1 / self
        scale = abs(self).folded(greatest=True).unit_scale()
        x = self * scale
        return x.conj() * (scale / (x * x).folded())


Operand: TypeAlias = Number | float


def element(dtype: DType, parts: Sequence[Number]) -> Number:
    """Elements from their real parts and, if the dtype has them, their imaginary ones."""
    kind = Kind(dtype, parts[0].kind.lanes)
    if kind.parts == 1:
        return parts[0]
    order = (n // 2 + n % 2 * kind.lanes for n in range(kind.width))
    return parts[0].picked(order, kind, parts[1])
