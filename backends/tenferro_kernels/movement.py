"""Bodies that move elements: copies, gathers and scatters, and the check of indices."""

from __future__ import annotations

import functools
import operator

from tenferro_typed.dtypes import DType, int64, uint64
from tenferro_typed.primitives import elementwise as primitives

from .elementwise import lowered
from .expr import Expr, Source, argument, constant, load, select
from .lowering import itemsizes
from .nests import KernelBody, Store
from .values import loaded, raw_bits

COMBINERS = {
    "add": primitives.add,
    "mul": primitives.mul,
    "min": primitives.minimum,
    "max": primitives.maximum,
}


@functools.cache
def copy_body(itemsize: int) -> KernelBody:
    """Operands: source, target."""
    return KernelBody((itemsize, itemsize), (Store(1, raw_bits(0, itemsize)),))


def _index(operand: int, dtype: DType) -> Expr:
    index = load(Source(operand), dtype)
    return (index.at_most(2**63 - 1) if dtype is uint64 else index).convert(int64)


def displacement(indices: tuple[DType, ...]) -> tuple[Expr | None, list[Expr]]:
    """The offset that the clamped indices give, and whether each needed no clamping.

    Indices are operands 1 and up. Each has two arguments: its last start, and its axis's stride.
    """
    offsets, fits = [], []
    for number, dtype in enumerate(indices):
        index = _index(1 + number, dtype)
        start = index.at_least(0).at_most(argument(2 * number))
        offsets.append(start * argument(2 * number + 1))
        fits.append(start.eq(index))
    return functools.reduce(operator.add, offsets) if offsets else None, fits


@functools.lru_cache(maxsize=256)
def gather_body(itemsize: int, indices: tuple[DType, ...]) -> KernelBody:
    """Operands: source, indices, target."""
    store = Store(len(indices) + 1, raw_bits(0, itemsize, displacement(indices)[0]))
    return KernelBody((itemsize, *itemsizes(*indices), itemsize), (store,))


@functools.lru_cache(maxsize=256)
def scatter_body(dtype: DType, indices: tuple[DType, ...], combine: str) -> KernelBody:
    """Operands: updates, indices, target. A dropped update writes back what was there."""
    target, (offset, fits) = len(indices) + 1, displacement(indices)
    if combine == "set":
        old, new = raw_bits(target, dtype.itemsize, offset), raw_bits(0, dtype.itemsize)
    else:
        old = loaded(target, dtype, offset=offset)
        new = lowered(COMBINERS[combine], [old, loaded(0, dtype)], dtype, dtype, []) or ()
    if fits:
        inside = functools.reduce(operator.and_, fits)
        new = tuple(select(inside, *pair) for pair in zip(new, old, strict=True))
    return KernelBody(itemsizes(dtype, *indices, dtype), (Store(target, new, offset),))


@functools.cache
def wrap_body(dtype: DType) -> KernelBody:
    """Operands: indices, target. Argument 0 is the extent, which negative indices count from."""
    index, extent = _index(0, dtype), argument(0)
    wrapped = index + select(index < 0, extent, constant(0, int64))
    return KernelBody(
        itemsizes(dtype, int64), (Store(1, (wrapped,)),), fault=(wrapped < 0) | (wrapped >= extent)
    )
