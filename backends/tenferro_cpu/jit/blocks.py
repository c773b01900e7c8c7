"""`block_copy` and `grouped_matmul`: one launch, which reads the table where it lies.

A table may serve only a few calls, so planning does nothing for each entry in Python.
"""

from __future__ import annotations

import itertools

import numpy as np

from tenferro_kernels.llvm.blocks.copies import CopyArrays, CopyHeader, print_block_copy
from tenferro_kernels.llvm.blocks.products import GroupArrays, GroupHeader, print_grouped_matmul
from tenferro_typed.dtypes import DType, complex64, complex128, float32, float64
from tenferro_typed.primitive import Call
from tenferro_typed.primitives.blocks import CopyTable, ProductTable

from .builder import Builder, Machine, Plan
from .schedule import Launch
from .sole_launch import SoleLaunch

# The work of a multiplication and an addition, in each dtype that has kernels.
_WORK_PER_TERM: dict[DType, float] = {float32: 0.75, float64: 1.5, complex64: 3.0, complex128: 6.0}
# Starting an entry costs as much as copying this many elements.
_ENTRY_COST = 48
# Moving an element of a thin product costs as much as this many terms.
_THIN_COST = np.array(4, np.int64)
_UNREAD = np.empty(0)
_INTEGERS = itertools.repeat(np.dtype(np.int64))


def block_copy_plan(call: Call, machine: Machine) -> Plan | None:
    """A plan that stores in parallel if the blocks tile the result, and otherwise adds in order."""
    table: CopyTable = call.params["table"]
    dtype, source, target, scales = (
        call.result.dtype,
        table.source,
        table.target,
        table.coefficients,
    )
    rank, entries = table.extents.shape
    if dtype not in _WORK_PER_TERM or not entries:
        return None
    columns = table.extents, source.offsets, source.strides, target.offsets, target.strides
    extents, *places = map(np.ascontiguousarray, columns, _INTEGERS)
    coefficients = _UNREAD if scales is None else np.ascontiguousarray(scales, np.float64)
    b, accumulates, work_per_task = Builder(machine), not target.is_tiled, 2 * dtype.itemsize
    # An estimate serves until it shows that the tasks must be divided.
    tasks = _ENTRY_COST * entries + max(target.size, source.size if accumulates else 0)
    header, ends = b.header(tasks, tasks * work_per_task, serial=accumulates), _UNREAD
    if header.grain < tasks:
        ends = np.add.accumulate(np.multiply.reduce(extents) + _ENTRY_COST)
        tasks = int(ends[-1])
        header = b.header(tasks, tasks * work_per_task, serial=accumulates)
    code = print_block_copy, dtype, accumulates, machine.target
    words = CopyHeader(entries, rank, tasks, scales is not None, target.size)
    tables = CopyArrays(ends, extents, coefficients, *places)
    return SoleLaunch(Launch(code, header, words, (), tables=tables), call.results)


def grouped_matmul_plan(call: Call, machine: Machine) -> Plan | None:
    """A plan that shares the products among threads by their cost, dividing large ones."""
    table: ProductTable = call.params["table"]
    dtype, conj, result = call.result.dtype, call.params["conj"], table.result
    m, n, left, right = table.m, table.n, table.left, table.right
    if dtype not in _WORK_PER_TERM or not len(m):
        return None
    # A transposed result is the product of the transposes, in the other order.
    if turns := result.is_transposed:
        m, n, left, right, conj = n, m, right, left, conj[::-1]
    given = m, n, table.k, left.offsets, right.offsets, result.offsets
    columns = list(map(np.ascontiguousarray, given, _INTEGERS))
    m, n, k = columns[:3]
    ends = np.add.accumulate((m + _THIN_COST) * (n + _THIN_COST) * (k + _THIN_COST))
    tasks, transposed = ends.item(-1), (left.is_transposed != turns, right.is_transposed != turns)
    code = print_grouped_matmul, dtype, machine.target
    header = Builder(machine).header(tasks, tasks * _WORK_PER_TERM[dtype])
    words = GroupHeader(len(m), tasks, result.size, turns, *transposed, *conj)
    tables = GroupArrays(ends, result.offsets.argsort(), *columns)
    return SoleLaunch(Launch(code, header, words, (), tables=tables), call.results)
