"""`Builder`: a schedule that is being planned, and how its work is shared among threads."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from tenferro_kernels.llvm.target import Target
from tenferro_kernels.llvm.workers import KEEP_GIL, MAX_STRETCHES, WORK_PER_TURN, LaunchHeader
from tenferro_typed.backend import Kernel, kernel_for
from tenferro_typed.primitive import Call

from ..numpy_backend import NumpyBackend
from ..pool import making_way
from .schedule import Attempt, Launch, ParallelLoop, PythonCall, Step, View

Plan: TypeAlias = Callable[..., View | Sequence[View]]
"""Takes a builder and a view of each operand, adds a call's steps, and gives its results."""

# Work is counted in bytes moved, or their equal in arithmetic: about 30 to a nanosecond.
WORK_PER_THREAD = 150_000
_WORK_PER_CLAIM = 100_000


class Machine(NamedTuple):
    """What a schedule is planned for."""

    target: Target
    threads: int


def careful_kernel(call: Call) -> Kernel:
    """The kernel that takes over after a fault."""
    # One cause of a fault is that a kernel found no scratch memory.
    return functools.partial(making_way, kernel_for(NumpyBackend(), call))


class Builder:
    """The steps planned so far."""

    __slots__ = ("machine", "steps")

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.steps: list[Step] = []

    def header(
        self, tasks: int, work: float, together: int = 1, *, serial: bool = False
    ) -> LaunchHeader[int]:
        """Each `together` consecutive tasks stay in one thread. If `serial`, all run in order."""
        if work <= WORK_PER_THREAD:
            return LaunchHeader(tasks, -(-tasks // together) * together, KEEP_GIL, int(work), 1)
        most = 1 if serial else self.machine.threads
        threads = int(max(1, min(most, tasks // together, work // WORK_PER_THREAD)))
        # Several claims a thread even out a slow one; few keep each thread's memory in sequence.
        claims = int(max(threads, min(8 * threads, work // _WORK_PER_CLAIM)))
        # Ctrl-C is noticed only between claims.
        claims = max(claims if threads > 1 else 1, int(work // WORK_PER_TURN))
        grain = -(-tasks // together // claims) * together
        return LaunchHeader(
            tasks, grain, threads - 1, int(min(work * grain // tasks, 2 * WORK_PER_TURN)), 1
        )

    def even_header(self, tasks: int, work: float, together: int = 1) -> LaunchHeader[int]:
        """For tasks of equal cost that walk through memory, of which each thread keeps its part."""
        header = self.header(tasks, work, together)
        return header._replace(stretches=min(max(header.helpers + 1, 1), MAX_STRETCHES))

    def apply(self, call: Call, plan: Plan, operands: Sequence[View]) -> Sequence[View]:
        """Add a call's steps. If one may fault, the NumPy path stands behind them."""
        first = len(self.steps)
        planned = plan(self, *operands)
        results = [planned] if isinstance(planned, View) else planned
        steps = self.steps[first:]
        if any(type(x) is ParallelLoop or (type(x) is Launch and x.may_fault) for x in steps):
            kernel = functools.partial(careful_kernel, call)
            self.steps[first:] = [
                Attempt(steps, PythonCall(call.primitive.name, kernel, operands, results))
            ]
        return results
