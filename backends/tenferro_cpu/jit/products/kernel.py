"""From a call of `dot_general` to launches."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from tenferro_kernels.blocking import LEFT, RIGHT, ProductHeader, extent_of, summed_as
from tenferro_kernels.expr import reduced
from tenferro_kernels.layout import MAX_BLOCK, Axis, RowLayout, merged
from tenferro_kernels.llvm.products import print_product
from tenferro_kernels.nests import KernelBody, Store
from tenferro_kernels.values import held_as, loaded, narrowed
from tenferro_typed.dtypes import SIGNED, UNSIGNED, DType, real_dtype
from tenferro_typed.primitive import Call
from tenferro_typed.spec import TensorSpec

from ...native.c_library import scratch_key
from ..builder import Builder, Machine, Plan
from ..copying import copied
from ..rows import STREAMED_BYTES, launch_rows, map_elements
from ..schedule import Launch, View, new_view
from .blas import suits_blas
from .methods import Groups, Resources, choose, ordered_terms, scattered, work_of

_SAME_BITS = dict(zip(UNSIGNED, SIGNED, strict=True))
# A small result with long sums is computed in parts, which threads can share.
_PART_WORK, _MAX_PARTS, _SMALL_RESULT_BYTES = 1 << 19, 16, 1 << 14

_Grouping = Callable[[Call, Sequence[int], Sequence[int], int], Groups]


def dot_general_plan(call: Call, machine: Machine) -> Plan | None:
    """A plan that reads both operands where they lie, whatever their strides."""
    if suits_blas(call, machine):
        return None
    return product_plan(call, _groups, call.params["conj"])


def product_plan(call: Call, grouping: _Grouping, flags: Sequence[bool]) -> Plan:
    """The plan of a product whose axes `grouping` sorts, with operands conjugated by `flags`."""
    itemsize = summed_as(call.result.dtype).itemsize

    def plan(b: Builder, lhs: View, rhs: View) -> View:
        groups = grouping(call, lhs.strides, rhs.strides, itemsize)
        return multiplied(b, groups, (lhs, rhs), call.result, flags)

    return plan


def multiplied(
    b: Builder,
    groups: Groups,
    factors: Sequence[View],
    spec: TensorSpec,
    conj: Sequence[bool] = (False, False),
    *,
    overlapping: bool = False,
) -> View:
    """A new product. If the walk of an operand is `overlapping`, a copy would be larger than it."""
    wide, operands = TensorSpec(spec.shape, summed_as(spec.dtype)), list(factors)
    resources = Resources(_SAME_BITS.get(spec.dtype, spec.dtype), *b.machine)
    if groups.columns and not groups.rows:
        groups, operands, conj = _swapped(groups), operands[::-1], conj[::-1]
    for side in () if overlapping else scattered(groups, resources):
        groups, operands[side] = _rearranged(b, groups, side, operands[side])
    product = _multiply(b, groups, resources, operands, conj, wide)
    if wide == spec:
        return product
    body, result = _narrowing_body(spec.dtype), new_view(spec)
    map_elements(b, body, [Axis(spec.size, body.itemsizes)], (product, result))
    return result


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
    return Groups(merged(rows), merged(columns), merged(batch), ordered_terms(terms, larger))


def _swapped(groups: Groups) -> Groups:
    """The transposed product, whose result is the same array when there is one row."""
    rows, columns, batch, terms = (
        [Axis(extent, (right, left, result)) for extent, (left, right, result) in axes]
        for axes in groups
    )
    return Groups(columns, rows, batch, terms)


def _rearranged(b: Builder, groups: Groups, operand: int, x: View) -> tuple[Groups, View]:
    """An operand copied into the order in which it is read, and the groups that go with that."""
    extents, source, step = [], [], x.spec.dtype.itemsize
    rows, columns, batch, terms = moved = [list(axes) for axes in groups]
    for axes in (rows, terms, columns, batch):
        for place, (extent, strides) in enumerate(axes):
            if strides[operand]:
                extents.append(extent)
                source.append(strides[operand])
                axes[place] = Axis(extent, (*strides[:operand], step, *strides[operand + 1 :]))
                step *= extent
    walked = View(x.buffer, x.offset, TensorSpec(tuple(extents), x.spec.dtype), tuple(source))
    return Groups(*map(merged, moved)), copied(b, walked)


def _multiply(
    b: Builder,
    groups: Groups,
    resources: Resources,
    operands: Sequence[View],
    conj: Sequence[bool],
    result: TensorSpec,
) -> View:
    m, n, count, k = map(extent_of, groups)
    work, size = count * work_of(resources.dtype, m, n, k), result.size * result.dtype.itemsize
    parts = min(work // _PART_WORK, _MAX_PARTS, k // 64) if size <= _SMALL_RESULT_BYTES else 1
    parts = 1 << max(parts, 1).bit_length() - 1
    each = resources if parts == 1 else resources._replace(threads=-(-resources.threads // parts))
    nest, layout = choose(groups, each)
    if parts > layout.terms.number:
        nest, layout = choose(groups, resources)
    per_part = -(-layout.terms.number // parts)
    parts = -(-layout.terms.number // per_part)
    tasks = layout.rows.number * layout.columns.number * layout.batch.number * parts
    code = print_product, nest, resources.target
    words = layout.words(ProductHeader(scratch_key(), conj[LEFT], conj[RIGHT], per_part, size))
    product = new_view(result if parts == 1 else TensorSpec((result.size, parts), result.dtype))
    header = b.header(tasks, work)
    if header.helpers > 0 and work < 2 * size < 2 * STREAMED_BYTES:
        # The job is mostly writing, into pooled memory. With one claim each, threads meet the
        # lines that they wrote last time, and need not take them from each other's caches.
        grain = -(-tasks // (header.helpers + 1))
        header = header._replace(grain=grain, work=work * grain // tasks)
    b.steps.append(Launch(code, header, words, (*operands, product), may_fault=True))
    return product if parts == 1 else sum_of_parts(b, product, result)


def sum_of_parts(b: Builder, product: View, result: TensorSpec) -> View:
    """The sum of several compact results that lie end to end."""
    real, total, parts = real_dtype(result.dtype), new_view(result), product.spec.shape[-1]
    size = total.nbytes
    beside = Axis(size // real.itemsize, (real.itemsize,) * 2)
    across = RowLayout(Axis(parts, (size, 0)), (), beside, MAX_BLOCK)
    launch_rows(b, _sum_body(real), across, (product, total))
    return total


@functools.cache
def _sum_body(dtype: DType) -> KernelBody:
    total = reduced("add", loaded(0, dtype)[0])
    return KernelBody((dtype.itemsize,) * 2, row_stores=(Store(1, (total,)),))


@functools.cache
def _narrowing_body(dtype: DType) -> KernelBody:
    wide = summed_as(dtype)
    value = narrowed(loaded(0, wide)[0], dtype).convert(held_as(dtype)[0])
    return KernelBody((wide.itemsize, dtype.itemsize), (Store(1, (value,)),))
