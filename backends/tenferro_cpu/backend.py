"""`CpuBackend`, and where it switches from NumPy to generated kernels."""

from __future__ import annotations

import functools
import os
from typing import TYPE_CHECKING, Literal

from tenferro_typed.backend import Kernel, MemoryStats
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.primitive import Call
from tenferro_typed.program import Routine
from tenferro_typed.spec import as_int, check_choice

from .libraries import SERVED, library_kernel
from .numpy_backend import NumpyBackend
from .numpy_path import numpy_kernel
from .pool import POOLED_BYTES, BufferPool
from .thresholds import least_size

if TYPE_CHECKING:
    from .generated.machine import Machine


class CpuBackend(NumpyBackend):
    """Runs ops on the host: small ones through NumPy, the rest through generated kernels.

    `threads` bounds the threads that one op uses; the default is every core that the process may
    run on. `kernels="numpy"` uses NumPy alone and never loads LLVM.
    """

    def __init__(
        self, *, threads: int | None = None, kernels: Literal["auto", "numpy"] = "auto"
    ) -> None:
        check_choice("CpuBackend", "kernels", kernels, ("auto", "numpy"))
        self._threads = _cores() if threads is None else as_int("CpuBackend", "threads", threads)
        if self._threads < 1:
            raise InvalidArgumentError(f"CpuBackend: threads must be 1 or more, got {threads}")
        self._kernels = kernels
        self._pool = BufferPool()

    @property
    def threads(self) -> int:
        """The most threads that one generated kernel uses."""
        return self._threads

    def kernel(self, call: Call) -> Kernel | None:
        """The function that runs a validated call. The choice depends on specs alone."""
        if self._kernels == "auto" and isinstance(call.primitive, Routine) and self._machine:
            from .generated.routines import routine_kernel

            return routine_kernel(self._machine, self, call.primitive.program)
        if self._kernels == "auto" and call.primitive in SERVED:
            return library_kernel(call, self._threads, self._machine)
        sizes = [spec.size for spec in (*call.operands, *call.results)]
        wanted = self._kernels == "auto" and min(sizes) > 0 and max(sizes) >= least_size(call)
        if wanted and self._machine is not None:
            from .generated.table import generated_kernel

            if (kernel := generated_kernel(self._machine, call)) is not None:
                return kernel
        kernel = numpy_kernel(call, self._threads)
        is_large = max(sizes, default=0) >= POOLED_BYTES
        return self._pool.making_way(kernel) if kernel is not None and is_large else kernel

    def memory_stats(self) -> MemoryStats:
        """The bytes in pooled buffers, which are the results of 128 KiB or more that generated
        kernels make.
        """
        return self._pool.stats()

    def release_memory(self) -> None:
        """Give free pooled buffers back to the system."""
        self._pool.release()

    @functools.cached_property
    def _machine(self) -> Machine | None:
        # Imported here so that a program of small ops never waits for LLVM.
        from .generated.machine import Machine
        from .native.compiler import target

        cpu = target()
        return (
            None if cpu is None else Machine(self._threads, cpu.vector_bytes, self._pool.allocator)
        )

    def __reduce__(self) -> tuple[object, ...]:
        return functools.partial(type(self), threads=self._threads, kernels=self._kernels), ()

    def __repr__(self) -> str:
        return f"CpuBackend(threads={self._threads}, kernels={self._kernels!r})"


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
