"""A strict stand-in for the parts of `cupy.cuda` that the backend calls.

Work runs at once, on the host, but every access to memory is checked against the order that
streams and events would guarantee on a GPU. Freed memory is reused eagerly and filled with junk.
"""

import bisect
import collections
import contextlib
import ctypes
import itertools
import threading
import weakref

import numpy as np

from tenferro_kernels.cuda.source import COMMON, HARDWARE

from . import host

DEVICES = 2


class State:
    limit = 1 << 30
    """The bytes that a device has."""
    collected = None
    """While this is a dict, kernels are noted in it and not run."""
    launches = 0
    bytes_read = 0
    """From device memory, by generated kernels."""
    waits = 0
    """How often the host has waited for a stream."""
    contexts = frozenset()
    """The devices on which a context has been opened."""


class _Thread(threading.local):
    def __init__(self):
        self.context = 0
        """The number of the device whose context is current, plus 1. A new thread has none."""
        self.chosen_device = 0
        self.streams = [DEFAULT_STREAM] * DEVICES
        self.entered = [[DEFAULT_STREAM] for _ in range(DEVICES)]
        """For each device, the streams of the `with` blocks. `use()` does not touch these."""
        self.allocators = []


_host_knows, _taken = collections.Counter(), collections.Counter()
_blocks, _starts, _streams, _events = {}, [], {}, weakref.WeakValueDictionary()


def _active_device():
    """What most calls of the runtime begin with: a thread with no context is given one."""
    if not _thread.context:
        runtime.setDevice(_thread.chosen_device)
    return runtime.getDevice()


def integers(*values, bits=64):
    """Refuse what Cython would refuse to convert."""
    for value in values:
        if type(value) is not int:
            raise TypeError(f"an integer is required, got {value!r}")
        if not -(2 ** (bits - 1)) <= value < 2 ** (bits - 1):
            raise OverflowError(f"{value} does not fit {bits} bits")


class Device:
    compute_capability = "90"

    def __init__(self, device=None):
        integers(device, bits=32)
        self._number = device

    def __enter__(self):
        self._previous = runtime.getDevice()
        if self._number != self._previous:
            runtime.setDevice(self._number)
        return self

    def __exit__(self, *args):
        runtime.setDevice(self._previous)


class _OnDevice:
    def __init__(self):
        self._device = _active_device()

    def _check_current(self):
        assert self._device == _active_device(), f"{self} belongs to another device"


class Stream(_OnDevice):
    # The driver keeps 1 and 2 for the default streams.
    _numbers = itertools.count(3)

    def __init__(self, null=False, non_blocking=False):
        assert null or non_blocking, "a blocking stream waits for other libraries' work"
        self._device = None if null else _active_device()
        self.ptr = 1 if null else next(self._numbers)
        # For each stream, how many of its steps are sure to come before this one's next.
        self._clock = collections.Counter()
        _streams[self.ptr] = self

    def _check_current(self):
        assert self._device in (None, runtime.getDevice()), "the stream is another device's"

    def use(self):
        self._check_current()
        _thread.streams[runtime.getDevice()] = self
        return self

    def __enter__(self):
        _thread.entered[runtime.getDevice()].append(self)
        return self.use()

    def __exit__(self, *args):
        entered = _thread.entered[runtime.getDevice()]
        entered.pop()
        entered[-1].use()

    def synchronize(self):
        _active_device()
        State.waits += 1
        _host_knows.update(self._clock - _host_knows)

    def wait_event(self, event):
        runtime.streamWaitEvent(self.ptr, event.ptr)

    def _access(self, block, writes):
        self._check_current()
        block._check_current()
        for stream, step in (block.writes | block.reads if writes else block.writes).items():
            assert step <= max(self._clock[stream], _host_knows[stream]), "streams race on memory"
        self._clock[self.ptr] += 1
        (block.writes if writes else block.reads)[self.ptr] = self._clock[self.ptr]


