"""The methods of `ProductOps`, for `EagerTensor`."""

# Written by tools/generate.py. Change the op itself, and run that again.

from __future__ import annotations

from collections.abc import Sequence

from tenferro_typed.primitives.products import DotGeneralConfig
from tenferro_typed.tensor_base import T

from ..base import EagerBase, NumberEager


class EagerProductOps(EagerBase[T]):
    """The methods of `ProductOps`, for `EagerTensor`."""

    __slots__ = ()

    def matmul(self: NumberEager, rhs: NumberEager) -> NumberEager:
        """The product of two matrices. `batch_matmul` takes other ranks."""
        self = self._joined("matmul", rhs)
        return self._like(self._tensor.matmul(self._operand("matmul", rhs), self._tape))

    def dot_general(self: NumberEager, rhs: NumberEager, config: DotGeneralConfig) -> NumberEager:
        """Sum products over paired axes. The result's axes are lhs free, rhs free, then batch.

        With i and j free, k contracted and b a batch, y[i, j, b] = Σ x[b, i, k] rhs[b, k, j].
        """
        self = self._joined("dot_general", rhs)
        return self._like(
            self._tensor.dot_general(self._operand("dot_general", rhs), config, self._tape)
        )

    def dot_general_with_conj(
        self: NumberEager,
        rhs: NumberEager,
        config: DotGeneralConfig,
        lhs_conj: bool,
        rhs_conj: bool,
    ) -> NumberEager:
        """`dot_general` with either operand conjugated first."""
        self = self._joined("dot_general_with_conj", rhs)
        return self._like(
            self._tensor.dot_general_with_conj(
                self._operand("dot_general_with_conj", rhs), config, lhs_conj, rhs_conj, self._tape
            )
        )

    def dot(self: NumberEager, rhs: NumberEager) -> NumberEager:
        """sum(x[i] rhs[i]) for two vectors, with nothing conjugated."""
        self = self._joined("dot", rhs)
        return self._like(self._tensor.dot(self._operand("dot", rhs), self._tape))

    def vdot(self: NumberEager, rhs: NumberEager) -> NumberEager:
        """sum(conj(x) rhs) over every element of two tensors of one shape."""
        self = self._joined("vdot", rhs)
        return self._like(self._tensor.vdot(self._operand("vdot", rhs), self._tape))

    def vecdot(self: NumberEager, rhs: NumberEager, axis: int) -> NumberEager:
        """y[...] = Σᵢ conj(x[i, ...]) rhs[i, ...] for axis 0, and so on.

        The other axes broadcast, and `axis` counts in the broadcast shape.
        """
        self = self._joined("vecdot", rhs)
        return self._like(self._tensor.vecdot(self._operand("vecdot", rhs), axis, self._tape))

    def cross(self: NumberEager, rhs: NumberEager, axis: int) -> NumberEager:
        """y[i] = x[i + 1] rhs[i + 2] - x[i + 2] rhs[i + 1], modulo 3, along an axis of extent 3.

        The other axes broadcast, and `axis` counts in the broadcast shape. Nothing is conjugated.
        """
        self = self._joined("cross", rhs)
        return self._like(self._tensor.cross(self._operand("cross", rhs), axis, self._tape))

    def outer(self: NumberEager, rhs: NumberEager) -> NumberEager:
        """The matrix of x[i] rhs[j] for two vectors."""
        self = self._joined("outer", rhs)
        return self._like(self._tensor.outer(self._operand("outer", rhs), self._tape))

    def kron(self: NumberEager, rhs: NumberEager) -> NumberEager:
        """The Kronecker product: a copy of rhs scaled by each element of x, as in NumPy.

        For a p by q rhs, y[p i + k, q j + l] = x[i, j] rhs[k, l].
        """
        self = self._joined("kron", rhs)
        return self._like(self._tensor.kron(self._operand("kron", rhs), self._tape))

    def batch_matmul(self: NumberEager, rhs: NumberEager) -> NumberEager:
        """`[m, k, *batch]` times `[k, n, *batch]`, giving `[m, n, *batch]`.

        Batch shapes broadcast, with last axes aligned. A vector operand has no m or no n.

        y[i, j, ...] = Σ x[i, k, ...] rhs[k, j, ...].
        """
        self = self._joined("batch_matmul", rhs)
        return self._like(self._tensor.batch_matmul(self._operand("batch_matmul", rhs), self._tape))

    def tensordot(
        self: NumberEager, rhs: NumberEager, axes: int | Sequence[int | Sequence[int]]
    ) -> NumberEager:
        """Contract the last `axes` axes of x with the first of rhs, or a pair of lists of axes.

        The result has the other axes of x, and then those of rhs. For `([0], [1])`,
        y[i, j, m] = Σ x[k, i, j] rhs[m, k].
        """
        self = self._joined("tensordot", rhs)
        return self._like(self._tensor.tensordot(self._operand("tensordot", rhs), axes, self._tape))
