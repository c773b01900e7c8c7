"""Derivatives of a complex tensor times, or over, a real one."""

from __future__ import annotations

from collections.abc import Sequence

from tenferro_typed.primitives import math as p
from tenferro_typed.primitives.composing import by_parts
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .._diagonal import absorbing_product
from .._registering import register_jvp, register_transpose, total
from .._rule import Active, Tangents
from .elementwise import component


def _scaled(x: Tensor, factor: Tensor, s: BackendSession) -> Tensor:
    return by_parts(lambda part: absorbing_product(part, factor, s), x, s)


def _mul_transpose(
    s: BackendSession, ct: Tensor, operands: Sequence[Tensor], wanted: Active
) -> Tangents:
    x, factor = operands
    return [
        _scaled(ct, factor, s) if wanted[0] else None,
        component(ct, x, s) if wanted[1] else None,
    ]


def _div(
    s: BackendSession, operands: Sequence[Tensor], y: Tensor, tangents: Tangents
) -> Tensor | None:
    """dy = (dx - y dr) / r."""
    dx, dr = tangents
    change = total([dx, None if dr is None else _scaled(y, dr.neg(s), s)], s)
    return None if change is None else _scaled(change, operands[1].reciprocal(s), s)


register_transpose(p.mul_real, _mul_transpose, multilinear=True)
register_jvp(p.div_real, _div)
