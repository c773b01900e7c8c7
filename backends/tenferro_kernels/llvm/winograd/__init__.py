"""Convolution with a 3 by 3 kernel in 16 multiplications for each 2 by 2 *patch* of the result.

This is Winograd's F(2, 3) along both axes. Images and kernels are transformed into 16 *planes*, the
planes are multiplied as matrices over the channels, and the products are transformed back. Larger
patches would save more, but would lose digits to pixels that lie outside a result's own window.
"""

from .kernels import print_convolution, print_kernel_planes, print_kernel_transpose
from .plan import PLANES, TABLE_LENGTH, TRANSFORM_BYTES, WORKSPACE_BYTES, Images, WinogradHeader

__all__ = [
    "PLANES",
    "TABLE_LENGTH",
    "TRANSFORM_BYTES",
    "WORKSPACE_BYTES",
    "Images",
    "WinogradHeader",
    "print_convolution",
    "print_kernel_planes",
    "print_kernel_transpose",
]
