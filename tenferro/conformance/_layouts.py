"""The ways that a sample's arrays are laid out on the device.

Each uploads a base array and views it through a public op, so a backend meets whatever strides
its own views have.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.values import Array

from ._record import Sample

LAYOUTS = ("compact", "row_major", "strided", "reversed", "broadcast", "misaligned")


def map_arrays(function: Callable[[Array], Any], sample: Sample) -> Sample:
    """A sample with `function` applied to each array, those inside lists too."""

    def mapped(value: Any) -> Any:
        if isinstance(value, list):
            return [mapped(entry) for entry in value]
        return function(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value

    options = {name: mapped(value) for name, value in sample.options.items()}
    return Sample(tuple(map(mapped, sample.args)), options, sample.raises)


def arrays_of(sample: Sample) -> list[Any]:
    """A sample's arrays, in the order in which `map_arrays` visits them."""
    found: list[Array] = []
    map_arrays(found.append, sample)
    return found


def with_arrays(sample: Sample, replacements: Iterable[object]) -> Sample:
    """A sample with something else in the place of each array."""
    remaining = iter(replacements)
    return map_arrays(lambda _: next(remaining), sample)


def as_broadcast(sample: Sample, first_axis: int, spared: int = 0) -> Sample:
    """A sample whose arrays are each constant along one axis, so that a view can hold them."""
    axes = iter(range(first_axis, first_axis + 64))

    def constant(array: Array) -> Array:
        if array.size <= 1 or array.ndim <= spared:
            return array
        axis = spared + next(axes) % (array.ndim - spared)
        return np.broadcast_to(array.take([0], axis), array.shape)

    return map_arrays(constant, sample)


class Placement:
    """Puts arrays on a session's device in one layout, and remembers what it put there."""

    def __init__(self, layout: str, session: BackendSession) -> None:
        self._layout = layout
        self._session = session
        self.uploads: list[tuple[Array, Tensor]] = []

    def __call__(self, array: Array) -> Tensor:
        """A tensor on the device with the values of `array`."""
        s, shape, rank = self._session, array.shape, array.ndim
        if self._layout in ("compact", "misaligned") or rank == 0:
            return self._upload(array)
        if self._layout == "row_major":
            return self._upload(array.T).transpose(tuple(reversed(range(rank))), s)
        if self._layout == "reversed":
            return self._upload(np.flip(array)).reverse(tuple(range(rank)), s)
        if self._layout == "broadcast":
            varying = tuple(slice(None if stride else 1) for stride in array.strides)
            return self._upload(array[varying]).broadcast_in_dim(shape, tuple(range(rank)), s)
        base = np.ones((2 * shape[0] + 1, *shape[1:]), array.dtype)
        base[1::2] = array
        rest = rank - 1
        return self._upload(base).slice((1, *[0] * rest), base.shape, s, strides=(2, *[1] * rest))

    def _upload(self, array: Array) -> Tensor:
        offset = int(self._layout == "misaligned")
        memory = np.empty(array.nbytes + offset, np.uint8)
        copy: Array = np.ndarray(array.shape, array.dtype, memory, offset, order="F")
        copy[...] = array
        tensor = self._session.upload(TypedTensor.from_numpy(copy, copy=False))
        self.uploads.append((array, tensor))
        return tensor
