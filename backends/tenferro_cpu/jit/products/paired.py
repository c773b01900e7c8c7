"""The plan of `paired_product`, which writes its result's axes in any order."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

from tenferro_kernels.blocking import LEFT, RIGHT
from tenferro_kernels.layout import Axis, merged
from tenferro_typed.primitive import Call
from tenferro_typed.primitives.products import PairLabels
from tenferro_typed.spec import compact_strides

from ..builder import Machine, Plan
from .blas import suits_blas
from .kernel import product_plan
from .methods import Groups, ordered_terms


def paired_product_plan(call: Call, machine: Machine) -> Plan | None:
    """A plan whose rows are the result's first axes, as far as one operand alone has them."""
    left, right, result = call.params["labels"]
    if left == right == result or suits_blas(call, machine):
        return None
    opening = next((x for x, n in zip(result, call.result.shape, strict=True) if n > 1), None)
    if opening is None or opening in left:
        return product_plan(call, _groups, (False, False))
    swapped = call._replace(operands=call.operands[::-1], params={"labels": (right, left, result)})
    plan = product_plan(swapped, _groups, (False, False))
    return lambda b, x, y: plan(b, y, x)


@functools.lru_cache(maxsize=4096)
def _grouped_axes(labels: PairLabels, units: tuple[bool, ...]) -> list[list[tuple[int, ...]]]:
    """For each label of each group, its axis in the operands and the result, or -1 for none.

    `units` marks the result's axes of extent 1, which are left out.
    """
    left, right, whole = labels
    result = [x for x, unit in zip(whole, units, strict=True) if not unit]
    rows = list(itertools.takewhile(lambda x: x not in right, result))
    columns = [x for x in result if x not in left] if rows else []
    # The left operand's later axes are a batch along which the right operand repeats.
    batch = [x for x in result[len(rows) :] if x not in columns]
    return [
        [tuple([term.index(x) if x in term else -1 for term in labels]) for x in group]
        for group in (rows, columns, batch, [x for x in left if x not in whole])
    ]


def _groups(call: Call, left: Sequence[int], right: Sequence[int], itemsize: int) -> Groups:
    (lhs, rhs), shape = call.operands, call.result.shape
    grouped = _grouped_axes(call.params["labels"], tuple([n == 1 for n in shape]))
    # Axis -1 has a stride of 0.
    left, right, result = (*left, 0), (*right, 0), (*compact_strides(shape, itemsize), 0)
    rows, columns, batch = [
        merged([Axis(shape[k], (left[i], right[j], result[k])) for i, j, k in group])
        for group in grouped[:-1]
    ]
    terms = [
        Axis(lhs.shape[i], (left[i], right[j], 0)) for i, j, _ in grouped[-1] if lhs.shape[i] > 1
    ]
    return Groups(
        rows, columns, batch, ordered_terms(terms, RIGHT if rhs.size > lhs.size else LEFT)
    )
