"""`Product` nests as LLVM kernels. `ProductLayout.words` gives the plan that they read."""

from __future__ import annotations

from ...blocking import Product
from .dots import print_dots
from .panels import print_panels
from .scalars import print_scalars

_PRINTERS = {"panels": print_panels, "dots": print_dots, "scalars": print_scalars}


def print_product(nest: Product, vector_bytes: int) -> str:
    """The module for a nest. Its kernel reports a fault when it can get no scratch memory."""
    return _PRINTERS[nest.method](nest.dtype, vector_bytes)
