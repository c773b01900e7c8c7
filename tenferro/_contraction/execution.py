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
from tenferro_typed.primitives import shape as moves
from tenferro_typed.primitives.products import dot_general
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

from .slicing import Slicing
from .stages import stages_of
from .tree import Tree

_RUNS_PER_BLOCK = 256


def added(terms: Iterable[Tensor], s: BackendSession) -> Tensor:
    """A sum from left to right."""
    return functools.reduce(lambda total, term: total.add(term, s), terms)


class Execution:
    """Runs a tree, in whole or in part, on operands that are known to fit it."""

    def __init__(self, tree: Tree, slicing: Slicing) -> None:
        self._network, self._widths, pieces = tree.network, slicing.widths, slicing.pieces
        self.stages = stages = stages_of(tree, slicing)
        # Slices are numbered with the first of these labels fastest.
        self._blocks = {label: pieces[label] for label in stages.kept if label in pieces}
        self._pieces = {x: n for x, n in pieces.items() if x not in self._blocks} | self._blocks
        self.slices = slicing.slices
        self._per_block = self.slices // math.prod(self._blocks.values())
        self._run_starts = range(0, self._per_block, -(-self._per_block // _RUNS_PER_BLOCK))

    def whole(self, operands: Sequence[Tensor], s: BackendSession) -> Tensor:
        """The result of the contraction."""
        stages = self.stages
        if stages.product is not None:
            first, params = stages.product
            return s._binary(dot_general, operands[first], operands[1 - first], params)
        dtype = operands[0]._spec[1]
        if 0 in self._widths:
            shape = self._network.shape_of(self._network.output)
            return constant("einsum", 0, shape, dtype, s).contiguous(s)
        if stages.plain:
            (result,) = stages.each(operands, s)
            return s._unary(
                moves.contiguous, result if result.dtype is dtype else result.cast(dtype, s)
            )
        if stages.reordered:
            (result,) = stages.each(operands, s)
            result = result.transpose(stages.perm, s)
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
        if self.stages.once.outputs:
            given = [values.pop(node) for node in self.stages.once.inputs]
            results = self.stages.once(given, s)
            values.update(zip(self.stages.once.outputs, results, strict=True))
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
        for node in self.stages.sliced_nodes:
            x = values[node]
            pairs = zip(network.inputs[node], x.shape, strict=True)
            starts, limits = zip(*[spans.get(label, (0, n)) for label, n in pairs], strict=True)
            params = ("starts", starts), ("limits", limits), ("strides", (1,) * x.ndim)
            values[node] = s._unary(moves.slice, x, params)
        (result,) = self.stages.each([values[node] for node in self.stages.each.inputs], s)
        edges = [spans.get(label, (0, network.extents[label])) for label in network.kept]
        return result.transpose(self.stages.perm, s).reshape(
            [stop - start for start, stop in edges], s
        )

    def block_of(self, x: Tensor, number: int, s: BackendSession) -> Tensor:
        """The part of a tensor shaped like the result that a slice adds to."""
        network, spans = self._network, self._spans(number)
        edges = [spans.get(label, (0, network.extents[label])) for label in network.kept]
        x = Walk(network.shape_of(network.kept), (), (), self.stages.dims).read(x, s)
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
        if len(shape) - self.stages.dims.count(None) == len(kept):
            return result.contiguous(s).reshape(shape, s)
        zeros = constant("einsum", 0, shape, dtype, s)
        return Walk(result.shape, (), (), self.stages.dims).write("einsum", zeros, result, "set", s)
