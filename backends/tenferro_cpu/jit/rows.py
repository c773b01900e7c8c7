"""Choosing how a body walks its domain on a CPU.

A choice that changes the order of additions depends on shapes and strides alone, so results have
the same bits on any number of threads.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from tenferro_kernels.layout import MAX_BLOCK, Axis, RowLayout, access_along, lane_cost, merged
from tenferro_kernels.llvm.rows import print_rows
from tenferro_kernels.nests import SHORT_ROW, Access, KernelBody, Rows

from .builder import Builder
from .schedule import Launch, View

SEGMENT = 1 << 14
"""The elements of a long row that make one task."""

STREAMED_BYTES = 12 << 20
"""A result this large would leave the cache before it is read, so it is written past it."""

_SERIAL_COST = 3
# Each register in flight adds to the cost of starting and ending a row, and of compiling.
_LONG_ROW, _LARGE_DOMAIN = 128, 1 << 17


class _Facts(NamedTuple):
    work: float
    """For one element."""
    scans: bool
    in_step: bool
    """Whether it stores, and reads each operand only at the element that it is storing."""


@functools.lru_cache(maxsize=4096)
def _facts(body: KernelBody) -> _Facts:
    nodes = body.nodes()
    arithmetic = sum(x.dtype.itemsize for x in nodes if x.op not in ("constant", "load"))
    return _Facts(
        sum(body.itemsizes) + arithmetic / 4,
        any(x.op == "running" for x in nodes),
        bool(body.stores) and not any(x.op == "load" and x.args for x in nodes),
    )


def _registers(extent: int, size: int, across: bool) -> int:
    if extent >= _LONG_ROW and size >= _LARGE_DOMAIN:
        return 4
    return 2 if across or extent >= SHORT_ROW else 1


def launch_rows(
    b: Builder,
    body: KernelBody,
    layout: RowLayout,
    views: Sequence[View],
    arguments: Sequence[int] = (),
    *,
    serial: bool = False,
    whole: int = 0,
    together: int = 1,
    overwritable: Sequence[int] = (),
) -> None:
    """Run a body over a layout that is already chosen. `whole` is as in `map_elements`."""
    lanes, across = layout.beside or layout.row, layout.beside is not None
    access = access_along(lanes, body.itemsizes)
    axes = (layout.row, *layout.outer, *filter(None, [layout.beside]))
    size = math.prod(axis.extent for axis in axes)
    stored = size * sum(body.itemsizes[store.operand] for store in body.stores)
    streaming, work = max(stored, whole) >= STREAMED_BYTES, size * _facts(body).work
    work *= _SERIAL_COST if serial or Access.STRIDED in access else 1
    registers = _registers(lanes.extent, size, across)
    nest = Rows(body, access, across, serial, registers, reuse_output=not (across and streaming))
    code = print_rows, nest, b.machine.target
    header = b.even_header(layout.tasks, work, together)
    words = layout.words(arguments, streaming)
    may_fault = body.fault is not None or body.row_fault is not None
    b.steps.append(Launch(code, header, words, views, may_fault, overwritable))


def best_lanes(axes: Sequence[Axis], itemsizes: Sequence[int]) -> tuple[Axis, tuple[Axis, ...]]:
    """The axis that is best to lay lanes along, and the others."""
    if not axes:
        return Axis(1, tuple(itemsizes)), ()
    best = min(range(len(axes)), key=lambda number: lane_cost(axes[number], itemsizes))
    return axes[best], (*axes[:best], *axes[best + 1 :])


def map_elements(
    b: Builder,
    body: KernelBody,
    axes: Sequence[Axis],
    views: Sequence[View],
    arguments: Sequence[int] = (),
    *,
    whole: int = 0,
    far_apart: bool = False,
) -> None:
    """Run a body on every element, in any order.

    The output is a new array, or a window of one whose bytes are given as `whole`. If the body
    gathers, `far_apart` says that its indices range over more than the caches hold.
    """
    row, outer = best_lanes(merged(axes), body.itemsizes)
    layout = RowLayout(row, outer, segment=SEGMENT if row.extent > SEGMENT else 0)
    *walks, output = zip(body.itemsizes, *(axis.strides for axis in (row, *outer)), strict=True)
    inputs = walks[: body.stores[0].operand] if _facts(body).in_step and not whole else ()
    alike = [number for number, walk in enumerate(inputs) if walk == output]
    # Elements taken one at a time can each be asked for long before they are needed.
    serial = far_apart and any(row.strides[1:-1])
    launch_rows(b, body, layout, views, arguments, serial=serial, whole=whole, overwritable=alike)


def row_layout(threads: int, body: KernelBody, row: Axis, others: Sequence[Axis]) -> RowLayout:
    """Lanes along each row or across the rows, whichever reads memory better."""
    others = merged(others)
    beside, outer = best_lanes(others, body.itemsizes)
    along = _SERIAL_COST if _facts(body).scans else lane_cost(row, body.itemsizes)
    if along <= lane_cost(beside, body.itemsizes):
        return RowLayout(row, tuple(others))
    rounds = -(-threads // math.prod(axis.extent for axis in outer))
    blocks = max(rounds, -(-beside.extent // MAX_BLOCK))
    return RowLayout(row, outer, beside, -(-beside.extent // blocks // 64) * 64)


def each_row(
    b: Builder,
    body: KernelBody,
    row: Axis,
    others: Sequence[Axis],
    views: Sequence[View],
    arguments: Sequence[int] = (),
) -> None:
    """Run a body on every whole row."""
    layout = row_layout(b.machine.threads, body, row, others)
    serial = _facts(body).scans and layout.beside is None
    launch_rows(b, body, layout, views, arguments, serial=serial)
