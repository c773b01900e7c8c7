"""The backend of NumPy calls alone, which `CpuBackend` adds generated kernels to."""

from __future__ import annotations

from tenferro_typed.backend import Backend, Kernel
from tenferro_typed.primitive import Call

from .numpy_path import numpy_kernel


class NumpyBackend(Backend):
    """Runs every primitive through NumPy."""

    broadcasts = True

    def kernel(self, call: Call) -> Kernel | None:
        """The function that runs a validated call."""
        return numpy_kernel(call)
