"""The transposes of products, which are linear in each operand."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from tenferro_typed.dtypes import Complex, DType
from tenferro_typed.primitive import Params, Preset
from tenferro_typed.primitives.products import (
    DotGeneralConfig,
    PairLabels,
    dot_general,
    free_axes,
    paired_product,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .._registering import Registered, register_transpose
from .._rule import RULES, Active, Tangents
from .shape import inverse, permuted


class _Product(NamedTuple):
    """The product of the cotangent and the other operand that gives one operand's cotangent."""

    cotangent_first: bool
    params: Params
    perm: tuple[int, ...] | None


@functools.lru_cache(maxsize=4096)
def _product(given: Params, ranks: tuple[int, int], side: int, dtype: DType) -> _Product:
    named: dict[str, Any] = dict(given)
    config, conj, is_complex = named["config"], named["conj"], issubclass(dtype, Complex)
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
    pairs = DotGeneralConfig(lhs[0], rhs[0], lhs[1], rhs[1])
    params = Preset((("config", pairs), ("conj", (lhs[2], rhs[2]))))
    axes = [*lhs[3], *rhs[3], *own_batch]
    return _Product(cotangent_first, params, None if axes == sorted(axes) else inverse(axes))


class _DotGeneral(Registered):
    """Small products are all overhead, so the transpose is called with no checks around it."""

    def _transposes(self, active: Active) -> bool:
        return True

    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        # A spec has a shape too.
        ranks = (len(operands[0].shape), len(operands[1].shape))
        input_cotangents: list[Tensor | None] = [None, None]
        for side in (0, 1):
            if active[side]:
                first, own, perm = _product(params, ranks, side, cotangent._spec[1])
                other = operands[1 - side]
                lhs, rhs = (cotangent, other) if first else (other, cotangent)
                input_cotangent = s._binary(dot_general, lhs, rhs, own)
                input_cotangents[side] = (
                    input_cotangent if perm is None else permuted(input_cotangent, perm, s)
                )
        return input_cotangents


def _paired_product(
    s: BackendSession, ct: Tensor, operands: Sequence[Any], wanted: Active, *, labels: PairLabels
) -> Tangents:
    def input_cotangent(side: int) -> Tensor:
        other = operands[1 - side]
        other = other.conj(s) if issubclass(ct.dtype, Complex) else other
        turned = (labels[2], labels[1 - side], labels[side])
        return s._binary(paired_product, ct, other, (("labels", turned),))

    return [input_cotangent(side) if wanted[side] else None for side in (0, 1)]


RULES[dot_general] = _DotGeneral(dot_general, multilinear=True)
register_transpose(paired_product, _paired_product, multilinear=True)
