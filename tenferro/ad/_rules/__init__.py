"""The rules of the built-in primitives, by family. Importing a family registers it."""

from . import (
    activations,
    blocks,
    by_real,
    control,
    convolution,
    elementwise,
    fft,
    host,
    indexing,
    linalg,
    math,
    normalization,
    products,
    reductions,
    shape,
)

__all__ = [
    "activations",
    "blocks",
    "by_real",
    "control",
    "convolution",
    "elementwise",
    "fft",
    "host",
    "indexing",
    "linalg",
    "math",
    "normalization",
    "products",
    "reductions",
    "shape",
]
