"""Gathering elementwise ops, and the row ops among them, into composites of one kernel each.

A fused composite holds no shape, and equal ones are one primitive, so a backend that has compiled
it for one shape has it for all. Broadcasts, slices and transposes stay outside as views, which the
kernel reads through.
"""

from __future__ import annotations

import dataclasses
import functools
import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from tenferro_kernels.jobs import job_of
from tenferro_kernels.lowering import FOLDS
from tenferro_typed.dtypes import HALVES, Complex, DType
from tenferro_typed.primitive import Call, Primitive, call_of
from tenferro_typed.primitives import reductions, shape
from tenferro_typed.program import Equation, Program, Var
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape, TensorSpec, without
from tenferro_typed.tensor import Tensor

# Past these a kernel takes long to compile and runs out of registers.
_MAX_STEPS, _MAX_TENSORS = 48, 24
# A fused row is one thread's work, and a short one leaves the vector lanes idle.
_FEW_ROWS, _LONG_ROW, _SHORT_ROW = 8, 1 << 14, 16

# Each fold, and the one that folds its partial results.
_THEN: dict[Primitive, Primitive] = {
    **{fold: fold for fold in (*FOLDS, reductions.reduce_mean)},
    reductions.reduce_sum_squares: reductions.reduce_sum,
}


class _Domain(NamedTuple):
    shape: Shape
    axis: int | None
    """The axis of the rows, if any op needs rows."""


@dataclasses.dataclass(eq=False)
class _Group:
    domain: _Domain | None
    """`None` for an op that nothing can join."""
    depth: int
    """Counted from the outputs. A value passes within a group, or to one of a lesser depth."""
    members: list[int]
    tensors: set[Var]


def fused(program: Program) -> Program:
    """The program with each group of ops that one kernel can do as one equation."""
    equations = list(_with_folds_split(program.equations))
    groups = _grouped(equations)
    users = defaultdict(set)
    for number, equation in enumerate(equations):
        for var in equation.inputs:
            users[var].add(groups[number])
    outputs, units = set(program.outputs), []
    for group in sorted(set(groups), key=lambda group: max(group.members)):
        members = [equations[number] for number in sorted(group.members)]
        written = (var for equation in members for var in equation.outputs)
        needed = [var for var in written if var in outputs or users[var] - {group}]
        units.append(members[0] if len(members) == 1 else _as_one(members, needed, group))
    return program._replace(equations=_in_order(units))


def _domain(call: Call) -> _Domain | None:
    """Where an op runs, if a kernel can hold it along with others."""
    primitive, params = call.primitive, call.params
    if not call.operands or not (x := call.operands[0]).size:
        return None
    if primitive is shape.contiguous:
        return _Domain(x.shape, None)
    if primitive.elementwise:
        return _Domain(x.shape, None) if job_of(call) else None
    if not primitive.rowwise and primitive not in _THEN:
        return None
    axes = params["axes"] if "axes" in params else (params["axis"],)
    if len(axes) != 1 or (x.shape[axes[0]] > _LONG_ROW and x.size < _FEW_ROWS * x.shape[axes[0]]):
        return None
    if primitive in _THEN:
        lowers = primitive is not reductions.reduce_prod or not issubclass(x.dtype, Complex)
    else:
        lowers = job_of(call) is not None
    return _Domain(x.shape, axes[0]) if lowers else None


def _with_folds_split(equations: tuple[Equation, ...]) -> Iterator[Equation]:
    """A fold of an elementwise result over several axes as two, of which the first can fuse."""
    computed = {
        var for each in equations if each.call.primitive.elementwise for var in each.outputs
    }
    for equation in equations:
        call, inputs, outputs = equation
        if call.primitive in _THEN and len(call.params["axes"]) > 1 and inputs[0] in computed:
            (x,), (first, *others) = call.operands, sorted(call.params["axes"])
            # Between the two, halves would be rounded and a product could leave the range.
            is_lossy = x.dtype in HALVES or call.primitive is reductions.reduce_prod
            if x.shape[first] >= _SHORT_ROW and not is_lossy:
                partial = Var(TensorSpec(without(x.shape, (first,)), x.dtype))
                yield Equation(call_of(call.primitive, x, axes=(first,)), inputs, (partial,))
                later = tuple(axis - 1 for axis in others)
                call = call_of(_THEN[call.primitive], partial.spec, axes=later)
                equation = Equation(call, (partial,), outputs)
        yield equation


