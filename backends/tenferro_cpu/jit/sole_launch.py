"""`SoleLaunch`: a plan that is the same whatever the operands' strides."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from tenferro_typed.spec import TensorSpec

from .builder import Builder
from .copying import compact
from .schedule import Launch, View, new_view


@dataclass(slots=True)
class SoleLaunch:
    """One launch on compact operands and new results. An eager op runs it with no schedule."""

    launch: Launch
    """Lacks its views."""
    results: Sequence[TensorSpec]

    def __call__(
        self, b: Builder, *operands: View, scratch: Sequence[TensorSpec] = ()
    ) -> list[View]:
        """Add the launch to a schedule, with any scratch after its results."""
        views, results = [compact(b, x) for x in operands], list(map(new_view, self.results))
        b.steps.append(self.launch._replace(views=[*views, *results, *map(new_view, scratch)]))
        return results
