"""The backward pass of eager tensors: gradients that accumulate, and graphs that span devices."""

from __future__ import annotations

from typing import Any

from tenferro_typed.tensor import Tensor
from tenferro_typed.tensor_base import HOST

from ..ad._graph import Node
from .recording import EagerTape


class Leaf(Node):
    """Where the gradient of a tensor that the user made accumulates."""

    __slots__ = ("grad", "tape")

    def __init__(self, tape: EagerTape) -> None:
        super().__init__(None, (), None, (), ())
        self.tape = tape
        self.grad: Any = None


class _Crossing(Leaf):
    """Where a tensor arrived from another device, on which the backward pass goes on."""

    __slots__ = ("source",)

    source: Node


def transfer(x: Tensor, source: EagerTape, target: EagerTape, *, record: bool) -> Tensor:
    """A tensor of one tape as a tensor of another, with its history if `record` is set."""
    value, node = source.plain(x), source.node(x) if record else None
    target.has_histories |= node is not None
    if source.device == target.device:
        return target.linked(value, node)
    value = target.parent.upload(value if source.device == HOST else source.parent.download(value))
    if node is None:
        return value
    crossing = _Crossing(source)
    crossing.source, source.has_sent = node, True
    return target.linked(value, crossing)


def new_totals(
    root: Tensor, seed: Tensor, start: EagerTape, *, retain: bool, create_graph: bool
) -> dict[Leaf, Tensor]:
    """For each leaf that `root` depends on, its gradient so far plus that of this pass."""
    waiting = {start: [(root, seed)]}
    totals: dict[Leaf, Tensor] = {}
    while waiting:
        tape = next(iter(waiting))
        running = tape.running()
        # The pass may come back to a device that it has left, and needs its nodes again then.
        keep = retain or tape.has_sent
        reached = running.backward(waiting.pop(tape), retain=keep, create_graph=create_graph)
        for leaf, gradient in reached.items():
            assert isinstance(leaf, Leaf)
            home = leaf.tape
            if isinstance(leaf, _Crossing):
                cotangent = transfer(gradient, tape, home, record=True)
                waiting.setdefault(home, []).append(
                    (home.linked(cotangent, leaf.source), cotangent)
                )
                continue
            earlier = totals.get(leaf, None if leaf.grad is None else leaf.grad._current())
            if earlier is not None:
                gradient = transfer(earlier, home, tape, record=create_graph).add(gradient, running)
            totals[leaf] = transfer(gradient, tape, home, record=True)
    return totals