def _grouped(equations: list[Equation]) -> list[_Group]:
    """Each equation's group. Walking backward, an op joins its earliest users if it can.

    Every value that passes between two groups goes to a lesser depth, so they form no cycle.
    """
    groups: dict[int, _Group] = {}
    users: dict[Var, list[int]] = defaultdict(list)
    for number in reversed(range(len(equations))):
        call, inputs, outputs = equations[number]
        uses = [(var, groups[user]) for var in outputs for user in users[var]]
        depth = max((group.depth for _, group in uses), default=0)
        earliest = [(var, group) for var, group in uses if group.depth == depth]
        own = _Group(_domain(call), depth + 1, [number], set(inputs))
        groups[number] = own
        if (joined := _joined(own, earliest)) is not None:
            groups.update(dict.fromkeys(joined.members, joined))
        for var in inputs:
            users[var].append(number)
    return [groups[number] for number in range(len(equations))]


def _joined(own: _Group, uses: list[tuple[Var, _Group]]) -> _Group | None:
    """One group of an op and those that use its results, if one kernel can do them all."""
    if own.domain is None or not uses:
        return None
    extents, parts = own.domain.shape, [own, *dict.fromkeys(group for _, group in uses)]
    domains = [part.domain for part in parts if part.domain and part.domain.shape == extents]
    axes = {domain.axis for domain in domains if domain.axis is not None}
    if len(domains) < len(parts) or len(axes) > 1 or any(v.spec.shape != extents for v, _ in uses):
        return None
    members = [number for part in parts for number in part.members]
    tensors = set().union(*(part.tensors for part in parts)).difference(var for var, _ in uses)
    if len(members) > _MAX_STEPS or len(tensors) > _MAX_TENSORS:
        return None
    return _Group(_Domain(extents, min(axes, default=None)), own.depth - 1, members, tensors)


def _in_order(units: list[Equation]) -> tuple[Equation, ...]:
    """The equations in an order that can run, and otherwise as near the given one as may be."""
    makers = {var: number for number, unit in enumerate(units) for var in unit.outputs}
    waiting = [{makers[var] for var in unit.inputs if var in makers} for unit in units]
    followers = defaultdict(list)
    for number, earlier in enumerate(waiting):
        for maker in earlier:
            followers[maker].append(number)
    ready, order = [number for number, earlier in enumerate(waiting) if not earlier], []
    while ready:
        order.append(done := heapq.heappop(ready))
        for number in followers[done]:
            waiting[number].remove(done)
            if not waiting[number]:
                heapq.heappush(ready, number)
    return tuple(units[number] for number in order)


class _FusedOp(NamedTuple):
    primitive: Primitive
    params: tuple[tuple[str, Hashable], ...]
    row_param: str | None
    """The name under which it takes the axis of the rows."""
    operands: tuple[int, ...]
    """Positions among the composite's operands followed by every earlier step's results."""


def _as_one(members: list[Equation], outputs: list[Var], group: _Group) -> Equation:
    assert group.domain is not None
    extents, axis = group.domain
    written = [var for equation in members for var in equation.outputs]
    read = dict.fromkeys(var for equation in members for var in equation.inputs)
    inputs = tuple(var for var in read if var not in written)
    places = {var: place for place, var in enumerate((*inputs, *written))}
    steps = []
    for call, operands, _ in members:
        by_rows = call.primitive.rowwise or call.primitive in _THEN
        row_param = ("axes" if "axes" in call.params else "axis") if by_rows else None
        params = tuple(item for item in call.params.items() if item[0] != row_param)
        steps.append(
            _FusedOp(call.primitive, params, row_param, tuple(map(places.__getitem__, operands)))
        )
    results = tuple((places[var], var.spec.dtype, var.spec.shape == extents) for var in outputs)
    primitive = _composite(tuple(steps), results)
    call = Call(
        primitive,
        tuple(var.spec for var in inputs),
        {} if axis is None else {"axis": axis},
        tuple(var.spec for var in outputs),
    )
    return Equation(call, inputs, tuple(outputs))


@functools.lru_cache(maxsize=2048)
def _composite(
    steps: tuple[_FusedOp, ...], results: tuple[tuple[int, DType, bool], ...]
) -> Primitive:
    """Each result is a position, a dtype, and whether it has the whole shape or one value a row."""

    def rule(x: TensorSpec, *others: TensorSpec, axis: int = 0) -> tuple[TensorSpec, ...]:
        shapes = {True: x.shape, False: without(x.shape, (axis,))}
        return tuple(TensorSpec(shapes[whole], dtype) for _, dtype, whole in results)

    def decomposition(s: BackendSession, *operands: Tensor, axis: int = 0) -> list[Tensor]:
        values, along = list(operands), {"axis": axis, "axes": (axis,)}
        for primitive, params, row_param, places in steps:
            given = (
                dict(params) if row_param is None else {**dict(params), row_param: along[row_param]}
            )
            values += s.apply_many(primitive, *[values[place] for place in places], **given)
        return [values[place] for place, _, _ in results]

    rowwise = any(step.row_param for step in steps)
    return Primitive(
        f"fused[{' '.join(step.primitive.name for step in steps)}]",
        rule,
        decomposition=decomposition,
        elementwise=not rowwise,
        rowwise=rowwise,
        multiple_results=True,
    )
