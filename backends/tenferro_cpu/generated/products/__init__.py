"""The generated kernel of `dot_general`."""

from .kernel import dot_general_kernel

__all__ = ["dot_general_kernel"]
