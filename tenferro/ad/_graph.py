"""The record of a forward pass, and the walk back over it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from heapq import heappop, heappush
from typing import Any, TypeAlias

from tenferro_typed.errors import SessionError
from tenferro_typed.primitive import Params
from tenferro_typed.primitives.elementwise import add
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor

from ._rule import Rule
from ._slabs import Slabs

# Counts down, so that a heap gives the latest node first: all that uses a node is later than it.
_next_order = itertools.count(0, -1).__next__


class Node:
    """One application of a rule. Operands and results that it does not read are kept as specs.

    A node refers only to earlier ones, so work that no live tensor depends on is freed at once.
    With no rule it is a leaf, or else it stands for result number `result` of its one parent.
    """

    __slots__ = ("__weakref__", "operands", "order", "params", "parents", "result", "rule")

    def __init__(
        self,
        rule: Rule | None,
        operands: Sequence[Any] | None,
        result: Any,
        params: Params,
        parents: Sequence[Node | None],
    ) -> None:
        self.order = _next_order()
        self.rule = rule
        self.operands = operands
        self.result = result
        self.params = params
        self.parents = parents


Restore: TypeAlias = Callable[[Node], tuple[Sequence[Any], Any]]
"""Gives a node's operands and result in the form that the backward pass should see."""


def leaf() -> Node:
    """A node at which a gradient ends."""
    return Node(None, (), None, (), ())


def one_result(node: Node, position: int) -> Node:
    """The node for one of the multiple results of `node`."""
    return Node(None, (), position, (), (node,))


def residuals_of(nodes: Iterable[Node | None]) -> list[Tensor]:
    """Each tensor that a backward pass from these nodes may read."""
    found: dict[int, Tensor] = {}
    waiting, seen = list(nodes), set[Node]()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += node.parents
            results = node.result if type(node.result) is tuple else (node.result,)
            held = (*(node.operands or ()), *results)
            found.update((id(x), x) for x in held if type(x) is TypedTensor)
    return list(found.values())


def backward_pass(
    s: BackendSession,
    seeds: Iterable[tuple[Node | None, Tensor | None]],
    *,
    retain: bool,
    restore: Restore | None = None,
) -> dict[Node, Tensor]:
    """The cotangent of each leaf that the seeds reach.

    Unless `retain` is set, each node lets go of what it kept as soon as it has been passed.
    """
    binary = s._binary
    pending: dict[Node, Any] = {}
    heap: list[tuple[int, Node]] = []
    reached: dict[Node, Tensor] = {}
    parents: Sequence[Node | None] = ()
    input_cotangents: Sequence[Any] = ()
    if pairs := list(seeds):
        parents, input_cotangents = zip(*pairs, strict=True)
    while True:
        for parent, input_cotangent in zip(parents, input_cotangents):  # noqa: B905 - rules are checked when they run
            if parent is None or input_cotangent is None:
                continue
            if parent not in pending:
                pending[parent] = input_cotangent
                heappush(heap, (parent.order, parent))
            elif type(earlier := pending[parent]) is Slabs:
                earlier.absorb(input_cotangent, s)
            elif type(input_cotangent) is Slabs:
                pending[parent] = input_cotangent.absorb(earlier, s)
            else:
                pending[parent] = binary(add, earlier, input_cotangent)
        if not heap:
            return reached
        node = heappop(heap)[1]
        # Names that the loop left bound would keep whole tensors alive through the next rule.
        earlier = input_cotangent = None
        input_cotangents, parents, rule = (), node.parents, node.rule
        cotangent = pending.pop(node)
        if type(cotangent) is Slabs:
            cotangent = cotangent.total(s)
        if rule is not None:
            operands, result = node.operands, node.result
            if operands is None:
                raise SessionError(
                    "backward: an earlier backward pass freed this part of the graph; "
                    "give that one retain_graph=True"
                )
            if restore is not None:
                operands, result = restore(node)
            input_cotangents = rule.vjp(s, cotangent, operands, result, parents, node.params)
            if not retain:
                node.operands = node.result = None
                node.parents = ()
        elif parents:
            _gather_result(node, cotangent, pending, heap, s)
        else:
            reached[node] = cotangent


def _gather_result(
    node: Node,
    cotangent: Tensor,
    pending: dict[Node, Any],
    heap: list[tuple[int, Node]],
    s: BackendSession,
) -> None:
    """Put the cotangent of one result in the list that its parent's rule will get."""
    (parent,) = node.parents
    assert parent is not None
    if parent not in pending:
        # A parent that was freed has no results; it is refused when its turn comes.
        pending[parent] = [None] * (
            node.result + 1 if parent.result is None else len(parent.result)
        )
        heappush(heap, (parent.order, parent))
    if parent.result is not None:
        earlier = pending[parent][node.result]
        pending[parent][node.result] = cotangent if earlier is None else earlier.add(cotangent, s)
