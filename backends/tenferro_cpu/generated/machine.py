"""`Machine`: what planners need to turn a nest and a layout into something to call."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from tenferro_kernels.llvm.rows import print_rows
from tenferro_kernels.llvm.tiles import print_tiles
from tenferro_kernels.llvm.workers import KEEP_GIL, MAX_WORKERS, WORK_PER_TURN
from tenferro_kernels.nests import Rows, Tiles
from tenferro_typed.spec import TensorSpec
from tenferro_typed.values import Array

from ..native.compiler import kernel_address
from ..native.workers import shared_workers

Launch: TypeAlias = Callable[..., bool]
"""Takes a kernel's arrays, outputs last, and gives whether there was a fault."""

Allocator: TypeAlias = Callable[[TensorSpec], Callable[[], Array]]

# Work is counted in bytes moved, or their equal in arithmetic: about 30 to a nanosecond.
_WORK_PER_THREAD = 150_000
_WORK_PER_CLAIM = 100_000


class Machine:
    """The threads, vector width and memory that one backend's generated kernels use."""

    def __init__(self, threads: int, vector_bytes: int, allocator: Allocator) -> None:
        self.threads = min(threads, MAX_WORKERS + 1)
        self.vector_bytes = vector_bytes
        self.allocator = allocator

    def compiled(self, nest: Rows | Tiles) -> int:
        """The address of a nest's kernel."""
        if isinstance(nest, Tiles):
            return kernel_address(print_tiles, nest)
        return kernel_address(print_rows, nest, self.vector_bytes)

    def launcher(
        self, kernel: int, words: Sequence[int] | Array, tasks: int, work: float, together: int = 1
    ) -> Launch:
        """Binds a kernel to its plan. Each `together` consecutive tasks stay in one thread."""
        threads = int(max(1, min(self.threads, tasks // together, work // _WORK_PER_THREAD)))
        # Several claims a thread even out a slow one; few keep each thread's memory in sequence.
        claims = int(max(threads, min(8 * threads, work // _WORK_PER_CLAIM)))
        # Ctrl-C is noticed only between claims.
        claims = max(claims if threads > 1 else 1, int(work // WORK_PER_TURN))
        grain = -(-tasks // together // claims) * together
        helpers = threads - 1 if work > _WORK_PER_THREAD else KEEP_GIL
        per_claim = 0 if helpers == KEEP_GIL else min(work * grain // tasks, 2 * WORK_PER_TURN)
        header = (kernel, tasks, grain, helpers, int(per_claim))
        return self.bound(np.concatenate([header, words], dtype=np.int64))

    def overwriting(self, launch: Launch, operands: Sequence[int]) -> Launch:
        """Declares that a launch's last output may lie where any of these operands does."""
        return launch

    def bound(self, plan: Array, hired: int = 0) -> Launch:
        """The launch of a whole plan, header and all, with at least `hired` workers there."""
        workers, helpers = shared_workers(), max(int(plan[3]), hired)
        launch = functools.partial(workers.launch, plan)
        if helpers < 1:
            return launch

        def with_workers(*arrays: Array) -> bool:
            # Checked each time, since the child of a fork has lost its workers.
            if workers.count < helpers:
                workers.hire(helpers)
            return launch(*arrays)

        return with_workers
