"""The LAPACK that SciPy is linked to: its routines, and its threads."""

from __future__ import annotations

import ctypes
import functools
import os
import threading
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


def routine(name: str, arguments: int) -> Callable[..., None]:
    """A routine as a function of addresses, which releases the GIL."""
    return ctypes.CFUNCTYPE(None, *[c_void_p] * arguments)(address(name))


class _ThreadLimit:
    """Lowers OpenBLAS's thread count, which the whole process shares, while any of our calls runs.

    threadpoolctl finds the library, but its own setter obeys only the first thread to use it.
    """

    def __init__(self) -> None:
        found = ThreadpoolController().select(internal_api="openblas").lib_controllers
        # NumPy's copy has 64-bit integers and other names, and is left alone.
        self._pools = [
            (pool.dynlib[f"{prefix}_get_num_threads"], pool.dynlib[f"{prefix}_set_num_threads"])
            for pool in found
            for prefix in ("scipy_openblas", "openblas")
            if hasattr(pool.dynlib, f"{prefix}_get_num_threads")
        ]
        self._lowered: list[tuple[Callable[[int], object], int]] = []
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def run(self, threads: int, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            with self._lock:
                self._users += 1
                for read, write in self._pools:
                    if (count := read()) > threads:
                        self._lowered.append((write, count))
                        write(threads)
            return function(*arguments)
        finally:
            with self._lock:
                self._users -= 1
                while self._lowered and not self._users:
                    write, count = self._lowered.pop()
                    write(count)


_LIMIT = _ThreadLimit()


def on_threads(threads: int, function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, during which BLAS uses no more than `threads`."""
    return functools.partial(_LIMIT.run, threads, function)
