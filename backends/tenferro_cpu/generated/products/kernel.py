"""From a call of `dot_general` to launches."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Sequence

from tenferro_kernels.blocking import LEFT, RIGHT, extent_of, summed_as
from tenferro_kernels.expr import reduced
from tenferro_kernels.layout import MAX_BLOCK, Axis, RowLayout, merged
from tenferro_kernels.llvm.products import print_product
from tenferro_kernels.nests import Body, Store
from tenferro_kernels.planning import per_layout
from tenferro_kernels.values import held_as, loaded, narrowed
from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import SIGNED, UNSIGNED, DType, real_dtype
from tenferro_typed.primitive import Call
from tenferro_typed.spec import TensorSpec
from tenferro_typed.values import Array

from ...native.compiler import kernel_address
from ..copying import compactor
from ..machine import Machine
from ..schedule import launch_rows, map_elements
from .methods import Groups, Target, by_stride, choose, scattered, work_of

_SAME_BITS = dict(zip(UNSIGNED, SIGNED, strict=True))
# A small result with long sums is computed in parts, which threads can share.
_PART_WORK, _MAX_PARTS, _SMALL_RESULT_BYTES = 1 << 19, 16, 1 << 14

_Multiply = Callable[[Array, Array], Array]
_Rearrange = Callable[[Array], Array]
_Grouping = Callable[[Call, Sequence[int], Sequence[int], int], Groups]


@functools.cache
def _scratch_key() -> int:
    """The key of each thread's scratch memory, which is freed when the thread ends."""
    libc, key = ctypes.CDLL(None), ctypes.c_ulong()
    if libc.pthread_key_create(ctypes.byref(key), libc.free):
        raise MemoryError
    return key.value


def dot_general_kernel(machine: Machine, call: Call) -> Kernel:
    """A kernel that reads both operands where they lie, whatever their strides."""
    return product_kernel(machine, call, _groups, call.params["conj"])


def product_kernel(
    machine: Machine, call: Call, grouping: _Grouping, flags: Sequence[bool]
) -> Kernel:
    """The kernel of a product whose axes `grouping` sorts, with operands conjugated by `flags`."""
    spec = call.result
    wide = TensorSpec(spec.shape, summed_as(spec.dtype))
    target = Target(_SAME_BITS.get(spec.dtype, spec.dtype), machine.vector_bytes, machine.threads)

    def plan(lhs: Array, rhs: Array) -> Kernel:
        groups, conj = grouping(call, lhs.strides, rhs.strides, wide.dtype.itemsize), flags
        if swap := bool(groups.columns) and not groups.rows:
            groups, conj = _swapped(groups), conj[::-1]
        copies = {}
        for operand in scattered(groups, target):
            groups, copies[operand] = _copied(machine, groups, operand, spec.dtype)
        multiply = _multiplier(machine, groups, target, conj, wide)
        if wide != spec:
            multiply = _narrowing(machine, multiply, spec)
        direct = _preparing(multiply, copies) if copies else multiply
        return (lambda x, y: direct(y, x)) if swap else direct

    return per_layout(plan)


def _groups(call: Call, left: Sequence[int], right: Sequence[int], itemsize: int) -> Groups:
    lhs, rhs = call.operands
    lhs_summed, rhs_summed, lhs_batch, rhs_batch = call.params["config"]
    lhs_paired, rhs_paired = {*lhs_summed, *lhs_batch}, {*rhs_summed, *rhs_batch}
    rows, columns, batch, step = [], [], [], itemsize
    for i, extent in enumerate(lhs.shape):
        if i not in lhs_paired:
            rows.append(Axis(extent, (left[i], 0, step)))
            step *= extent
    for j, extent in enumerate(rhs.shape):
        if j not in rhs_paired:
            columns.append(Axis(extent, (0, right[j], step)))
            step *= extent
    for i, j in zip(lhs_batch, rhs_batch, strict=True):
        batch.append(Axis(lhs.shape[i], (left[i], right[j], step)))
        step *= lhs.shape[i]
    pairs = zip(lhs_summed, rhs_summed, strict=True)
    terms = [Axis(lhs.shape[i], (left[i], right[j], 0)) for i, j in pairs if lhs.shape[i] > 1]
    larger = RIGHT if rhs.size > lhs.size else LEFT
    return Groups(merged(rows), merged(columns), merged(batch), by_stride(terms, larger))


