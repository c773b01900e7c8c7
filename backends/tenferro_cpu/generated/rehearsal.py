"""Learning a program's launches, by running its kernels on arrays that nothing touches."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tenferro_typed.backend import Backend, Kernel, replay
from tenferro_typed.dtypes import DType
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import shape
from tenferro_typed.program import Program
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor_base import root_buffer
from tenferro_typed.values import Array

from ..numpy_path import numpy_kernel
from .machine import Launch, Machine
from .table import generated_kernel

VIEWS = (shape.transpose, shape.broadcast_in_dim, shape.slice, shape.reverse)
"""The primitives whose NumPy kernels never read their operand."""

FIXED = -1
"""The buffer of a constant, whose offset is its address."""


class Place(NamedTuple):
    """Where an array begins: in which buffer, and how many bytes in."""

    buffer: int
    offset: int


class Script(NamedTuple):
    """What a program does. Its inputs are the first buffers, and its allocations the others."""

    allocations: list[TensorSpec]
    launches: list[tuple[Array, list[Place]]]
    outputs: list[tuple[Place, tuple[int, ...]]]
    """The place and strides of each."""
    overwritable: dict[int, Sequence[int]]
    """By launch, the operands in whose place its last output may be written."""


class _Prop(np.ndarray[Any, np.dtype[np.uint8]]):
    """Memory that is never written, and so takes no pages."""

    buffer: int
    start: int


def _address(x: Array) -> int:
    address: int = x.__array_interface__["data"][0]
    return address


def _prop(
    buffer: int, extents: Sequence[int], dtype: DType, strides: Sequence[int] | None
) -> Array:
    spans = [stride * (extent - 1) for stride, extent in zip(strides or (), extents, strict=False)]
    before = -sum([span for span in spans if span < 0])
    size = (
        sum(map(abs, spans)) + dtype.itemsize
        if strides
        else TensorSpec(tuple(extents), dtype).size * dtype.itemsize
    )
    memory = _Prop(size, np.uint8)
    memory.buffer, memory.start = buffer, _address(memory) + before
    return np.ndarray(extents, dtype.numpy, memory, before, strides, "F")


def _place(x: Array) -> Place:
    memory = root_buffer(x)
    if isinstance(memory, _Prop):
        return Place(memory.buffer, _address(x) - memory.start)
    return Place(FIXED, _address(x))


class _Stage(Machine, Backend):
    """A machine that notes allocations and launches, and the backend of its kernels."""

    def __init__(self, machine: Machine, inputs: int) -> None:
        super().__init__(machine.threads, machine.vector_bytes, self._allocator)
        self.inputs = inputs
        self.script = Script([], [], [], {})

    def kernel(self, call: Call) -> Kernel | None:
        return numpy_kernel(call) if call.primitive in VIEWS else generated_kernel(self, call)

    def _allocator(self, spec: TensorSpec) -> Callable[[], Array]:
        return functools.partial(self._allocate, spec)

    def _allocate(self, spec: TensorSpec) -> Array:
        self.script.allocations.append(spec)
        return _prop(self.inputs + len(self.script.allocations) - 1, *spec, None)

    def overwriting(self, launch: Launch, operands: Sequence[int]) -> Launch:
        def note(*arrays: Array) -> bool:
            self.script.overwritable[len(self.script.launches)] = operands
            return launch(*arrays)

        return note

    def bound(self, plan: Array, hired: int = 0) -> Launch:
        def note(*arrays: Array) -> bool:
            self.script.launches.append((plan, list(map(_place, arrays))))
            return False

        return note


def rehearse(machine: Machine, program: Program, strides: Sequence[Sequence[int]]) -> Script:
    """The script for inputs with these strides. Every step must be a view or a generated kernel."""
    stage = _Stage(machine, len(program.inputs))
    pairs = enumerate(zip(program.inputs, strides, strict=True))
    props = [_prop(number, *var.spec, steps) for number, (var, steps) in pairs]
    stage.script.outputs.extend((_place(x), x.strides) for x in replay(stage, program)(*props))
    return stage.script
