"""The derivative of `expm` at A along E: a corner of the exponential of [[A, E], [0, A]]."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives import linalg
from tenferro_typed.primitives.composing import nonzero
from tenferro_typed.primitives.matrices import adjoint, scaled, span
from tenferro_typed.primitives.shape import concatenate
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from ..._registering import register_jvp, register_transpose, zeros
from ..._rule import Active, Tangents


def _corner(s: BackendSession, a: Tensor, e: Tensor) -> Tensor:
    n = a.shape[0]
    # A large E would add squarings, and their rounding.
    size = nonzero(e.stop_gradient(s).norm((0, 1), s), s)
    left = s.apply(concatenate, a, zeros(a.spec, s), axis=0)
    right = s.apply(concatenate, e.div(size.cast(e.dtype, s), s), a, axis=0)
    whole = s.apply(linalg.expm, s.apply(concatenate, left, right, axis=1))
    return scaled(span(span(whole, 0, 0, n, s), 1, n, 2 * n, s), size, s)


_derivative = Primitive("expm_derivative", lambda a, e: e, decomposition=_corner)


def _transpose(s: BackendSession, ct: Tensor, operands: Sequence[Any], wanted: Active) -> Tangents:
    return None, s.apply(_derivative, adjoint(operands[0], s), ct)


register_transpose(_derivative, _transpose, linear_in=(1,))
register_jvp(
    linalg.expm,
    lambda s, operands, result, tangents: s.apply(_derivative, operands[0], tangents[0]),
    uses_result=False,
)
