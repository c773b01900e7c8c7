"""Batching rules of the built-in primitives, in families named like theirs.

Elementwise and rowwise primitives need no family: `generic` serves all of them. Random draws are
batched through their decompositions.
"""

from . import (
    blocks,
    control,
    convolution,
    fft,
    host,
    indexing,
    linalg,
    ordering,
    products,
    reductions,
    shape,
)

__all__ = [
    "blocks",
    "control",
    "convolution",
    "fft",
    "host",
    "indexing",
    "linalg",
    "ordering",
    "products",
    "reductions",
    "shape",
]
