"""Forward mode: each tensor carries its tangent."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenferro_typed.primitive import Params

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
