"""`block_copy` is linear and `grouped_matmul` bilinear, and each is its own transpose."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenferro_typed.dtypes import Complex
from tenferro_typed.primitives.blocks import CopyTable, ProductTable, block_copy, grouped_matmul
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .._registering import register_transpose
from .._rule import Active, Tangents


def _block_copy(
    s: BackendSession, ct: Tensor, operands: Sequence[Any], wanted: Active, *, table: CopyTable
) -> Tangents:
    return [s._unary(block_copy, ct, (("table", table.transposed()),))]


def _grouped_matmul(
    s: BackendSession,
    ct: Tensor,
    operands: Sequence[Any],
    wanted: Active,
    *,
    table: ProductTable,
    conj: tuple[bool, bool],
) -> Tangents:
    is_complex = issubclass(ct.dtype, Complex)

    def input_cotangent(side: int) -> Tensor:
        # With C = f(A) g(B), where f and g may conjugate, A's cotangent is f(ct g(B)ᴴ).
        own, other = is_complex and conj[side], is_complex and conj[0] == conj[1]
        a, b = (operands[0], ct) if side else (ct, operands[1])
        flags = (other, own) if side else (own, other)
        params = (("table", table._transposes[side]), ("conj", flags))
        return s._binary(grouped_matmul, a, b, params)

    return [input_cotangent(side) if wanted[side] else None for side in (0, 1)]


register_transpose(block_copy, _block_copy)
register_transpose(grouped_matmul, _grouped_matmul, multilinear=True)
