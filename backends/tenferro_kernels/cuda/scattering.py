"""A scatter with no atomics: sort the updates by target, then give each target to one thread.

The sort is stable, so updates combine in column-major order, as they do on the CPU.
"""

from __future__ import annotations

import functools
import operator

from tenferro_typed.dtypes import DType, compute_dtype, int64

from ..elementwise import lowered
from ..expr import select
from ..lowering import itemsizes
from ..movement import COMBINERS, displacement
from ..nests import KernelBody, Store
from ..values import held_as
from .rows import offset_of
from .scalars import Scalars, stored_type
from .source import THREADS, Printed, printed

_OPENING = f"""\
  const i64 n = (i64)blockIdx.x * {THREADS} + threadIdx.x;
  if (n >= plan.size) return;
  i64 at[3] = {{}};
  locate(n, plan.axes, far, at);
  i64 j = at[2];
  const i64 key = load<i64>(keys + 8 * j), count = plan.count;
  const auto has_key = [=](i64 k) {{
    return 0 <= k && k < count && load<i64>(keys + 8 * k) == key;
  }};
  char* place = target + key + at[1];
"""
_UPDATE = "updates + at[0] + load<i64>(sources + 8 * load<i64>(order + 8 * j))"


@functools.lru_cache(maxsize=256)
def routing_body(dtype: DType, indices: tuple[DType, ...]) -> KernelBody:
    """Operands: updates, indices, target, then each update's offset in the target and in its own.

    A dropped update has the offset -1 in the target.
    """
    target, (moved, fits) = len(indices) + 1, displacement(indices)
    key = offset_of(target)
    if moved is not None:
        key = select(functools.reduce(operator.and_, fits), key + moved, -1)
    stores = Store(target + 1, (key,)), Store(target + 2, (offset_of(0),))
    return KernelBody(itemsizes(dtype, *indices, dtype, int64, int64), stores)


@functools.cache
def print_combining(dtype: DType, combine: str) -> Printed:
    """Pointers: updates, target, sorted keys, their order, the updates' offsets, far axes.

    The plan's axes step through the updates and the target in bytes, and through the keys.
    """
    printer, kind, work = Scalars(), stored_type(*held_as(dtype)), compute_dtype(dtype)
    if combine == "set":
        printer.do(f"if (key >= 0 && !has_key(j + 1)) store(place, load<{kind}>({_UPDATE}));")
    else:
        printer.do("if (key < 0 || has_key(j - 1)) return;")
        total = printer.variables(printer.read_number("place", dtype))
        with printer.block("for (; has_key(j); ++j)"):
            operands = [total, printer.read_number(_UPDATE, dtype)]
            printer.assign(total, lowered(COMBINERS[combine], operands, work, work, []) or ())
        printer.write_number("place", total, dtype)
    inputs = [f"const char* {name}" for name in ("keys", "order", "sources", "far")]
    return printed(
        "i64 size, count; Axes<3> axes;",
        ["const char* updates", "char* target", *inputs],
        _OPENING + printer.text(),
    )
