"""Forward mode: each tensor carries its tangent."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from tenferro_typed.custom_calls import CustomCall
from tenferro_typed.primitive import Params
from tenferro_typed.tensor import Tensor

from ._rule import Rule
from ._session import Differentiating


class ForwardSession(Differentiating):
    """Computes the tangent of each result along with it."""

    def attach(
        self, rule: Rule, values: Sequence[Any], result: Any, links: Sequence[Any], params: Params
    ) -> Any:
        tangent = rule.jvp(self.inner, values, result, links, params)
        if isinstance(result, tuple):
            return [self.wrap(*pair) for pair in zip(result, tangent, strict=True)]
        return self.wrap(result, tangent)

    def apply_custom_call(self, function: CustomCall, /, *operands: Tensor) -> tuple[Tensor, ...]:
        # Forward mode keeps nothing anyway, and such a rule would run the function twice.
        if function._rule.recomputes:
            return tuple(function.run(self, *operands))
        return super().apply_custom_call(function, *operands)

    def _linked_call(
        self, function: CustomCall, values: Sequence[Tensor], links: Sequence[Any]
    ) -> Iterable[Tensor]:
        return map(self.wrap, *function._rule.value_and_jvp(function, self.inner, values, links))
