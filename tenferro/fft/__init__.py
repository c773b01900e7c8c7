"""Discrete Fourier transforms, with NumPy's options and conventions.

`n`, or `s` for several axes, is the number of points: the input is cut or padded with zeros to fit.
`norm` says which direction is divided by that number: "backward", "forward", or each by its square
root for "ortho". Axis 0 is the contiguous one, and so the quickest to transform.
"""

from ._frequencies import fftfreq, fftshift, ifftshift, rfftfreq
from ._functions import fft, fftn, hfft, ifft, ifftn, ihfft, irfft, irfftn, rfft, rfftn

__all__ = [
    "fft",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfftn",
    "rfft",
    "rfftfreq",
    "rfftn",
]
