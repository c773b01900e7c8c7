"""`Stage`: a run of steps, applied as one composite primitive.

A backend records the decomposition once and replays it on raw storage. A transform sees the
primitives within, and so needs no rule of its own.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tenferro_typed.dtypes import HALVES, DType, float32
from tenferro_typed.ops.walks import Walk
from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives.products import paired_product
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec, checked_spec
from tenferro_typed.tensor import Tensor

from .notation import Labels


@dataclass(frozen=True, eq=False)
class Stage:
    """Steps of a tree. It is hashed by identity, and reads extents from its operands."""

    inputs: Mapping[int, tuple[int | None, ...]]
    """Each node that is given, with the label of each axis or `None` for one to drop."""
    steps: Sequence[tuple[int, tuple[int, int]]]
    outputs: Sequence[int]
    orders: Sequence[Labels]

    def __repr__(self) -> str:
        return f"<{len(self.steps)} steps>"


def computed_as(dtype: DType) -> DType:
    """The dtype of intermediates."""
    return float32 if dtype in HALVES else dtype


def _rule(*operands: TensorSpec, stage: Stage) -> tuple[TensorSpec, ...]:
    extents = {
        label: extent
        for axes, spec in zip(stage.inputs.values(), operands, strict=True)
        for label, extent in zip(axes, spec.shape, strict=True)
    }
    shapes = (tuple([extents[label] for label in stage.orders[node]]) for node in stage.outputs)
    return tuple(checked_spec("einsum", shape, computed_as(operands[0].dtype)) for shape in shapes)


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


def _run(s: BackendSession, *operands: Tensor, stage: Stage) -> tuple[Tensor, ...]:
    values, orders = dict(zip(stage.inputs, operands, strict=True)), stage.orders

    def take(node: int) -> Tensor:
        x = values.pop(node)
        return _simplified(x, stage.inputs[node], orders[node], s) if node in stage.inputs else x

    for node, (a, b) in stage.steps:
        labels = orders[a], orders[b], orders[node]
        values[node] = s.apply(paired_product, take(a), take(b), labels=labels)
    return tuple(map(take, stage.outputs))


run_stage = Primitive("einsum", _rule, decomposition=_run, multiple_results=True)
