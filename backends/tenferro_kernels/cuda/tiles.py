"""The kernel that permutes through shared memory, so that reads and writes are both consecutive."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..layout import Axis
from ..tiling import Tiling, tiling_of
from .grids import FULL_GRID, WARP
from .source import THREADS, Printed, printed

# Enough for 48 by 48, the most that cutting two axes into runs of about 32 can give.
_CAPACITY = 9 * THREADS
# A tile of 32 by 32 or less has a kernel of its own, which needs fewer registers.
_USUAL = 4 * THREADS
# A block copies several tiles with one reading of the tables.
_MOST_TILES = 16

_STATEMENTS = """\
  __shared__ {kind} tile[{padded}];
  __shared__ i64 origins[{most}][2];
  const u32 t = threadIdx.x, size = plan.size;
  const i64 first = blockIdx.x * plan.share;
  const u32 count = min(plan.share, plan.tiles - first);
  if (t < count) {{
    i64 n = first + t, from = 0, to = 0;
    for (i64 a = 0; a < plan.rank; ++a) {{
      const char* axis = tables + 8 * (3 * size + 5 * a);
      const i64 places = load<i64>(axis);
      const i64 index = min(n % places * load<i64>(axis + 8), load<i64>(axis + 16));
      from += index * load<i64>(axis + 24);
      to += index * load<i64>(axis + 32);
      n /= places;
    }}
    origins[t][0] = from;
    origins[t][1] = to;
  }}
  i64 reads[{items}], writes[{items}];
  u32 slots[{items}];
  #pragma unroll
  for (u32 u = 0, e = t; u < {items}; ++u, e += {threads}) if (e < size) {{
    reads[u] = load<i64>(tables + 8 * e);
    writes[u] = load<i64>(tables + 8 * (size + e));
    slots[u] = load<i64>(tables + 8 * (2 * size + e));
  }}
  __syncthreads();
  for (u32 n = 0; n < count; ++n) {{
    const char* from = source + origins[n][0];
    char* to = target + origins[n][1];
    {kind} held[{items}];
    #pragma unroll
    for (u32 u = 0, e = t; u < {items}; ++u, e += {threads})
      if (e < size) held[u] = load<{kind}>(from + reads[u]);
    // One spare slot in 33 puts a column of the tile in different banks.
    #pragma unroll
    for (u32 u = 0, e = t; u < {items}; ++u, e += {threads})
      if (e < size) tile[e + e / 32] = held[u];
    __syncthreads();
    #pragma unroll
    for (u32 u = 0, e = t; u < {items}; ++u, e += {threads})
      if (e < size) store(to + writes[u], tile[slots[u] + slots[u] / 32]);
    __syncthreads();
  }}"""


class TilePlan(NamedTuple):
    """A launch whose pointers are the source, the target and the tables."""

    code: Printed
    words: list[int]
    tables: NDArray[np.int64]
    blocks: int


@functools.cache
def _print_tiles(itemsize: int, capacity: int) -> Printed:
    statements = _STATEMENTS.format(
        kind="Pair<u64>" if itemsize == 16 else f"u{8 * itemsize}",
        padded=capacity * 33 // 32,
        most=_MOST_TILES,
        items=capacity // THREADS,
        threads=THREADS,
    )
    pointers = ["const char* source", "char* target", "const char* tables"]
    return printed("i64 size, tiles, share, rank;", pointers, statements)


def _size(tiling: Tiling) -> int:
    return tiling.source_run * len(tiling.source_offsets)


def tile_plan(axes: Sequence[Axis], itemsize: int) -> TilePlan | None:
    """The plan for merged axes of a source and a target, or `None` if no tile is worth a block."""
    tilings = filter(None, (tiling_of(axes, itemsize, length) for length in (WARP, 24, 16, 8)))
    tiling = next((tiling for tiling in tilings if _size(tiling) <= _CAPACITY), None)
    if tiling is None or _size(tiling) < THREADS // 2:
        return None
    runs = (np.arange(count) * itemsize for count in (tiling.source_run, len(tiling.run_offsets)))
    tables = [
        np.add.outer(tiling.source_offsets, next(runs)),
        np.add.outer(tiling.target_offsets, next(runs)),
        np.add.outer(tiling.buffer_offsets, tiling.run_offsets) // itemsize,
    ]
    # The last tile along an axis overlaps the one before, and writes the same values again.
    steps = [(-(-a.extent // step), step, a.extent - step, *a.strides) for a, step in tiling.steps]
    share = min(max(tiling.tasks // (2 * FULL_GRID), 1), _MOST_TILES)
    return TilePlan(
        _print_tiles(itemsize, _USUAL if _size(tiling) <= _USUAL else _CAPACITY),
        [_size(tiling), tiling.tasks, share, len(steps)],
        np.concatenate([*tables, np.array(steps, np.int64)], axis=None),
        -(-tiling.tasks // share),
    )
