"""Forward mode: each tensor carries its tangent."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenferro_typed.primitive import Params, Primitive
from tenferro_typed.tensor import Tensor

from ._rule import Rule
from ._session import Differentiating


class ForwardSession(Differentiating):
    """Computes the tangent of each result along with it."""

    def attach(
        self, rule: Rule, values: Sequence[Any], result: Any, links: Sequence[Any], params: Params
    ) -> Any:
        tangent = rule.push(self.inner, values, result, links, params)
        if isinstance(result, tuple):
            return [self.wrap(*pair) for pair in zip(result, tangent, strict=True)]
        return self.wrap(result, tangent)

    def _unary(self, primitive: Primitive, x: Tensor, params: Params = ()) -> Tensor:
        if x._owner is not self.trace:
            return self.inner._unary(primitive, x, params)
        return self._apply(primitive, (x,), params, stretch=False)[0]

    def _binary(self, primitive: Primitive, x: Tensor, y: Tensor, params: Params = ()) -> Tensor:
        if x._owner is not self.trace and y._owner is not self.trace:
            return self.inner._binary(primitive, x, y, params)
        stretch = primitive.elementwise and not params
        return self._apply(primitive, (x, y), params, stretch=stretch)[0]
