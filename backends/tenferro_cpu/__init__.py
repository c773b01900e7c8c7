"""The CPU backend: NumPy storage, BLAS and generated kernels."""

from .backend import CpuBackend

__all__ = ["CpuBackend"]
