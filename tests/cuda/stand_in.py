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
    waits = 0
    """How often the host has waited for a stream."""


class _Thread(threading.local):
    def __init__(self):
        self.devices, self.streams, self.allocators = [0], [], []


_thread = _Thread()
_host_knows, _taken = collections.Counter(), collections.Counter()
_blocks, _starts, _streams = {}, [], {}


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
        if not 0 <= self._number < DEVICES:
            raise runtime.CUDARuntimeError("cudaErrorInvalidDevice")
        _thread.devices.append(self._number)
        return self

    def __exit__(self, *args):
        _thread.devices.pop()


class _OnDevice:
    def __init__(self):
        self._device = _thread.devices[-1]

    def _check_current(self):
        assert self._device == _thread.devices[-1], f"{self} belongs to another device"


class Stream(_OnDevice):
    _numbers = itertools.count(1)

    def __init__(self, null=False, non_blocking=False):
        super().__init__()
        assert non_blocking and not null, "a blocking stream waits for other libraries' work"
        self.ptr = next(self._numbers)
        # For each stream, how many of its steps are sure to come before this one's next.
        self._clock = collections.Counter()
        _streams[self.ptr] = self

    def __enter__(self):
        self._check_current()
        _thread.streams.append(self)
        return self

    def __exit__(self, *args):
        _thread.streams.pop()

    def synchronize(self):
        State.waits += 1
        _host_knows.update(self._clock - _host_knows)

    def wait_event(self, event):
        self._clock |= event._clock

    def _access(self, block, writes):
        self._check_current()
        block._check_current()
        for stream, step in (block.writes | block.reads if writes else block.writes).items():
            assert step <= max(self._clock[stream], _host_knows[stream]), "streams race on memory"
        self._clock[self.ptr] += 1
        (block.writes if writes else block.reads)[self.ptr] = self._clock[self.ptr]


def current_stream():
    assert _thread.streams, "work is on the default stream, which no session owns"
    return _thread.streams[-1]


class Event(_OnDevice):
    def __init__(self, block=False, disable_timing=False):
        super().__init__()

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
        device, capacity = _thread.devices[-1], -(-size // 512) * 512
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
        return [blocks for (on, _), blocks in self._free.items() if on == _thread.devices[-1]]

    def used_bytes(self):
        return self._used[_thread.devices[-1]]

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


class runtime:
    memcpyHostToDevice, memcpyDeviceToHost = 1, 2

    class CUDARuntimeError(RuntimeError):
        pass

    @staticmethod
    def getDevice():
        return _thread.devices[-1]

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
        return 0, 0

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
