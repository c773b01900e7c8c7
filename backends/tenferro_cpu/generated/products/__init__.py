"""The generated kernels of products."""

from .kernel import dot_general_kernel
from .paired import paired_product_kernel

__all__ = ["dot_general_kernel", "paired_product_kernel"]
