"""A GPU's streams and memory, and the ordering that lets streams share immutable buffers."""

from __future__ import annotations

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

from cupy import cuda

from tenferro_kernels.planning import result_strides
from tenferro_typed.backend import Kernel, MemoryStats
from tenferro_typed.dlpack import CUDA, DeviceStorage
from tenferro_typed.errors import BackendError
from tenferro_typed.spec import TensorSpec

from .installing import WHICH_EXTRA

if TYPE_CHECKING:
    from typing_extensions import CapsuleType

_Result = TypeVar("_Result")

# CuPy's pool cuts a small request out of any free block, and cannot give back a block that is cut.
# In one pool, a scalar or a table that is kept for good could hold on to gigabytes.
_SMALL_BYTES = 1 << 20


class Buffer:
    """An allocation, which is written by its queue alone and only before anything reads it."""

    __slots__ = ("loans", "memory", "queue")

    def __init__(self, memory: Any, queue: Queue) -> None:
        self.memory = memory
        """A pool's pointer, or whatever keeps another library's memory alive."""
        self.queue = queue
        self.loans: dict[Queue, _Loan] | None = None


class DeviceArray(DeviceStorage):
    """A tensor's storage: where its first element is, and its strides in bytes."""

    __slots__ = ("base", "pointer", "strides")

    def __init__(self, base: Buffer, pointer: int, strides: tuple[int, ...]) -> None:
        self.base = base
        self.pointer = pointer
        self.strides = strides

    def view(self, strides: tuple[int, ...], offset: int = 0) -> DeviceArray:
        """Another walk over the same memory, which begins `offset` bytes further on."""
        return DeviceArray(self.base, self.pointer + offset, strides)

    def dlpack_device(self) -> tuple[int, int]:
        """DLPack's code for CUDA, and the GPU's number."""
        return CUDA, self.base.queue.device.number

    def export(self, spec: TensorSpec, *options: Any) -> CapsuleType:
        """The capsule for the options of `__dlpack__`."""
        from .dlpack import exported  # It is built on this class.

        return exported(self, spec, *options)


class _Loan:
    """Another queue's use of a buffer. It waits for the writes, and the pool waits for it."""

    def __init__(self, buffer: Buffer, reader: Queue) -> None:
        # Held so that the memory cannot return to its pool before __del__ has run.
        self._memory = buffer.memory
        self._owner, self._reader = buffer.queue, reader
        reader.follow(buffer.queue)

    def __del__(self) -> None:
        self._owner.follow(self._reader)


class Queue:
    """A stream with memory pools of its own, so that a freed buffer is reused in stream order."""

    def __init__(self, device: Device) -> None:
        self.device, self.run = device, device.run
        self.stream = self.run(lambda: cuda.Stream(non_blocking=True))
        self.pools = cuda.MemoryPool(), cuda.MemoryPool()
        """For small buffers, and for large ones."""
        self.fourier_plans: dict[tuple[int, ...], cuda.cufft.Plan1d] = {}
        """The latest used is last. Their workspaces are in the pools."""
        # Looked up now, since a loan may end while the interpreter is clearing modules.
        self._event = cuda.Event

    def give_back(self) -> None:
        """Let the next session have this queue."""
        self.device.idle.append(self)

    def call_library(self, routine: Callable[..., _Result], *arguments: object) -> _Result:
        """Call cuBLAS, cuSOLVER or cuFFT, which CuPy points at the thread's current stream."""
        # Leaving `with self.stream` would forget a stream that the user chose with `use()`.
        previous = cuda.get_current_stream()
        self.stream.use()
        try:
            return routine(*arguments)
        finally:
            previous.use()

    def guarded(self, kernel: Kernel) -> Kernel:
        """A kernel that is safe to call from any thread, on arrays that any queue made."""
        context, current = self.device.context, cuda.driver.ctxGetCurrent

        def run(*operands: DeviceArray) -> Any:
            for x in operands:
                if x.base.queue is not self:
                    self._borrow(x.base)
            return kernel(*operands) if current() == context else self.run(kernel, *operands)

        return run

    def _borrow(self, buffer: Buffer) -> None:
        if buffer.loans is None:
            buffer.loans = {}
        if self not in buffer.loans:
            buffer.loans[self] = _Loan(buffer, self)

    def follow(self, other: Queue) -> None:
        """Make later work here wait for all that `other` has started. The host does not wait."""
        self.run(lambda: self.stream.wait_event(other.progress()))

    def progress(self) -> cuda.Event:
        """An event after all the work started here. The GPU must be current while it exists."""
        event = self._event(disable_timing=True)
        event.record(self.stream)
        return event

    def synchronize(self) -> None:
        """Wait for all the work started here."""
        try:
            self.run(self.stream.synchronize)
        except cuda.runtime.CUDARuntimeError as error:
            raise BackendError(f"synchronize: the GPU failed: {error}") from error

    def free_cached(self) -> None:
        """Wait, and give back the plans and the free buffers. The GPU must be current."""
        self.synchronize()
        self.fourier_plans = {}
        for pool in self.pools:
            pool.free_all_blocks()

    def empty(self, nbytes: int, strides: tuple[int, ...] = ()) -> DeviceArray:
        """New memory, not yet written."""
        pool = self.pools[nbytes > _SMALL_BYTES]
        try:
            memory = pool.malloc(nbytes)
        except MemoryError:
            # The pool has already freed what it could, but the other pools have not.
            self.device.free_cached()
            memory = pool.malloc(nbytes)
        self.device.note_peak()
        return DeviceArray(Buffer(memory, self), memory.ptr, strides)

    def allocator(self, spec: TensorSpec) -> Callable[[], DeviceArray]:
        """A function that gives a new compact array."""
        return functools.partial(self.empty, spec.size * spec.dtype.itemsize, result_strides(spec))

    def write(self, target: DeviceArray, address: int, nbytes: int) -> None:
        """Copy from host memory, which may be changed or freed once this returns."""
        self._copy(target.pointer, address, nbytes, cuda.runtime.memcpyHostToDevice)

    def read(self, address: int, source: DeviceArray, nbytes: int) -> None:
        """Copy to host memory, after all the work started here."""
        self._copy(address, source.pointer, nbytes, cuda.runtime.memcpyDeviceToHost)

    def _copy(self, target: int, source: int, nbytes: int, direction: int) -> None:
        if nbytes:
            cuda.runtime.memcpyAsync(target, source, nbytes, direction, self.stream.ptr)
            self.stream.synchronize()

    def zeros(self, nbytes: int, strides: tuple[int, ...] = ()) -> DeviceArray:
        """New memory with every bit clear."""
        array = self.empty(nbytes, strides)
        cuda.runtime.memsetAsync(array.pointer, 0, nbytes, self.stream.ptr)
        return array


