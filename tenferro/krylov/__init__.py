"""Krylov solvers, for a linear `operator(x, session)` on vectors that are trees of tensors."""

# A package comes before its modules, or two threads' first imports could deadlock.
from .. import ad as _ad  # noqa: F401
from ._eigs import eigs
from ._eigsh import Eigenpairs, eigsh
from ._exponential import expm_multiply
from ._linear_systems import Solution, cg, gmres
from ._svds import SingularTriplets, svds

__all__ = [
    "Eigenpairs",
    "SingularTriplets",
    "Solution",
    "cg",
    "eigs",
    "eigsh",
    "expm_multiply",
    "gmres",
    "svds",
]
