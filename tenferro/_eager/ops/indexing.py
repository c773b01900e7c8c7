"""The methods of `IndexingOps`, for `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Self

from tenferro_typed.ops.shape import Order
from tenferro_typed.tensor_base import T

from ..base import EagerBase, EagerIndices, NumberEager


class EagerIndexingOps(EagerBase[T]):
    """The methods of `IndexingOps`, for `EagerTensor`."""

    __slots__ = ()

    def take(self, indices: EagerIndices, axis: int | None, *, order: Order = "F") -> Self:
        """The slices at `indices` along `axis`, whose place the axes of `indices` take.

        With an `axis` of `None` the indices count through all elements in `order`.

        For axis 1, y[a, i, b] = x[a, indices[i], b].
        """
        self = self._joined("take", indices)
        return self._like(
            self._tensor.take(self._indices("take", indices), axis, self._tape, order=order)
        )

    def take_along_axis(self, indices: EagerIndices, axis: int) -> Self:
        """y[i, j] = x[indices[i, j], j] for axis 0, and so on. The other axes broadcast."""
        self = self._joined("take_along_axis", indices)
        return self._like(
            self._tensor.take_along_axis(
                self._indices("take_along_axis", indices), axis, self._tape
            )
        )

    def put_along_axis(self, indices: EagerIndices, values: Self | complex, axis: int) -> Self:
        """With `values` at the places that `take_along_axis` reads.

        For axis 0, y[indices[i, j], j] = values[i, j].
        """
        self = self._joined("put_along_axis", indices, values)
        return self._like(
            self._tensor.put_along_axis(
                self._indices("put_along_axis", indices),
                self._operand("put_along_axis", values),
                axis,
                self._tape,
            )
        )

    def scatter_add(
        self: NumberEager, indices: EagerIndices, values: NumberEager | complex, axis: int
    ) -> NumberEager:
        """y[indices[i, j], j] += values[i, j] for axis 0, and so on.

        `values` broadcasts to `indices`, which may be shorter than x on the other axes.
        """
        self = self._joined("scatter_add", indices, values)
        return self._like(
            self._tensor.scatter_add(
                self._indices("scatter_add", indices),
                self._operand("scatter_add", values),
                axis,
                self._tape,
            )
        )

    def scatter_reduce(
        self: NumberEager,
        indices: EagerIndices,
        values: NumberEager | complex,
        axis: int,
        *,
        reduce: Literal["sum", "prod", "mean", "amax", "amin"] = "sum",
        include_self: bool = True,
    ) -> NumberEager:
        """`scatter_add` with a choice of reduction.

        Without `include_self`, a place that receives values leaves its old one out.
        """
        self = self._joined("scatter_reduce", indices, values)
        return self._like(
            self._tensor.scatter_reduce(
                self._indices("scatter_reduce", indices),
                self._operand("scatter_reduce", values),
                axis,
                self._tape,
                reduce=reduce,
                include_self=include_self,
            )
        )

    def index_add(
        self: NumberEager, indices: EagerIndices, values: NumberEager | complex, axis: int
    ) -> NumberEager:
        """With `values` added to the slices that `take` reads. Repeated indices accumulate.

        For axis 1, y[a, indices[i], b] += values[a, i, b].
        """
        self = self._joined("index_add", indices, values)
        return self._like(
            self._tensor.index_add(
                self._indices("index_add", indices),
                self._operand("index_add", values),
                axis,
                self._tape,
            )
        )

    def index_copy(self, indices: EagerIndices, values: Self, axis: int) -> Self:
        """With `values` in place of the slices that `take` reads.

        For axis 1, y[a, indices[i], b] = values[a, i, b].
        """
        self = self._joined("index_copy", indices, values)
        return self._like(
            self._tensor.index_copy(
                self._indices("index_copy", indices),
                self._operand("index_copy", values),
                axis,
                self._tape,
            )
        )

    def index_fill(self, indices: EagerIndices, value: Self | complex, axis: int) -> Self:
        """With one value throughout the slices that `take` reads.

        For axis 1, y[a, indices[i], b] = value.
        """
        self = self._joined("index_fill", indices, value)
        return self._like(
            self._tensor.index_fill(
                self._indices("index_fill", indices),
                self._operand("index_fill", value),
                axis,
                self._tape,
            )
        )

    def index_put(
        self, indices: Sequence[EagerIndices], values: Self | complex, *, accumulate: bool = False
    ) -> Self:
        """NumPy's `x[i, j, ...] = values`, with one index tensor for each leading axis.

        The indices broadcast together. With `accumulate` the values are added instead.
        """
        self = self._joined("index_put", indices, values)
        return self._like(
            self._tensor.index_put(
                self._indices("index_put", indices),
                self._operand("index_put", values),
                self._tape,
                accumulate=accumulate,
            )
        )

    def put(
        self,
        indices: EagerIndices,
        values: Self | complex,
        *,
        accumulate: bool = False,
        order: Order = "F",
    ) -> Self:
        """With `values` at the places that a flat `take` reads, or added with `accumulate`."""
        self = self._joined("put", indices, values)
        return self._like(
            self._tensor.put(
                self._indices("put", indices),
                self._operand("put", values),
                self._tape,
                accumulate=accumulate,
                order=order,
            )
        )

    def select_scatter(self, index: int, values: Self | complex, axis: int) -> Self:
        """With `values`, which lacks `axis`, in place of the slice at one index.

        For axis 1, y[a, index, b] = values[a, b].
        """
        self = self._joined("select_scatter", values)
        return self._like(
            self._tensor.select_scatter(
                index, self._operand("select_scatter", values), axis, self._tape
            )
        )

    def slice_scatter(
        self,
        values: Self | complex,
        axis: int,
        *,
        start: int | None = None,
        stop: int | None = None,
        step: int = 1,
    ) -> Self:
        """With `values` in place of `start:stop:step` along `axis`, read as Python reads it."""
        self = self._joined("slice_scatter", values)
        return self._like(
            self._tensor.slice_scatter(
                self._operand("slice_scatter", values),
                axis,
                self._tape,
                start=start,
                stop=stop,
                step=step,
            )
        )