DEFAULT_STREAM = Stream(null=True)
_thread = _Thread()


def get_current_stream(device_id=-1):
    return _thread.streams[runtime.getDevice() if device_id == -1 else device_id]


def current_stream():
    stream = get_current_stream()
    assert stream is not DEFAULT_STREAM, "work is on the default stream, which no session owns"
    return stream


class Event(_OnDevice):
    def __init__(self, block=False, disable_timing=False):
        super().__init__()
        self.ptr = id(self)
        _events[self.ptr] = self

    def __del__(self, active_device=_active_device):
        active_device()

    def record(self, stream=None):
        assert stream._device == self._device, "the event and the stream are on different devices"
        self._clock = stream._clock.copy()


class _Block(_OnDevice):
    def __init__(self, capacity):
        super().__init__()
        self.capacity, self.size = capacity, 0
        memory = np.empty(capacity + 256, np.uint8)
        self.bytes = memory[-memory.ctypes.data % 256 :][:capacity]
        self.start = self.bytes.ctypes.data
        self.reads, self.writes = collections.Counter(), collections.Counter()
        _blocks[self.start] = self
        bisect.insort(_starts, self.start)


def block_at(pointer):
    block = _blocks[_starts[bisect.bisect(_starts, pointer) - 1]]
    assert 0 <= pointer - block.start < block.size, "the pointer is not into live device memory"
    return block


def device_bytes(stream, pointer, size, writes):
    """Checked access to device memory."""
    block = block_at(pointer)
    assert pointer + size <= block.start + block.size, "the access runs past its allocation"
    stream._access(block, writes)
    return block.bytes[pointer - block.start :][:size]


class MemoryPointer:
    def __init__(self, pool=None, block=None):
        self._pool, self._block = pool, block
        self.ptr = block.start if block else 0

    def __del__(self):
        if block := self._block:
            block.size = 0
            self._pool._used[block._device] -= block.capacity
            self._pool._free[block._device, block.capacity].append(block)


