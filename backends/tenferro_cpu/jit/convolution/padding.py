"""The padding of a convolution's images."""

from __future__ import annotations

import numpy as np

from tenferro_typed.primitives.sliding import Padding, kept_by
from tenferro_typed.spec import TensorSpec

from ..builder import Builder
from ..schedule import View, new_view
from ..shape import surrounded
from ..views import window


def cropped(x: View, padding: Padding) -> tuple[View, Padding]:
    """What negative padding leaves of the images, and the padding that is then still to add."""
    starts, extents, added = kept_by(padding, x.spec.shape)
    spec = TensorSpec((*extents, *x.spec.shape[-2:]), x.spec.dtype)
    return window(x, spec, (*starts, 0, 0), (1,) * spec.ndim), added


def padded(b: Builder, x: View, padding: Padding) -> View:
    """The images with zeros around them."""
    x, added = cropped(x, padding)
    if not any(map(any, added)):
        return x
    (shape, dtype) = x.spec
    edges = list(zip(shape, (*added, (0, 0), (0, 0)), strict=True))
    whole = TensorSpec(tuple(low + n + high for n, (low, high) in edges), dtype)
    zero = new_view(TensorSpec((), dtype), np.zeros((), dtype.numpy))
    middle = [range(low, low + n) for n, (low, _) in edges]
    return surrounded(b, x, zero, new_view(whole), middle)
