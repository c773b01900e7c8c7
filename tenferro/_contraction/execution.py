"""`Execution`: the stages of a sliced tree, and the fixed order in which slices are added.

Cuts along output labels divide the result into blocks. The slices of a block are added in runs,
and then the runs are, so the result has the same bits wherever each run was computed.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from tenferro_typed.dtypes import DType
from tenferro_typed.ops.movement import concatenate
from tenferro_typed.ops.walks import Walk, constant
from tenferro_typed.primitive import Params, Preset
from tenferro_typed.primitives import shape as moves
from tenferro_typed.primitives.products import as_dot_general, dot_general
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .layout import axis_orders
from .notation import Labels
from .slicing import Slicing, multiplications
from .stages import Stage
from .tree import Tree

_RUNS_PER_BLOCK = 256
# A routine is slow to prepare, which only many steps and multiplications repay.
_ROUTINE_STEPS, _ROUTINE_WORK = 8, 1 << 20


def added(terms: Iterable[Tensor], s: BackendSession) -> Tensor:
    """A sum from left to right."""
    return functools.reduce(lambda total, term: total.add(term, s), terms)


def _lone_product(tree: Tree, orders: Sequence[Labels]) -> tuple[int, Params] | None:
    """If one `dot_general` is the whole contraction, its first operand and its parameters."""
    if len(tree.steps) != 1 or tree.network.inputs != (orders[0], orders[1]):
        return None
    swapped, params, order = as_dot_general((orders[0], orders[1], orders[2]))
    sums = len({*orders[0], *orders[1]}) > len(order)
    return (int(swapped), Preset(params)) if sums and order == orders[2] else None


class Execution:
    """Runs a tree, in whole or in part, on operands that are known to fit it."""

    def __init__(self, tree: Tree, slicing: Slicing) -> None:
        self._network = network = tree.network
        self._widths, pieces, varying = slicing.widths, slicing.pieces, slicing.varying
        self.orders = orders = axis_orders(tree, slicing.widths)
        axes = [
            tuple([None if x is None or slicing.widths[x] == 1 else x for x in term])
            for term in network.inputs
        ]
        count, steps = len(axes), tree.numbered_steps()
        once = [step for step in steps if pieces and not varying[step[0]]]
        each = [step for step in steps if not pieces or varying[step[0]]]
        heavy = sum(multiplications(tree, slicing)) >= _ROUTINE_WORK

        def stage(steps: Sequence[tuple[int, tuple[int, int]]], outputs: Sequence[int]) -> Stage:
            needed = {*outputs, *(x for _, pair in steps for x in pair)}
            given = sorted(needed - {node for node, _ in steps})
            inputs = {x: axes[x] if x < count else orders[x] for x in given}
            return Stage(inputs, steps, outputs, orders, heavy and len(steps) >= _ROUTINE_STEPS)

        self._each = stage(each, [tree.root])
        self._once = stage(once, [node for node in self._each.inputs if node >= count])
        self.sliced_nodes = [node for node in self._each.inputs if node < count and varying[node]]
        # Slices are numbered with the first of these labels fastest.
        self._blocks = {label: pieces[label] for label in network.kept if label in pieces}
        self._pieces = {x: n for x, n in pieces.items() if x not in self._blocks} | self._blocks
        self.slices = slicing.slices
        self._per_block = self.slices // math.prod(self._blocks.values())
        self._run_starts = range(0, self._per_block, -(-self._per_block // _RUNS_PER_BLOCK))
        present = [x for x in network.kept if slicing.widths[x] != 1]
        self._perm = tuple(map(orders[-1].index, present))
        self._dims = tuple(
            network.kept.index(x) if x in network.kept else None for x in network.output
        )
        # Whether the one stage gives the result as it is.
        self._plain = not pieces and orders[-1] == network.output
        # Whether it does so but for the order of the axes, and those of extent 1.
        self._reordered = not pieces and network.kept == network.output
        self._product = _lone_product(tree, orders) if self._plain else None

    def whole(self, operands: Sequence[Tensor], s: BackendSession) -> Tensor:
        """The result of the contraction."""
        if self._product is not None:
            first, params = self._product
            return s._binary(dot_general, operands[first], operands[1 - first], params)
        dtype = operands[0]._spec[1]
        if 0 in self._widths:
            shape = self._network.shape_of(self._network.output)
            return constant("einsum", 0, shape, dtype, s).contiguous(s)
        if self._plain:
            (result,) = self._each(operands, s)
            return s._unary(
                moves.contiguous, result if result.dtype is dtype else result.cast(dtype, s)
            )
        if self._reordered:
            (result,) = self._each(operands, s)
            result = result.transpose(self._perm, s)
            result = result if result.dtype is dtype else result.cast(dtype, s)
            return result.contiguous(s).reshape(self._network.shape_of(self._network.output), s)
        return self.assembled(self._sums(operands, s), dtype, s)

    def _sums(self, operands: Sequence[Tensor], s: BackendSession) -> Iterator[Tensor]:
        shared = self.shared(operands, s)
        for run in self.runs():
            yield self.sum_of(run, shared, s)

    def shared(self, operands: Sequence[Tensor], s: BackendSession) -> dict[int, Tensor]:
        """By node, the tensors that every slice starts from."""
        values = dict(enumerate(operands))
        if self._once.outputs:
            given = [values.pop(node) for node in self._once.inputs]
            results = self._once(given, s)
            values.update(zip(self._once.outputs, results, strict=True))
        return values

    def runs(self) -> Iterator[range]:
        """The numbers of the slices in each run."""
        for block in range(0, self.slices, self._per_block):
            for start in self._run_starts:
                yield range(
                    block + start, block + min(start + self._run_starts.step, self._per_block)
                )

    def sum_of(self, run: range, shared: dict[int, Tensor], s: BackendSession) -> Tensor:
        """The sum of a run of slices."""
        return added((self._slice(number, shared, s) for number in run), s)

    def _spans(self, number: int) -> dict[int | None, tuple[int, int]]:
        """Where a slice starts and stops along each label that is cut."""
        spans: dict[int | None, tuple[int, int]] = {}
        for label, pieces in self._pieces.items():
            number, piece = divmod(number, pieces)
            start = piece * self._widths[label]
            spans[label] = start, min(start + self._widths[label], self._network.extents[label])
        return spans

    def _slice(self, number: int, shared: dict[int, Tensor], s: BackendSession) -> Tensor:
        """One slice of the result, with an axis for each label that the output keeps."""
        spans, values, network = self._spans(number), shared.copy(), self._network
        for node in self.sliced_nodes:
            x = values[node]
            pairs = zip(network.inputs[node], x.shape, strict=True)
            starts, limits = zip(*[spans.get(label, (0, n)) for label, n in pairs], strict=True)
            params = ("starts", starts), ("limits", limits), ("strides", (1,) * x.ndim)
            values[node] = s._unary(moves.slice, x, params)
        (result,) = self._each([values[node] for node in self._each.inputs], s)
        edges = [spans.get(label, (0, network.extents[label])) for label in network.kept]
        return result.transpose(self._perm, s).reshape([stop - start for start, stop in edges], s)

    def block_of(self, x: Tensor, number: int, s: BackendSession) -> Tensor:
        """The part of a tensor shaped like the result that a slice adds to."""
        network, spans = self._network, self._spans(number)
        edges = [spans.get(label, (0, network.extents[label])) for label in network.kept]
        x = Walk(network.shape_of(network.kept), (), (), self._dims).read(x, s)
        return x.slice([start for start, _ in edges], [stop for _, stop in edges], s)

    def assembled(self, sums: Iterator[Tensor], dtype: DType, s: BackendSession) -> Tensor:
        """The result, from the sum of each run in order."""
        network, kept = self._network, self._network.kept

        def joined(cuts: Sequence[tuple[int, int]]) -> Tensor:
            if not cuts:
                return added(itertools.islice(sums, len(self._run_starts)), s)
            label, pieces = cuts[-1]
            parts = [joined(cuts[:-1]) for _ in range(pieces)]
            return concatenate(parts, kept.index(label), s)

        result = joined(list(self._blocks.items()))
        # The source of the sums may hold tensors or workers until it ends.
        next(sums, None)
        if result.dtype is not dtype:
            result = result.cast(dtype, s)
        shape = network.shape_of(network.output)
        if len(shape) - self._dims.count(None) == len(kept):
            return result.contiguous(s).reshape(shape, s)
        zeros = constant("einsum", 0, shape, dtype, s)
        return Walk(result.shape, (), (), self._dims).write("einsum", zeros, result, "set", s)
