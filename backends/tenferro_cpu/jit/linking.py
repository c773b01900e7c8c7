"""A plan as a kernel: for each set of strides, a schedule that is linked once and then reused."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from tenferro_kernels.llvm.runner import POSITION
from tenferro_kernels.planning import per_layout, result_strides
from tenferro_typed.backend import Kernel, as_failure
from tenferro_typed.collector import collector_paused
from tenferro_typed.dtypes import uint8
from tenferro_typed.primitive import Call
from tenferro_typed.spec import TensorSpec
from tenferro_typed.values import Array

from ..native.addresses import load_kernels
from ..native.compiler import LinkError
from ..native.workers import shared_workers
from .assembling import Assembler, Stop, address_of, launch_words
from .builder import Builder, Machine, Plan, careful_kernel
from .copying import copied
from .lifetimes import Lifetimes, root_of
from .schedule import Attempt, Buffer, Launch, ParallelLoop, Schedule, View, launches_in
from .sole_launch import SoleLaunch

Allocator: TypeAlias = Callable[[TensorSpec], Callable[[], Array]]


def linked_kernel(
    call: Call,
    plan: Plan,
    machine: Machine,
    allocator: Allocator,
    unlinked: Callable[[Call], Kernel] = careful_kernel,
) -> Kernel:
    """The kernel that runs a call's plan, or that of `unlinked` if its code cannot be linked."""
    if isinstance(plan, SoleLaunch):
        load_kernels([plan.launch.code], machine.threads)
        return _sole_kernel(call, plan.launch, allocator)

    def for_layout(*arrays: Array) -> Kernel:
        try:
            return _for_layout(call, plan, machine, allocator, *arrays)
        except LinkError:
            return unlinked(call)

    return per_layout(for_layout)


def _for_layout(
    call: Call, plan: Plan, machine: Machine, allocator: Allocator, *arrays: Array
) -> Kernel:
    with collector_paused():
        b, pairs = Builder(machine), zip(call.operands, arrays, strict=True)
        operands = [View(Buffer(), 0, spec, x.strides) for spec, x in pairs]
        # A result in a loop's carry has no fixed place, and would keep the other half alive.
        results = [copied(b, x) if x.buffer.within else x for x in b.apply(call, plan, operands)]
        load_kernels([step.code for step in launches_in(b.steps)], machine.threads)
        several = call.primitive.multiple_results
        return link(Schedule(b.steps, results), operands, allocator, several)


def _sole_kernel(call: Call, step: Launch, allocator: Allocator) -> Kernel:
    """Such a kernel may serve only a few calls, so it is made of as few objects as can be."""
    launch = _direct_launcher(step)
    if not step.may_fault and not call.primitive.multiple_results:
        return functools.partial(_run_compact, launch, allocator(call.results[0]))
    allocators = list(map(allocator, call.results))

    def run(*arrays: Array) -> object:
        made = [make() for make in allocators]
        if launch(*map(np.asfortranarray, arrays), *made):
            return careful_kernel(call)(*arrays)
        return made if call.primitive.multiple_results else made[0]

    return run


def _run_compact(
    launch: Callable[..., object], allocate: Callable[[], Array], *arrays: Array
) -> Array:
    launch(*map(np.asfortranarray, arrays), result := allocate())
    return result


def link(
    schedule: Schedule, operands: Sequence[View], allocator: Allocator, several: bool
) -> Kernel:
    """A function from the operands' arrays to the results', or to the only one unless `several`."""
    steps, results = schedule
    fallback = None
    if len(steps) == 1 and isinstance(steps[0], Attempt):
        steps, fallback = steps[0]
    only, whole = steps[0] if len(steps) == 1 else None, [*operands, *results]
    if (
        not isinstance(only, Launch | ParallelLoop)
        or not results
        or not all(x in whole or _is_constant(x) for x in only.views)
        or not all(x in only.views and _fills_buffer(x) and whole.count(x) == 1 for x in results)
        or (fallback and [*fallback.operands, *fallback.results] != whole)
    ):
        return _through_runner(schedule, operands, allocator, several)
    # Most eager ops are one launch on the arrays themselves, which needs no instruction.
    if isinstance(only, Launch):
        launch = _direct_launcher(only)
    else:
        assembler = Assembler((), {}, [])
        launch = _launcher(assembler.launch_plan(only), assembler)
    if [*only.views] != whole:
        launch = _picking(launch, whole, only.views)
    allocate, *_ = allocators = [allocator(x.spec) for x in results]

    def on_fault(arrays: Sequence[Array]) -> object:
        assert fallback is not None
        found = fallback.kernel()(*arrays)
        return [found] if several and isinstance(found, np.ndarray) else found

    def run_one(*arrays: Array) -> object:
        result = allocate()
        return on_fault(arrays) if launch(*arrays, result) else result

    def run_many(*arrays: Array) -> object:
        made = [make() for make in allocators]
        return on_fault(arrays) if launch(*arrays, *made) else made

    return run_many if several else run_one


