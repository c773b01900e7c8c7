"""A call as a body and the axes that it walks. Backends choose how to spread that over hardware."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from tenferro_typed.primitive import Call
from tenferro_typed.primitives import indexing, random, reductions, shape
from tenferro_typed.spec import Shape, TensorSpec

from .layout import Axis, axes_of, merged
from .lowering import ROW, body_of
from .movement import gather_body
from .nests import KernelBody

Strides: TypeAlias = Sequence[Sequence[int]]
"""The byte strides of each operand, then of each result."""

_COUNTING = (shape.iota, random.random_uniform, random.random_normal, random.random_integers)


class IterationSpace(NamedTuple):
    """The axes of a domain, unmerged, with the kernel's arguments."""

    axes: list[Axis]
    row: Axis | None = None
    """The axis that a body folds along, which is then not among `axes`."""
    arguments: Sequence[int] = ()


class Job(NamedTuple):
    """One kernel that fills a call's results."""

    body: KernelBody
    walk: Callable[[Strides], IterationSpace]
    needs_compact: bool = False
    """Whether the operand must be compact, so that several of its axes make one row."""


def job_of(call: Call, *, redoable: bool = True) -> Job | None:
    """The job for a call on tensors that are not empty, or `None` if no single nest does it.

    `redoable` is as in `lowering`.
    """
    primitive = call.primitive
    if primitive.elementwise or primitive in _COUNTING:
        return _elementwise(call)
    if primitive.rowwise or primitive in (reductions.cumsum, reductions.cumprod):
        return _rowwise(call, redoable)
    return _gather(call) if primitive is indexing.gather else None


def strides_over(domain: Shape, spec: TensorSpec, strides: Sequence[int]) -> tuple[int, ...]:
    """An operand's strides over the shape that it broadcasts to."""
    own = (0 if extent == 1 else stride for extent, stride in zip(spec.shape, strides, strict=True))
    return (*(0,) * (len(domain) - spec.ndim), *own)


def _elementwise(call: Call) -> Job | None:
    domain, specs = call.result.shape, (*call.operands, *call.results)
    # Only an elementwise primitive's operands count as broadcast; any other's rank 0 is meant.
    row = ROW if call.primitive.elementwise else ()
    params = {**call.params, "length": ROW[0]} if call.primitive in _COUNTING else call.params
    operands = tuple(TensorSpec(row, spec.dtype) for spec in call.operands)
    body = body_of(call.primitive, operands, tuple(params.items()))

    def walk(strides: Strides) -> IterationSpace:
        pairs = zip(specs, strides, strict=True)
        return IterationSpace(axes_of(domain, [strides_over(domain, *pair) for pair in pairs]))

    return None if body is None else Job(body, walk)


def _rowwise(call: Call, redoable: bool) -> Job | None:
    x, params = call.operands[0], dict(call.params)
    axes = sorted(params["axes"]) if "axes" in params else [params["axis"]]
    if not axes or axes[-1] - axes[0] >= len(axes) or min(len(axes), len(call.operands)) > 1:
        return None
    params.update({"axes": (0,)} if "axes" in params else {"axis": 0})
    operands = tuple(TensorSpec(ROW if spec.shape else (), spec.dtype) for spec in call.operands)
    body = body_of(call.primitive, operands, tuple(params.items()), redoable)
    if body is None:
        return None
    first, stop = axes[0], axes[-1] + 1
    per_row = {store.operand for store in body.row_stores}

    def over_domain(number: int, strides: Sequence[int]) -> Sequence[int]:
        if number in per_row:
            return (*strides[:first], *(0,) * len(axes), *strides[first:])
        if len(strides) == x.ndim:
            return strides
        return [strides[0] if strides and axis == first else 0 for axis in range(x.ndim)]

    def walk(strides: Strides) -> IterationSpace:
        domain = axes_of(x.shape, [over_domain(*pair) for pair in enumerate(strides)])
        (row,) = merged(domain[first:stop]) or [domain[first]]
        return IterationSpace(domain[:first] + domain[stop:], row)

    return Job(body, walk, len(axes) > 1)


def indexed_walk(
    call: Call, domain: Shape, indexed: Sequence[int], others: Strides
) -> IterationSpace:
    """The walk of a gather or a scatter, with its operands in the order that its body has.

    `indexed` is the strides of what the indices point into. `others` is those of the indices and
    then the result for a gather, or of the updates and then the indices for a scatter.
    """
    dims, axes = call.params["dims"], call.params["axes"]
    walked = [0] * len(domain)
    for dim, stride in zip(dims, indexed, strict=True):
        if dim is not None:
            walked[dim] += stride
    last = indexing.last_starts(call.operands[0].shape, domain, dims)
    arguments = [word for axis in axes for word in (last[axis], indexed[axis])]
    pairs = zip((*call.operands[1:], call.result), others, strict=False)
    rest = [strides_over(domain, *pair) for pair in pairs]
    ordered = (walked, *rest) if call.primitive is indexing.gather else (*rest, walked)
    return IterationSpace(axes_of(domain, ordered), None, arguments)


def _gather(call: Call) -> Job:
    x, *indices = call.operands
    body = gather_body(x.dtype.itemsize, tuple(index.dtype for index in indices))
    return Job(body, lambda strides: indexed_walk(call, call.result.shape, strides[0], strides[1:]))
