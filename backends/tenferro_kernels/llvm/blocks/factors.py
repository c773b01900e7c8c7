"""`block_svd`, `block_qr` and `block_eigh`. A task is one matrix, which LAPACK factors.

The calls are those that a schedule makes for a matrix of known shape. Here shapes come from a
table, so each task asks for its own workspace. No memory, or a nonzero status, is a fault.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import NamedTuple

from tenferro_typed.dtypes import DType, real_dtype

from ..builder import LINE, Function, Integer, Variable, Word, kernel, module
from ..target import Target
from .floats import Floats

_MAX_INTEGER = 2**31 - 1
_MAX_SCRATCH = 8


class _Task:
    """Writes the calls for one matrix, in Fortran's way, with every argument an address."""

    def __init__(self, f: Function, dtype: DType, target: Target, routines: Sequence[str]) -> None:
        self.f, self.itemsize, self.real_size = f, dtype.itemsize, real_dtype(dtype).itemsize
        self.is_complex, self._real = self.itemsize > self.real_size, Floats(f, dtype, 1).real
        self._system, self._routines = target.system, routines
        self._held, self._count = f.stack(f"[{_MAX_SCRATCH} x ptr]"), Variable(f, 0)
        self._failed, self.info = f.label(), f.stack("i32")
        f.do(f"store i32 0, ptr {self.info}")

    def scratch(self, size: Word) -> str:
        """Some bytes, which last until `finish`."""
        f, count = self.f, self._count.get()
        memory = self._system.allocate(f, (size // LINE + 1) * LINE)
        f.jump_if(f.value(f"icmp eq ptr {memory}, null"), self._failed)
        f.do(f"store ptr {memory}, ptr {f.moved(self._held, count, 'ptr')}")
        self._count.set(count + 1)
        return memory

    def cell(self, value: Integer) -> str:
        """In little-endian order a word serves as a character and as an integer of either width."""
        address = self.f.stack("i64")
        self.f.set_word(address, 0, value)
        return address

    def call(self, name: str, *arguments: Integer | str | EllipsisType) -> None:
        """Call a routine. `...` stands for the workspace that it asks for, and that one's size."""
        f = self.f
        if ... in arguments:
            at, answer = arguments.index(...), f.stack("[2 x double]")
            self.call(name, *arguments[:at], answer, -1, *arguments[at + 1 :])
            asked = f.word(
                f"fptosi {self._real} {f.value(f'load {self._real}, ptr {answer}')} to i64"
            )
            # Single precision may have rounded the answer down.
            size = (asked + asked // 2**22 + 1).at_most(_MAX_INTEGER)
            work = self.scratch(size * self.itemsize)
            arguments = (*arguments[:at], work, size, *arguments[at + 1 :])
        addresses = [self.cell(x) if isinstance(x, Word | int) else x for x in arguments]
        routine = f.pointer_at("%plan", self._routines.index(name))
        f.do(f"call void {routine}({', '.join(f'ptr {x}' for x in addresses)})")
        status = f.value(f"load i32, ptr {self.info}")
        f.jump_if(f.value(f"icmp ne i32 {status}, 0"), self._failed)

    def copy(self, a: str, size: Word) -> str:
        """The copy that LAPACK overwrites, which is checked as it is made."""
        copy = self.scratch(size * self.itemsize)
        self.call("copy_finite", size, a, copy, self.info)
        return copy

    def finish(self, fault: Variable) -> None:
        """Note whether the task failed, and free its memory."""
        f, end = self.f, self.f.label()
        f.do(f"br label %{end}\n{self._failed}:")
        fault.set(1)
        f.enter(end)
        with f.loop(0, self._count.get()) as number:
            self._system.release(f, f.pointer_at(self._held, number))


def _svd(t: _Task, m: Word, n: Word, a: str, u: str, values: str, vh: str) -> None:
    k = m.at_most(n)
    reals = k * (k * 5 + 7).at_least((m.at_least(n) + k) * 2 + 1)
    spaces = [t.scratch(reals * t.real_size)] if t.is_complex else []
    matrices = m, n, t.copy(a, m * n), m, values, u, m, vh, k
    t.call("gesdd", ord("S"), *matrices, ..., *spaces, t.scratch(k * 8 * 4), t.info)


def _qr(t: _Task, m: Word, n: Word, a: str, q: str, r: str) -> None:
    k, packed = m.at_most(n), t.copy(a, m * n)
    scales = t.scratch(k * t.itemsize)
    t.call("geqrf", m, n, packed, m, scales, ..., t.info)
    t.f.clear(r, k * n * t.itemsize)
    t.call("lacpy", ord("U"), k, n, packed, m, r, k)
    t.call("lacpy", ord("L"), m, k, packed, m, q, m)
    t.call("orgqr", m, k, k, q, m, scales, ..., t.info)


def _eigh(t: _Task, m: Word, n: Word, a: str, values: str, vectors: str) -> None:
    t.call("lower_hermitian", n, a, vectors, t.info)
    reals, integers = (n * 2 + 5) * n + 1, n * 5 + 3
    spaces: list[Word | str] = [t.scratch(reals * t.real_size), reals] if t.is_complex else []
    spaces += t.scratch(integers * 4), integers
    t.call("syevd", ord("V"), ord("L"), n, vectors, n, values, ..., *spaces, t.info)


class Driver(NamedTuple):
    """How one matrix is factored."""

    write: Callable[..., None]
    results: int
    routines: tuple[str, ...]
    """The plan is their addresses. LAPACK's go by their real names, less the dtype's letter."""


SVD = Driver(_svd, 3, ("copy_finite", "gesdd"))
QR = Driver(_qr, 2, ("copy_finite", "geqrf", "lacpy", "orgqr"))
EIGH = Driver(_eigh, 2, ("lower_hermitian", "syevd"))


def print_factors(driver: Driver, dtype: DType, target: Target) -> str:
    """The module for one dtype. A row of the table is m, n, and the byte offset in each array."""
    f, begin, end = kernel()
    table, *arrays = (f.pointer_at("%data", n) for n in range(2 + driver.results))
    fault = Variable(f, 0)
    with f.loop(begin, end) as number:
        row = f.moved(table, number * (2 + len(arrays)), "i64")
        matrices = [f.moved(x, f.word_at(row, n)) for n, x in enumerate(arrays, 2)]
        task = _Task(f, dtype, target, driver.routines)
        driver.write(task, f.word_at(row, 0), f.word_at(row, 1), *matrices)
        task.finish(fault)
    f.do(f"ret i64 {fault.get()}")
    return module(f)