class MemoryPool:
    def __init__(self):
        self._free, self._used = collections.defaultdict(list), collections.Counter()

    def malloc(self, size):
        integers(size)
        if size == 0:
            return MemoryPointer()
        device, capacity = _active_device(), -(-size // 512) * 512
        if not self._free[device, capacity]:
            if _taken[device] + capacity > State.limit:
                self.free_all_blocks()
            if _taken[device] + capacity > State.limit:
                raise MemoryError(f"Out of memory allocating {capacity:,} bytes")
            _taken[device] += capacity
            self._free[device, capacity].append(_Block(capacity))
        block = self._free[device, capacity].pop()
        block.size, block.bytes[:] = size, 0xA5 if State.collected is None else 0
        self._used[device] += capacity
        return MemoryPointer(self, block)

    def _cached(self):
        return [blocks for (on, _), blocks in self._free.items() if on == runtime.getDevice()]

    def used_bytes(self):
        return self._used[runtime.getDevice()]

    def free_bytes(self):
        return sum(block.capacity for blocks in self._cached() for block in blocks)

    def free_all_blocks(self):
        for blocks in self._cached():
            while blocks:
                block = blocks.pop()
                _taken[block._device] -= block.capacity
                _starts.remove(block.start)
                del _blocks[block.start]


@contextlib.contextmanager
def using_allocator(allocator=None):
    _thread.allocators.append(allocator)
    try:
        yield
    finally:
        _thread.allocators.pop()


def allocate(size):
    """How CuPy allocates for itself."""
    assert _thread.allocators, "the memory is from CuPy's own pool, which no session owns"
    return _thread.allocators[-1](size)


class Function(_OnDevice):
    def __call__(self, grid, block, args, shared_mem=0, stream=None):
        self._check_current()
        assert type(grid) is type(block) is tuple and shared_mem == 0
        (blocks,), (threads,), (plan, *pointers) = grid, block, args
        integers(blocks, threads, bits=32)
        integers(*pointers)
        if not isinstance(plan, np.generic):
            raise TypeError(f"Unsupported type {type(plan)}")
        plan = np.frombuffer(plan.tobytes(), np.int64)
        assert blocks > 0 and 0 < threads <= 1024 and plan.nbytes + 8 * len(pointers) <= 32764
        State.launches += 1
        if State.collected is not None:
            State.collected[self._text] = None
            return
        reached = list(dict.fromkeys(block_at(pointer) for pointer in pointers if pointer))
        bounds = [(block.start, block.size) for block in reached]
        uses = host.run_kernel(self._text, blocks, threads, plan, pointers, bounds)
        for block, (read, written) in zip(reached, uses, strict=True):
            State.bytes_read += read
            if read or written:
                (stream or current_stream())._access(block, written)


class Module(_OnDevice):
    def load(self, cubin):
        self._check_current()
        self._text = cubin.decode()

    def get_function(self, name):
        assert f"\n{name}(" in self._text
        function = Function()
        function._text = self._text
        return function


def _host_bytes(address, size):
    return np.frombuffer((ctypes.c_char * size).from_address(address), np.uint8)


class driver:
    @staticmethod
    def ctxGetCurrent():
        return _thread.context

    @staticmethod
    def ctxSetCurrent(ctx):
        integers(ctx)
        assert not ctx or ctx - 1 in State.contexts
        _thread.context = ctx


class runtime:
    memcpyHostToDevice, memcpyDeviceToHost = 1, 2

    class CUDARuntimeError(RuntimeError):
        pass

    @staticmethod
    def getDevice():
        return _thread.context - 1 if _thread.context else _thread.chosen_device

    @staticmethod
    def setDevice(device):
        """Since CUDA 12 this opens the device's context."""
        if not 0 <= device < DEVICES:
            raise runtime.CUDARuntimeError("cudaErrorInvalidDevice")
        _thread.chosen_device, _thread.context = device, device + 1
        State.contexts |= {device}

    @staticmethod
    def deviceSynchronize():
        device = _active_device()
        State.waits += 1
        for stream in _streams.values():
            if stream._device in (None, device):
                _host_knows.update(stream._clock - _host_knows)

    @staticmethod
    def streamWaitEvent(stream, event, flags=0):
        integers(stream, event)
        _active_device()
        _streams[stream]._clock |= _events[event]._clock

    @staticmethod
    def getDeviceCount():
        return DEVICES

    @staticmethod
    def memcpyAsync(dst, src, size, kind, stream):
        integers(dst, src, size, kind, stream)
        if kind == runtime.memcpyHostToDevice:
            device_bytes(_streams[stream], dst, size, True)[:] = _host_bytes(src, size)
        else:
            assert kind == runtime.memcpyDeviceToHost
            _host_bytes(dst, size)[:] = device_bytes(_streams[stream], src, size, False)

    @staticmethod
    def memsetAsync(ptr, value, size, stream):
        integers(ptr, value, size, stream)
        device_bytes(_streams[stream], ptr, size, True)[:] = value


class nvrtc:
    """A program is its source, and so is its cubin: `host` compiles that when it is launched."""

    class NVRTCError(RuntimeError):
        pass

    @staticmethod
    def getVersion():
        return 13, 0

    @staticmethod
    def getSupportedArchs():
        return 75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121

    @staticmethod
    def createProgram(src, name, headers, include_names):
        return src

    @staticmethod
    def compileProgram(prog, options):
        assert {"--ftz=false", "--fmad=false"} <= set(options), "the host would compute otherwise"

    @staticmethod
    def getCUBIN(prog):
        return prog.removeprefix(HARDWARE + COMMON).encode()

    @staticmethod
    def getProgramLog(prog):
        return ""

    @staticmethod
    def destroyProgram(prog):
        pass
