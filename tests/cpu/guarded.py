"""Arrays that end, or begin, at a page that cannot be touched."""

import ctypes
import mmap
import os

import numpy as np

PAGE = mmap.PAGESIZE


def forbid(address):
    """Make any use of a page end the process."""
    page = ctypes.c_void_p(address), ctypes.c_size_t(PAGE)
    if os.name == "nt":
        no_access = 1
        assert ctypes.windll.kernel32.VirtualProtect(*page, no_access, ctypes.byref(ctypes.c_int()))
    else:
        assert ctypes.CDLL(None).mprotect(*page, 0) == 0


def guarded_bytes(size, at_end):
    inner = -(-max(size, 1) // PAGE) * PAGE
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * PAGE), np.uint8)
    for offset in (0, PAGE + inner):
        forbid(memory.ctypes.data + offset)
    start = PAGE + (inner - size if at_end else 0)
    return memory[start : start + size]


def guarded_empty(shape, dtype, at_end):
    size = int(np.prod(shape, dtype=np.int64)) * np.dtype(dtype).itemsize
    return guarded_bytes(size, at_end).view(dtype).reshape(shape, order="F")


def random_view(values, rng):
    """The values at random strides and alignment, with the outermost element against a guard."""
    kind = rng.integers(4)
    order = rng.permutation(values.ndim) if kind >= 2 else range(values.ndim)
    strides, step = [0] * values.ndim, values.itemsize
    for axis in order:
        step *= int(rng.choice([1, 1, 2])) if kind % 2 else 1
        strides[axis] = step * (int(rng.choice([1, 1, -1])) if kind % 2 else 1)
        step = step * values.shape[axis] + (int(rng.integers(2)) if kind == 3 else 0)
    reach = [stride * (extent - 1) for stride, extent in zip(strides, values.shape, strict=True)]
    memory = guarded_bytes(sum(map(abs, reach)) + values.itemsize, rng.random() < 0.7)
    view = np.ndarray(values.shape, values.dtype, memory, -sum(min(r, 0) for r in reach), strides)
    view[...] = values
    return view
