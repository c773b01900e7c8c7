"""What the records of indexed writes share: each says which places get which values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tenferro_typed.dtypes import Kinds
from tenferro_typed.values import Array

from .._record import Record, Samples, Tolerance, no_samples

_COMBINERS: dict[str, np.ufunc] = {
    "add": np.add,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}


def positions(x: Array) -> Array:
    """Each element's column-major position. Reading these as an op reads `x` finds its places."""
    return np.arange(x.size).reshape(x.shape, order="F")


class Write(NamedTuple):
    """Values combined into places of `x`, in column-major order. A place of -1 is dropped."""

    x: Array
    places: Any
    values: Any
    combine: str = "set"

    def result(self) -> Array:
        """`x` after the write."""
        places = np.ravel(self.places, "F")
        values = np.broadcast_to(np.asarray(self.values, self.x.dtype), np.shape(self.places))
        flat, kept = self.x.flatten("F"), places >= 0
        if self.combine == "set":
            # NumPy documents that the last of repeated indices wins.
            flat[places[kept]] = values.ravel("F")[kept]
        else:
            _COMBINERS[self.combine].at(flat, places[kept], values.ravel("F")[kept])
        return flat.reshape(self.x.shape, order="F")

    def counts(self) -> Array:
        """How many values each element of `x` receives."""
        return Write(np.zeros(self.x.shape), self.places, 1, "add").result()

    def error_scale(self) -> Any:
        """A bound that holds for any order of adding or multiplying."""
        if self.combine not in ("add", "mul"):
            return 0
        return self._replace(x=np.abs(self.x), values=np.abs(self.values)).result() * self.counts()


def writing(
    name: str,
    kinds: Kinds,
    plan: Callable[..., Write],
    samples: Samples,
    edges: Samples = no_samples,
    errors: Samples = no_samples,
    *,
    values: int = 2,
    exact: bool = False,
) -> Record:
    """The record of an op that `plan` describes, and whose argument `values` is what it writes."""
    return Record(
        name,
        kinds,
        lambda *args, **options: plan(*args, **options).result(),
        samples,
        Tolerance()
        if exact
        else Tolerance(2, 4, lambda *args, **options: plan(*args, **options).error_scale(), False),
        edges,
        errors,
        differentiable=(0, values),
    )
