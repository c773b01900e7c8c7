"""The factorizations that discard nothing: `qr`, `polar` and `expm`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenferro_typed.primitives.blocks import block_qr, joined, parted
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .. import linalg
from ..factorize._notation import Split
from ._matrices import Factors, factors_of, matrices_of
from ._tables import copied
from ._tensor import SymmetricTensor, wrapped


def _pair(
    factors: Factors, each: Sequence[Any], like: Tensor, s: BackendSession
) -> tuple[Any, Any]:
    return (
        factors.left(factors.joined(0, [left for left, _ in each], like, s), s),
        factors.right(factors.joined(2, [right for _, right in each], like, s), s),
    )


def qr(split: Split, a: SymmetricTensor[Any], fix_gauge: bool, s: BackendSession) -> linalg.Qr[Any]:
    """`factorize.qr`."""
    matrices, flat = matrices_of("qr", split, a, s)
    factors, shapes = factors_of(matrices, matrices.counts), matrices.shapes
    if fix_gauge:
        each = [linalg.qr(matrix, s, fix_gauge=True) for matrix in parted(flat, shapes, s)]
        return linalg.Qr(*_pair(factors, each, flat, s))
    q, r = s.apply_many(block_qr, flat, shapes=shapes)
    if factors.orders[2] != factors.orders[0]:
        r = factors.joined(2, parted(r, [(min(m, n), n) for m, n in shapes], s), r, s)
    results: tuple[Any, Any] = factors.left(q, s), factors.right(r, s)
    return linalg.Qr(*results)


def polar(split: Split, a: SymmetricTensor[Any], s: BackendSession) -> linalg.Polar[Any]:
    """`factorize.polar`."""
    matrices, flat = matrices_of("polar", split, a, s)
    each = [linalg.polar(matrix, s) for matrix in parted(flat, matrices.shapes, s)]
    return linalg.Polar(
        *_pair(factors_of(matrices, matrices.layout.columns.lengths), each, flat, s)
    )


def expm(split: Split, a: SymmetricTensor[Any], s: BackendSession) -> SymmetricTensor[Any]:
    """`factorize.expm`."""
    matrices, flat = matrices_of("expm", split, a, s, is_operator=True)
    each = [linalg.expm(matrix, s) for matrix in parted(flat, matrices.shapes, s)]
    back = matrices.table and matrices.table.transposed()
    return wrapped(copied(joined(each, flat.dtype, s), back, s), matrices.space)
