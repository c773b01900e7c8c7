"""The steps of a tree, as primitives. They hold no extents, so like contractions share them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence

from tenferro_typed.bounded_cache import BoundedCache
from tenferro_typed.dtypes import HALVES, float32
from tenferro_typed.ops.walks import Walk
from tenferro_typed.primitive import Params, Preset
from tenferro_typed.primitives.matrices import in_shape
from tenferro_typed.primitives.products import as_dot_general, paired_product
from tenferro_typed.program import Routine, record
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape, TensorSpec
from tenferro_typed.tensor import Tensor

from .layout import axis_orders
from .notation import Labels
from .slicing import Slicing, multiplications
from .tree import Tree

# A routine is slow to prepare, which only many steps and multiplications repay.
_ROUTINE_STEPS, _ROUTINE_WORK = 8, 1 << 20
# Fewer multiplications than this take no longer than choosing their layouts does.
_LIGHT_WORK = 1 << 25
_EXACT_EXTENT = 8


class Stages:
    """The steps that run once and those that run for each slice, and how the result lies."""

    def __init__(self, tree: Tree, slicing: Slicing, at_once: bool) -> None:
        network, (widths, pieces, varying) = tree.network, slicing
        self.orders = orders = axis_orders(tree, widths)
        axes = [
            tuple([None if x is None or widths[x] == 1 else x for x in term])
            for term in network.inputs
        ]
        count, steps = len(axes), tree.numbered_steps()
        once = [step for step in steps if pieces and not varying[step[0]]]
        each = [step for step in steps if not pieces or varying[step[0]]]

        def stage(steps: Sequence[tuple[int, tuple[int, int]]], outputs: Sequence[int]) -> Stage:
            needed = {*outputs, *(x for _, pair in steps for x in pair)}
            given = sorted(needed - {node for node, _ in steps})
            inputs = {x: axes[x] if x < count else orders[x] for x in given}
            return Stage(inputs, steps, outputs, orders, at_once and len(steps) >= _ROUTINE_STEPS)

        self.each = stage(each, [tree.root])
        self.once = stage(once, [node for node in self.each.inputs if node >= count])
        self.sliced_nodes = [node for node in self.each.inputs if node < count and varying[node]]
        self.kept = kept = network.kept
        self.perm = tuple([orders[-1].index(x) for x in kept if widths[x] != 1])
        self.dims = tuple(kept.index(x) if x in kept else None for x in network.output)
        # Whether the one stage gives the result as it is.
        self.plain = not pieces and orders[-1] == network.output
        # Whether it does so but for the order of the axes, and those of extent 1.
        self.reordered = not pieces and len({*network.output}) == len(network.output)
        self.product = _lone_product(tree, orders) if self.plain else None


_shared: BoundedCache[Hashable, Stages] = BoundedCache(1024)


def stages_of(tree: Tree, slicing: Slicing) -> Stages:
    """The stages of a sliced tree.

    A short, light contraction is laid out for rounded extents, so that one choice serves all its
    neighbours, and does not depend on which of them came first.
    """
    network, work = tree.network, sum(multiplications(tree, slicing))
    if slicing.pieces or len(tree.steps) >= _ROUTINE_STEPS or work >= _LIGHT_WORK:
        return Stages(tree, slicing, at_once=work >= _ROUTINE_WORK)
    widths = _rounded(network.extents)
    key = network.inputs, network.output, tree.steps, widths
    return _shared.get(key) or _shared.put(
        key, Stages(tree, slicing._replace(widths=widths), at_once=False)
    )


def _rounded(extents: Shape) -> Shape:
    """Small extents as they are, and the others as the nearest power of two."""
    return tuple([n if n <= _EXACT_EXTENT else 1 << round(math.log2(n)) for n in extents])


def _lone_product(tree: Tree, orders: Sequence[Labels]) -> tuple[int, Params] | None:
    """If one `dot_general` is the whole contraction, its first operand and its parameters."""
    if len(tree.steps) != 1 or tree.network.inputs != (orders[0], orders[1]):
        return None
    swapped, params, order = as_dot_general((orders[0], orders[1], orders[2]))
    sums = len({*orders[0], *orders[1]}) > len(order)
    return (int(swapped), Preset(params)) if sums and order == orders[2] else None


class Stage:
    """Steps of a tree. Extents come from the operands, so one stage serves every slice.

    `inputs` has each node that is given, with the label of each axis or `None` for one to drop.
    With `at_once` the steps are one routine, which a backend may run with no Python in between.
    """

    def __init__(
        self,
        inputs: Mapping[int, tuple[int | None, ...]],
        steps: Sequence[tuple[int, tuple[int, int]]],
        outputs: Sequence[int],
        orders: Sequence[Labels],
        at_once: bool,
    ) -> None:
        self.inputs, self.outputs, self._orders = inputs, outputs, orders
        self._steps = [
            (node, a, b, Preset([("labels", (orders[a], orders[b], orders[node]))]))
            for node, (a, b) in steps
        ]
        self._as_given = all(axes == orders[node] for node, axes in inputs.items())
        self._routines: dict[tuple[TensorSpec, ...], Routine] | None = {} if at_once else None

    def __call__(self, operands: Sequence[Tensor], s: BackendSession) -> Sequence[Tensor]:
        """The outputs, from a tensor for each input. Half types give float32."""
        if self._routines is None:
            return self._stepwise(s, *operands)
        specs = tuple([x._spec for x in operands])
        routine = self._routines.get(specs)
        if routine is None:
            routine = self._routines[specs] = Routine("einsum", record(self._stepwise, specs))
        return s.apply_many(routine, *operands)

    def _stepwise(self, s: BackendSession, *operands: Tensor) -> list[Tensor]:
        inputs, orders = self.inputs, self._orders
        values = dict(zip(inputs, operands, strict=True))

        def simplified(node: int) -> Tensor:
            x = values.pop(node)
            if node in inputs and (inputs[node] != orders[node] or x._spec[1] in HALVES):
                return _simplified(x, inputs[node], orders[node], s)
            return x

        is_ready = self._as_given and operands[0]._spec[1] not in HALVES
        take = values.pop if is_ready else simplified
        for node, a, b, params in self._steps:
            values[node] = s._binary(paired_product, take(a), take(b), params)
        return [take(node) for node in self.outputs]


def _simplified(
    x: Tensor, axes: tuple[int | None, ...], order: Labels, s: BackendSession
) -> Tensor:
    """An operand without unit axes, repeated labels, or labels that nothing else has."""
    if axes != order:
        extents = dict(zip(axes, x.shape, strict=True))
        labels = [label for label in axes if label is not None]
        distinct = list(dict.fromkeys(labels))
        shape = tuple([extents[label] for label in distinct])
        if len(distinct) < len(labels):
            dims = tuple(None if label is None else distinct.index(label) for label in axes)
            x = Walk(shape, (), (), dims).read(x, s)
        elif len(labels) < len(axes):
            x = in_shape(x, shape, s)
    if x.dtype in HALVES:
        x = x.cast(float32, s)
    if x.ndim > len(order):
        x = x.reduce_sum([axis for axis, label in enumerate(distinct) if label not in order], s)
    return x
