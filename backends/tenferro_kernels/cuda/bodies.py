"""Bodies of work that the CPU leaves to NumPy."""

from __future__ import annotations

import functools

from tenferro_typed.dtypes import Complex, DType, bool_, complex64, float64, int64, real_dtype

from ..expr import argument, position, reduced, running, select
from ..functions.complex_arithmetic import product
from ..lowering import itemsizes
from ..nests import KernelBody, Store
from ..values import loaded, narrowed, widened
from .folds import complex_products

TWO_WORDS = KernelBody((16,), (Store(0, (argument(0), argument(1))),))
"""Writes its two arguments, which puts a scalar on the device with no copy to wait for."""


@functools.cache
def true_positions_body() -> KernelBody:
    """Operands: a mask, and a fixed place for the list of its true positions.

    Argument 0 is the list's length. False positions are written to a spare slot after it.
    """
    (is_true,), spare = loaded(0, bool_), argument(0)
    slot = select(is_true, (running("add", is_true.convert(int64)) - 1).at_most(spare), spare)
    return KernelBody(itemsizes(bool_, int64), (Store(1, (position(),), slot * int64.itemsize),))


@functools.cache
def complex_product_body(dtype: DType, *, scan: bool) -> KernelBody:
    """Operands: factors, products."""
    factors = loaded(0, dtype)
    if scan and dtype is complex64:
        factors = tuple(part.convert(float64) for part in factors)
    products = complex_products(factors, running=scan)
    stores = (Store(1, tuple(part.convert(real_dtype(dtype)) for part in products)),)
    sizes = itemsizes(dtype, dtype)
    return KernelBody(sizes, stores) if scan else KernelBody(sizes, row_stores=stores)


@functools.cache
def dot_body(dtype: DType, conj: tuple[bool, bool]) -> KernelBody:
    """Operands: two rows, and the sum of their products."""
    x, y = (tuple(widened(part, dtype) for part in loaded(n, dtype)) for n in (0, 1))
    if issubclass(dtype, Complex):
        terms = product((x[0], -x[1]) if conj[0] else x, (y[0], -y[1]) if conj[1] else y)
    else:
        terms = (x[0] * y[0],)
    store = Store(2, tuple(narrowed(reduced("add", term), dtype) for term in terms))
    return KernelBody(itemsizes(dtype, dtype, dtype), row_stores=(store,))
