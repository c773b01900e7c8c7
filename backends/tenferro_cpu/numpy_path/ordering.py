"""Kernels that sort and search.

NumPy's SIMD sort is many times faster than its stable one, so these use it and restore
stability: by packing the position into the key, or by rewriting the tied values.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from tenferro_typed.backend import Kernel
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import ordering as p
from tenferro_typed.primitives import searching
from tenferro_typed.values import Array, quiet

from .planning import Maker, Table, around, widening

_Item = TypeVar("_Item")

# Up to this many elements, NumPy's stable sort costs less than the calls that avoid it.
_SMALL = 1024
# Lines are sorted in blocks of about this many elements, which stay in cache.
_BLOCK = 2**18


def _by_lines(call: Call, function: Callable[[Array], Array], threads: int) -> Kernel:
    """A kernel from a function of a row-major matrix, whose rows are the lines along the axis."""
    (shape, dtype), axis = call.result, call.params["axis"]
    before, length, after = around(call.operands[0].shape, axis)
    rows = max(_BLOCK // length, 1)
    inner, outer = min(rows, before), max(rows // before, 1)
    blocks = [
        np.s_[i : i + outer, j : j + inner]
        for i in range(0, after, outer)
        for j in range(0, before, inner)
    ]

    def kernel(x: Array) -> Array:
        result = np.empty((before, shape[axis], after), dtype.numpy, "F")
        source = x.reshape((before, length, after), order="F").transpose(2, 0, 1)
        target = result.transpose(2, 0, 1)

        def fill(block: tuple[slice, slice]) -> None:
            # Packed as it lies first: transposing at a large stride would thrash the cache.
            packed = source[block].copy("K") if before > 1 else source[block]
            lines = np.ascontiguousarray(packed).reshape(-1, length)
            target[block] = function(lines).reshape(target[block].shape)

        _for_each(fill, blocks, min(threads, len(blocks) // 2))
        return result.reshape(shape, order="F")

    return widening(call, kernel)


def _for_each(work: Callable[[_Item], None], items: list[_Item], threads: int) -> None:
    if threads < 2:
        for item in items:
            work(item)
        return
    from concurrent.futures import ThreadPoolExecutor

    # NumPy releases the GIL while it sorts.
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda item: quiet().run(work, item), items))


def _sorted(lines: Array, descending: bool) -> Array:
    result = np.sort(lines, kind="stable" if lines.itemsize == 1 else None)
    has_nan = lines.dtype.kind == "f" and np.isnan(result[:, -1]).any()
    if descending:
        result = result[:, ::-1]
    # Only zeros and NaNs tie while their bits differ. Masks list them line by line, in order.
    if lines.dtype.kind == "f" and (zeros := lines == 0).any():
        result[result == 0] = lines[zeros]
    if has_nan:
        result[np.isnan(result)] = lines[np.isnan(lines)]
    return result


def _keys(values: Array, descending: bool) -> Array:
    """New integers whose ascending order is the order wanted."""
    if values.dtype.kind != "f":
        return ~values if descending else values.copy()
    # Adding zero turns -0 into +0.
    keys: Array = (values + 0).view(f"i{values.itemsize}")
    greatest = np.iinfo(keys.dtype).max
    keys[np.isnan(values)] = greatest
    flips = keys >> 8 * keys.itemsize - 1
    flips &= greatest
    keys ^= flips
    return np.invert(keys, keys) if descending else keys


def _stable_order(keys: Array) -> Array:
    """The stable argsort of each row of an integer matrix."""
    if keys.size <= _SMALL or keys.itemsize == 1:
        return keys.argsort(kind="stable")
    length, least = keys.shape[1], keys.min()
    position_bits = (length - 1).bit_length()
    dropped = max((int(keys.max()) - int(least)).bit_length() + position_bits - 64, 0)
    packed: Array = np.subtract(keys, least, dtype=np.uint64, casting="unsafe")
    if dropped:
        packed >>= dropped
    packed <<= position_bits
    packed |= np.arange(length, dtype=np.uint64)
    packed.sort()
    if dropped:
        _order_ties(packed, keys, position_bits, dropped)
    packed &= (1 << position_bits) - 1
    return packed.view(np.int64)


def _order_ties(packed: Array, keys: Array, position_bits: int, dropped: int) -> None:
    """Sort each run of `packed` whose shortened keys tie, by the bits that were dropped."""
    length = keys.shape[1]
    follows: Array = np.zeros(keys.shape, np.bool_)
    np.less(packed[:, 1:] ^ packed[:, :-1], 1 << position_bits, follows[:, 1:])
    follows, flat = follows.ravel(), packed.ravel()
    slots = np.flatnonzero(follows | np.roll(follows, -1))
    tied = flat[slots]
    positions = (tied & (1 << position_bits) - 1).view(np.int64)
    rest = (keys[slots // length, positions] - keys.min()).astype(np.int64) & (1 << dropped) - 1
    ranks = np.cumsum(~follows[slots]) << dropped | rest
    if (ranks[1:] < ranks[:-1]).any():
        flat[slots] = tied[_stable_order(ranks[None])[0]]


def _leading(lines: Array, k: int, descending: bool) -> Array:
    """The first k of each line's order, found by sorting only the entries that pass a bound."""
    count, length = lines.shape
    groups = max(4 * k, length // 16)
    if lines.size <= _SMALL or 2 * groups > length:
        return _stable_order(_keys(lines, descending))[:, :k]
    # The k-th best of the groups' best entries is no better than the line's k-th best.
    grouped = lines[:, : length - length % groups].reshape(count, -1, groups)
    best = (np.maximum if descending else np.minimum).reduce(grouped, 1)
    place = groups - k if descending else k - 1
    best.partition(place)
    beaten = (np.less if descending else np.greater)(lines, best[:, place, None])
    candidates = np.flatnonzero(~beaten)
    line, position = np.divmod(candidates, length)
    order = _stable_order(_keys(lines.ravel()[candidates], descending)[None])[0]
    if count > 1:
        order = order[_stable_order(line[order][None])[0]]
    firsts = line.searchsorted(np.arange(count))
    leading: Array = position[order[firsts[:, None] + np.arange(k)]]
    return leading


def _sort(call: Call, threads: int) -> Kernel:
    descending = call.params["descending"]
    return _by_lines(call, lambda lines: _sorted(lines, descending), threads)


def _argsort(call: Call, threads: int) -> Kernel:
    descending = call.params["descending"]
    return _by_lines(call, lambda lines: _stable_order(_keys(lines, descending)), threads)


def _argtopk(call: Call, threads: int) -> Kernel:
    k, descending = call.params["k"], call.params["descending"]
    return _by_lines(call, lambda lines: _leading(lines, k, descending), threads)


def _position(find: Kernel) -> Maker:
    def make(call: Call) -> Kernel:
        shape, folded = call.result.shape, around(call.operands[0].shape, call.params["axis"])[::-1]
        return widening(call, lambda x: find(x.T.reshape(folded), 1).T.reshape(shape, order="F"))

    return make


def _searchsorted(call: Call) -> Kernel:
    shape, side = call.result.shape, call.params["side"]
    return widening(
        call, lambda x, values: x.searchsorted(values.ravel("F"), side).reshape(shape, order="F")
    )


def _isin(call: Call) -> Kernel:
    shape = call.result.shape
    return widening(
        call, lambda x, members: np.isin(x.ravel("F"), members).reshape(shape, order="F")
    )


THREADED_MAKERS = {p.sort: _sort, p.argsort: _argsort, p.argtopk: _argtopk}
MAKERS: Table = {
    searching.searchsorted: _searchsorted,
    searching.isin: _isin,
    p.argmax: _position(np.ndarray.argmax),
    p.argmin: _position(np.ndarray.argmin),
}
