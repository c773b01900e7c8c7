"""The methods of `MovementOps`, for `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from tenferro_typed.dtypes import Integer
from tenferro_typed.ops.shape import Order
from tenferro_typed.spec import Axes
from tenferro_typed.tensor_base import T, TensorBase

from ..base import EagerBase, NumberEager


class EagerMovementOps(EagerBase[T]):
    """The methods of `MovementOps`, for `EagerTensor`."""

    __slots__ = ()

    def slice(
        self, starts: Sequence[int], limits: Sequence[int], *, strides: Sequence[int] | None = None
    ) -> Self:
        """The elements `starts[i]:limits[i]:strides[i]` of each axis `i`, all within the shape."""
        return self._like(self._tensor.slice(starts, limits, self._tape, strides=strides))

    def pad(
        self,
        value: Self | complex,
        low: Sequence[int],
        high: Sequence[int],
        *,
        interior: Sequence[int] | None = None,
    ) -> Self:
        """With `value` put `low` times before, `high` after and `interior` between, per axis.

        A negative `low` or `high` cuts instead.

        Along each axis, y[low + (interior + 1) i] = x[i].
        """
        self = self._joined("pad", value)
        return self._like(
            self._tensor.pad(self._operand("pad", value), low, high, self._tape, interior=interior)
        )

    def reverse(self, axes: Axes) -> Self:
        """With the order of elements reversed along `axes`."""
        return self._like(self._tensor.reverse(axes, self._tape))

    def tile(self, counts: int | Sequence[int]) -> Self:
        """The whole tensor laid `counts[i]` times along each axis, with last axes aligned.

        y[i, j] = x[i mod m, j mod n] for an m by n matrix.
        """
        return self._like(self._tensor.tile(counts, self._tape))

    def repeat(
        self,
        counts: int | Sequence[int] | EagerBase[Integer] | TensorBase[Integer],
        axis: int | None,
        *,
        order: Order = "F",
    ) -> Self:
        """Each element repeated in place along `axis`, or flat in `order` for `None`.

        `counts` is one count for all, or one for each element of the axis.
        """
        self = self._joined("repeat", counts)
        return self._like(
            self._tensor.repeat(self._operand("repeat", counts), axis, self._tape, order=order)
        )

    def roll(self, shifts: int | Sequence[int], axes: Axes, *, order: Order = "F") -> Self:
        """Elements moved up by `shifts` along `axes`, wrapping round. `None` rolls it flat.

        Along an axis of extent n, y[(i + shift) mod n] = x[i].
        """
        return self._like(self._tensor.roll(shifts, axes, self._tape, order=order))

    def diff(self: NumberEager, axis: int, *, n: int = 1) -> NumberEager:
        """y[i] = x[i + 1] - x[i] along `axis`, taken `n` times. Each shortens the axis by one."""
        return self._like(self._tensor.diff(axis, self._tape, n=n))

    def split(self, parts: int | Sequence[int], axis: int) -> tuple[Self, ...]:
        """Pieces along `axis`: an int is a number of equal parts, and a sequence is their sizes."""
        return tuple(map(self._like, self._tensor.split(parts, axis, self._tape)))

    def unstack(self, axis: int) -> tuple[Self, ...]:
        """The slices across `axis`, each without that axis: the inverse of `stack`."""
        return tuple(map(self._like, self._tensor.unstack(axis, self._tape)))
