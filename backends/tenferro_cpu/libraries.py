"""The primitives that SciPy serves. It is slow to import, so that waits for the first of them."""

from __future__ import annotations

from tenferro_typed.backend import Kernel
from tenferro_typed.primitive import Call, Primitive
from tenferro_typed.primitives import fft, linalg

FOURIER = frozenset((fft.fft, fft.rfft, fft.irfft))
LINEAR_ALGEBRA = frozenset(x for x in vars(linalg).values() if isinstance(x, Primitive))
SERVED = FOURIER | LINEAR_ALGEBRA


def library_kernel(call: Call, threads: int) -> Kernel | None:
    """The kernel for a primitive of `SERVED`."""
    if call.primitive in FOURIER:
        from .scipy_fft import fft_kernel

        return fft_kernel(call, threads)
    from .scipy_linalg import linalg_kernel

    return linalg_kernel(call, threads)
