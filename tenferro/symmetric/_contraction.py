"""A network of symmetric tensors as block copies and grouped products.

Each product copies its left operand to the layout (free | summed) and its right one to (summed |
free), unless they lie so already or transposed, and multiplies the matrices of matching sectors.

For fermions the copies bring the summed legs together, nested as in A[.., x, y] B[y, x, ..], and
a pair whose plain leg comes first gives -1 if it is odd (Mortier et al., arXiv:2404.14611). Odd
operands give -1 when they pass each other, so the path has no say in the value.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tenferro_typed.bounded_cache import BoundedCache
from tenferro_typed.preparation import planning
from tenferro_typed.primitive import Params
from tenferro_typed.primitives.blocks import (
    CopyTable,
    Integers,
    MatrixBlocks,
    ProductTable,
    block_copy,
    grouped_matmul,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .._contraction.notation import Equation, Labels
from .._contraction.tree import Path
from . import _tables
from ._layouts import Layout, Space, layout_of, space_of, standard_split
from ._networks import graph_of
from ._patterns import Grading
from ._tensor import SymmetricTensor, wrapped

_products: BoundedCache[Hashable, ProductTable] = BoundedCache(4096)


class _Node(NamedTuple):
    """A tensor on the way: the slot of its vector, and its labels in the order of its layout."""

    slot: int
    labels: Labels
    layout: Layout

    def sides(self) -> tuple[Labels, Labels]:
        return self.labels[: self.layout.split], self.labels[self.layout.split :]

    def axes(self, labels: Labels) -> tuple[int, ...]:
        return tuple(map(self.labels.index, labels))

    def arranged(self, rows: Labels, columns: Labels) -> Layout:
        if (rows, columns) == self.sides():
            return self.layout
        legs = [self.layout.legs[axis] for axis in self.axes(rows + columns)]
        return layout_of(self.layout.group, legs[: len(rows)], legs[len(rows) :], self.layout.total)

    def side_with(self, labels: Sequence[int]) -> Labels | None:
        """The rows or the columns, if they are just these labels."""
        return next((side for side in self.sides() if sorted(side) == sorted(labels)), None)

    def long_first(self, labels: Sequence[int]) -> Labels:
        """The order in which copies walk long runs."""
        legs = dict(zip(self.labels, self.layout.legs, strict=True))
        return tuple(sorted(labels, key=lambda label: legs[label]._largest < _tables.SHORT))


class _Plan:
    """Steps on vectors in slots. A copy replaces its vector, and a product its left one."""

    __slots__ = ("result", "space", "steps")

    def __init__(
        self, op: str, equation: Equation, spaces: Sequence[Space], path: Path | None
    ) -> None:
        graph, group = graph_of(op, equation, spaces, path), spaces[0].group
        self.steps: list[tuple[int, int | None, Params]] = []
        nodes = {n: self._operand(n, graph.inputs[n], space) for n, space in enumerate(spaces)}
        odd = {number: group._parity(space.charge) for number, space in enumerate(spaces)}
        flips = 0
        for number, pair in enumerate(graph.steps, len(spaces)):
            # With the larger on the left, a product by a small tensor has tall matrices.
            a, b = sorted(pair, key=lambda node: -nodes[node].layout.size)
            for moved in (a, b):
                places = list(odd)
                flips += odd[moved] * sum([odd[x] for x in places[places.index(moved) + 1 :]])
                odd[moved] = odd.pop(moved)
            odd[number] = odd.pop(a) ^ odd.pop(b)
            order = graph.output if len(nodes) == 2 else None
            nodes[number] = self._product(nodes.pop(a), nodes.pop(b), order)
        (last,) = nodes.values()
        axes = last.axes(graph.output)
        legs = tuple([last.layout.legs[axis] for axis in axes])
        self.space = space_of(group, legs, group._parts(last.layout.total))
        table = _tables.rearrangement(
            last.layout, self.space.layout, axes, Grading(axes), bool(flips % 2)
        )
        self._copy(last.slot, table)
        self.result = last.slot

    @property
    def nbytes(self) -> int:
        tables: list[Any] = [params[0][1] for _, _, params in self.steps]
        return sum([table.nbytes for table in tables])

    def _copy(self, slot: int, table: CopyTable | None) -> None:
        if table is not None:
            self.steps.append((slot, None, (("table", table),)))

    def _operand(self, slot: int, labels: Labels, space: Space) -> _Node:
        """An operand with full blocks, and with its own pairs of labels traced."""
        self._copy(slot, _tables.from_diagonal(space) if space.is_diagonal else None)
        node = _Node(slot, labels, space.layout)
        pairs = [(first, a) for a, x in enumerate(labels) if (first := labels.index(x)) < a]
        if not pairs:
            return node
        kept = tuple([label for label in labels if labels.count(label) == 1])
        layout = node.arranged(kept[: standard_split(len(kept))], kept[standard_split(len(kept)) :])
        self._copy(slot, _tables.trace(space.layout, layout, node.axes(kept), pairs))
        return _Node(slot, kept, layout)

    def _matrices(
        self, node: _Node, rows: Labels, columns: Labels, grading: Grading
    ) -> tuple[Layout, bool]:
        """Bring a node to a layout or its transpose, and tell which."""
        is_transposed = rows != columns and (columns, rows) == node.sides()
        if is_transposed:
            rows, columns = columns, rows
        layout, axes = node.arranged(rows, columns), node.axes(rows + columns)
        self._copy(node.slot, _tables.rearrangement(node.layout, layout, axes, grading))
        return layout, is_transposed

    def _product(self, a: _Node, b: _Node, output: Labels | None) -> _Node:
        shared = [label for label in a.labels if label in b.labels]
        summed = a.side_with(shared) or b.side_with(shared) or a.long_first(shared)

        def free(node: _Node) -> Labels:
            labels = [label for label in node.labels if label not in shared]
            if summed in node.sides():
                return tuple(labels)
            return node.long_first(labels if output is None else sorted(labels, key=output.index))

        rows, columns = free(a), free(b)
        twisted = tuple([axis for axis in b.axes(summed) if b.layout.legs[axis].is_dual])
        left, left_flipped = self._matrices(a, rows, summed, Grading(a.axes(rows + summed)))
        right, right_flipped = self._matrices(
            b, summed, columns, Grading(b.axes(summed[::-1] + columns), twisted)
        )
        group = left.group
        result = layout_of(
            group,
            [a.layout.legs[axis] for axis in a.axes(rows)],
            [b.layout.legs[axis] for axis in b.axes(columns)],
            group._reduced(left.total + right.total),
        )
        key = left, left_flipped, right, right_flipped, result
        table = _products.get(key) or _products.put(
            key, _product_table(*key), result.pattern.nbytes
        )
        self.steps.append((a.slot, b.slot, (("table", table), ("conj", (False, False)))))
        return _Node(a.slot, rows + columns, result)

    def run(self, vectors: list[Any], s: BackendSession) -> Tensor:
        for slot, other, params in self.steps:
            if other is None:
                vectors[slot] = s._unary(block_copy, vectors[slot], params)
            else:
                vectors[slot] = s._binary(grouped_matmul, vectors[slot], vectors[other], params)
                vectors[other] = None
        result: Tensor = vectors[self.result]
        return result


def _product_table(
    left: Layout, left_flipped: bool, right: Layout, right_flipped: bool, result: Layout
) -> ProductTable:
    def numbers(codes: Integers) -> dict[int, int]:
        return {code: n for n, code in enumerate(result.group._reduced(codes).tolist())}

    # Each sector is known by the charge of the rows that it adds to.
    of_left = numbers(left.total - left.pattern.charges if left_flipped else left.pattern.charges)
    charges = right.pattern.charges
    of_right = numbers(result.total - charges if right_flipped else left.total + charges)
    triples = [
        (of_left[code], of_right[code], number)
        for number, code in enumerate(result.pattern.charges.tolist())
        if code in of_left and code in of_right
    ]
    a, b, c = np.array(triples, np.int64).reshape(-1, 3).T
    return ProductTable(
        result.rows.lengths[c],
        result.columns.lengths[c],
        (left.rows if left_flipped else left.columns).lengths[a],
        MatrixBlocks(left.size, left.offsets[a], left_flipped),
        MatrixBlocks(right.size, right.offsets[b], right_flipped),
        MatrixBlocks(result.size, result.offsets[c]),
        _trusted=True,
    )


_plans: BoundedCache[Hashable, _Plan] = BoundedCache(4096)


def contracted(
    op: str,
    equation: Equation,
    operands: Sequence[SymmetricTensor[Any]],
    path: Path | None,
    s: BackendSession,
) -> SymmetricTensor[Any]:
    """The value of a network, from a hashable equation and path."""
    spaces = tuple([x._space for x in operands])
    if (plan := _plans.get(key := (equation, spaces, path))) is None:
        with planning:
            plan = _Plan(op, equation, spaces, path)
            _plans.put(key, plan, plan.nbytes)
    return wrapped(plan.run([x._data for x in operands], s), plan.space)
