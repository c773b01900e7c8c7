"""The backend of NumPy calls alone, which `CpuBackend` adds generated kernels to."""

from __future__ import annotations

from tenferro_typed.backend import Kernel
from tenferro_typed.builtin_backend import BuiltinBackend
from tenferro_typed.primitive import Call

from .numpy_path import numpy_kernel


class NumpyBackend(BuiltinBackend):
    """Runs every primitive through NumPy."""

    broadcasts = True

    def _own_kernel(self, call: Call) -> Kernel | None:
        return numpy_kernel(call)
