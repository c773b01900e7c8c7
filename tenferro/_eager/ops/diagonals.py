"""The methods of `DiagonalOps`, for `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from tenferro_typed.tensor_base import T

from ..base import EagerBase, NumberEager


class EagerDiagonalOps(EagerBase[T]):
    """The methods of `DiagonalOps`, for `EagerTensor`."""

    __slots__ = ()

    def tril(self, *, offset: int = 0, axes: Sequence[int] = (0, 1)) -> Self:
        """With zeros above the diagonal `offset` of each matrix along `axes`.

        y[i, j] = x[i, j] where j ≤ i + offset.
        """
        return self._like(self._tensor.tril(self._tape, offset=offset, axes=axes))

    def triu(self, *, offset: int = 0, axes: Sequence[int] = (0, 1)) -> Self:
        """With zeros below the diagonal `offset` of each matrix along `axes`.

        y[i, j] = x[i, j] where j ≥ i + offset.
        """
        return self._like(self._tensor.triu(self._tape, offset=offset, axes=axes))

    def diagonal(self, *, offset: int = 0, axes: Sequence[int] = (0, 1)) -> Self:
        """y[i, ...] = x[i, i + offset, ...]. The diagonal is axis 0, and the other axes follow."""
        return self._like(self._tensor.diagonal(self._tape, offset=offset, axes=axes))

    def trace(self: NumberEager, *, offset: int = 0, axes: Sequence[int] = (0, 1)) -> NumberEager:
        """The sum of `diagonal`.

        y[...] = Σ x[i, i + offset, ...].
        """
        return self._like(self._tensor.trace(self._tape, offset=offset, axes=axes))

    def embed_diagonal(self, *, offset: int = 0, axes: Sequence[int] = (0, 1)) -> Self:
        """Square matrices along the result's `axes`, zero but for axis 0 on their diagonal.

        y[i, i + offset, ...] = x[i, ...].
        """
        return self._like(self._tensor.embed_diagonal(self._tape, offset=offset, axes=axes))

    def diagonal_scatter(
        self, values: Self | complex, *, offset: int = 0, axes: Sequence[int] = (0, 1)
    ) -> Self:
        """With `values` at the places that `diagonal` reads.

        y[i, i + offset, ...] = values[i, ...].
        """
        self = self._joined("diagonal_scatter", values)
        return self._like(
            self._tensor.diagonal_scatter(
                self._operand("diagonal_scatter", values), self._tape, offset=offset, axes=axes
            )
        )
