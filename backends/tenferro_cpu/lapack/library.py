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
    """Lowers BLAS's thread count, which the whole process shares, while any of our calls runs."""

    def __init__(self) -> None:
        self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        self._before: dict[Any, int] = {}
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def run(self, threads: int, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            with self._lock:
                self._users += 1
                for library in self._libraries:
                    if (count := library.get_num_threads()) > threads:
                        self._before.setdefault(library, count)
                        library.set_num_threads(threads)
            return function(*arguments)
        finally:
            with self._lock:
                self._users -= 1
                while self._before and not self._users:
                    library, count = self._before.popitem()
                    library.set_num_threads(count)


_LIMIT = _ThreadLimit()


def on_threads(threads: int, function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, during which BLAS uses no more than `threads`."""
    return functools.partial(_LIMIT.run, threads, function)
