"""Running one body on a call's operands: what elementwise ops and row composites share."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tenferro_typed.backend import Kernel, kernel_for
from tenferro_typed.primitive import Call
from tenferro_typed.spec import TensorSpec
from tenferro_typed.values import Array

from ..numpy_backend import NumpyBackend
from .copying import compactor, result_strides
from .machine import Launch, Machine, per_layout

# An operand smaller than this stays in the cache, whatever order it is read in.
_SCATTERED_BYTES = 1 << 15


def strides_over(shape: Sequence[int], spec: TensorSpec, strides: Sequence[int]) -> tuple[int, ...]:
    """An operand's strides over the shape that it broadcasts to."""
    own = (0 if extent == 1 else stride for extent, stride in zip(spec.shape, strides, strict=True))
    return (*(0,) * (len(shape) - spec.ndim), *own)


def _is_transposed(x: Array) -> bool:
    steps = [abs(stride) for extent, stride in zip(x.shape, x.strides, strict=True) if extent > 1]
    return x.nbytes > _SCATTERED_BYTES and 0 not in steps and steps[0] > min(steps)


def filling(
    machine: Machine,
    call: Call,
    plan: Callable[[list[Sequence[int]]], Launch],
    *,
    any_order: bool = False,
) -> Kernel:
    """A kernel that allocates the results and fills them by the launch that `plan` gives.

    `plan` gets the strides of the operands, then of the results. Unless it reads well in
    `any_order`, a transposed operand is first copied by tiles.
    """
    allocators = [machine.allocator(spec) for spec in call.results]
    allocate = allocators[0]

    def on_fault(operands: tuple[Array, ...]) -> object:
        # A generated kernel knows only that something was wrong. NumPy's says what, and raises.
        return kernel_for(NumpyBackend(), call)(*operands)

    def for_layout(*arrays: Array) -> Kernel:
        copies = {
            number: compactor(machine, spec, x.strides)
            for number, (x, spec) in enumerate(zip(arrays, call.operands, strict=True))
            if not any_order and _is_transposed(x)
        }
        strides: list[Sequence[int]] = [
            result_strides(call.operands[number]) if number in copies else x.strides
            for number, x in enumerate(arrays)
        ]
        launch = plan([*strides, *map(result_strides, call.results)])

        def run_one(*operands: Array) -> object:
            result = allocate()
            return on_fault(operands) if launch(*operands, result) else result

        def run_many(*operands: Array) -> object:
            results = tuple([allocator() for allocator in allocators])
            return on_fault(operands) if launch(*operands, *results) else results

        run = run_many if call.primitive.multiple_results else run_one
        if not copies:
            return run
        return lambda *xs: run(*[copies[n](x) if n in copies else x for n, x in enumerate(xs)])

    return per_layout(for_layout)
