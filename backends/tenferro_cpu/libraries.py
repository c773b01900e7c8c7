"""The primitives that SciPy serves. It is slow to import, so that waits for the first of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tenferro_typed.backend import Kernel
from tenferro_typed.primitive import Call, Primitive
from tenferro_typed.primitives import fft, linalg

if TYPE_CHECKING:
    from .generated.machine import Machine

_FOURIER = (fft.fft, fft.rfft, fft.irfft)
SERVED = frozenset((*_FOURIER, *(x for x in vars(linalg).values() if isinstance(x, Primitive))))


def library_kernel(call: Call, threads: int, machine: Machine | None = None) -> Kernel | None:
    """The kernel for a primitive of `SERVED`. With a machine, generated code helps."""
    if call.primitive in _FOURIER:
        if machine is not None:
            from .generated.fourier import fourier_kernel

            if (kernel := fourier_kernel(machine, call)) is not None:
                return kernel
        from .scipy_fft import fft_kernel

        return fft_kernel(call, threads)
    from .lapack import linalg_kernel

    return linalg_kernel(call, threads, machine)
