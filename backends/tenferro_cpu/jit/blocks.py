"""`block_copy` and `grouped_matmul`: one launch, which reads the table where it lies.

A table may serve only a few calls, so planning does nothing for each entry in Python.
"""

from __future__ import annotations

import numpy as np

from tenferro_kernels.llvm.blocks.copies import CopyArrays, CopyHeader, print_block_copy
from tenferro_kernels.llvm.blocks.products import GroupArrays, GroupHeader, print_grouped_matmul
from tenferro_typed.dtypes import DType, complex64, complex128, float32, float64
from tenferro_typed.primitive import Call
from tenferro_typed.primitives.blocks import CopyTable, ProductTable
from tenferro_typed.values import Array

from .builder import Builder, Machine, Plan
from .copying import compact
from .schedule import Launch, View, new_view

# The work of a multiplication and an addition, in each dtype that has kernels.
_WORK_PER_TERM: dict[DType, float] = {float32: 0.75, float64: 1.5, complex64: 3.0, complex128: 6.0}
# Starting an entry costs as much as copying this many elements.
_ENTRY_COST = 48
# Moving an element of a thin product costs as much as this many terms.
_THIN_COST = 4
_UNREAD = np.empty(0)


def _integers(*arrays: Array) -> list[Array]:
    return [np.ascontiguousarray(x, np.int64) for x in arrays]


def block_copy_plan(call: Call, machine: Machine) -> Plan | None:
    """A plan that stores in parallel if the blocks tile the result, and otherwise adds in order."""
    table: CopyTable = call.params["table"]
    spec, source, target = call.result, table.source, table.target
    rank, entries = table.extents.shape
    if spec.dtype not in _WORK_PER_TERM or not entries:
        return None

    def plan(b: Builder, x: View) -> View:
        accumulates, work_per_element = not target.is_tiled, 2 * spec.dtype.itemsize
        tasks = _ENTRY_COST * entries + max(target.size, source.size * accumulates)
        header, ends = b.header(tasks, tasks * work_per_element, serial=accumulates), _UNREAD
        if header.grain < tasks:
            ends = np.add.accumulate(np.multiply.reduce(table.extents, 0, np.int64) + _ENTRY_COST)
            tasks = int(ends[-1])
            header = b.header(tasks, tasks * work_per_element, serial=accumulates)
        scales = table.coefficients
        extents, *places = _integers(
            table.extents, source.offsets, source.strides, target.offsets, target.strides
        )
        coefficients = _UNREAD if scales is None else np.ascontiguousarray(scales, np.float64)
        tables = CopyArrays(ends, extents, coefficients, *places)
        words = CopyHeader(entries, rank, tasks, scales is not None, x.strides[0], target.size)
        code, result = (print_block_copy, spec.dtype, accumulates, machine.target), new_view(spec)
        b.steps.append(Launch(code, header, words, (x, result), tables=tables))
        return result

    return plan


def grouped_matmul_plan(call: Call, machine: Machine) -> Plan | None:
    """A plan that shares the products among threads by their cost, dividing large ones."""
    table: ProductTable = call.params["table"]
    spec, conj = call.result, call.params["conj"]
    if spec.dtype not in _WORK_PER_TERM or not len(table.m):
        return None

    def plan(b: Builder, lhs: View, rhs: View) -> View:
        sides = [(lhs, table.m, table.left, conj[0]), (rhs, table.n, table.right, conj[1])]
        # A transposed result is the product of the transposes, in the other order.
        turns = table.result.is_transposed
        (lhs, m, left, left_conj), (rhs, n, right, right_conj) = sides[::-1] if turns else sides
        columns = _integers(m, n, table.k, left.offsets, right.offsets, table.result.offsets)
        m, n, k = np.add(columns[:3], _THIN_COST)
        ends = np.add.accumulate(m * n * k)
        tasks, result = ends.item(-1), new_view(spec)
        transposed = left.is_transposed != turns, right.is_transposed != turns
        words = GroupHeader(len(m), tasks, table.result.size, *transposed, left_conj, right_conj)
        header = b.header(tasks, tasks * _WORK_PER_TERM[spec.dtype])
        code = print_grouped_matmul, spec.dtype, machine.target
        views = compact(b, lhs), compact(b, rhs), result
        tables = GroupArrays(ends, columns[-1].argsort(), *columns)
        b.steps.append(Launch(code, header, words, views, tables=tables))
        return result

    return plan
