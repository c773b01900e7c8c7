"""The C library of this process, as generated code needs it."""

from __future__ import annotations

import ctypes
import functools
import sys

from tenferro_kernels.llvm.target import WINDOWS

C_FUNCTIONS = (
    *("memcpy", "memmove", "memset"),
    *(name + suffix for name in ("sin", "cos", "tan", "pow", "fmod") for suffix in ("", "f")),
)
"""What bodies call, and what LLVM calls in place of some instructions."""

if sys.platform == "win32":
    _runtime, _kernel = ctypes.CDLL("ucrtbase"), ctypes.WinDLL("kernel32")
    _FLS_OUT_OF_INDEXES = -1

    @functools.cache
    def pinned_symbols() -> dict[str, int]:
        """The addresses that must not be left to a search of the process.

        Several libraries there have these names, each with its own heap and its own accuracy.
        """
        names = (*C_FUNCTIONS, WINDOWS.aligned_alloc, WINDOWS.free)
        functions = {name: _runtime[name] for name in names}
        # A function with a frame of more than a page calls this to touch each page in turn.
        functions["__chkstk"] = ctypes.WinDLL("ntdll")["__chkstk"]
        return {name: ctypes.cast(x, ctypes.c_void_p).value or 0 for name, x in functions.items()}

    def _new_key() -> int | None:
        key: int = _kernel.FlsAlloc(_runtime[WINDOWS.free])
        return None if key == _FLS_OUT_OF_INDEXES else key

else:

    def pinned_symbols() -> dict[str, int]:
        """None, since the process has one C library."""
        return {}

    def _new_key() -> int | None:
        libc, key = ctypes.CDLL(None), ctypes.c_ulong()
        return None if libc.pthread_key_create(ctypes.byref(key), libc.free) else key.value


@functools.cache
def scratch_key() -> int:
    """The key of each thread's scratch memory, which is freed when the thread ends."""
    if (key := _new_key()) is None:
        raise MemoryError
    return key
