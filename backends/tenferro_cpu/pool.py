"""A pool of large buffers, which spares results the page faults of fresh memory."""

from __future__ import annotations

import functools
import os
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from tenferro_typed.backend import Kernel, MemoryStats
from tenferro_typed.spec import TensorSpec
from tenferro_typed.values import Array

ALIGNMENT = 64
POOLED_BYTES = 1 << 17
"""From this size up an array is pooled and aligned. Below it malloc reuses memory by itself."""

_MAX_CACHED_BYTES = 1 << 30
_MAX_CACHED_BLOCKS = 64
# Python drops a Ctrl-C that arrives during a callback written in Python. So while no more than
# this is in use, a buffer's return is only noted, and the next use of the pool deals with it.
_MAX_NOTED_BYTES = 1 << 28

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_FREE_THREADED = "free-threading" in sys.version
# One for all pools, since each may free the others' blocks.
_LOCK = threading.RLock()
if _FREE_THREADED and hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release
    )


def _one_at_a_time(method: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Takes the place of the GIL, in a Python that has none."""

    @functools.wraps(method)
    def locked(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        with _LOCK:
            return method(*arguments, **options)

    return locked if _FREE_THREADED else method


class _Block(np.ndarray[Any, np.dtype[np.uint8]]):
    """Pooled memory. NumPy shortens a view's chain of bases only through arrays of its own type,
    so every view of an array on a block keeps that array alive, and not just the block.
    """

    start: int
    key: int


def _size_class(size: int) -> int:
    """`size` rounded up by at most a sixteenth, so that nearly equal sizes share blocks."""
    step = 1 << size.bit_length() - 5
    return -(-size // step) * step + ALIGNMENT


_pools: set[weakref.ref[BufferPool]] = set()


def making_way(function: Callable[..., _Result], *arguments: object) -> _Result:
    """Call a function, and if it finds no memory, again with the cache of every pool freed."""
    try:
        return function(*arguments)
    except MemoryError:
        pools = [pool for alive in _pools.copy() if (pool := alive()) and pool.stats().cached]
        if not pools:
            raise
    for pool in pools:
        pool._trim(0)
    return function(*arguments)


class BufferPool:
    """Lends arrays, and takes the memory back when nothing refers to it.

    A buffer can come back in any thread, at any point, even inside these methods. The GIL passes
    to another thread, and Ctrl-C is raised, only at calls and loops, so neither comes between
    finding a block in a dictionary, moving it, and counting it. That spares a lock.
    """

    def __init__(self) -> None:
        self._free: dict[int, _Block] = {}
        self._lent: dict[int, tuple[weakref.ref[Array], _Block]] = {}
        self._returned: list[weakref.ref[Array]] = []
        self._in_use = self._cached = self._peak = 0
        _pools.add(weakref.ref(self, _pools.discard))

    def allocator(self, spec: TensorSpec) -> Callable[[], Array]:
        """A function that gives a new compact array, with its values unset."""
        size = spec.size * spec.dtype.itemsize
        if size < POOLED_BYTES:
            return functools.partial(np.empty, spec.shape, spec.dtype.numpy, "F")
        return functools.partial(self._lend, spec.shape, spec.dtype.numpy, _size_class(size))

    @_one_at_a_time
    def stats(self) -> MemoryStats:
        """The bytes lent and cached."""
        self._collect()
        return MemoryStats(self._in_use, self._cached, self._peak)

    @_one_at_a_time
    def release(self) -> None:
        """Free every cached block."""
        self._collect()
        self._trim(0)
        self._peak = self._in_use

    def making_way(self, kernel: Kernel) -> Kernel:
        """A kernel that allocates for itself, tried again without the cache if it finds no room."""
        return functools.partial(making_way, kernel)

    @_one_at_a_time
    def _lend(self, shape: tuple[int, ...], dtype: np.dtype[np.generic], size: int) -> Array:
        if self._returned:
            self._collect()
        for key, block in reversed(self._free.copy().items()):
            if block.size == size and key in self._free:
                del self._free[key]
                self._cached -= size
                break
        else:
            block = self._new_block(size)
        array: Array = np.ndarray(shape, dtype, block, block.start, None, "F")
        noted = self._in_use + size <= _MAX_NOTED_BYTES
        reference = weakref.ref(array, self._returned.append if noted else self._take_back)
        self._lent[id(reference)] = reference, block
        self._in_use += size
        self._peak = max(self._peak, self._in_use)
        return array

    def _new_block(self, size: int) -> _Block:
        # Blocks of other sizes make way, so the pool never holds much more than its peak use.
        self._trim(max(self._peak + self._peak // 2 - self._in_use - size, 0))
        block = making_way(_Block, size, np.uint8)
        block.start, block.key = -block.ctypes.data % ALIGNMENT, id(block)
        return block

    def _take_back(self, reference: weakref.ref[Array]) -> None:
        self._returned.append(reference)
        if not _FREE_THREADED:
            self._collect()
        # The lock's holder may be waiting for this thread, or be a daemon that will never run.
        elif _LOCK.acquire(blocking=False):
            try:
                self._collect()
            finally:
                _LOCK.release()

    def _collect(self) -> None:
        """Cache the blocks that have come back. Other threads add to the end of the list."""
        while first := self._returned[:1]:
            reference = first[0]
            key = id(reference)
            if key in self._lent:
                block = self._lent[key][1]
                del self._lent[key]
                self._in_use -= block.size
                if block.size <= _MAX_CACHED_BYTES:
                    self._free[block.key] = block
                    self._cached += block.size
            if self._returned and self._returned[0] is reference:
                del self._returned[0]
        if self._cached > _MAX_CACHED_BYTES or len(self._free) > _MAX_CACHED_BLOCKS:
            self._trim(_MAX_CACHED_BYTES)

    @_one_at_a_time
    def _trim(self, limit: int) -> None:
        """Free the longest unused blocks until at most `limit` bytes are cached."""
        for key in self._free.copy():
            if self._cached <= limit and len(self._free) <= _MAX_CACHED_BLOCKS:
                return
            if key in self._free:
                self._cached -= self._free[key].size
                del self._free[key]
