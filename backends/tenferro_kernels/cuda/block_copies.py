"""`block_copy` with no atomics: a thread for each element that is written adds up its terms.

Entries with the same target make a *group*. The groups' elements are numbered end to end, so that
blocks of any sizes fill the grid evenly, and a thread finds its group by bisection. It then visits
the group's entries in the table's order, and each position on their axes of target stride 0.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from tenferro_typed.dtypes import DType
from tenferro_typed.primitives.blocks import CopyTable, Integers

from .numbers import number_declarations
from .source import THREADS, Printed, divisor_words, printed

_PLAN = "i64 size, rank, groups_at, entries_at;"
_OPENING = f"""\
  struct Group {{ i64 start, entry; }};
  struct Entry {{ i64 size, source, target; double coefficient; }};
  const i64 n = (i64)blockIdx.x * {THREADS} + threadIdx.x;
  if (n >= plan.size) return;
  const auto group_at = [=](i64 g) {{ return load<Group>(table + plan.groups_at + 16 * g); }};
  i64 low = load<i64>(table + 8ll * blockIdx.x), high = load<i64>(table + 8ll * blockIdx.x + 8);
  while (low < high) {{
    const i64 middle = (low + high + 1) / 2;
    if (group_at(middle).start <= n) low = middle; else high = middle - 1;
  }}
  const Group group = group_at(low);
  const auto entry_at = [=](i64 e) {{
    return table + plan.entries_at + e * (sizeof(Entry) + plan.rank * sizeof(Axis<2>));
  }};
  i64 at[2];
  const auto find = [&](i64 e, i64 position) {{
    const Entry entry = load<Entry>(entry_at(e));
    at[0] = entry.source, at[1] = entry.target;
    for (const char* axis = entry_at(e) + sizeof(Entry); position; axis += sizeof(Axis<2>))
      position = advance(position, load<Axis<2>>(axis), at);
  }};
"""
_COPYING = """\
  const Group next = group_at(low + 1);
  const i64 size = next.start - group.start;
  Number total;
  for (int p = 0; p < PARTS; ++p) total.part[p] = -0.0;
  for (i64 e = group.entry; e < next.entry; ++e) {
    const Entry entry = load<Entry>(entry_at(e));
    for (i64 position = n - group.start; position < entry.size; position += size) {
      find(e, position);
      const Number x = read(source, at[0]);
      for (int p = 0; p < PARTS; ++p) total.part[p] += (Real)entry.coefficient * x.part[p];
    }
  }
  write(target, at[1], total);"""

CLAIM = printed(
    _PLAN,
    ["const char* table", "char* owners", "char* flag"],
    _OPENING
    + """\
  find(group.entry, n - group.start);
  if (!flag) store(owners + 8 * at[1], n);
  else if (load<i64>(owners + 8 * at[1]) != n) store(flag, 1u);""",
)
"""With no flag, a thread writes its number at its target. With one, it reports finding another's.

So two launches tell whether two threads share a target, whichever of them won.
"""


@functools.cache
def print_copies(dtype: DType) -> Printed:
    """Pointers: the table, the source and the target."""
    pointers = ["const char* table", "const char* source", "char* target"]
    return printed(_PLAN, pointers, number_declarations(dtype) + _OPENING + _COPYING)


class CopyPlan(NamedTuple):
    """A launch of `print_copies` or of `CLAIM`."""

    words: list[int]
    table: Integers
    """The group at the start of each block of threads, then the groups, then the entries."""
    blocks: int


def copy_plan(table: CopyTable) -> CopyPlan:
    """The plan for a table that has entries."""
    source, target = table.source, table.target
    is_summed = (target.strides == 0) | (table.extents == 1)
    # Neighbouring threads write neighbouring elements, and the axes that are summed come last.
    axes = np.lexsort((target.strides, is_summed), axis=0)
    extents, source_strides, target_strides, is_summed = (
        np.take_along_axis(x, axes, 0)
        for x in (table.extents, source.strides, target.strides, is_summed)
    )
    written = np.where(is_summed, 1, extents)
    keys = np.vstack([written, np.where(is_summed, 0, target_strides), target.offsets])
    order = np.lexsort(keys)
    firsts = np.flatnonzero(np.append(True, np.diff(keys[:, order]).any(0)))
    starts = np.append(0, written.prod(0)[order[firsts]].cumsum())
    groups = np.column_stack([starts, np.append(firsts, len(order))])

    size = int(starts[-1])
    blocks = -(-size // THREADS)
    bounds = np.searchsorted(starts[:-1], THREADS * np.arange(blocks + 1), "right") - 1

    distinct, places = np.unique(extents.T.ravel(), return_inverse=True)
    divisors = np.array([divisor_words(extent) for extent in distinct.tolist()], np.int64)[places]
    steps = np.column_stack([divisors, source_strides.T.ravel(), target_strides.T.ravel()])
    weights = np.ones(len(order)) if table.coefficients is None else table.coefficients
    heads = extents.prod(0), source.offsets, target.offsets, weights.astype(float).view(np.int64)
    entries = np.column_stack([*heads, steps.reshape(len(order), -1)])[order]

    words = [size, len(extents), 8 * bounds.size, 8 * (bounds.size + groups.size)]
    return CopyPlan(words, np.concatenate([bounds, groups, entries], axis=None), blocks)
