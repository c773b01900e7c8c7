"""The rules of the built-in primitives, by family. Importing a family registers it."""

from . import activations, elementwise, indexing, math, normalization, products, reductions, shape

__all__ = [
    "activations",
    "elementwise",
    "indexing",
    "math",
    "normalization",
    "products",
    "reductions",
    "shape",
]
