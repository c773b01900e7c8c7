"""The functions that consumers call by NumPy's names, where the standard has others or none."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.ops import complex_parts
from tenferro_typed.spec import check_choice, check_rank

from ... import linalg
from ..._contraction.functions import einsum
from .._array import Array
from .._base import AnyArray, Axes, standard
from .._linalg import Linalg, Svd, for_each_matrix, with_batch
from .._namespace import Namespace
from .._products import batch_first
from .._promotion import together
from .._sessions import unplaced


class NumpyLinalg(Linalg):
    """`linalg`, with the functions and defaults that autoray promises."""

    def svd(self, x: Any, /, *, full_matrices: bool = False) -> Svd[Any, Any]:
        """The thin SVD."""
        return super().svd(x, full_matrices=full_matrices)

    def norm(self, x: Any, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Any:
        """A matrix norm if `ord` is given for two axes, and otherwise a vector norm."""
        if ord is None or isinstance(axis, int) or (axis is None and x.ndim == 1):
            return self.vector_norm(x, axis=axis, keepdims=keepdims, ord=2 if ord is None else ord)
        axes = (0, 1) if axis is None else axis
        norms = self.matrix_norm(numpy_like().moveaxis(x, axes, (-2, -1)), ord=ord)
        return numpy_like().expand_dims(norms, axes) if keepdims else norms

    @standard
    def expm(self, x: AnyArray) -> Array[Any]:
        """The matrix exponential."""
        return for_each_matrix(linalg.expm, x)

    @standard
    def solve_triangular(
        self, a: AnyArray, b: AnyArray, *, lower: bool = False, unit_diagonal: bool = False
    ) -> Array[Any]:
        """x with t x = b, where t is one triangle of a."""
        lead, (t, rhs) = together("solve_triangular", (a, b))
        s, batch = lead._session, t.shape[:-2]
        if batch:
            t, rhs = with_batch(t, batch, s), with_batch(rhs, batch, s)
        x = linalg.triangular_solve(t, rhs, s, lower=lower, unit_diagonal=unit_diagonal)
        return lead._holding(batch_first(x, x.ndim - len(batch), s))


class NumpyLike(Namespace):
    """A namespace for callers that have no session. What it makes goes where it is used."""

    linalg: NumpyLinalg

    def __init__(self) -> None:
        super().__init__(unplaced())
        self.linalg = NumpyLinalg()
        self.array, self.concatenate, self.cumsum = self.asarray, self.concat, self.cumulative_sum
        self.arccos, self.arcsin, self.arctan = self.acos, self.asin, self.atan
        self.power, self.outer, self.from_numpy = self.pow, self.linalg.outer, self.asarray

    def tensordot(self, x1: Any, x2: Any, /, axes: Any = 2) -> Array[Any]:
        """As the standard's, with `axes` by position."""
        return super().tensordot(x1, x2, axes=axes)

    def transpose(self, x: Array[Any], axes: Sequence[int] | None = None) -> Array[Any]:
        """`permute_dims`, which by default reverses the axes."""
        return self.permute_dims(x, range(x.ndim)[::-1] if axes is None else axes)

    def squeeze(self, x: Any, /, axis: Any = None) -> Array[Any]:
        """As the standard's, and by default without every axis of extent 1."""
        return super().squeeze(x, axis)

    @standard
    def swapaxes(self, x: AnyArray, axis1: int, axis2: int) -> Array[Any]:
        """With two axes exchanged."""
        return x._holding(x._value.swapaxes(axis1, axis2, x._session))

    @standard
    def einsum(self, equation: str, *operands: object) -> Array[Any]:
        """`tn.einsum`, with promotion."""
        if not isinstance(equation, str):
            raise InvalidArgumentError('einsum: takes an equation first, such as "ij,jk->ik"')
        lead, tensors = together("einsum", operands)
        return lead._holding(einsum(equation, tensors, lead._session))

    @standard
    def diagonal(self, x: AnyArray, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array[Any]:
        """The diagonal of two axes, as the last one."""
        s = x._session
        line = x._value.diagonal(s, offset=offset, axes=(axis1, axis2))
        return x._holding(batch_first(line, 1, s))

    @standard
    def trace(self, x: AnyArray, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array[Any]:
        """The sum of `diagonal`."""
        return self.sum(self.diagonal(x, offset, axis1, axis2), axis=-1)

    @standard
    def diag(self, x: AnyArray, k: int = 0) -> Array[Any]:
        """The diagonal of a matrix, or the matrix with a vector on its diagonal."""
        check_rank("diag", x._value.shape, 1, 2)
        if x.ndim == 2:
            return self.diagonal(x, k)
        return x._holding(x._value.embed_diagonal(x._session, offset=k))

    @standard
    def kron(self, x1: object, x2: object) -> Array[Any]:
        """The Kronecker product."""
        lead, (x, y) = together("kron", (x1, x2))
        return lead._holding(x.kron(y, lead._session))

    @standard
    def complex(self, re: object, im: object) -> Array[Any]:
        """re + i im."""
        lead, (x, y) = together("complex", (re, im))
        return lead._holding(complex_parts.complex(x, y, lead._session))

    @standard
    def pad(
        self, x: AnyArray, pad_width: Any, mode: str = "constant", constant_values: Any = 0
    ) -> Array[Any]:
        """With a number before and after each axis, as often as `pad_width` says."""
        check_choice("pad", "mode", mode, ("constant",))
        low, high = np.broadcast_to(pad_width, (x.ndim, 2)).T.tolist()
        return x._holding(x._value.pad(constant_values, low, high, x._session))

    @standard
    def allclose(self, x1: object, x2: object, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
        """Whether abs(x1 - x2) ≤ atol + rtol abs(x2) everywhere."""
        lead, (x, y) = together("allclose", (x1, x2))
        return x.allclose(y, lead._session, rtol=rtol, atol=atol)

    @standard
    def stop_gradient(self, x: AnyArray) -> Array[Any]:
        """x, which differentiation treats as a constant."""
        return x._holding(x._value.stop_gradient(x._session))


@functools.cache
def numpy_like() -> NumpyLike:
    """The one such namespace."""
    return NumpyLike()
