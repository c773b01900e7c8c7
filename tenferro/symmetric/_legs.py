"""`Leg`: an axis that is cut into sectors of one charge each."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, final

import numpy as np

from tenferro_typed.bounded_cache import BoundedCache
from tenferro_typed.errors import IntegerOverflowError, InvalidArgumentError
from tenferro_typed.spec import as_int

from ._groups import Charge, Group

_SHOWN_SECTORS = 8


class Charges:
    """All of a leg but its sizes. Equal ones are nearly always one object, which keys caches."""

    __slots__ = ("codes", "group", "is_dual", "parities", "parts", "reach")

    def __init__(self, group: Group, parts: tuple[tuple[int, ...], ...], is_dual: bool) -> None:
        self.group, self.parts, self.is_dual = group, parts, is_dual
        codes = np.array(list(map(group._code, parts)), np.int64)
        self.codes = -codes if is_dual else codes
        """What each sector adds to a block's charge."""
        self.parities = np.array(list(map(group._parity, parts)), np.uint8)
        self.reach = max([abs(part) for charge in parts for part in charge], default=0)


_charges: BoundedCache[Hashable, Charges] = BoundedCache(4096)


@final
class Leg:
    """An axis of a symmetric tensor, from the size of each charge's sector.

    Its dense indices run through the sectors in the order given. Those of size 0 are dropped.
    """

    __slots__ = ("_charges", "_dual", "_hash", "_key", "_largest", "_size", "_sizes")

    def __init__(self, group: Group, sectors: Mapping[Any, int]) -> None:
        op = "Leg"
        if not isinstance(group, Group) or not isinstance(sectors, Mapping):
            raise InvalidArgumentError(
                f"{op}: expected a group and sizes by charge, as in Leg(U1, {{0: 2, 1: 3}}); "
                f"got {type(group).__name__} and {type(sectors).__name__}"
            )
        sizes: dict[tuple[int, ...], int] = {}
        for charge, size in sectors.items():
            if (parts := group._checked(op, charge)) in sizes:
                raise InvalidArgumentError(f"{op}: charge {charge} of {group} is given twice")
            if sizes.setdefault(parts, as_int(op, "a sector's size", size)) < 0:
                raise InvalidArgumentError(f"{op}: charge {charge} has a negative size, {size}")
        if (total := sum(sizes.values())) >> 62:
            raise IntegerOverflowError(f"{op}: the sectors hold {total} states, which is too many")
        filled = {parts: size for parts, size in sizes.items() if size}
        self._fill(group, tuple(filled), tuple(filled.values()), False)

    def _fill(
        self, group: Group, parts: tuple[tuple[int, ...], ...], sizes: tuple[int, ...], dual: bool
    ) -> Leg:
        key = group, parts, dual
        self._charges = _charges.get(key) or _charges.put(key, Charges(*key))
        self._key = group, parts, sizes, dual
        self._hash, self._sizes = hash(self._key), np.array(sizes, np.int64)
        self._size, self._largest = sum(sizes), max(sizes, default=0)
        self._dual: Leg | None = None
        return self

    @property
    def group(self) -> Group:
        """The group of the charges."""
        return self._key[0]

    @property
    def sectors(self) -> dict[Charge, int]:
        """The size of each charge's sector, in the order of the dense indices."""
        return dict(zip(map(self.group._public, self._key[1]), self._key[2], strict=True))

    @property
    def size(self) -> int:
        """The extent of the dense axis."""
        return self._size

    @property
    def is_dual(self) -> bool:
        """Whether the charges count against a block's."""
        return self._key[3]

    @property
    def dual(self) -> Leg:
        """The one leg that this can be joined to. It has the same sectors."""
        if self._dual is None:
            self._dual = made_leg(*self._key[:3], not self.is_dual)
            self._dual._dual = self
        return self._dual

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Leg) and self._key == other._key

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[object, ...]:
        plain = Leg, (self.group, self.sectors)
        return (getattr, (self.dual, "dual")) if self.is_dual else plain

    def __repr__(self) -> str:
        return f"Leg({self.group}, {self.sectors}){'.dual' * self.is_dual}"

    def __str__(self) -> str:
        sectors = [f"{charge}: {size}" for charge, size in self.sectors.items()]
        if len(sectors) > _SHOWN_SECTORS:
            sectors[_SHOWN_SECTORS - 2 : -1] = [f"{len(sectors) - _SHOWN_SECTORS + 1} more"]
        return f"{'dual' if self.is_dual else 'plain'} {self.size} {{{', '.join(sectors)}}}"


def made_leg(
    group: Group, parts: Sequence[tuple[int, ...]], sizes: Sequence[int], dual: bool = False
) -> Leg:
    """A leg of distinct, reduced charges and positive sizes, with no checks."""
    return object.__new__(Leg)._fill(group, tuple(parts), tuple(sizes), dual)
