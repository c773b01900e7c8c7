"""The plan of `paired_product`, which writes its result's axes in any order."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from tenferro_kernels.blocking import LEFT, RIGHT
from tenferro_kernels.layout import Axis, merged
from tenferro_typed.primitive import Call
from tenferro_typed.spec import compact_strides

from ..builder import Machine, Plan
from .kernel import product_plan
from .methods import Groups, by_stride


def paired_product_plan(call: Call, machine: Machine) -> Plan | None:
    """A plan whose rows are the result's first axes, as far as one operand alone has them."""
    left, right, result = call.params["labels"]
    if left == right == result:
        return None
    opening = next((x for x, n in zip(result, call.result.shape, strict=True) if n > 1), None)
    if opening is None or opening in left:
        return product_plan(call, _groups, (False, False))
    swapped = call._replace(operands=call.operands[::-1], params={"labels": (right, left, result)})
    plan = product_plan(swapped, _groups, (False, False))
    return lambda b, x, y: plan(b, y, x)


def _groups(call: Call, left: Sequence[int], right: Sequence[int], itemsize: int) -> Groups:
    (lhs, rhs), labels = call.operands, call.params["labels"]
    strides = left, right, compact_strides(call.result.shape, itemsize)
    steps = [dict(zip(*pair, strict=True)) for pair in zip(labels, strides, strict=True)]
    extents = dict(zip((*labels[LEFT], *labels[RIGHT]), (*lhs.shape, *rhs.shape), strict=True))

    def axes(group: Sequence[int]) -> list[Axis]:
        return [Axis(extents[x], tuple([step.get(x, 0) for step in steps])) for x in group]

    result = [x for x in labels[-1] if extents[x] > 1]
    rows = list(itertools.takewhile(lambda x: x not in steps[RIGHT], result))
    columns = [x for x in result if x not in steps[LEFT]] if rows else []
    # The left operand's later axes are a batch along which the right operand repeats.
    batch = [x for x in result[len(rows) :] if x not in columns]
    terms = axes([x for x in labels[LEFT] if x not in steps[-1] and extents[x] > 1])
    larger = RIGHT if rhs.size > lhs.size else LEFT
    return Groups(
        merged(axes(rows)), merged(axes(columns)), merged(axes(batch)), by_stride(terms, larger)
    )
