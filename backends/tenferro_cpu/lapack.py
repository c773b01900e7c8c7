"""The LAPACK that SciPy is linked to: its routines, and its threads."""

from __future__ import annotations

import ctypes
import functools
import os
import threading
import time
from collections.abc import Callable
from ctypes import c_char_p, c_void_p, py_object
from typing import Any

from scipy.linalg import cython_lapack  # type: ignore[attr-defined, unused-ignore]
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped, unused-ignore]

_capsule_name = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@functools.cache
def address(name: str) -> int:
    """Where a routine is. All its arguments are pointers, and its integers have 32 bits."""
    capsule = vars(cython_lapack)["__pyx_capi__"][name]
    return int(_capsule_pointer(capsule, _capsule_name(capsule)))


@functools.cache
def has_32_bit_integers() -> bool:
    """Whether the routines are as `address` says. SciPy can be built with 64-bit integers."""
    version = [ctypes.c_int64(-1) for _ in range(3)]
    routine("ilaver", 3)(*map(ctypes.addressof, version))
    return version[0].value < 0


def routine(name: str, arguments: int) -> Callable[..., None]:
    """A routine as a function of addresses, which releases the GIL."""
    return ctypes.CFUNCTYPE(None, *[c_void_p] * arguments)(address(name))


# The functions that read and set a library's thread count. NumPy's own copy of OpenBLAS has
# 64-bit integers and other names, and is left alone.
_THREAD_COUNTS = (
    ("scipy_openblas_get_num_threads", "scipy_openblas_set_num_threads"),
    ("openblas_get_num_threads", "openblas_set_num_threads"),
    ("MKL_Get_Max_Threads", "MKL_Set_Num_Threads"),
)


class _ThreadLimit:
    """Lowers BLAS's thread count, which the whole process shares, while any of our calls runs.

    threadpoolctl finds the library, but its own setter obeys only the first thread to use it.
    """

    def __init__(self) -> None:
        found = ThreadpoolController().select(user_api="blas").lib_controllers
        self._pools = [
            (pool.dynlib[read], pool.dynlib[write])
            for pool in found
            for read, write in _THREAD_COUNTS
            if hasattr(pool.dynlib, read)
        ]
        self._lowered: list[tuple[Callable[[int], object], int]] = []
        self._lock = threading.RLock()
        # Each running call, and its thread if it may be using OpenBLAS's threads.
        self._calls: dict[object, int | None] = {}
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._pause, after_in_parent=self._lock.release, after_in_child=self._reset
            )

    def _pause(self) -> None:
        """OpenBLAS ends its threads at a fork, which hangs a call that is using them."""
        self._lock.acquire()
        while set(self._calls.copy().values()) - {None, threading.get_ident()}:
            time.sleep(0.001)

    def _reset(self) -> None:
        self._calls.clear()
        self._lock.release()

    def run(self, threads: int, function: Callable[..., Any], *arguments: object) -> Any:
        call = object()
        try:
            with self._lock:
                self._calls[call] = threading.get_ident() if threads > 1 else None
                for read, write in self._pools:
                    if (count := read()) > threads:
                        self._lowered.append((write, count))
                        write(threads)
            return function(*arguments)
        finally:
            self._calls.pop(call, None)
            with self._lock:
                while self._lowered and not self._calls:
                    write, count = self._lowered[-1]
                    write(count)
                    del self._lowered[-1]


_LIMIT = _ThreadLimit()


def on_threads(threads: int, function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, during which BLAS uses no more than `threads`."""
    return functools.partial(_LIMIT.run, threads, function)
