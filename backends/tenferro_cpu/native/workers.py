"""The process's one set of native worker threads, and the function that launches kernels."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Callable, Sequence
from ctypes import c_char_p, c_int, c_int64, c_ulong, c_void_p

import numpy as np

from tenferro_kernels.llvm import workers
from tenferro_kernels.llvm.runner import print_runner
from tenferro_typed.values import Array

from .compiler import Module, exclusively, link_failure, load, target

_METH_FASTCALL = 0x80
_THREAD_FAILED = c_ulong(-1).value
# NumPy's C API puts the data pointer straight after the object's header.
_DATA_OFFSET = object.__basicsize__

_new_function = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_void_p, c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)
_new_lock = ctypes.PYFUNCTYPE(c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire = ctypes.PYFUNCTYPE(c_int, c_void_p, c_int)(("PyThread_acquire_lock", ctypes.pythonapi))
_start_thread = ctypes.PYFUNCTYPE(c_ulong, c_void_p, c_void_p)(
    ("PyThread_start_new_thread", ctypes.pythonapi)
)


class _MethodDef(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("function", c_void_p), ("flags", c_int), ("doc", c_char_p))


@functools.cache
def runner_module() -> Module:
    """The code that launches kernels and runs schedules."""
    cpu = target()
    assert cpu is not None
    symbols = "launch", "run", "batch", "dispatch", "work", "state"
    return Module(print_runner(cpu, _DATA_OFFSET), symbols)


class Workers:
    """Threads that spin briefly after a kernel and then sleep. They never take the GIL."""

    run: int
    """The address of the kernel that runs a schedule."""
    batch: int
    """The address of the kernel that runs foreign calls for each task."""
    dispatch: int
    """The address of the function that runs a plan, for native code to call."""

    def __init__(self) -> None:
        probe = np.empty(2)[1:]
        if c_void_p.from_address(id(probe) + _DATA_OFFSET).value != probe.ctypes.data:
            raise link_failure(f"NumPy {np.__version__} keeps an array's address in a new place")
        text, symbols = runner_module()
        launch, self.run, self.batch, self.dispatch, self._work, state = load(text, *symbols)
        self._state = (c_int64 * workers.STATE_WORDS).from_address(state)
        definition = _MethodDef(b"launch", launch, _METH_FASTCALL, None)
        # The function points into its definition, and may outlive this object at exit.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))
        self._launch = _new_function(ctypes.addressof(definition), None, None)
        self._count = 0
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def launcher(
        self, plan: Array, helpers: int, tables: Sequence[Array] = ()
    ) -> Callable[..., object]:
        """A function of NumPy arrays alone, which runs a plan and tells whether it faulted."""
        if helpers < 1:
            return functools.partial(self._launch, plan, *tables)
        return functools.partial(self._with_workers, helpers, plan, *tables)

    def _with_workers(self, helpers: int, *arrays: Array) -> object:
        # Checked each time, since the child of a fork has lost its workers.
        if self._count < helpers:
            self._spawn(helpers)
        return self._launch(*arrays)

    def _spawn(self, count: int) -> None:
        """Have `count` workers, or as many as the system allows."""
        with exclusively():
            while self._count < count:
                first = workers.FIRST_WORKER + 2 * self._count
                # A start that failed left its lock here for the next try.
                if not self._state[first + 1]:
                    if not (lock := _new_lock()):
                        return
                    _acquire(lock, 1)
                    self._state[first + 1] = lock
                address = ctypes.addressof(self._state) + 8 * first
                if _start_thread(self._work, address) == _THREAD_FAILED:
                    return
                self._state[workers.WORKER_COUNT] = self._count = self._count + 1

    def _forget(self) -> None:
        ctypes.memset(self._state, 0, ctypes.sizeof(self._state))
        self._count = 0


_made: list[Workers] = []


def shared_workers() -> Workers:
    """The workers that every CPU backend of this process uses."""
    if not _made:
        with exclusively():
            if not _made:
                _made.append(Workers())
    return _made[0]
