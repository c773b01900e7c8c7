"""`CpuBackend`."""

from __future__ import annotations

from typing import Literal

from tenferro_typed.backend import Backend, Kernel
from tenferro_typed.primitive import Call

from .numpy_path import numpy_kernel


class CpuBackend(Backend):
    """Runs ops on the host."""

    broadcasts = True

    def __init__(self, *, threads: int | None = None, kernels: Literal["auto", "numpy"] = "auto") -> None:
        self.threads, self.kernels = threads, kernels

    def kernel(self, call: Call) -> Kernel | None:
        """The function that runs a validated call."""
        return numpy_kernel(call)
