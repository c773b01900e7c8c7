"""Small kernels around the libraries' solvers, which spare the host a wait."""

from __future__ import annotations

from .source import THREADS, printed

# Each thread follows one row back through the swaps, so no thread waits for another.
SOURCE_ROWS = printed(
    "i64 size, swaps; Divisor rows;",
    ["const char* swaps", "char* sources"],
    f"""\
  const i64 n = (i64)blockIdx.x * {THREADS} + threadIdx.x;
  if (n >= plan.size) return;
  const i64 matrix = quotient(n, plan.rows);
  i64 row = n - matrix * plan.rows.value;
  for (i64 step = plan.swaps; step--;) {{
    const i64 other = load<i32>(swaps + 4 * (matrix * plan.swaps + step)) - 1;
    row = row == step ? other : row == other ? step : row;
  }}
  store(sources + 8 * n, row);""",
)
"""For each row of each swapped matrix, the row of the original that it holds."""

ADDRESSES = printed(
    "i64 count, first, step;",
    ["char* table"],
    f"""\
  const i64 n = (i64)blockIdx.x * {THREADS} + threadIdx.x;
  if (n < plan.count) store(table + 8 * n, plan.first + n * plan.step);""",
)
"""The address of each matrix of a stack, as the batched routines take them."""
