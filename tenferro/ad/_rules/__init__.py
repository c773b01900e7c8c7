"""The rules of the built-in primitives, by family. Importing a family registers it."""

from .._registering import mark_pure
from .._rule import RULES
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

mark_pure(*RULES)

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
