"""`Product` nests as LLVM kernels. `ProductLayout.words` gives the plan that they read."""

from __future__ import annotations

from ...blocking import Product
from ..target import Target
from .dots import print_dots
from .elements import print_elements
from .panels import print_panels

_PRINTERS = {"panels": print_panels, "dots": print_dots, "elements": print_elements}


def print_product(nest: Product, target: Target) -> str:
    """The module for a nest. Its kernel reports a fault when it can get no scratch memory."""
    return _PRINTERS[nest.method](nest.dtype, target)
