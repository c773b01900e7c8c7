"""Derivatives of A X = B: it is linear in B, and A dX = dB - dA X."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenferro_typed.primitives import linalg
from tenferro_typed.primitives.matrices import adjoint, adjoint_times, times
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from ..._registering import register_jvp, register_transpose
from ..._rule import Active, Tangents


def _remainder(db: Tensor | None, product: Tensor, s: BackendSession) -> Tensor:
    return product.neg(s) if db is None else db.sub(product, s)


def _solve(
    s: BackendSession, operands: Sequence[Tensor], x: Tensor, tangents: Sequence[Any]
) -> Tensor:
    da, db = tangents
    return s.apply(linalg.solve, operands[0], _remainder(db, times(da, x, s), s))


def _solve_transpose(s: BackendSession, ct: Tensor, operands: Sequence[Any], _: Active) -> Tangents:
    return None, s.apply(linalg.solve, adjoint(operands[0], s), ct)


def _triangular(
    s: BackendSession, operands: Sequence[Tensor], x: Tensor, tangents: Sequence[Any], **form: bool
) -> Tensor:
    (da, db), skipped = tangents, int(form["unit_diagonal"])
    read = da.tril(s, offset=-skipped) if form["lower"] else da.triu(s, offset=skipped)
    product = (adjoint_times if form["adjoint"] else times)(read, x, s)
    return s.apply(linalg.triangular_solve, operands[0], _remainder(db, product, s), **form)


def _triangular_transpose(
    s: BackendSession, ct: Tensor, operands: Sequence[Any], wanted: Active, **form: bool
) -> Tangents:
    form["adjoint"] = not form["adjoint"]
    return None, s.apply(linalg.triangular_solve, operands[0], ct, **form)


register_jvp(linalg.solve, _solve)
register_transpose(linalg.solve, _solve_transpose, linear_in=(1,))
register_jvp(linalg.triangular_solve, _triangular)
register_transpose(linalg.triangular_solve, _triangular_transpose, linear_in=(1,))
