"""The backend for NVIDIA GPUs. Importing it does not load CuPy."""

from .backend import CudaBackend

__all__ = ["CudaBackend"]
