"""Kernels that Python drives on any backend: `cond`, `while_loop`, `scan` and `host_call`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .dtypes import int64
from .primitive import Call, Primitive, call_of
from .primitives import control, host, indexing, shape
from .program import Routine
from .spec import TensorSpec
from .tensor_base import HOST

if TYPE_CHECKING:
    from .backend import Backend, Kernel

Prepare: TypeAlias = "Callable[[Call | Routine], Kernel]"
"""Gives the backend's kernel for a call or a body."""


def _cond(backend: Backend, call: Call, prepare: Prepare) -> Kernel:
    # A branch that is never taken is never compiled either.
    @functools.cache
    def branch(taken: bool) -> Kernel:
        return prepare(call.params["on_true" if taken else "on_false"])

    return lambda pred, *shared: branch(bool(backend.to_host(pred, control.PREDICATE)))(*shared)


def _while_loop(backend: Backend, call: Call, prepare: Prepare) -> Kernel:
    keep_going, body = prepare(call.params["keep_going"]), prepare(call.params["body"])
    count = len(call.results)

    def run(*operands: object) -> Sequence[object]:
        state, shared = operands[:count], operands[count:]
        while backend.to_host(keep_going(*state, *shared)[0], control.PREDICATE):
            state = body(*state, *shared)
        return state

    return run


def _scan(backend: Backend, call: Call, prepare: Prepare) -> Kernel:
    carries, length = call.params["carries"], call.params["length"]
    end, stacked = carries + call.params["scanned"], call.results[carries:]
    if length == 0:
        empties = [backend.to_device(_empty(spec)) for spec in stacked]
        return lambda *operands: (*operands[:carries], *empties)
    body = prepare(call.params["body"])
    steps = range(length)[:: -1 if call.params["reverse"] else 1]
    readers = [_reader(backend, spec, prepare) for spec in call.operands[carries:end]]
    # On the host each step writes into the result. Other storage is never written, but joined.
    on_host = backend.device == HOST
    joiners = [] if on_host else [_joiner(spec, prepare) for spec in stacked]

    def run(*operands: object) -> Sequence[object]:
        carry, shared = operands[:carries], operands[end:]
        xs = list(zip(readers, operands[carries:end], strict=True))
        ys = [_empty(spec) for spec in stacked] if on_host else []
        slots: list[Any] = [np.moveaxis(y, -1, 0) for y in ys] or [[None] * length for _ in joiners]
        for step in steps:
            results = body(*carry, *[read(x, step) for read, x in xs], *shared)
            carry = results[:carries]
            for slot, y in zip(slots, results[carries:], strict=True):
                slot[step] = y
        return (*carry, *(ys or [join(slot) for join, slot in zip(joiners, slots, strict=True)]))

    return run


def _empty(spec: TensorSpec) -> Any:
    return np.empty(spec.shape, spec.dtype.numpy, order="F")


def _reader(backend: Backend, xs: TensorSpec, prepare: Prepare) -> Callable[[Any, int], object]:
    """`xs[..., step]`, by one kernel for all steps."""
    if backend.device == HOST:
        return lambda x, step: x[..., step]
    rank = xs.ndim - 1
    index, dims = TensorSpec((1,) * rank, int64), indexing.dims_beside(rank, xs.ndim)
    call = call_of(indexing.gather, xs, index, shape=xs.shape[:-1], axes=(rank,), dims=dims)
    gather = prepare(call)
    return lambda x, step: gather(x, backend.to_device(np.full(index.shape, step, np.int64)))


def _joiner(ys: TensorSpec, prepare: Prepare) -> Callable[[list[object]], object]:
    """Stacks the results of all steps along a last axis."""
    one = TensorSpec(ys.shape[:-1], ys.dtype)
    widening = call_of(shape.reshape, one, shape=(*one.shape, 1))
    widen = prepare(widening)
    join = prepare(call_of(shape.concatenate, *widening.results * ys.shape[-1], axis=one.ndim))
    return lambda pieces: join(*map(widen, pieces))


def _host_call(backend: Backend, call: Call, prepare: Prepare) -> Kernel:
    def run(*operands: object) -> Sequence[object]:
        arrays = list(map(backend.to_host, operands, call.operands))
        return list(map(backend.to_device, call.params["function"](arrays, call.results)))

    return run


CONTROL_KERNELS: dict[Primitive, Callable[[Backend, Call, Prepare], Kernel]] = {
    control.cond: _cond,
    control.while_loop: _while_loop,
    control.scan: _scan,
    host.host_call: _host_call,
}
