"""Reverse mode: each tensor carries the node that made it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from tenferro_typed.custom_calls import CustomCall
from tenferro_typed.primitive import Params, Primitive
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor

from ._graph import Node, backward_pass, one_result
from ._rule import INEXACT, RESULT, RULES, Rule
from ._session import Differentiating

_new = object.__new__


class Tape(Differentiating):
    """Runs ops on the session that it wraps, and records those that a gradient passes through.

    It holds no record itself: a tensor keeps its own history alive. Tapes that share a trace
    share their tensors.
    """

    def backward(
        self,
        seeds: Iterable[tuple[Tensor, Tensor]],
        *,
        retain: bool = False,
        create_graph: bool = False,
    ) -> dict[Node, Tensor]:
        """The gradient of each leaf reached from pairs of a result and its cotangent.

        With `create_graph` the backward pass is recorded too, so the cotangents may be, and the
        gradients are, tensors of this tape.
        """
        pairs = [(self.unwrap(result)[1], cotangent) for result, cotangent in seeds]
        session: BackendSession = self if create_graph else self.inner
        restore = self._relinked if create_graph else None
        return backward_pass(session, pairs, retain=retain, restore=restore)

    def _relinked(self, node: Node) -> tuple[Sequence[Any], Any]:
        """What a node kept, as tensors of this tape again."""

        def linked(residuals: Any, link: Node | None) -> Any:
            return self.wrap(residuals, link) if type(residuals) is TypedTensor else residuals

        operands = [linked(*pair) for pair in zip(node.operands or (), node.parents, strict=True)]
        if type(node.result) is tuple:
            results = enumerate(node.result)
            return operands, tuple(
                linked(residuals, one_result(node, at)) for at, residuals in results
            )
        return operands, linked(node.result, node)

    def attach(
        self, rule: Rule, values: Sequence[Any], result: Any, links: Sequence[Any], params: Params
    ) -> Any:
        reads = rule.reads(links)
        residuals = [x if position in reads else x._spec for position, x in enumerate(values)]
        if not isinstance(result, tuple):
            node = Node(rule, residuals, result if RESULT in reads else result._spec, params, links)
            return self.wrap(result, node)
        results = result if RESULT in reads else tuple(y._spec for y in result)
        node = Node(rule, residuals, results, params, links)
        return [self.wrap(y, one_result(node, position)) for position, y in enumerate(result)]

    def _linked_results(
        self,
        primitive: Primitive,
        rule: Rule,
        values: Sequence[Any],
        links: Sequence[Any],
        params: Params,
    ) -> Iterable[Tensor]:
        if (extended := rule.with_residuals(links, params)) is None:
            return super()._linked_results(primitive, rule, values, links, params)
        params, count, kept = extended
        results = self.inner.apply_many(primitive, *values, **dict(params))
        residuals = tuple(y if at in kept else y._spec for at, y in enumerate(results))
        node = Node(rule, values, residuals, params, links)
        return [self.wrap(y, one_result(node, at)) for at, y in enumerate(results[:count])]

    def _linked_call(
        self, function: CustomCall, values: Sequence[Tensor], links: Sequence[Any]
    ) -> Iterable[Tensor]:
        taped, count = function._rule.for_tape(function, tuple(x is not None for x in links))
        results = self.inner.apply_custom_call(taped, *values)
        if count is None:
            linked: list[Tensor] = self.attach(taped._rule, values, results, links, ())
            return linked
        # Only the rule sees the residuals, so they need no nodes.
        node = Node(taped._rule, values, results, (), links)
        return [self.wrap(y, one_result(node, at)) for at, y in enumerate(results[:count])]

    # These two are _apply and attach, unrolled: they are most of the cost of a small op.

    def _unary(self, primitive: Primitive, x: Tensor, params: Params = ()) -> Tensor:
        if x._owner is not self.trace:
            return self.inner._unary(primitive, x, params)
        rule = RULES.get(primitive)
        if rule is None or (residuals := rule.unary_residuals) is None:
            return self._apply(primitive, (x,), params, stretch=False)[0]
        value, parent = x._data
        y = self.inner._unary(primitive, value, params)
        spec = y._spec
        if spec[1] not in INEXACT:
            return y
        operands = (value if residuals[0] else x._spec,)
        result: Tensor = _new(TypedTensor)
        result._data = y, Node(rule, operands, y if residuals[1] else spec, params, (parent,))
        result._spec = spec
        result._owner = x._owner
        return result

    def _binary(self, primitive: Primitive, x: Tensor, y: Tensor, params: Params = ()) -> Tensor:
        trace = self.trace
        left, first = x._data if x._owner is trace else (x, None)
        right, second = y._data if y._owner is trace else (y, None)
        if first is None and second is None:
            return self.inner._binary(primitive, x, y, params)
        rule = RULES.get(primitive)
        if (
            rule is None
            or (residuals := rule.binary_residuals[1 if first is None else 2 if second else 0])
            is None
            or (primitive.elementwise and not rule.broadcasts)
        ):
            stretch = primitive.elementwise and not params
            return self._apply(primitive, (x, y), params, stretch=stretch)[0]
        z = self.inner._binary(primitive, left, right, params)
        spec = z._spec
        if spec[1] not in INEXACT:
            return z
        operands = (left if residuals[0] else x._spec, right if residuals[1] else y._spec)
        result: Tensor = _new(TypedTensor)
        result._data = z, Node(rule, operands, z if residuals[2] else spec, params, (first, second))
        result._spec = spec
        result._owner = trace
        return result
