"""Dense tensors: fuse the legs into a matrix, factor it with `linalg`, and split them again."""

from __future__ import annotations

from math import prod
from typing import Any, Literal, TypeAlias

from tenferro_typed.errors import InvalidArgumentError, ShapeMismatchError
from tenferro_typed.primitives.matrices import by_row, in_shape, scaled
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape
from tenferro_typed.tensor import Tensor

from .. import linalg
from ..linalg._truncated_eigh import leading_eigenpairs
from ..linalg._truncated_svd import leading_triplets
from ..linalg._truncation import Truncation
from ._notation import Split

Absorb: TypeAlias = Literal["left", "right", "both"] | None


def _permuted(x: Tensor, order: tuple[int, ...], s: BackendSession) -> Tensor:
    return x if order == tuple(range(len(order))) else x.transpose(order, s)


class _Fused:
    """A tensor as a matrix, with the way back for the matrix's factors."""

    __slots__ = ("columns", "matrix", "rows", "session", "split")

    def __init__(self, split: Split, a: Tensor, s: BackendSession) -> None:
        a, count = _permuted(a, split.rows + split.columns, s), len(split.rows)
        self.split, self.session = split, s
        self.rows: Shape = a.shape[:count]
        self.columns: Shape = a.shape[count:]
        self.matrix = in_shape(a, (prod(self.rows), prod(self.columns)), s)

    def left(self, factor: Tensor) -> Tensor:
        s = self.session
        return _permuted(in_shape(factor, (*self.rows, factor.shape[1]), s), self.split.left, s)

    def right(self, factor: Tensor) -> Tensor:
        s = self.session
        return _permuted(in_shape(factor, (factor.shape[0], *self.columns), s), self.split.right, s)


def _operator(op: str, split: Split, a: Tensor, s: BackendSession) -> _Fused:
    """A tensor whose rows and columns pair off, leg by leg."""
    fused = _Fused(split, a, s)
    if fused.rows != fused.columns:
        rows, columns = ([split.labels[axis] for axis in side] for side in split[:2])
        raise ShapeMismatchError(
            f"{op}: the legs {rows} pair with {columns} in that order, so their extents must "
            f"agree; got {fused.rows} and {fused.columns}"
        )
    return fused


def absorption(absorb: Absorb) -> Absorb:
    """Check the option."""
    if absorb not in (None, "left", "right", "both"):
        raise InvalidArgumentError(
            f"svd: absorb must be 'left', 'right', 'both' or None, got {absorb!r}"
        )
    return absorb


def absorbed(
    found: linalg.TruncatedSvd[Any, Any], absorb: Absorb, s: BackendSession
) -> linalg.TruncatedSvd[Any, Any]:
    """The factors of a matrix, with the values multiplied into them."""
    u, values, vh, discarded = found
    weights = values.sqrt(s) if absorb == "both" else values
    if absorb in ("left", "both"):
        u = scaled(u, weights, s)
    if absorb in ("right", "both"):
        vh = scaled(vh, by_row(weights, s), s)
    return linalg.TruncatedSvd(u, values, vh, discarded)


def svd(
    split: Split, a: Tensor, rule: Truncation, absorb: Absorb, fix_gauge: bool, s: BackendSession
) -> linalg.TruncatedSvd[Any, Any]:
    """`factorize.svd`, with checked options."""
    fused = _Fused(split, a, s)
    u, values, vh, discarded = absorbed(
        leading_triplets(fused.matrix, rule, fix_gauge, s), absorb, s
    )
    return linalg.TruncatedSvd(fused.left(u), values, fused.right(vh), discarded)


def eigh(
    split: Split, a: Tensor, rule: Truncation, fix_gauge: bool, s: BackendSession
) -> linalg.TruncatedEigh[Any, Any]:
    """`factorize.eigh`, with checked options."""
    fused = _operator("eigh", split, a, s)
    values, vectors, discarded = leading_eigenpairs(fused.matrix, rule, fix_gauge, s)
    return linalg.TruncatedEigh(values, fused.left(vectors), discarded)


def qr(split: Split, a: Tensor, fix_gauge: bool, s: BackendSession) -> linalg.Qr[Any]:
    """`factorize.qr`."""
    fused = _Fused(split, a, s)
    q, r = linalg.qr(fused.matrix, s, fix_gauge=fix_gauge)
    return linalg.Qr(fused.left(q), fused.right(r))


def polar(split: Split, a: Tensor, s: BackendSession) -> linalg.Polar[Any]:
    """`factorize.polar`."""
    fused = _Fused(split, a, s)
    u, p = linalg.polar(fused.matrix, s)
    return linalg.Polar(fused.left(u), fused.right(p))


def expm(split: Split, a: Tensor, s: BackendSession) -> Tensor:
    """`factorize.expm`."""
    fused = _operator("expm", split, a, s)
    result = linalg.expm(fused.matrix, s).reshape(fused.rows + fused.columns, s)
    return _permuted(result, tuple(map((split.rows + split.columns).index, range(a.ndim))), s)
