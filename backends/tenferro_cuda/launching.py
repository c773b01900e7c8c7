"""Binding a printed kernel to its plan. The result is called with pointers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from tenferro_kernels.cuda.grids import Grid, Walk, map_grid, row_grid
from tenferro_kernels.cuda.rows import ONE_LAUNCH, print_rows
from tenferro_kernels.cuda.source import Printed
from tenferro_kernels.layout import Axis
from tenferro_kernels.nests import KernelBody
from tenferro_typed.values import Array

from .compiler import loaded
from .device import DeviceArray, Queue

Launch: TypeAlias = Callable[..., None]
"""Takes the address of each operand, outputs last."""


class FaultError(Exception):
    """A kernel met operands that have no result. It does not know which."""


class Table:
    """Words that a kernel reads from device memory, which last as long as this object."""

    def __init__(self, queue: Queue, words: Sequence[int] | Array) -> None:
        self.pointer = 0
        if len(words):
            host = np.ascontiguousarray(words, np.int64)
            self._array = queue.empty(host.nbytes)
            queue.write(self._array, host.ctypes.data, host.nbytes)
            self.pointer = self._array.pointer


def launcher(queue: Queue, code: Printed, words: Sequence[int], blocks: int) -> Launch:
    """One launch of a kernel, with `words` as its plan."""
    function, stream = loaded(queue.device, code), queue.stream
    # CuPy passes a NumPy scalar of any size by value, and a Python int as 64 bits.
    plan = np.void(np.array(words, np.int64).tobytes())
    grid, block = (blocks,), (code.threads,)
    return lambda *pointers: function(grid, block, (plan, *pointers), 0, stream)


def is_raised(queue: Queue, flag: DeviceArray) -> bool:
    """Wait, and say whether a kernel has set a flag of four bytes."""
    host = np.zeros(1, np.uint32)
    queue.read(host.ctypes.data, flag, host.nbytes)
    return bool(host[0])


def _on_grid(queue: Queue, body: KernelBody, grid: Grid, arguments: Sequence[int]) -> Launch:
    walk, axes = grid.walk(body.itemsizes), Table(queue, grid.words(ONE_LAUNCH, 1)[1])
    if walk.width == 1:
        return _walked(queue, body, grid, arguments, axes, walk)
    planned = functools.cache(functools.partial(_walked, queue, body, grid, arguments, axes))
    return lambda *pointers: planned(walk.aligned(pointers, body.itemsizes))(*pointers)


def _walked(
    queue: Queue, body: KernelBody, grid: Grid, arguments: Sequence[int], axes: Table, walk: Walk
) -> Launch:
    kernel = print_rows(body, walk)
    arguments = [*arguments, *[0] * kernel.arguments][: kernel.arguments]
    is_cut = kernel.levels > 0 and grid.segments > 1
    levels = range(kernel.levels + 1) if is_cut else [ONE_LAUNCH]
    steps = []
    for level in levels:
        only_merges = level == kernel.levels and not body.stores and body.fault is None
        pieces = 1 if only_merges else max(grid.segments, 1)
        words, _ = grid.words(level, pieces)
        steps.append(launcher(queue, kernel.code, [*words, *arguments], grid.groups * pieces))
    step = steps[0]
    if not is_cut and body.fault is None:
        return lambda *pointers: step(*pointers, axes.pointer, 0, 0)
    partial_bytes = 8 * kernel.partial_words * grid.segments * grid.rows * is_cut

    def launch(*pointers: int) -> None:
        partials = queue.empty(partial_bytes)
        flag = None if body.fault is None else queue.zeros(4)
        for step in steps:
            step(*pointers, axes.pointer, partials.pointer, flag.pointer if flag else 0)
        if flag and is_raised(queue, flag):
            raise FaultError

    return launch


def map_elements(
    queue: Queue, body: KernelBody, axes: Sequence[Axis], arguments: Sequence[int] = ()
) -> Launch:
    """Run a body on every element, in any order."""
    return _on_grid(queue, body, map_grid(axes, len(body.itemsizes)), arguments)


def each_row(
    queue: Queue, body: KernelBody, row: Axis, others: Sequence[Axis], arguments: Sequence[int] = ()
) -> Launch:
    """Run a body on every row."""
    return _on_grid(queue, body, row_grid(row, others), arguments)
