"""A stable merge sort of rows of int64 keys, and the kernel that makes keys.

An element's place in two merged runs is its place in its own, plus the number of the other run's
keys that go before it. Each thread finds that for one element, by bisection.
"""

from __future__ import annotations

import functools

from tenferro_typed.dtypes import DType, Floating, int64, uint64

from ..lowering import itemsizes
from ..nests import KernelBody, Store
from ..values import loaded, order_key, widened
from .source import THREADS, printed

RUN = 1024
"""The most keys that one block sorts in shared memory."""

# Among equal keys, those of the left run go first.
_BISECTION = """\
    while (low < high) {{
      const auto middle = (low + high) / 2;
      const i64 other = {other};
      if (other < key || (is_right && other == key)) low = middle + 1;
      else high = middle;
    }}"""

SORT_RUNS = printed(
    "i64 length, rows, width; Divisor runs;",
    ["const char* keys", "char* sorted", "char* order"],
    f"""\
  __shared__ i64 tile[{RUN}];
  const u32 width = plan.width, within = threadIdx.x & (width - 1);
  const i64 run = (i64)blockIdx.x * ({RUN} / width) + threadIdx.x / width;
  const i64 row = quotient(run, plan.runs), start = (run - row * plan.runs.value) * width;
  const i64 position = start + within, origin = row * plan.length;
  const bool live = row < plan.rows && position < plan.length;
  // Padding is last to begin with and has the greatest key, so it stays last.
  const i64 key = live ? load<i64>(keys + 8 * (origin + position)) : 0x7fffffffffffffffll;
  u32 place = threadIdx.x;
  for (u32 span = 1; span < width; span *= 2) {{
    tile[place] = key;
    __syncthreads();
    const bool is_right = place & span;
    const u32 beside = (place ^ span) & ~(span - 1);
    u32 low = 0, high = span;
{_BISECTION.format(other="tile[beside + middle]")}
    place = (place & ~span) + low;
    __syncthreads();
  }}
  if (live) {{
    const i64 to = 8 * (origin + start + (place & (width - 1)));
    store(sorted + to, key);
    store(order + to, position);
  }}""",
    RUN,
)
"""Sorts each run of `width` keys, a power of two, and notes where in its row each came from."""

MERGE_RUNS = printed(
    "i64 size, span; Divisor length;",
    ["const char* keys", "const char* positions", "char* sorted", "char* order"],
    f"""\
  const i64 n = (i64)blockIdx.x * {THREADS} + threadIdx.x, span = plan.span;
  if (n < plan.size) {{
    const i64 origin = quotient(n, plan.length) * plan.length.value, place = n - origin;
    const i64 key = load<i64>(keys + 8 * n), beside = (place ^ span) & ~(span - 1);
    const bool is_right = place & span;
    i64 low = 0, high = min(span, plan.length.value - beside);
{_BISECTION.format(other="load<i64>(keys + 8 * (origin + beside + middle))")}
    const i64 to = 8 * (origin + (place & ~span) + low);
    store(sorted + to, key);
    store(order + to, load<i64>(positions + 8 * n));
  }}""",
)
"""Merges neighbouring sorted runs of `span` keys."""


@functools.cache
def key_body(dtype: DType, descending: bool) -> KernelBody:
    """Operands: values, keys. The keys ascend in the order wanted, and both zeros share one."""
    x = widened(loaded(0, dtype)[0], dtype)
    if issubclass(dtype, Floating):
        x = order_key(x + 0)
    key = (x ^ 2**63 if dtype is uint64 else x).convert(int64)
    return KernelBody(itemsizes(dtype, int64), (Store(1, (~key if descending else key,)),))
