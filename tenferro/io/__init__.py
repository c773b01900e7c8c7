"""Tensors, and trees of them, in safetensors, `.npz` and `.npy` files."""

from ._loading import TensorFile, load
from ._saving import save

__all__ = ["TensorFile", "load", "save"]
