"""The small eigenproblem of a projection H, ordered so that the wanted values come first."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from tenferro_typed.errors import NumericalError
from tenferro_typed.values import Array

from .small import routine


def rank_of(which: str, values: Array) -> Array:
    """A real key that is least for the best value. Two keys differ no more than their values."""
    if which == "magnitude":
        return -np.abs(values)
    return values.real if which == "smallest" else -values.real


def nearest_of_rank(which: str, rank: float, values: Array) -> Array:
    """For each value, the nearest number that has the given key."""
    if which == "magnitude":
        return -rank * np.exp(1j * np.angle(values))
    return (rank if which == "smallest" else -rank) + 1j * values.imag  # type: ignore[no-any-return]


def _solved(name: str, *arguments: Any, **options: object) -> list[Any]:
    """The results of a LAPACK routine whose last argument is the projection."""
    *results, status = routine(name, arguments[-1].dtype.char)(*arguments, **options)
    if status:
        raise NumericalError(
            f"{name}: LAPACK failed on the operator's projection; try another start"
        )
    return list(results)


class Ritz(ABC):
    """The Ritz values of H, best first, and their invariant subspaces."""

    values: Array

    @abstractmethod
    def __init__(self, projection: Array, which: str) -> None: ...

    @abstractmethod
    def subspace(self, count: int) -> tuple[Array, Array]:
        """Orthonormal W and Z with H Z = W T, for the first `count` values.

        They differ only for singular values. A real H keeps a conjugate pair whole, which may add
        a column.
        """

    def pairs(self, count: int, noise: float) -> tuple[Array, Array, Array]:
        """The first values, and W and Z for which T is their diagonal. H is known to `noise`."""
        return self.values[:count], *self.subspace(count)

    @staticmethod
    def log_factors(points: Array, roots: Array) -> Array:
        """log |p(point)| for the factor p that each root adds to the Krylov polynomial."""
        return np.log(np.abs(points - roots))  # type: ignore[no-any-return]


class HermitianRitz(Ritz):
    """H = W Θ Wᴴ."""

    def __init__(self, projection: Array, which: str) -> None:
        name = "heevd" if projection.dtype.kind == "c" else "syevd"
        # H's lower triangle is free of the corrections that keep the basis orthogonal.
        values, vectors = _solved(name, projection, lower=True)
        if which != "smallest":
            order = np.argsort(rank_of(which, values), kind="stable")
            values, vectors = values[order], vectors[:, order]
        self.values, self._vectors = values, vectors

    def subspace(self, count: int) -> tuple[Array, Array]:
        kept = self._vectors[:, :count]
        return kept, kept


class SchurRitz(Ritz):
    """H = W T Wᴴ with T triangular, but for a 2 by 2 block for each conjugate pair of a real H."""

    def __init__(self, projection: Array, which: str) -> None:
        self._triangle, _, *parts, self._vectors, _ = _solved("gees", lambda *value: 0, projection)
        values = parts[0] + 1j * parts[1] if len(parts) == 2 else parts[0]
        # The sort is stable, and LAPACK puts the upper value of a pair first.
        self._order = np.argsort(rank_of(which, values), kind="stable")
        self.values, self._which = values[self._order], which

    def _leading(self, count: int) -> tuple[Array, Array]:
        chosen = np.zeros(len(self.values), np.int32)
        chosen[self._order[:count]] = 1
        triangle, vectors, *_, kept, _, _, _ = routine("trsen", self._triangle.dtype.char)(
            chosen, self._triangle, self._vectors, job="N"
        )
        return triangle[:kept, :kept], vectors[:, :kept]

    def subspace(self, count: int) -> tuple[Array, Array]:
        kept = self._leading(count)[1]
        return kept, kept

    def pairs(self, count: int, noise: float) -> tuple[Array, Array, Array]:
        # Reordering moves an ill-conditioned value by more than rounding, so T gives them anew.
        triangle, basis = _complex_schur(*self._leading(count))
        values, size = triangle.diagonal(), float(np.abs(triangle).max()) or 1.0
        triangle, noise = triangle / size, max(noise / size, 1e-15)
        diagonal = triangle.diagonal()
        solved = np.eye(len(diagonal), dtype=complex)
        for row in reversed(range(len(diagonal) - 1)):
            later = slice(row + 1, None)
            source = triangle[row, later] @ solved[later, later]
            gaps = diagonal[later] - diagonal[row]
            # Noise over noise would make the vectors of a repeated value nearly parallel.
            source[np.abs(source) <= noise * np.abs(solved[:, later]).max(0)] = 0
            solved[row, later] = source / np.where(np.abs(gaps) < 1e-16, 1e-16, gaps)
            solved /= np.abs(solved).max(0)
        best = np.argsort(rank_of(self._which, values), kind="stable")[:count]
        weights = basis @ solved[:, best]
        weights /= np.linalg.norm(weights, axis=0)
        return values[best], weights, weights


def _complex_schur(triangle: Array, basis: Array) -> tuple[Array, Array]:
    """T and W with each block [[a, b], [c, a]] turned so that its eigenvector comes first."""
    triangle, basis = triangle.astype(complex), basis.astype(complex)
    for i in np.flatnonzero(triangle.diagonal(-1)):
        pair = slice(i, i + 2)
        (a, b), (c, _) = triangle[pair, pair].real
        imag = math.sqrt(abs(b)) * math.sqrt(abs(c))
        turn = np.array([[b, 1j * imag], [1j * imag, b]]) / math.hypot(b, imag)
        triangle[pair] = turn.conj().T @ triangle[pair]
        triangle[:, pair], basis[:, pair] = triangle[:, pair] @ turn, basis[:, pair] @ turn
        triangle[i, i], triangle[i + 1, i + 1] = complex(a, imag), complex(a, -imag)
    return triangle, basis


class SingularRitz(Ritz):
    """H = W Σ Zᴴ."""

    def __init__(self, projection: Array, which: str) -> None:
        self._left, self.values, self._right = _solved("gesdd", projection)

    def subspace(self, count: int) -> tuple[Array, Array]:
        return self._left[:, :count], self._right[:count].conj().T

    @staticmethod
    def log_factors(points: Array, roots: Array) -> Array:
        # The polynomial is in Aᴴ A, and the lengths of the left vectors multiply to det H.
        factors = Ritz.log_factors(points, roots) + Ritz.log_factors(points, -roots)
        return factors - np.log(roots)  # type: ignore[no-any-return]
