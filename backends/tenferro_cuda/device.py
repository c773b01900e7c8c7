"""A GPU's streams and memory, and the ordering that lets streams share immutable buffers."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from cupy import cuda

from tenferro_kernels.planning import result_strides
from tenferro_typed.backend import Kernel, MemoryStats
from tenferro_typed.errors import BackendError
from tenferro_typed.spec import TensorSpec

_Result = TypeVar("_Result")

# CuPy's pool cuts a small request out of any free block, and cannot give back a block that is cut.
# In one pool, a scalar or a table that is kept for good could hold on to gigabytes.
_SMALL_BYTES = 1 << 20


class Buffer:
    """An allocation, which is written by its queue alone and only before anything reads it."""

    __slots__ = ("loans", "memory", "queue")

    def __init__(self, memory: cuda.MemoryPointer, queue: Queue) -> None:
        self.memory = memory
        self.queue = queue
        self.loans: dict[Queue, _Loan] | None = None


class DeviceArray:
    """A tensor's storage: where its first element is, and its strides in bytes."""

    __slots__ = ("base", "pointer", "strides")

    def __init__(self, base: Buffer, pointer: int, strides: tuple[int, ...]) -> None:
        self.base = base
        self.pointer = pointer
        self.strides = strides

    def view(self, strides: tuple[int, ...], offset: int = 0) -> DeviceArray:
        """Another walk over the same memory, which begins `offset` bytes further on."""
        return DeviceArray(self.base, self.pointer + offset, strides)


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
        self.device = device
        with cuda.Device(device.number):
            self.stream = cuda.Stream(non_blocking=True)
        self.pools = cuda.MemoryPool(), cuda.MemoryPool()
        """For small buffers, and for large ones."""
        self.fourier_plans: dict[tuple[int, ...], cuda.cufft.Plan1d] = {}
        """The latest used is last. Their workspaces are in the pools."""
        # Looked up now, since a loan may end while the interpreter is clearing modules.
        self._make_current, self._event = cuda.Device, cuda.Event

    def give_back(self) -> None:
        """Let the next session have this queue."""
        self.device.idle.append(self)

    def run(self, function: Callable[..., _Result], *arguments: object) -> _Result:
        """Call a function with this queue's GPU as the thread's current one."""
        with self._make_current(self.device.number):
            return function(*arguments)

    def guarded(self, kernel: Kernel) -> Kernel:
        """A kernel that is safe to call from any thread, on arrays that any queue made."""
        number, current = self.device.number, cuda.runtime.getDevice

        def run(*operands: DeviceArray) -> Any:
            for x in operands:
                if x.base.queue is not self:
                    self._borrow(x.base)
            return kernel(*operands) if current() == number else self.run(kernel, *operands)

        return run

    def _borrow(self, buffer: Buffer) -> None:
        if buffer.loans is None:
            buffer.loans = {}
        if self not in buffer.loans:
            buffer.loans[self] = _Loan(buffer, self)

    def follow(self, other: Queue) -> None:
        """Make later work here wait for all that `other` has started. The host does not wait."""
        with self._make_current(self.device.number):
            event = self._event(disable_timing=True)
            event.record(other.stream)
            self.stream.wait_event(event)

    def synchronize(self) -> None:
        """Wait for all the work started here."""
        try:
            self.stream.synchronize()
        except cuda.runtime.CUDARuntimeError as error:
            raise BackendError(f"synchronize: the GPU failed: {error}") from error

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


class Device:
    """One GPU. Its queues last as long as the process, since tensors outlive their backend."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.architecture = int(cuda.Device(number).compute_capability)
        self.shared_queue = Queue(self)
        """For work outside any session."""
        self.queues = [self.shared_queue]
        self._pools = [*self.shared_queue.pools]
        self.idle: list[Queue] = []
        self._peak = 0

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
        with cuda.Device(self.number):
            in_use = sum(pool.used_bytes() for pool in self._pools)
            cached = sum(pool.free_bytes() for pool in self._pools)
        return MemoryStats(in_use, cached, self._peak)

    def free_cached(self) -> None:
        """Give every free buffer back to the driver, once no kernel can still be using it."""
        with cuda.Device(self.number):
            for queue in self.queues:
                queue.synchronize()
                queue.fourier_plans = {}
                for pool in queue.pools:
                    pool.free_all_blocks()

    def set_up(self, library: str, make: Callable[[], _Result]) -> _Result:
        """Make a library's handle, plan or module, with memory that the pools may be holding."""
        try:
            return make()
        except ImportError as error:
            raise BackendError(
                f"CudaBackend: cannot load {library}; install tenferro[cuda12] or tenferro[cuda13]"
            ) from error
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
    except RuntimeError as error:
        raise BackendError(
            f"CudaBackend: no usable GPU ({error}); install an NVIDIA driver that supports the "
            "CUDA version of the installed CuPy, or use CpuBackend"
        ) from error
    raise BackendError(f"CudaBackend: there is no device {number}; the driver sees {count}")
