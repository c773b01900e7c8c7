"""`svd` and `eigh`, with one truncation across all sectors.

All sectors are factored by one call. The values then choose the vectors to keep, and one copy
gathers each factor. Where a transform follows the tensor, each sector goes on as a dense matrix
with its rank fixed instead, which has the derivative of a truncation.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tenferro_typed.errors import InvalidArgumentError, SessionError, ShapeMismatchError
from tenferro_typed.primitives.blocks import (
    CopyTable,
    Integers,
    StridedBlocks,
    block_eigh,
    block_svd,
    joined,
    parted,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, host_tensor
from tenferro_typed.values import Array

from .._gaps import epsilon
from ..factorize._dense import Absorb, absorbed
from ..factorize._notation import Split
from ..linalg import TruncatedEigh, TruncatedSvd
from ..linalg._truncated_eigh import leading_eigenpairs
from ..linalg._truncated_svd import leading_triplets
from ..linalg._truncation import Truncation
from ._legs import Leg
from ._matrices import Factors, Matrices, factors_of, matrices_of
from ._tables import copied
from ._tensor import SymmetricTensor


def _fixed_ranks(op: str, matrices: Matrices, rule: Truncation, bond: Leg) -> Integers:
    if rule.max_rank is not None or rule.reads_values:
        raise InvalidArgumentError(f"{op}: `bond` fixes what is kept, so give no other truncation")
    if not isinstance(bond, Leg) or bond.group != matrices.space.group:
        raise InvalidArgumentError(
            f"{op}: bond must be a Leg of {matrices.space.group}, got {bond!r}"
        )
    wanted = dict(zip(map(bond.group._code, bond._key[1]), bond._key[2], strict=True))
    have = dict(zip(matrices.codes, matrices.counts.tolist(), strict=True))
    for (code, size), charge in zip(wanted.items(), bond.sectors, strict=True):
        if size > have.get(code, 0):
            raise ShapeMismatchError(
                f"{op}: bond asks for {size} values of charge {charge}, but there are "
                f"{have.get(code, 0)}"
            )
    return np.array([wanted.get(code, 0) for code in matrices.codes], np.int64)


def _chosen(
    op: str,
    matrices: Matrices,
    values: Tensor,
    rule: Truncation,
    bond: Leg | None,
    s: BackendSession,
) -> tuple[Integers, Factors]:
    """How many values each matrix keeps, and the plan of the factors."""
    if bond is not None:
        ranks = _fixed_ranks(op, matrices, rule, bond)
        return ranks, factors_of(matrices, ranks, bond.dual if bond.is_dual else bond)
    ranks = matrices.counts
    if rule.reads_values or rule.limited(values.size) < values.size:
        try:
            sizes = np.abs(s.download(values).host_data())
        except SessionError as error:
            raise SessionError(
                f"{op}: which sectors a truncation keeps depends on values, which vmap and compile "
                "do not have; pass the leg to keep as `bond`, such as a plain run's `s.legs[0]`"
            ) from error
        order = (-sizes).argsort(kind="stable")
        kept = order[: rule.rank_on_host(sizes[order], epsilon(values.dtype))]
        ranks = np.bincount(ranks.cumsum().searchsorted(kept, "right"), minlength=len(ranks))
    return ranks, factors_of(matrices, ranks)


class _Selection:
    """The values of greatest magnitude in each matrix, with copies that gather their vectors."""

    def __init__(
        self,
        matrices: Matrices,
        factors: Factors,
        ranks: Integers,
        values: Tensor,
        s: BackendSession,
    ) -> None:
        self._matrices, self._factors, self._ranks = matrices, factors, ranks
        every, counts = s.download(values).host_data(), matrices.counts
        starts, in_bond = counts.cumsum() - counts, np.array(factors.orders[1], np.int64)
        by_size = np.lexsort((-np.abs(every), np.arange(len(counts)).repeat(counts)))
        # For each kept value: its matrix, and its place there after the truncation and before.
        self._sectors = in_bond.repeat(kept := ranks[in_bond])
        self._after = np.arange(len(self._sectors)) - (kept.cumsum() - kept).repeat(kept)
        chosen = by_size[starts[self._sectors] + self._after]
        self._before = chosen - starts[self._sectors]
        self.on_host: Array = every[chosen]
        self.values = factors.values(s.upload(host_tensor(self.on_host, values.dtype)))
        with np.errstate(over="ignore", under="ignore"):
            weight = np.asarray(np.square(np.delete(every, chosen)).sum())
        self.discarded = s.upload(host_tensor(weight, values.dtype))

    def _gathered(self, x: Tensor, side: int, weights: Array | None, s: BackendSession) -> Tensor:
        """The kept columns of the first factor's matrices, or rows of the second's."""
        whole, sectors = self._matrices.layout, self._sectors
        layout = self._factors.second if side else self._factors.first
        lengths = (whole.columns if side else whole.rows).lengths
        sizes, targets = lengths * self._matrices.counts, np.zeros_like(lengths)
        targets[self._factors.orders[2 * side]] = layout.offsets
        sources, length = (sizes.cumsum() - sizes)[sectors], lengths[sectors]
        if side:
            unit, strides = (
                np.ones_like(length),
                (self._matrices.counts[sectors], self._ranks[sectors]),
            )
        else:
            unit, strides = length, (np.ones_like(length),) * 2
        table = CopyTable(
            length[None],
            None if weights is None else weights.astype(np.float64),
            StridedBlocks(x.size, sources + self._before * unit, strides[0][None], False),
            StridedBlocks(
                layout.size, targets[sectors] + self._after * unit, strides[1][None], True
            ),
            _trusted=True,
        )
        return copied(x, table, s)

    def left(self, x: Tensor, weights: Array | None, s: BackendSession) -> Any:
        return self._factors.left(self._gathered(x, 0, weights, s), s)

    def right(self, x: Tensor, weights: Array | None, s: BackendSession) -> Any:
        return self._factors.right(self._gathered(x, 1, weights, s), s)


def _are_plain(*tensors: Tensor) -> bool:
    return all(isinstance(x._owner, str) for x in tensors)


def _of_rank(rank: int) -> Truncation:
    return Truncation(rank, None, None, None, False)


def _total(weights: list[Tensor], values: Tensor, s: BackendSession) -> Tensor:
    return joined(weights, values.dtype, s).reduce_sum(0, s)


def svd(
    split: Split,
    a: SymmetricTensor[Any],
    rule: Truncation,
    absorb: Absorb,
    fix_gauge: bool,
    bond: Leg | None,
    s: BackendSession,
) -> TruncatedSvd[Any, Any]:
    """`factorize.svd`, with checked options."""
    matrices, flat = matrices_of("svd", split, a, s)
    u, values, vh = s.apply_many(block_svd, flat.stop_gradient(s), shapes=matrices.shapes)
    ranks, factors = _chosen("svd", matrices, values, rule, bond, s)
    if _are_plain(flat, values) and not fix_gauge:
        kept = _Selection(matrices, factors, ranks, values, s)
        weights = np.sqrt(kept.on_host) if absorb == "both" else kept.on_host
        left, right = (weights if absorb in (side, "both") else None for side in ("left", "right"))
        return TruncatedSvd._make(
            (kept.left(u, left, s), kept.values, kept.right(vh, right, s), kept.discarded)
        )
    shapes = [((m, n), (m, min(m, n)), (min(m, n),), (min(m, n), n)) for m, n in matrices.shapes]
    pieces = [
        parted(x, [each[n] for each in shapes], s) for n, x in enumerate((flat, u, values, vh))
    ]
    each = [
        absorbed(leading_triplets(matrix, _of_rank(rank), fix_gauge, s, known), absorb, s)
        for rank, matrix, *known in zip(ranks.tolist(), *pieces, strict=True)
    ]
    results = (
        factors.left(factors.joined(0, [x.u for x in each], u, s), s),
        factors.values(factors.joined(1, [x.s for x in each], values, s)),
        factors.right(factors.joined(2, [x.vh for x in each], vh, s), s),
        _total([x.discarded for x in each], values, s),
    )
    return TruncatedSvd._make(results)


def eigh(
    split: Split,
    a: SymmetricTensor[Any],
    rule: Truncation,
    fix_gauge: bool,
    bond: Leg | None,
    s: BackendSession,
) -> TruncatedEigh[Any, Any]:
    """`factorize.eigh`, with checked options."""
    matrices, flat = matrices_of("eigh", split, a, s, is_operator=True)
    values, vectors = s.apply_many(block_eigh, flat.stop_gradient(s), shapes=matrices.shapes)
    ranks, factors = _chosen("eigh", matrices, values, rule, bond, s)
    if _are_plain(flat, values) and not fix_gauge:
        kept = _Selection(matrices, factors, ranks, values, s)
        return TruncatedEigh._make((kept.values, kept.left(vectors, None, s), kept.discarded))
    squares, lines = matrices.shapes, [shape[:1] for shape in matrices.shapes]
    pieces = parted(flat, squares, s), parted(values, lines, s), parted(vectors, squares, s)
    each = [
        leading_eigenpairs(matrix, _of_rank(rank), fix_gauge, s, known)
        for rank, matrix, *known in zip(ranks.tolist(), *pieces, strict=True)
    ]
    results = (
        factors.values(factors.joined(1, [x.values for x in each], values, s)),
        factors.left(factors.joined(0, [x.vectors for x in each], vectors, s), s),
        _total([x.discarded for x in each], values, s),
    )
    return TruncatedEigh._make(results)
