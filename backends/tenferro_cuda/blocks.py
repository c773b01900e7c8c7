"""`block_copy` and `grouped_matmul`: one launch each, which reads a table that its plan uploads."""

from __future__ import annotations

from tenferro_kernels.cuda.block_copies import CLAIM, CopyPlan, copy_plan, print_copies
from tenferro_kernels.cuda.grouped_products import print_products, product_plan
from tenferro_kernels.planning import per_layout, result_strides
from tenferro_typed.backend import Kernel
from tenferro_typed.primitive import Call
from tenferro_typed.primitives.blocks import CopyTable, ProductTable

from .copying import compactor
from .device import DeviceArray, Queue
from .launching import Launch, Table, is_raised, launcher


def _zeros(queue: Queue, call: Call) -> DeviceArray:
    return queue.zeros(call.result.size * call.result.dtype.itemsize, result_strides(call.result))


def _filling(queue: Queue, call: Call, launch: Launch, written: int) -> Kernel:
    """The kernel around a launch that reads compact vectors, and writes so many elements."""
    has_gaps, allocate = written < call.result.size, queue.allocator(call.result)

    def plan(*arrays: DeviceArray) -> Kernel:
        pairs = zip(call.operands, arrays, strict=True)
        compactors = [compactor(queue, spec, x.strides) for spec, x in pairs]

        def run(*arrays: DeviceArray) -> DeviceArray:
            vectors = [f(x) for f, x in zip(compactors, arrays, strict=True)]
            result = _zeros(queue, call) if has_gaps else allocate()
            launch(*[x.pointer for x in vectors], result.pointer)
            return result

        return run

    return per_layout(plan)


def _threads_collide(queue: Queue, plan: CopyPlan, words: Table, size: int) -> bool:
    """Whether two threads would write one element. The host would have to list every element."""
    claim = launcher(queue, CLAIM, plan.words, plan.blocks)
    owners, flag = queue.empty(8 * size), queue.zeros(4)
    claim(words.pointer, owners.pointer, 0)
    claim(words.pointer, owners.pointer, flag.pointer)
    return is_raised(queue, flag)


def block_copy_kernel(queue: Queue, call: Call) -> Kernel | None:
    """Targets that overlap only in part are left to the decomposition, which sorts."""
    table: CopyTable = call.params["table"]
    if not table.extents.size:
        return lambda x: _zeros(queue, call)
    plan = copy_plan(table)
    words = Table(queue, plan.table)
    if not table.target.is_tiled and _threads_collide(queue, plan, words, table.target.size):
        return None
    copy = launcher(queue, print_copies(call.result.dtype), plan.words, plan.blocks)
    return _filling(queue, call, lambda x, y: copy(words.pointer, x, y), plan.words[0])


def grouped_matmul_kernel(queue: Queue, call: Call) -> Kernel:
    """A kernel of ours, since CuPy exposes no product of cuBLAS's whose entries differ in size."""
    table: ProductTable = call.params["table"]
    if not table.m.size:
        return lambda a, b: _zeros(queue, call)
    plan = product_plan(table, call.params["conj"])
    words = Table(queue, plan.table)
    multiply = launcher(queue, print_products(call.result.dtype), plan.words, plan.blocks)

    def launch(a: int, b: int, c: int) -> None:
        multiply(words.pointer, *((b, a) if plan.swaps_factors else (a, b)), c)

    return _filling(queue, call, launch, int(table.m @ table.n))