def _is_constant(x: View) -> bool:
    return isinstance(x.buffer.contents, np.ndarray) and not x.offset


def _fills_buffer(x: View) -> bool:
    is_new = x.buffer.contents is None and x.nbytes == x.buffer.size
    return is_new and x.strides == result_strides(x.spec)


def _picking(
    launch: Callable[..., object], given: Sequence[View], wanted: Sequence[View]
) -> Callable[..., object]:
    """A launch of some views, as a function of others. Those that it is not given are constants."""
    others = [x for x in wanted if x not in given]
    pick = operator.itemgetter(*map([*given, *others].index, wanted))
    constants = tuple([x.buffer.contents for x in others])
    return lambda *arrays: launch(*pick(arrays + constants))


class _Words(np.ndarray[Any, np.dtype[np.int64]]):
    constants: list[object]


def _launcher(words: list[int], assembler: Assembler) -> Callable[..., object]:
    """A function that runs a plan on arrays, and tells whether it stopped before its end."""
    plan = np.array(words, np.int64).view(_Words)
    plan.constants = assembler.constants
    launch = shared_workers().launcher(plan, assembler.helpers)
    if assembler.blas_threads is None:
        return launch
    from ..lapack import on_threads

    return on_threads(assembler.blas_threads, launch)


def _direct_launcher(step: Launch) -> Callable[..., object]:
    """The same for one launch, whose plan holds the address of no array."""
    plan = np.array(launch_words(step), np.int64)
    return shared_workers().launcher(plan, step.header.helpers, step.tables)


def _through_runner(
    schedule: Schedule, operands: Sequence[View], allocator: Allocator, several: bool
) -> Kernel:
    """The runner is given the operands, the results' buffers, tables, an arena and its frame."""
    steps, results = schedule
    lifetimes, given = Lifetimes(steps), {x.buffer: x for x in operands}
    # Each array that is passed, as the view that it is.
    whole = dict(given)
    for x in results:
        if x.buffer not in whole and x.buffer.contents is None:
            as_bytes = View(x.buffer, 0, _bytes(x.buffer.size), (1,))
            whole[x.buffer] = x if _fills_buffer(x) else as_bytes
    makers = [allocator(x.spec) for buffer, x in whole.items() if buffer not in given]
    tables = {x: x.contents for x in lifetimes.first if callable(x.contents)}
    makers += tables.values()
    arena, size = lifetimes.arena(whole)
    makers += [allocator(_bytes(size))] if arena else []
    assembler = Assembler([*whole, *tables], arena, [])
    launch = _launcher(assembler.plan(steps), assembler)
    makers.append(np.zeros(assembler.registers, np.int64).copy)
    numbers = dict.fromkeys(arena, -2) | {buffer: n for n, buffer in enumerate(whole)}

    def owner(view: View, arrays: Sequence[Array]) -> Any:
        buffer = root_of(view)
        return arrays[numbers[buffer]] if buffer in numbers else buffer.contents

    def reader(view: View) -> Callable[[Sequence[Array]], Array]:
        if whole.get(view.buffer) == view:
            return operator.itemgetter(numbers[view.buffer])
        return lambda arrays: _array_at(owner(view, arrays), view.offset, view)

    def call_python(stop: Stop, arrays: Sequence[Array]) -> None:
        call, frame = stop.call, arrays[-1]

        def array_of(view: View) -> Array:
            (register, offset), x = assembler.place(view), owner(view, arrays)
            return _array_at(x, frame.item(register) + offset - address_of(x), view)

        try:
            found = call.kernel()(*map(array_of, call.operands))
        except Exception as error:
            raise as_failure(call.name, error)  # noqa: B904
        pairs = zip(call.results, [found] if isinstance(found, np.ndarray) else found, strict=True)
        for view, array in pairs:
            array_of(view)[...] = array
        frame[POSITION] = stop.resume

    readers, stops = list(map(reader, results)), assembler.stops

    def run(*given: Array) -> object:
        arrays = [*given, *[make() for make in makers]]
        while launch(*arrays):
            call_python(stops[arrays[-1].item(POSITION)], arrays)
        return [read(arrays) for read in readers] if several else readers[0](arrays)

    return run


def _bytes(size: int) -> TensorSpec:
    return TensorSpec((size,), uint8)


class _Span:
    """The bytes between the furthest elements of an array, which it keeps alive."""

    def __init__(self, base: Array) -> None:
        self.base = base
        low, high = np.lib.array_utils.byte_bounds(base)
        self.before = address_of(base) - low
        data = low, not base.flags.writeable
        self.__array_interface__ = {"shape": (high - low,), "typestr": "|u1", "data": data}


def _array_at(x: Array, offset: int, view: View) -> Array:
    """A view of the memory of `x`, which begins `offset` bytes after its first element."""
    shape, dtype = view.spec
    if 0 in shape:
        return np.empty(shape, dtype.numpy, "F")
    if not x.flags.forc:
        span = _Span(x)
        x, offset = np.asarray(span), offset + span.before
    return np.ndarray(shape, dtype.numpy, x, offset, view.strides)
