"""`dot_general`: on cuBLAS, with no copy where strides allow; integers by a generated kernel."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from tenferro_kernels.cuda.bodies import dot_body
from tenferro_kernels.layout import Axis, merged
from tenferro_kernels.planning import per_layout, result_strides
from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import Complex, Integer
from tenferro_typed.primitive import Call
from tenferro_typed.primitives.products import free_axes
from tenferro_typed.spec import TensorSpec

from .blas import ADJOINT, MAX_EXTENT, PLAIN, TRANSPOSED, Matrices, multiplier
from .copying import Arrange, rearranger, strides_in_order
from .device import DeviceArray, Queue
from .launching import Launch, each_row


class _Operand(NamedTuple):
    """An operand as a stack of matrices: which of its axes make the rows, columns and stack."""

    spec: TensorSpec
    groups: tuple[Sequence[int], ...]
    conj: bool

    def extents(self) -> list[int]:
        return [math.prod(self.spec.shape[axis] for axis in group) for group in self.groups]

    def steps(self, strides: Sequence[int]) -> list[int] | None:
        """The one stride of each group, in bytes, if each has one."""
        shape = self.spec.shape
        runs = [merged(Axis(shape[a], (strides[a],)) for a in group) for group in self.groups]
        if any(len(run) > 1 for run in runs):
            return None
        return [run[0].strides[0] if run else 0 for run in runs]

    def matrices(self, strides: Sequence[int]) -> Matrices | None:
        """How cuBLAS can read these strides, if it can."""
        if (steps := self.steps(strides)) is None or steps[2] < 0:
            return None
        down, along, stacked = (step // self.spec.dtype.itemsize for step in steps)
        rows, columns, _ = self.extents()
        # cuBLAS conjugates only what it also transposes.
        forms = [(ADJOINT if self.conj else TRANSPOSED, columns, along, rows, down)]
        if not self.conj:
            forms.insert(0, (PLAIN, rows, down, columns, along))
        for operation, length, step, count, leading in forms:
            leading = leading if count > 1 else length
            if (length == 1 or step == 1) and length <= leading <= MAX_EXTENT:
                return Matrices(operation, leading, stacked)
        return None

    def packed(self, strides: Sequence[int]) -> tuple[int, ...]:
        """The strides of a copy that cuBLAS can read, with the same fastest axis if possible."""
        rows, columns, stack = self.groups
        long = [axis for axis, extent in enumerate(self.spec.shape) if extent > 1]
        fastest = min(long, key=lambda axis: abs(strides[axis]), default=None)
        by_rows = self.conj or fastest in columns
        order = (*columns, *rows, *stack) if by_rows else (*rows, *columns, *stack)
        return strides_in_order(self.spec, order)


def _operands(call: Call, strides: Sequence[Sequence[int]]) -> tuple[_Operand, _Operand]:
    (lhs, rhs), config = call.operands, call.params["config"]
    conj = [flag and issubclass(lhs.dtype, Complex) for flag in call.params["conj"]]
    lhs_free, rhs_free = free_axes(config, lhs.ndim, rhs.ndim)
    # The pairs may be summed in any order; the larger operand's own is likeliest to spare a copy.
    larger = int(rhs.size > lhs.size)
    pairs = sorted(zip(*config[:2], strict=True), key=lambda p: abs(strides[larger][p[larger]]))
    lhs_summed, rhs_summed = ([pair[side] for pair in pairs] for side in (0, 1))
    return (
        _Operand(lhs, (lhs_free, lhs_summed, config.lhs_batch_dims), conj[0]),
        _Operand(rhs, (rhs_summed, rhs_free, config.rhs_batch_dims), conj[1]),
    )


def _generated(queue: Queue, a: _Operand, b: _Operand, strides: list[Sequence[int]]) -> Launch:
    """Each element of the result as a fold along the summed axis."""
    (m, k, batch), n = a.extents(), b.extents()[1]
    left, right = a.steps(strides[0]), b.steps(strides[1])
    assert left and right
    down, along, stacked = result_strides(TensorSpec((m, n, batch), a.spec.dtype))
    others = [
        Axis(m, (left[0], 0, down)),
        Axis(n, (0, right[1], along)),
        Axis(batch, (left[2], right[2], stacked)),
    ]
    body = dot_body(a.spec.dtype, (a.conj, b.conj))
    return each_row(queue, body, Axis(k, (left[1], right[0], 0)), others)


def dot_general_kernel(queue: Queue, call: Call) -> Kernel:
    """The product, after a copy of any operand whose axes do not make matrices."""
    spec, allocate = call.result, queue.allocator(call.result)
    if call.operands[0].size == 0:
        return lambda x, y: queue.zeros(spec.size * spec.dtype.itemsize, result_strides(spec))

    def plan(*arrays: DeviceArray) -> Kernel:
        strides: list[Sequence[int]] = [x.strides for x in arrays]
        a, b = _operands(call, strides)
        (m, k, batch), n = a.extents(), b.extents()[1]
        on_blas = not issubclass(spec.dtype, Integer) and max(m, n, k, batch) <= MAX_EXTENT
        copies: list[Arrange | None] = [None, None]
        for side, operand in enumerate((a, b)):
            if (operand.matrices if on_blas else operand.steps)(strides[side]) is None:
                packed = operand.packed(strides[side])
                copies[side] = rearranger(queue, operand.spec, strides[side], packed)
                strides[side] = packed
        left, right = a.matrices(strides[0]), b.matrices(strides[1])
        if on_blas and left and right:
            launch = multiplier(queue, spec.dtype, (m, n, k, batch), left, right)
        else:
            launch = _generated(queue, a, b, strides)
        copy_x, copy_y = copies

        def run(x: DeviceArray, y: DeviceArray) -> DeviceArray:
            x, y, result = copy_x(x) if copy_x else x, copy_y(y) if copy_y else y, allocate()
            launch(x.pointer, y.pointer, result.pointer)
            return result

        return run

    return per_layout(plan)
