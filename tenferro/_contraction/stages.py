"""`Stage`: a run of steps, as primitives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tenferro_typed.dtypes import HALVES, float32
from tenferro_typed.ops.walks import Walk
from tenferro_typed.primitive import Preset
from tenferro_typed.primitives.products import paired_product
from tenferro_typed.program import Routine, record
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor

from .notation import Labels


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

        def take(node: int) -> Tensor:
            x = values.pop(node)
            if node in inputs and (inputs[node] != orders[node] or x._spec[1] in HALVES):
                return _simplified(x, inputs[node], orders[node], s)
            return x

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
            x = x.reshape(shape, s)
    if x.dtype in HALVES:
        x = x.cast(float32, s)
    if x.ndim > len(order):
        x = x.reduce_sum([axis for axis, label in enumerate(distinct) if label not in order], s)
    return x
