"""The small eigenproblem of a projection H, ordered so that the wanted values come first."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from tenferro_typed.values import Array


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

    def vectors(self, count: int, noise: float) -> tuple[Array, Array]:
        """As `subspace`, with T diagonal. Values that differ by `noise` may be one, repeated."""
        return self.subspace(count)

    @staticmethod
    def log_factors(points: Array, roots: Array) -> Array:
        """log |p(point)| for the factor p that each root adds to the Krylov polynomial."""
        return np.log(np.abs(points - roots))  # type: ignore[no-any-return]


class HermitianRitz(Ritz):
    """H = W Θ Wᴴ."""

    def __init__(self, projection: Array, which: str) -> None:
        values, vectors = np.linalg.eigh(projection)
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
        from scipy.linalg import get_lapack_funcs  # slow to import

        routines: Any = get_lapack_funcs(("gees", "trsen"), (projection,))
        schur, self._reorder = routines
        self._triangle, _, *parts, self._vectors, _, _ = schur(lambda *value: None, projection)
        values = parts[0] + 1j * parts[1] if len(parts) == 2 else parts[0]
        # The sort is stable, and LAPACK puts the upper value of a pair first.
        self._order = np.argsort(rank_of(which, values), kind="stable")
        self.values = values[self._order]

    def _leading(self, count: int) -> tuple[Array, Array]:
        chosen = np.zeros(len(self.values), np.int32)
        chosen[self._order[:count]] = 1
        triangle, vectors, *_, kept, _, _, _ = self._reorder(
            chosen, self._triangle, self._vectors, job="N"
        )
        return triangle[:kept, :kept], vectors[:, :kept]

    def subspace(self, count: int) -> tuple[Array, Array]:
        kept = self._leading(count)[1]
        return kept, kept

    def vectors(self, count: int, noise: float) -> tuple[Array, Array]:
        from scipy.linalg import rsf2csf

        triangle, basis = self._leading(count)
        size = float(np.abs(triangle).max()) or 1.0
        triangle, noise = triangle / size, max(noise / size, 1e-15)
        if not np.iscomplexobj(triangle):
            triangle, turn = rsf2csf(triangle, np.eye(len(triangle)))
            basis = basis @ turn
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
        places: list[int] = []
        for value in self.values[:count]:
            distances = np.abs(diagonal - value / size)
            distances[places] = np.inf
            places.append(int(distances.argmin()))
        weights = basis @ solved[:, places]
        weights /= np.linalg.norm(weights, axis=0)
        return weights, weights


class SingularRitz(Ritz):
    """H = W Σ Zᴴ."""

    def __init__(self, projection: Array, which: str) -> None:
        self._left, self.values, self._right = np.linalg.svd(projection)

    def subspace(self, count: int) -> tuple[Array, Array]:
        return self._left[:, :count], self._right[:count].conj().T

    @staticmethod
    def log_factors(points: Array, roots: Array) -> Array:
        # The polynomial is in Aᴴ A, and the lengths of the left vectors multiply to det H.
        factors = Ritz.log_factors(points, roots) + Ritz.log_factors(points, -roots)
        return factors - np.log(roots)  # type: ignore[no-any-return]
