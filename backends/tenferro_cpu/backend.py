"""`CpuBackend`, and where it switches from NumPy to generated kernels."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from tenferro_typed.backend import Kernel, MemoryStats, kernel_for
from tenferro_typed.dtypes import Complex
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.primitive import Call, call_of
from tenferro_typed.primitives import linalg
from tenferro_typed.primitives.matrices import product_params
from tenferro_typed.primitives.products import dot_general
from tenferro_typed.spec import Shape, TensorSpec, as_int, check_choice

from .numpy_backend import NumpyBackend
from .numpy_path import numpy_kernel
from .pool import POOLED_BYTES, BufferPool
from .thresholds import least_size

if TYPE_CHECKING:
    from .jit.builder import Machine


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

    def _own_kernel(self, call: Call) -> Kernel | None:
        largest = max([spec.size for spec in (*call.operands, *call.results)], default=0)
        if self._kernels == "auto" and largest >= least_size(call) and self._machine is not None:
            kernel: Kernel | None = _jit().jit_kernel(
                self, self._machine, self._pool.allocator, call
            )
            if kernel is not None:
                return kernel
        if call.primitive is linalg.partial_svd and self._kernels == "auto":
            kernel = self._partial_svd_kernel(call)
        else:
            kernel = numpy_kernel(call, self._threads)
        return self._pool.making_way(kernel) if kernel and largest >= POOLED_BYTES else kernel

    def _partial_svd_kernel(self, call: Call) -> Kernel | None:
        """SciPy's iteration, with this backend's whole SVD for the matrices that it gives up on."""
        from .lapack_limits import is_generated
        from .scipy_linalg import linalg_kernel

        (shape, dtype), *_ = call.operands
        matrix = TensorSpec(shape[:2], dtype)
        whole = call_of(linalg.svd, matrix, full=False)
        find = functools.cache(lambda: kernel_for(self, whole))
        options: dict[str, Callable[..., object]] = {"whole": lambda a: find()(a)}
        if self._machine is None or not is_generated(whole):
            return linalg_kernel(call, self._threads, **options)

        @functools.cache
        def product(block: Shape, adjoint: bool) -> Kernel:
            specs = matrix, TensorSpec(block, dtype)
            params = dict(product_params(2, adjoint, False, issubclass(dtype, Complex)))
            return kernel_for(self, call_of(dot_general, *specs, **params))

        # BLAS's threads would spin beside ours afterwards, so ours take the large products.
        options["times"] = lambda a, block, adjoint=False: product(block.shape, adjoint)(a, block)
        return linalg_kernel(call, 1, **options)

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
        from tenferro_kernels.llvm.workers import MAX_WORKERS

        from .jit.builder import Machine
        from .native.compiler import target

        cpu = target()
        return None if cpu is None else Machine(cpu, min(self._threads, MAX_WORKERS + 1))

    def __reduce__(self) -> tuple[object, ...]:
        return functools.partial(type(self), threads=self._threads, kernels=self._kernels), ()

    def __repr__(self) -> str:
        return f"CpuBackend(threads={self._threads}, kernels={self._kernels!r})"


@functools.cache
def _jit() -> Any:
    """Imported on first use, since it loads LLVM, and once, since an import statement is slow."""
    from .jit import kernels

    return kernels


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
