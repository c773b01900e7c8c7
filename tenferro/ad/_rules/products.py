"""The transposes of `dot_general`, which is linear in each operand."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from tenferro_typed.dtypes import Complex
from tenferro_typed.primitive import Params
from tenferro_typed.primitives.products import DotGeneralConfig, dot_general, free_axes
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .._registering import register_transpose
from .._rule import Active, Tangents
from .shape import inverse, permuted


class _Product(NamedTuple):
    """The product of the cotangent and the other operand that gives one operand's cotangent."""

    cotangent_first: bool
    params: Params
    perm: tuple[int, ...]


@functools.lru_cache(maxsize=4096)
def _product(
    config: DotGeneralConfig,
    conj: tuple[bool, bool],
    ranks: tuple[int, int],
    side: int,
    is_complex: bool,
) -> _Product:
    free = free_axes(config, *ranks)
    own_summed, other_summed = config[side], config[1 - side]
    own_batch, other_batch = config[2 + side], config[3 - side]
    free_count = len(free[0]) + len(free[1])
    in_result = range(len(free[0]), free_count) if side == 0 else range(len(free[0]))
    batch = tuple(range(free_count, free_count + len(own_batch)))
    summed = [own for _, own in sorted(zip(other_summed, own_summed, strict=True))]
    # With y = f(x) g(w), where f and g may conjugate, x's cotangent is f(ct conj(g(w))).
    flags = (is_complex and conj[side], is_complex and conj[side] == conj[1 - side])
    cotangent = (tuple(in_result), batch, flags[0], free[side])
    other = (free[1 - side], tuple(other_batch), flags[1], summed)
    # Either order of the two gives the same numbers; this one leaves axis 0 first.
    cotangent_first = 0 not in summed
    lhs, rhs = (cotangent, other) if cotangent_first else (other, cotangent)
    params = (
        ("config", DotGeneralConfig(lhs[0], rhs[0], lhs[1], rhs[1])),
        ("conj", (lhs[2], rhs[2])),
    )
    return _Product(cotangent_first, params, inverse((*lhs[3], *rhs[3], *own_batch)))


def _dot_general(
    s: BackendSession,
    ct: Tensor,
    operands: Sequence[Any],
    wanted: Active,
    *,
    config: DotGeneralConfig,
    conj: tuple[bool, bool],
) -> Tangents:
    ranks = (operands[0].ndim, operands[1].ndim)
    pulled: list[Tensor | None] = [None, None]
    for side in (0, 1):
        if wanted[side]:
            first, params, perm = _product(config, conj, ranks, side, issubclass(ct.dtype, Complex))
            lhs, rhs = (ct, operands[1 - side]) if first else (operands[1 - side], ct)
            pulled[side] = permuted(s._binary(dot_general, lhs, rhs, params), perm, s)
    return pulled


register_transpose(dot_general, _dot_general, multilinear=True)
