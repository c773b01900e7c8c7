"""Derivatives from a Taylor polynomial about the point itself, where no closed form is regular.

The displacement A - stop_gradient(A) is zero, but has A's derivatives. A polynomial in it has the
right derivatives up to its degree, and the next one is refused.
"""

from __future__ import annotations

from collections.abc import Sequence

from tenferro_typed.errors import UnsupportedError
from tenferro_typed.primitive import Primitive
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor

from .._tracing.rules import register_batching
from ._registering import register_jvp, zeros


def _rule(x: TensorSpec, *, orders: int, refusal: str) -> TensorSpec:
    return x


def _jvp(
    s: BackendSession,
    operands: Sequence[Tensor],
    result: object,
    tangents: Sequence[Tensor],
    *,
    orders: int,
    refusal: str,
) -> Tensor:
    if orders == 0:
        raise UnsupportedError(refusal)
    return tangents[0].mul(remainder(operands[0], orders - 1, refusal, s), s)


_remainder = Primitive(
    "taylor_remainder", _rule, decomposition=lambda s, x, **params: zeros(x.spec, s)
)
register_jvp(_remainder, _jvp, uses_result=False)
register_batching(_remainder)


def remainder(x: Tensor, orders: int, refusal: str, s: BackendSession) -> Tensor:
    """Zeros, whose first `orders` derivatives by x are zero. The next raises `refusal`."""
    return s.apply(_remainder, x, orders=orders, refusal=refusal)


def displacement(x: Tensor, degree: int, refusal: str, s: BackendSession) -> Tensor:
    """x - stop_gradient(x), for a polynomial of that degree."""
    return x.sub(x.stop_gradient(s), s).add(remainder(x, degree, refusal, s), s)
