"""Abelian groups, and their charges as integers that add.

A charge's *code* has a signed digit for each factor, with the first the most significant. So the
codes of many charges are summed, sorted and matched by single calls of NumPy.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar, final

from tenferro_typed.errors import InvalidArgumentError, UnsupportedError
from tenferro_typed.primitives.blocks import Integers
from tenferro_typed.spec import as_int

Charge: TypeAlias = int | tuple[int, ...]
"""An int for a group of one factor, and otherwise a tuple with an int for each."""

_Codes = TypeVar("_Codes", int, Integers)
_CODE_BITS = 62


class Factor(NamedTuple):
    """Z(order), or U(1) if the order is 0."""

    order: int
    is_fermionic: bool

    def __repr__(self) -> str:
        name = f"Z({self.order})" if self.order else "U1"
        return f"fermionic({name})" if self.is_fermionic else name


@final
@dataclass(frozen=True, repr=False)
class Group:
    """A symmetry: `U1`, `Z(n)`, `fermionic` of one, or a product of those by `*`."""

    _factors: tuple[Factor, ...]

    def __post_init__(self) -> None:
        factors = self._factors
        if (
            type(factors) is not tuple
            or {*map(type, factors)} != {Factor}
            or min(factors).order < 0
        ):
            raise InvalidArgumentError("Group: make one from U1 and Z(n), with fermionic and *")
        if any(order % 2 for order, is_fermionic in factors if is_fermionic):
            raise InvalidArgumentError(f"fermionic: {self} has no parity; Z(n) needs an even n")
        if max(2, *(order for order, _ in factors)) > self._limit:
            raise UnsupportedError(
                f"Group: with {len(factors)} factors a charge is less than {self._limit}, which is "
                f"too little for {self}; use fewer factors, or U1 for a large Z(n)"
            )

    def __mul__(self, other: Group) -> Group:
        if not isinstance(other, Group):
            return NotImplemented
        return Group(self._factors + other._factors)

    def __repr__(self) -> str:
        return " * ".join(map(repr, self._factors))

    @property
    def is_fermionic(self) -> bool:
        """Whether some charges are those of fermions."""
        return any(factor.is_fermionic for factor in self._factors)

    def _checked(self, op: str, charge: Any) -> tuple[int, ...]:
        """A user's charge as a tuple, with the parts of Z(n) from 0 to n - 1."""
        parts = tuple(charge) if isinstance(charge, tuple | list) else (charge,)
        if len(parts) != (count := len(self._factors)):
            form = "an int" if count == 1 else f"a tuple of {count} ints"
            raise InvalidArgumentError(f"{op}: a charge of {self} is {form}, got {charge!r}")
        numbers = [as_int(op, "a charge (double any half-integers)", part) for part in parts]
        self._check_reach(op, max(map(abs, reduced := self._wrapped(numbers))))
        return reduced

    def _wrapped(self, parts: Sequence[int]) -> tuple[int, ...]:
        pairs = zip(parts, self._factors, strict=True)
        return tuple([part % order if order else part for part, (order, _) in pairs])

    def _public(self, parts: tuple[int, ...]) -> Charge:
        return parts[0] if len(parts) == 1 else parts

    def _parity(self, parts: Sequence[int]) -> int:
        return sum([q for q, (_, odd) in zip(parts, self._factors, strict=True) if odd]) & 1

    @property
    def _width(self) -> int:
        return _CODE_BITS // len(self._factors)

    @property
    def _limit(self) -> int:
        """A digit holds the sum or the difference of two charges below this."""
        return 1 << self._width >> 2

    def _check_reach(self, op: str, reach: int) -> None:
        """Refuse sums of charges that a digit cannot hold."""
        if reach >= (limit := self._limit):
            raise UnsupportedError(
                f"{op}: the charges of {self} on one tensor must add up to less than {limit} in "
                f"magnitude, got {reach}; divide them by a common factor"
            )

    def _code(self, parts: Sequence[int]) -> int:
        code, width = 0, self._width
        for part in parts:
            code = (code << width) + part
        return code

    def _parts(self, code: int) -> tuple[int, ...]:
        parts, width = [], self._width
        for _ in self._factors:
            parts.append(_last_digit(code, width))
            code = code - parts[-1] >> width
        return tuple(parts[::-1])

    def _reduced(self, codes: _Codes) -> _Codes:
        """Sums of codes, with the digits of Z(n) brought back to 0 to n - 1."""
        if not any(order for order, _ in self._factors):
            return codes
        rest, width = codes, self._width
        for place, (order, _) in enumerate(reversed(self._factors)):
            digit = _last_digit(rest, width)
            rest = rest - digit >> width
            if order:
                codes = codes - (digit - digit % order << place * width)
        return codes


def _last_digit(codes: _Codes, width: int) -> _Codes:
    half = 1 << width - 1
    return (codes + half & 2 * half - 1) - half


U1: Group = Group((Factor(0, False),))
"""Integer charges, such as a particle number or twice Sᶻ."""


def Z(n: int) -> Group:
    """Integer charges modulo n."""
    if (order := as_int("Z", "n", n)) < 1:
        raise InvalidArgumentError(f"Z: n must be 1 or more, got {order}")
    return Group((Factor(order, False),))


def fermionic(group: Group) -> Group:
    """The same group, in which a state is a fermion if its charges add up to an odd number."""
    if not isinstance(group, Group):
        raise InvalidArgumentError(f"fermionic: expected a group such as U1 or Z(2), got {group!r}")
    return Group(tuple([Factor(order, True) for order, _ in group._factors]))
