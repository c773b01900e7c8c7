"""`grouped_matmul` as one grid, in which each block of threads does a piece of one product.

A large product is cut into square tiles, whose factors pass through shared memory a panel at a
time. A small or thin one would leave most of a tile empty, and is done as dot products: each
element has as many *lanes* as its length repays, and their sums meet in a fixed order.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from tenferro_typed.dtypes import Complex, DType, float64, real_dtype
from tenferro_typed.primitives.blocks import Integers, MatrixBlocks, ProductTable

from .numbers import number_declarations
from .source import THREADS, Printed, printed

_TILE, _PANEL = 64, 16
_SHORT_SIDE = 8
# The terms that repay a lane's cost of merging its sum.
_SHARE = 32

# Each of the 16 by 16 threads of a tile holds 4 by 4 of its elements, 16 apart.
_STATEMENTS = f"""\
  constexpr u32 THREADS = {THREADS}, TILE = {_TILE}, PANEL = {_PANEL};
  struct Factor {{ i64 offset, free, free_step, summed_step; }};
  struct Product {{ Factor factor[2]; i64 k, result, lanes, first_block; }};
  // The spare column puts a row that is written along the panel in different banks.
  __shared__ Number panels[2][PANEL][TILE + 1];
  __shared__ u64 shared[THREADS];
  const i64 e = load<i64>(table + 8ll * blockIdx.x);
  const Product product = load<Product>(table + plan.products_at + e * sizeof(Product));
  const i64 m = product.factor[0].free, n = product.factor[1].free, k = product.k;
  const i64 piece = blockIdx.x - product.first_block;
  const u32 t = threadIdx.x;
  const auto element = [&](int side, i64 free, i64 summed) {{
    const Factor& f = product.factor[side];
    if (free >= f.free || summed >= k) return Number{{}};
    Number x = read(side ? b : a, f.offset + free * f.free_step + summed * f.summed_step);
    if (PARTS == 2 && plan.conj[side]) x.part[PARTS - 1] = -x.part[PARTS - 1];
    return x;
  }};

  if (product.lanes) {{
    const u32 lanes = product.lanes, width = THREADS / lanes;
    const i64 index = piece * width + t % width, j = index / m, i = index - j * m;
    Number total = {{}};
    for (i64 l = t / width; l < k; l += lanes)
      add_product(total, element(0, i, l), element(1, j, l));
    for (u32 bit = width; bit < THREADS; bit *= 2)
      for (int p = 0; p < PARTS; ++p) total.part[p] += exchange(total.part[p], bit, shared);
    if (t < width && j < n) write(c, product.result + index, total);
    return;
  }}

  const i64 down = (m + TILE - 1) / TILE, corner[2] = {{piece % down * TILE, piece / down * TILE}};
  Number held[8], totals[4][4] = {{}};
  // A thread fetches four elements of each panel, and its neighbours along the contiguous axis.
  struct Place {{ u32 side, free, summed; }};
  const auto place = [&](u32 u) {{
    const u32 side = u / 4, q = t + u % 4 * THREADS;
    const bool along = product.factor[side].summed_step == 1;
    return Place{{side, along ? q / PANEL : q % TILE, along ? q % PANEL : q / TILE}};
  }};
  const auto fetch = [&](i64 start) {{
    #pragma unroll
    for (u32 u = 0; u < 8; ++u) {{
      const Place at = place(u);
      held[u] = element(at.side, corner[at.side] + at.free, start + at.summed);
    }}
  }};
  fetch(0);
  for (i64 start = 0; start < k; start += PANEL) {{
    #pragma unroll
    for (u32 u = 0; u < 8; ++u) {{
      const Place at = place(u);
      panels[at.side][at.summed][at.free] = held[u];
    }}
    __syncthreads();
    // The next panel is on its way while this one is multiplied.
    fetch(start + PANEL);
    #pragma unroll
    for (u32 l = 0; l < PANEL; ++l) {{
      #pragma unroll
      for (u32 v = 0; v < 16; ++v) {{
        const Number x = panels[0][l][t % 16 + v % 4 * 16], y = panels[1][l][t / 16 + v / 4 * 16];
        add_product(totals[v / 4][v % 4], x, y);
      }}
    }}
    __syncthreads();
  }}
  #pragma unroll
  for (u32 v = 0; v < 16; ++v) {{
    const i64 i = corner[0] + t % 16 + v % 4 * 16, j = corner[1] + t / 16 + v / 4 * 16;
    if (i < m && j < n) write(c, product.result + i + j * m, totals[v / 4][v % 4]);
  }}"""


def _add_product(dtype: DType) -> str:
    fma = "fma" if real_dtype(dtype) is float64 else "fmaf"
    # For each term: its part of the total, its sign, and the parts of its factors.
    terms = [(0, "", 0, 0), (0, "-", 1, 1), (1, "", 0, 1), (1, "", 1, 0)]
    steps = "".join(
        f"    z.part[{p}] = {fma}({sign}x.part[{i}], y.part[{j}], z.part[{p}]);\n"
        for p, sign, i, j in (terms if issubclass(dtype, Complex) else terms[:1])
    )
    return f"  const auto add_product = [](Number& z, Number x, Number y) {{\n{steps}  }};\n"


@functools.cache
def print_products(dtype: DType) -> Printed:
    """Pointers: the table, the two factors in the plan's order, and the result."""
    pointers = ["const char* table", "const char* a", "const char* b", "char* c"]
    statements = number_declarations(dtype) + _add_product(dtype) + _STATEMENTS
    return printed("i64 products_at, conj[2];", pointers, statements)


class ProductPlan(NamedTuple):
    """A launch of `print_products`."""

    words: list[int]
    table: Integers
    """The product of each block of threads, then the products."""
    blocks: int
    swaps_factors: bool
    """Whether it computes Cᵀ = Bᵀ Aᵀ, so that it writes in column-major order."""


def product_plan(table: ProductTable, conj: tuple[bool, bool]) -> ProductPlan:
    """The plan for a table that has entries."""
    m, n, k = table.m, table.n, table.k

    def factor(blocks: MatrixBlocks, free: Integers, is_free_first: bool) -> list[Integers]:
        ones = np.ones_like(k)
        return [blocks.offsets, free, *((ones, free) if is_free_first else (k, ones))]

    left = factor(table.left, m, not table.left.is_transposed)
    right = factor(table.right, n, table.right.is_transposed)
    if swaps := table.result.is_transposed:
        left, right, conj = right, left, (conj[1], conj[0])

    lanes = 1 << np.log2(np.clip(k // _SHARE, 1, THREADS)).astype(np.int64)
    is_tiled = (np.minimum.reduce([m, n, k]) > _SHORT_SIDE) & (4 * m * n > _TILE**2)
    pieces = np.where(is_tiled, -(-m // _TILE) * -(-n // _TILE), -(-m * n * lanes // THREADS))
    owners = np.repeat(np.arange(len(k)), pieces)
    rest = k, table.result.offsets, np.where(is_tiled, 0, lanes), pieces.cumsum() - pieces
    words = np.concatenate([owners, np.column_stack([*left, *right, *rest])], axis=None)
    return ProductPlan([8 * len(owners), *conj], words, len(owners), swaps)
