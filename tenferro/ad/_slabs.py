"""The cotangent of a tensor that was sliced along one axis many times, as by `unstack`.

Padding each slice's cotangent to the whole shape would take quadratic time, so they are collected
and then joined once.
"""

from __future__ import annotations

from tenferro_typed.ops.movement import concatenate
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec, replaced
from tenferro_typed.tensor import Tensor


class Slabs:
    """A sum not yet taken: of a whole tensor, and of slabs that are zero outside their range."""

    def __init__(self, spec: TensorSpec, axis: int, start: int, slab: Tensor) -> None:
        self._spec = spec
        self._whole: Tensor | None = None
        self._slabs = {(axis, start, start + slab.shape[axis]): slab}
        self._held = slab.size

    def absorb(self, other: Slabs | Tensor, s: BackendSession) -> Slabs:
        """Add a cotangent that a rule has just given."""
        if not isinstance(other, Slabs):
            self._whole = other if self._whole is None else self._whole.add(other, s)
            return self
        # Slabs that overlap must not pile up.
        if self._held >= self._spec.size:
            self._whole, self._slabs, self._held = self.total(s), {}, 0
        for place, slab in other._slabs.items():
            earlier = self._slabs.get(place)
            self._slabs[place] = slab if earlier is None else earlier.add(slab, s)
            self._held += slab.size if earlier is None else 0
        return self

    def total(self, s: BackendSession) -> Tensor:
        """The sum."""
        whole, waiting = self._whole, sorted(self._slabs)
        while waiting:
            joined, waiting = self._join(waiting, s)
            whole = joined if whole is None else whole.add(joined, s)
        assert whole is not None
        return whole

    def _join(
        self, places: list[tuple[int, int, int]], s: BackendSession
    ) -> tuple[Tensor, list[tuple[int, int, int]]]:
        """As many slabs as lie side by side, with zeros between them, and the places left over."""
        shape, dtype = self._spec
        axis, zero = places[0][0], s._scalar("slice", 0, dtype)
        pieces, left, reached = [], [], 0

        def fill(limit: int) -> None:
            if limit > reached:
                pieces.append(zero.broadcast_in_dim(replaced(shape, axis, limit - reached), (), s))

        for place in places:
            if place[0] != axis or place[1] < reached:
                left.append(place)
                continue
            fill(place[1])
            pieces.append(self._slabs[place])
            reached = place[2]
        fill(shape[axis])
        return concatenate(pieces, axis, s), left
