"""A schedule: the steps that do a call or a whole program, as data.

Planners make one from specs and strides, and touch no memory. Only `linking.py` compiles its
kernels and gives its buffers addresses.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from tenferro_kernels.llvm.workers import LaunchHeader
from tenferro_kernels.planning import result_strides
from tenferro_typed.backend import Kernel
from tenferro_typed.spec import TensorSpec
from tenferro_typed.values import Array

from ..native.addresses import Code


@dataclass(eq=False, slots=True)
class Buffer:
    """Some bytes. Unless a field says otherwise, an operand or memory that the steps fill."""

    size: int = 0
    contents: Array | Callable[[], Array] | None = None
    """A constant, or what fetches one that is too large to keep between runs."""
    within: View | None = None
    """The place in another buffer where this one lies."""


@dataclass(eq=False, slots=True)
class Cursor(Buffer):
    """A buffer that a loop moves: in iteration i it is `(i & mask) * stride` bytes further on."""

    stride: int = 0
    mask: int = -1


class View(NamedTuple):
    """A tensor in a buffer. Its offset and strides are in bytes."""

    buffer: Buffer
    offset: int
    spec: TensorSpec
    strides: tuple[int, ...]

    @property
    def nbytes(self) -> int:
        """The bytes that a compact copy has."""
        return self.spec.size * self.spec.dtype.itemsize

    @property
    def is_compact(self) -> bool:
        """Whether the elements lie in column-major order with no gaps."""
        axes = zip(self.spec.shape, self.strides, result_strides(self.spec), strict=True)
        return all(extent == 1 or stride == compact for extent, stride, compact in axes)


def new_view(spec: TensorSpec, contents: Array | Callable[[], Array] | None = None) -> View:
    """A compact tensor in a buffer of its own."""
    return View(Buffer(spec.size * spec.dtype.itemsize, contents), 0, spec, result_strides(spec))


class Launch(NamedTuple):
    """A generated kernel, which reads `words` and the addresses of `views`."""

    code: Code
    header: LaunchHeader[int]
    words: Sequence[int] | Array
    views: Sequence[View]
    may_fault: bool = False
    overwritable: Sequence[int] = ()
    """The views in whose place the last may be written."""
    tables: Sequence[Array] = ()
    """Constants whose addresses come before those of the views."""


class ForeignCall(NamedTuple):
    """A C function of addresses and integers. It faults if it leaves `status`, an int32, set."""

    function: int
    arguments: Sequence[View | int]
    status: View | None = None


class PythonCall(NamedTuple):
    """A kernel that Python runs. It is made on first use, and its results are copied in."""

    name: str
    kernel: Callable[[], Kernel]
    operands: Sequence[View]
    results: Sequence[View]


class Attempt(NamedTuple):
    """The steps of one op. They know only that something was wrong, so a fault ends them, and
    `fallback` either raises the op's error or computes the results with more care.
    """

    steps: Sequence[Step]
    fallback: PythonCall


class ParallelLoop(NamedTuple):
    """Calls of LAPACK for each task of `header`. A thread has the body's own buffers to itself."""

    header: LaunchHeader[int]
    cursors: Sequence[Cursor]
    body: Sequence[ForeignCall]
    views: Sequence[View]
    """What the cursors move through."""
    blas_threads: int | None
    """The threads that BLAS may use, unless the matrices are too small for it to use any."""


class Loop(NamedTuple):
    """A body that runs a number of times, or while the result of a schedule, a bool, is true."""

    repeats: int | Schedule
    cursors: Sequence[Cursor]
    body: Sequence[Step]


class Branch(NamedTuple):
    """One of two lists of steps, which fill the same results."""

    predicate: View
    on_true: Sequence[Step]
    on_false: Sequence[Step]


Step: TypeAlias = Launch | ForeignCall | PythonCall | Attempt | ParallelLoop | Loop | Branch


class Schedule(NamedTuple):
    """Steps in the order in which they run, and where they leave the results."""

    steps: Sequence[Step]
    results: Sequence[View]


def launches_in(steps: Iterable[Step]) -> Iterator[Launch]:
    """Every launch among some steps, however deep."""
    for step in steps:
        match step:
            case Launch():
                yield step
            case Attempt():
                yield from launches_in(step.steps)
            case Branch():
                yield from launches_in((*step.on_true, *step.on_false))
            case Loop():
                test = step.repeats.steps if isinstance(step.repeats, Schedule) else ()
                yield from launches_in((*test, *step.body))
