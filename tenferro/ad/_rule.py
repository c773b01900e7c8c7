"""What differentiation knows of a primitive, and the table that holds it.

A rule sees the operands and the result of one application. Its `jvp` is the linear map from their
tangents to the result's, and its `vjp` is the transpose of that map. Transposes are taken under
the real inner product Re<a, b>, so a complex gradient points uphill.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, Final, TypeAlias

from tenferro_typed.dtypes import DTYPES, Inexact
from tenferro_typed.primitive import Params, Primitive
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor

RESULT: Final = -1
"""Stands for the result among the positions of operands."""

INEXACT: Final = frozenset(dtype for dtype in DTYPES if issubclass(dtype, Inexact))

Tangents: TypeAlias = Sequence[Tensor | None]
"""One tangent or cotangent for each operand. `None` is zero."""

Active: TypeAlias = Sequence[object]
"""For each operand, something true if a derivative is taken by it."""

ResidualFlags: TypeAlias = tuple[bool, ...]
"""Whether `vjp` reads each operand, and last whether it reads the result."""


class Rule(ABC):
    """The derivative of a primitive. With multiple results, each result below is a sequence."""

    broadcasts = False
    """Whether operands may come as an elementwise op got them, not yet broadcast."""

    def covers(self, active: Active) -> bool:
        """Whether the rule has the derivative by all of these operands."""
        return True

    def is_linear(self, active: Active) -> bool:
        """Whether the primitive is itself linear in these operands, and `vjp` transposes it."""
        return False

    @abstractmethod
    def reads(self, active: Active) -> Collection[int]:
        """The positions whose values `vjp` needs. It gets only the specs of the others."""

    @abstractmethod
    def jvp(
        self,
        s: BackendSession,
        operands: Sequence[Tensor],
        result: Any,
        tangents: Tangents,
        params: Params,
    ) -> Any:
        """The tangent of the result."""

    @abstractmethod
    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        """The cotangent of each active operand."""

    def with_residuals(
        self, active: Active, params: Params
    ) -> tuple[Params, int, Collection[int]] | None:
        """For a primitive that can give further results for `vjp`, the call that a tape records.

        That is its parameters, the count of the original results, and the positions to keep.
        """
        return None

    def _residual_flags(self, *active: bool) -> ResidualFlags | None:
        if not self.covers(active):
            return None
        reads = self.reads(active)
        return tuple(position in reads for position in (*range(len(active)), RESULT))

    @cached_property
    def unary_residuals(self) -> ResidualFlags | None:
        """What to keep of a call with one operand, if the rule covers it."""
        return self._residual_flags(True)

    @cached_property
    def binary_residuals(self) -> tuple[ResidualFlags | None, ...]:
        """The same for two operands, of which the first, the second or both are active."""
        return (
            self._residual_flags(True, False),
            self._residual_flags(False, True),
            self._residual_flags(True, True),
        )


RULES: Final[dict[Primitive, Rule]] = {}

BY_PARAMS: Final[dict[Primitive, Callable[[Mapping[str, Any]], Rule | None]]] = {}
"""The primitives whose parameters decide which rule they have."""

ZERO_DERIVATIVE: Final[set[Primitive]] = set()
"""The primitives whose derivative is zero wherever it exists."""


def positions(active: Active) -> set[int]:
    """The numbers of the active operands."""
    return {position for position, flag in enumerate(active) if flag}
