"""Krylov solvers, for a linear `operator(x, session)` on vectors that are trees of tensors."""

__all__: list[str] = []
