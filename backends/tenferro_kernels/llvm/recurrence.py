"""A kernel whose tasks are the steps of a scan over scalars, which one thread takes in order.

The body's first operands are the carries, and so are its first results, at the same addresses. The
plan has a word for each operand and result: how far it moves from one step to the next.
"""

from __future__ import annotations

from ..nests import Access, KernelBody, Rows
from .builder import Variable, kernel, module
from .groups import Group, Setting


def print_recurrence(body: KernelBody, carries: int) -> str:
    """The module for a body."""
    f, begin, end = kernel()
    count = len(body.itemsizes)
    nest = Rows(body, (Access.NEXT,) * count, serial=True)
    setting = Setting(f, nest, 1, 1, body.itemsizes, (), end, end, False)
    starts = [f.pointer_at("%data", operand) for operand in range(count)]
    strides = [f.word_at("%plan", operand) for operand in range(count)]
    # LLVM turns stack cells into registers.
    cells = [f.stack(f"[{size} x i8]") for size in body.itemsizes[:carries]]

    def copy_carries(targets: list[str], sources: list[str]) -> None:
        for target, source, size in zip(targets, sources, body.itemsizes[:carries], strict=False):
            arguments = ("ptr", target), ("ptr", source), ("i64", size), ("i1", 0)
            f.call("void", "llvm.memcpy.p0.p0.i64", *arguments)

    copy_carries(cells, starts)
    fault, first_result = Variable(f, 0), count - len(body.stores)
    with f.loop(begin, end) as step:
        addresses = [f.moved(at, step * stride) for at, stride in zip(starts, strides, strict=True)]
        addresses[:carries] = addresses[first_result : first_result + carries] = cells
        group = Group(setting, addresses, step)
        if body.fault is not None:
            fault.set(fault.get() | f.word(f"zext i1 {group.any(body.fault)} to i64"))
        group.store(*body.stores)
    copy_carries(starts, cells)
    f.do(f"ret i64 {fault.get()}")
    return module(f)