def _primary_context(number: int) -> int:
    """A GPU's context. This changes the thread's device, so it needs a thread of its own."""
    cuda.runtime.setDevice(number)
    return cuda.driver.ctxGetCurrent()


def _check_compiler(architecture: int) -> None:
    try:
        (major, minor), supported = cuda.nvrtc.getVersion(), cuda.nvrtc.getSupportedArchs()
    except (ImportError, RuntimeError) as error:
        raise BackendError(f"CudaBackend: cannot load NVRTC; {WHICH_EXTRA}") from error
    if architecture not in supported:
        is_too_old = architecture < min(supported)
        fix = "cuda12] in place of cuda13" if is_too_old else "cuda13] with its newest libraries"
        raise BackendError(
            f"CudaBackend: NVRTC {major}.{minor} cannot compile for this GPU, of compute "
            f"capability {architecture / 10}; install tenferro[{fix}"
        )


class Device:
    """One GPU. Its queues last as long as the process, since tensors outlive their backend."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.architecture = int(cuda.Device(number).compute_capability)
        _check_compiler(self.architecture)
        with ThreadPoolExecutor(1) as aside:
            self.context = aside.submit(_primary_context, number).result()
        # Looked up now, since a loan may end while the interpreter is clearing modules.
        self._driver, self._runtime = cuda.driver, cuda.runtime
        self.shared_queue = Queue(self)
        """For work outside any session."""
        self.queues = [self.shared_queue]
        self._pools = [*self.shared_queue.pools]
        self.idle: list[Queue] = []
        self._peak = 0

    def run(self, function: Callable[..., _Result], *arguments: object) -> _Result:
        """Call a function with this GPU as the thread's current one.

        Contexts are switched, and not devices: going back to device 0 would open a context there.
        """
        previous = self._driver.ctxGetCurrent()
        if not previous and self._runtime.getDevice() == self.number:
            # It stays, as it would after any first call of the runtime.
            previous = self.context
        self._driver.ctxSetCurrent(self.context)
        try:
            return function(*arguments)
        finally:
            self._driver.ctxSetCurrent(previous)

    def lease(self) -> Queue:
        """A queue that no open session has. The last one freed comes first, with its pool warm."""
        try:
            return self.idle.pop()
        except IndexError:
            self.queues.append(queue := Queue(self))
            self._pools += queue.pools
            return queue

    def note_peak(self) -> None:
        """Account for an allocation, with this GPU current."""
        in_use = 0
        for pool in self._pools:
            in_use += pool.used_bytes()
        if in_use > self._peak:
            self._peak = in_use

    def memory_stats(self) -> MemoryStats:
        """The bytes in all the queues' pools."""
        in_use = sum(self.run(pool.used_bytes) for pool in self._pools)
        cached = sum(self.run(pool.free_bytes) for pool in self._pools)
        return MemoryStats(in_use, cached, self._peak)

    def free_cached(self) -> None:
        """Give every free buffer back to the driver, once no kernel can still be using it."""
        for queue in self.queues:
            self.run(queue.free_cached)

    def set_up(self, library: str, make: Callable[[], _Result]) -> _Result:
        """Make a library's handle, plan or module, with memory that the pools may be holding."""
        try:
            return make()
        except ImportError as error:
            raise BackendError(f"CudaBackend: cannot load {library}; {WHICH_EXTRA}") from error
        except RuntimeError:
            # Each library has its own words for a lack of memory, and cuBLAS has several.
            self.free_cached()
            return make()

    def release_memory(self) -> None:
        """`free_cached`, and measure the peak afresh."""
        self.free_cached()
        self._peak = self.memory_stats().in_use


@functools.cache
def open_device(number: int) -> Device:
    """The GPU of that number."""
    try:
        count = cuda.runtime.getDeviceCount()
        if number < count:
            return Device(number)
    except BackendError:
        raise
    except RuntimeError as error:
        raise BackendError(
            f"CudaBackend: no usable GPU ({error}); install an NVIDIA driver that supports the "
            "CUDA version of the installed CuPy (580 for CUDA 13, 525 for 12), or use CpuBackend"
        ) from error
    raise BackendError(f"CudaBackend: there is no device {number}; the driver sees {count}")