def _swapped(groups: Groups) -> Groups:
    """The transposed product, whose result is the same array when there is one row."""
    rows, columns, batch, terms = (
        [Axis(extent, (right, left, result)) for extent, (left, right, result) in axes]
        for axes in groups
    )
    return Groups(columns, rows, batch, terms)


def _copied(
    machine: Machine, groups: Groups, operand: int, dtype: DType
) -> tuple[Groups, _Rearrange]:
    """The groups once an operand lies in the order in which it is read, and the copy to that."""
    extents, source, step = [], [], dtype.itemsize
    rows, columns, batch, terms = moved = [list(axes) for axes in groups]
    for axes in (rows, terms, columns, batch):
        for place, (extent, strides) in enumerate(axes):
            if strides[operand]:
                extents.append(extent)
                source.append(strides[operand])
                axes[place] = Axis(extent, (*strides[:operand], step, *strides[operand + 1 :]))
                step *= extent
    spec = TensorSpec(tuple(extents), dtype)
    return Groups(*map(merged, moved)), compactor(machine, spec, source)


def _preparing(multiply: _Multiply, copies: dict[int, _Rearrange]) -> _Multiply:
    left, right = (copies.get(operand, lambda x: x) for operand in (LEFT, RIGHT))
    return lambda x, y: multiply(left(x), right(y))


def _multiplier(
    machine: Machine, groups: Groups, target: Target, conj: Sequence[bool], result: TensorSpec
) -> _Multiply:
    m, n, count, k = map(extent_of, groups)
    work, size = count * work_of(target.dtype, m, n, k), result.size * result.dtype.itemsize
    parts = min(work // _PART_WORK, _MAX_PARTS, k // 64) if size <= _SMALL_RESULT_BYTES else 1
    parts = 1 << max(parts, 1).bit_length() - 1
    nest, layout = choose(groups, target._replace(threads=-(-machine.threads // parts)))
    if parts > layout.terms.number:
        nest, layout = choose(groups, target)
    per_part = -(-layout.terms.number // parts)
    parts = -(-layout.terms.number // per_part)
    launch = machine.launcher(
        kernel_address(print_product, nest, machine.vector_bytes),
        layout.words(_scratch_key(), conj, per_part, size),
        layout.rows.number * layout.columns.number * layout.batch.number * parts,
        work,
    )
    spec = result if parts == 1 else TensorSpec((result.size, parts), result.dtype)
    allocate = machine.allocator(spec)

    def multiply(x: Array, y: Array) -> Array:
        product = allocate()
        if launch(x, y, product):
            raise MemoryError
        return product

    if parts == 1:
        return multiply
    add_parts = _adding_parts(machine, result, parts)
    return lambda x, y: add_parts(multiply(x, y))


def _adding_parts(machine: Machine, spec: TensorSpec, parts: int) -> _Rearrange:
    """A function that adds the columns of a compact array, in order, into one of `spec`."""
    itemsize, allocate = spec.dtype.itemsize, machine.allocator(spec)
    real = real_dtype(spec.dtype)
    size = spec.size * itemsize
    row = Axis(parts, (size, 0))
    beside = Axis(size // real.itemsize, (real.itemsize,) * 2)
    launch = launch_rows(machine, _sum_body(real), RowLayout(row, (), beside, MAX_BLOCK))

    def add(partial: Array) -> Array:
        result = allocate()
        launch(partial, result)
        return result

    return add


@functools.cache
def _sum_body(dtype: DType) -> Body:
    total = reduced("add", loaded(0, dtype)[0])
    return Body((dtype.itemsize,) * 2, row_stores=(Store(1, (total,)),))


@functools.cache
def _narrowing_body(dtype: DType) -> Body:
    wide = summed_as(dtype)
    value = narrowed(loaded(0, wide)[0], dtype).convert(held_as(dtype)[0])
    return Body((wide.itemsize, dtype.itemsize), (Store(1, (value,)),))


def _narrowing(machine: Machine, multiply: _Multiply, spec: TensorSpec) -> _Multiply:
    """`multiply`, with its result rounded or wrapped once into a narrower dtype."""
    body, allocate = _narrowing_body(spec.dtype), machine.allocator(spec)
    launch = map_elements(machine, body, [Axis(spec.size, body.itemsizes)])

    def narrow(x: Array, y: Array) -> Array:
        result = allocate()
        launch(multiply(x, y), result)
        return result

    return narrow
