"""A tensor as one matrix for each coupled sector, with the way back for the matrices' factors.

The first factor has no charge and a dual bond, and the second has the tensor's charge and a plain
bond. So joining them gives no sign, and the bond's charges are those of the fused rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tenferro_typed.errors import ShapeMismatchError
from tenferro_typed.primitives.blocks import Integers, joined
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from ..factorize._notation import Split
from ._layouts import Layout, Space, diagonal_space, layout_of, space_of
from ._legs import Leg, made_leg
from ._patterns import Grading
from ._tables import copied, rearrangement
from ._tensor import SymmetricTensor, planned, wrapped


class Matrices:
    """The plan of a split. An operator's columns are graded in reverse, to nest with a vector."""

    def __init__(self, space: Space, split: Split, is_operator: bool, twists: bool) -> None:
        self.space, self.split, axes = space, split, split.rows + split.columns
        self.rows, self.columns = ([space.legs[axis] for axis in side] for side in split[:2])
        self.layout = layout_of(space.group, self.rows, self.columns, space.layout.total)
        twisted = tuple([a for a in split.columns if twists and not space.legs[a].is_dual])
        grading = Grading(split.rows + split.columns[::-1] if is_operator else axes, twisted)
        self.table = rearrangement(space.layout, self.layout, axes, grading)
        self.shapes, self.codes = self.layout.shapes, self.layout.pattern.charges.tolist()
        self.counts = np.minimum(self.layout.rows.lengths, self.layout.columns.lengths)
        """The number of values of each matrix."""


def matrices_of(
    op: str, split: Split, a: SymmetricTensor[Any], s: BackendSession, is_operator: bool = False
) -> tuple[Matrices, Tensor]:
    """The plan, and the matrices end to end."""
    a = a._full(s)
    if is_operator:
        _check_operator(op, split, a)
    # A function of an operator must compose as `einsum` does, signs of plain columns included.
    plan = planned(Matrices, a._space, split, is_operator, op == "expm")
    return plan, copied(a._data, plan.table, s)


def _check_operator(op: str, split: Split, a: SymmetricTensor[Any]) -> None:
    rows, columns = ([a.legs[axis] for axis in side] for side in split[:2])
    if rows != [leg.dual for leg in columns]:
        first, second = ([split.labels[axis] for axis in side] for side in split[:2])
        raise ShapeMismatchError(
            f"{op}: the legs {first} pair with {second} in that order, so each must be the other's "
            f"dual; got {rows} and {columns}"
        )
    if any(a._space.charge):
        raise ShapeMismatchError(f"{op}: needs an operator of charge zero, got charge {a.charge}")


class Factors:
    """The plan of the factors that have a given bond."""

    def __init__(self, matrices: Matrices, bond: Leg) -> None:
        self.bond, space, split = bond, matrices.space, matrices.split
        self.first = layout_of(space.group, matrices.rows, [bond.dual], 0)
        self.second = layout_of(space.group, [bond], matrices.columns, matrices.layout.total)
        self._ways = [_way_back(self.first, split.left), _way_back(self.second, split.right)]
        number = {code: sector for sector, code in enumerate(matrices.codes)}.__getitem__
        self.orders = [
            list(map(number, codes.tolist()))
            for codes in (
                self.first.pattern.charges,
                bond._charges.codes,
                self.second.pattern.charges,
            )
        ]
        """The matrices in the order of the first factor, of the bond and of the second factor."""

    def left(self, vector: Tensor, s: BackendSession) -> SymmetricTensor[Any]:
        """The first factor, from its matrices."""
        space, table = self._ways[0]
        return wrapped(copied(vector, table, s), space)

    def values(self, vector: Tensor) -> SymmetricTensor[Any]:
        """The diagonal tensor on the bond."""
        return wrapped(vector, diagonal_space(self.bond))

    def right(self, vector: Tensor, s: BackendSession) -> SymmetricTensor[Any]:
        """The second factor, from its matrices."""
        space, table = self._ways[1]
        return wrapped(copied(vector, table, s), space)

    def joined(
        self, which: int, pieces: Sequence[Tensor], like: Tensor, s: BackendSession
    ) -> Tensor:
        """One piece for each matrix, in one of `orders`."""
        return joined([pieces[sector] for sector in self.orders[which]], like.dtype, s)


def _way_back(layout: Layout, axes: tuple[int, ...]) -> tuple[Space, Any]:
    group = layout.group
    space = space_of(group, tuple([layout.legs[a] for a in axes]), group._parts(layout.total))
    return space, rearrangement(layout, space.layout, axes, Grading(axes))


def factors_of(matrices: Matrices, ranks: Integers, bond: Leg | None = None) -> Factors:
    """The plan for these ranks. Unless a bond is given, its charges ascend."""
    if bond is None:
        group = matrices.space.group
        kept = sorted(
            [pair for pair in zip(matrices.codes, ranks.tolist(), strict=True) if pair[1]]
        )
        bond = made_leg(group, [group._parts(code) for code, _ in kept], [n for _, n in kept])
    return planned(Factors, matrices, bond)
