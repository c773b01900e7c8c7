"""`EinsumPlan`: a contraction with its order, slices and layouts settled."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload

from tenferro_typed.dtypes import HALVES, Complex, DType, Inexact, Number, require_kind
from tenferro_typed.errors import (
    DTypeMismatchError,
    InvalidArgumentError,
    OutOfMemoryError,
    ShapeMismatchError,
    TenferroError,
)
from tenferro_typed.ops.dispatch import check_session, rename
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape, TensorSpec, checked_spec
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import TensorBase, not_a_tensor

from .._tracing.layers import first_layer
from .execution import Execution
from .slicing import MAX_SLICES, Slicing, finer_slicings, multiplications, peak_elements, unsliced
from .tree import Tree, size_of

if TYPE_CHECKING:
    from .._eager.tensor import EagerTensor

N = TypeVar("N", bound=Number)


def specs_of(op: str, operands: Any) -> tuple[TensorSpec, ...]:
    """The specs of a list of tensors."""
    if type(operands) is not list and not isinstance(operands, Sequence):
        raise InvalidArgumentError(
            f"{op}: operands must be a list of tensors, got {type(operands).__name__}"
        )
    for x in operands:
        if not isinstance(x, TensorBase):
            raise not_a_tensor(op, x)
    return tuple([x._spec for x in operands])


def common_dtype(op: str, specs: Sequence[TensorSpec]) -> DType:
    """The numeric dtype that all operands have."""
    dtype = specs[0].dtype
    for number, spec in enumerate(specs):
        if spec.dtype is not dtype:
            raise DTypeMismatchError(
                f"{op}: operand 0 is {dtype}, but operand {number} is {spec.dtype}; "
                "`cast` one of them"
            )
    require_kind(op, dtype, Number)
    return dtype


def _peak_bytes(tree: Tree, slicing: Slicing, dtype: DType) -> int:
    # Backends multiply integers and halves in wider copies, and round buffers up by an eighth.
    itemsize = dtype.itemsize if issubclass(dtype, Inexact) and dtype not in HALVES else 8
    return peak_elements(tree, slicing) * itemsize * 9 // 8


def _readable(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 6)
    if size.bit_length() > 70:
        return f"2^{size.bit_length()} bytes"
    return f"{size / 1024**power:.4g} {('bytes', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB')[power]}"


def _fitting(op: str, tree: Tree, dtype: DType, limit: int | None, least: int) -> Slicing:
    """The coarsest slicing within the limit that has `least` slices, or as many as there can be."""
    if limit is None and least == 1:
        return unsliced(tree)
    fitting, peaks = None, []
    for slicing in finer_slicings(tree):
        peaks.append(_peak_bytes(tree, slicing, dtype))
        if limit is None or peaks[-1] <= limit:
            fitting = slicing
            if slicing.slices >= least:
                break
    if fitting is None:
        raise OutOfMemoryError(
            f"{op}: this {dtype} contraction needs {min(peaks):,} bytes ({_readable(min(peaks))}) "
            f"even in up to {MAX_SLICES:,} slices, but memory_limit is {limit:,}"
        )
    return fitting


class EinsumPlan:
    """A contraction that is ready to run as `plan(operands, session)`. `einsum_plan` makes one.

    It serves every session and numeric dtype, and can be pickled. Printing it lists its steps.
    """

    def __init__(
        self,
        op: str,
        tree: Tree,
        specs: tuple[TensorSpec, ...],
        memory_limit: int | None,
        min_slices: int,
    ) -> None:
        self._op, self._tree, self._specs, self._dtype = op, tree, specs, common_dtype(op, specs)
        self._limits = memory_limit, min_slices
        checked_spec(op, self.shape, self._dtype)
        self._slicing = _fitting(op, tree, self._dtype, memory_limit, min_slices)
        self._execution = Execution(tree, self._slicing)
        self._other_dtypes: dict[DType, EinsumPlan] = {}

    @property
    def shape(self) -> Shape:
        """The shape of the result."""
        return self._tree.network.shape_of(self._tree.network.output)

    @property
    def path(self) -> list[tuple[int, int]]:
        """The order of the steps, in opt_einsum's form."""
        return self._tree.path()

    @property
    def slices(self) -> int:
        """The number of slices, which is 1 if no label is cut."""
        return self._slicing.slices

    @property
    def flops(self) -> int:
        """The real operations in all products: 2 for each term, or 8 if it is complex."""
        return sum(self._step_flops)

    @property
    def peak_memory(self) -> int:
        """A bound on the bytes in tensors at any time, counting the result but not the operands."""
        return _peak_bytes(self._tree, self._slicing, self._dtype)

    @functools.cached_property
    def _step_flops(self) -> list[int]:
        each = 8 if issubclass(self._dtype, Complex) else 2
        return [each * terms for terms in multiplications(self._tree, self._slicing)]

    @overload
    def __call__(
        self, operands: Sequence[TypedTensor[N]], session: BackendSession
    ) -> TypedTensor[N]: ...
    @overload
    def __call__(
        self, operands: Sequence[EagerTensor[N]], session: BackendSession = ...
    ) -> EagerTensor[N]: ...
    def __call__(self, operands: Sequence[Any], session: Any = None) -> Any:
        """Contract tensors that have the planned shapes."""
        if type(operands) in (list, tuple) and (layer := first_layer(operands)) is not None:
            return layer._run_function(self.__call__, (operands,), {"session": session})
        return self._suited("einsum", operands)._run("einsum", operands, session)

    def _suited(self, op: str, operands: Sequence[Tensor]) -> EinsumPlan:
        """This plan, or one in the same order whose slices suit the operands' dtype."""
        specs = specs_of(op, operands)
        if specs == self._specs:
            return self
        if len(specs) != len(self._specs):
            raise InvalidArgumentError(
                f"{op}: the plan is for {len(self._specs)} operands, got {len(specs)}"
            )
        for number, (given, planned) in enumerate(zip(specs, self._specs, strict=True)):
            if given.shape != planned.shape:
                raise ShapeMismatchError(
                    f"{op}: operand {number} has shape {given.shape}, "
                    f"but the plan is for {planned.shape}"
                )
        dtype = common_dtype(op, specs)
        if dtype not in self._other_dtypes:
            self._other_dtypes[dtype] = EinsumPlan(op, self._tree, specs, *self._limits)
        return self._other_dtypes[dtype]

    def _run(self, op: str, operands: Sequence[Tensor], session: BackendSession) -> Tensor:
        check_session(op, session)
        try:
            return self._execution.whole(operands, session)
        except TenferroError as error:
            rename(error, op)
            raise

    def __reduce__(self) -> tuple[object, ...]:
        return EinsumPlan, (self._op, self._tree, self._specs, *self._limits)

    def __repr__(self) -> str:
        return (
            f"<EinsumPlan of {len(self._specs)} operands to {TensorSpec(self.shape, self._dtype)}: "
            f"{self._totals()}>"
        )

    def _totals(self) -> str:
        slices = f", {self.slices:,} slices" if self.slices > 1 else ""
        return f"{self.flops:,} flops, peak memory {_readable(self.peak_memory)}{slices}"

    def __str__(self) -> str:
        network, widths = self._tree.network, self._slicing.widths
        orders = self._execution.stages.orders
        lines = [repr(self)[1:-1]]
        lines += [
            f"label {network.names[label]} is cut into {pieces} pieces of {widths[label]}"
            for label, pieces in self._slicing.pieces.items()
        ]
        lines.append(f"{'step':>5} {'flops':>20} {'elements':>14}  product")
        for number, (node, pair) in enumerate(self._tree.numbered_steps()):
            a, b, result = (network.spelled(orders[x]) for x in (*pair, node))
            flops, size = self._step_flops[number], size_of(orders[node], widths)
            lines.append(f"{number:>5} {flops:>20,} {size:>14,}  {a},{b}->{result}")
        return "\n".join(lines)
