"""What backends share in planning a call for the strides that its operands have."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from tenferro_typed.backend import Kernel
from tenferro_typed.bounded_cache import BoundedCache
from tenferro_typed.preparation import planning
from tenferro_typed.spec import TensorSpec, compact_strides

_MAX_LAYOUTS = 32


def result_strides(spec: TensorSpec) -> tuple[int, ...]:
    """The strides of a new array, in bytes."""
    return compact_strides(spec.shape, spec.dtype.itemsize)


_strides = operator.attrgetter("strides")


def per_layout(plan: Callable[..., Kernel]) -> Kernel:
    """A kernel that calls `plan` on the first operands of each set of strides, and reuses that."""
    known: BoundedCache[object, Kernel] = BoundedCache(_MAX_LAYOUTS)

    def run(*arrays: Any) -> object:
        key = (*map(_strides, arrays),)
        if (kernel := known.get(key)) is None:
            with planning:
                kernel = known.put(key, plan(*arrays))
        return kernel(*arrays)

    return run
