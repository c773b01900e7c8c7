"""`CudaBackend`, and the sessions that each borrow one of its device's streams."""

from __future__ import annotations

import copy
import importlib
from typing import TYPE_CHECKING, Any

from tenferro_typed.backend import Kernel, MemoryStats
from tenferro_typed.builtin_backend import BuiltinBackend
from tenferro_typed.dlpack import CUDA, CUDA_MANAGED, IMPORTERS
from tenferro_typed.errors import BackendError, InvalidArgumentError
from tenferro_typed.kernel_session import KernelSession
from tenferro_typed.primitive import Call
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec, as_int
from tenferro_typed.tensor import Tensor
from tenferro_typed.values import Array

from .installing import WHICH_EXTRA

if TYPE_CHECKING:
    from .device import Device, Queue


def _open_device(number: int) -> Device:
    try:
        importlib.import_module("cupy")
    except ImportError as error:
        raise BackendError(f"CudaBackend: cannot import CuPy; {WHICH_EXTRA}") from error
    except OSError as error:
        raise BackendError(
            f"CudaBackend: cannot import CuPy ({error}), which makes a cache in the home folder; "
            "set CUPY_CACHE_DIR to a folder that you can write"
        ) from error
    from .device import open_device

    return open_device(number)


def _from_dlpack(producer: Any, number: int, copy: bool) -> Tensor:
    device = _open_device(number)
    from .dlpack import imported

    return imported(producer, device, copy)


IMPORTERS[CUDA] = IMPORTERS[CUDA_MANAGED] = _from_dlpack


class CudaBackend(BuiltinBackend):
    """Runs ops on the NVIDIA GPU numbered `device`, through generated kernels and libraries.

    Each open session has a stream to itself. An op returns before it has run, unless it checks
    values. Tensors move only by a session's `upload` and `download`.
    """

    broadcasts = True

    def __init__(self, device: int = 0) -> None:
        number = as_int("CudaBackend", "device", device)
        if number < 0:
            raise InvalidArgumentError(f"CudaBackend: device must be 0 or more, got {number}")
        self._gpu = _open_device(number)
        self.device = f"cuda:{number}"
        self._queue = self._gpu.shared_queue
        self._bound: dict[Queue, CudaBackend] = {}

    @staticmethod
    def is_available() -> bool:
        """Whether CuPy, a driver and a GPU are all there, and suit each other."""
        try:
            _open_device(0)
        except BackendError:
            return False
        return True

    def session(self) -> BackendSession:
        """Open a session, best in a `with` block. Closing it frees its stream for the next."""
        queue = self._gpu.lease()
        # Kernels are planned for one stream, so each stream has its own copy of the backend.
        if queue not in self._bound:
            self._bound[queue] = bound = copy.copy(self)
            bound._queue = queue
            vars(bound).pop("_plans", None)
        return _CudaSession(self._bound[queue])

    def _own_kernel(self, call: Call) -> Kernel | None:
        from .table import cuda_kernel

        return cuda_kernel(self, self._queue, call)

    def to_device(self, array: Array) -> object:
        """Storage on the GPU with the values of a host array."""
        from .transfer import uploaded

        return self._queue.run(uploaded, self._queue, array)

    def to_host(self, storage: Any, spec: TensorSpec) -> Array:
        """The values in `storage`, once they are computed."""
        from .transfer import downloader

        array: Array = self._queue.guarded(downloader(self._queue, spec))(storage)
        return array

    def synchronize(self) -> None:
        """Wait for every op started so far: in a session, its own; otherwise the device's."""
        shared = self._queue is self._gpu.shared_queue
        for queue in self._gpu.queues if shared else [self._queue]:
            queue.synchronize()

    def memory_stats(self) -> MemoryStats:
        """The bytes in the GPU's pools, which every backend on that GPU shares."""
        return self._gpu.memory_stats()

    def release_memory(self) -> None:
        """Wait for the GPU, and give its free pooled buffers back to the driver."""
        self._gpu.release_memory()

    def __copy__(self) -> CudaBackend:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._gpu.number,)

    def __repr__(self) -> str:
        return f"CudaBackend(device={self._gpu.number})"


class _CudaSession(KernelSession):
    _backend: CudaBackend

    def close(self) -> None:
        if not self._closed:
            super().close()
            self._backend._queue.give_back()

    __del__ = close
