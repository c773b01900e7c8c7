"""The derivatives of the linalg primitives. Importing a module registers its rules."""

from . import determinants, eigen, exponential, singular, solving, triangular

__all__ = ["determinants", "eigen", "exponential", "singular", "solving", "triangular"]
