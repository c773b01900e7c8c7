"""Krylov solvers, for a linear `operator(x, session)` on vectors that are trees of tensors."""

from ._exponential import expm_multiply
from ._linear_systems import Solution, cg, gmres

__all__ = ["Solution", "cg", "expm_multiply", "gmres"]
