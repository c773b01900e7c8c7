"""The positions of the first k elements of each contiguous row, in sorted order.

The best k so far are kept in order. Few elements of a long row beat the worst of them, so a vector
comparison passes over nearly all. The plan is the row's length and k, and a task is one row.
"""

from __future__ import annotations

from typing import Generic, NamedTuple

from tenferro_typed.dtypes import UNSIGNED, DType, Floating, int64

from ..expr import Expr, named
from ..layout import Field
from ..values import held_as, order_key, signed_like, widened
from .builder import Function, Integer, Variable, Word, kernel, module
from .vectors import Vectors

MAX_SELECTED = 32
"""The greatest k of a longer row. On a row that only improves, the time grows with it."""

MAX_SORTED = 256
"""The greatest k that is the whole row, which is then an insertion sort."""

LANES = 16
"""The shortest row that is longer than k."""


class SelectionHeader(NamedTuple, Generic[Field]):
    """The whole plan."""

    length: Field
    k: Field


def _rank(x: Expr, dtype: DType, descending: bool) -> Expr:
    """A signed integer that is greater for an element that comes earlier."""
    x = widened(x, dtype)
    if issubclass(dtype, Floating):
        # Adding zero turns -0 into +0, with which it ties.
        x = order_key(x + 0)
    elif dtype in UNSIGNED:
        x = (x ^ 1 << 8 * dtype.itemsize - 1).bitcast(signed_like(dtype))
    return x if descending else ~x


def print_selection(dtype: DType, descending: bool) -> str:
    """The module for an integer or float dtype."""
    f, begin, end = kernel()
    (length, k), _ = f.fields("%plan", SelectionHeader)
    best, held = f.stack(f"[{MAX_SORTED} x i64]"), held_as(dtype)[0]

    def ranks(vectors: Vectors, row: str, index: Word) -> Expr:
        address = f.moved(row, index * dtype.itemsize)
        loaded = f.value(f"load {vectors.kind(held)}, ptr {address}, align 1")
        return _rank(named(loaded, held), dtype, descending)

    def rank_at(row: str, index: Word) -> Word:
        one = Vectors(f, 1)
        return Word(f, one.lane(ranks(one, row, index).convert(int64)))

    with f.loop(begin, end) as number:
        row = f.moved(f.pointer_at("%data", 0), number * length * dtype.itemsize)
        positions = f.moved(f.pointer_at("%data", 1), number * k, "i64")
        with f.loop(0, k) as index:
            _insert(f, (best, positions), (rank_at(row, index), index), index)
        with f.loop(k, length, LANES) as first:
            # The last vector overlaps the one before, and the lanes seen already are shifted out.
            start, vectors = first.at_most(length - LANES), Vectors(f, LANES)
            found = ranks(vectors, row, start)
            worst = named(vectors.splat(f.word_at(best, k - 1), int64), int64).convert(found.dtype)
            mask = f.value(f"bitcast {vectors.typed(found > worst)} to i{LANES}")
            wide = f.word(f"zext i{LANES} {mask} to i64")
            bits = Variable(f, f.word(f"lshr i64 {wide}, {first - start}"))
            with f.repeat() as done:
                left = bits.get()
                f.jump_if(left.eq(0), done)
                index = first + Word(f, f.call("i64", "llvm.cttz.i64", ("i64", left), ("i1", 1)))
                bits.set(f.word(f"and i64 {left}, {left - 1}"))
                rank = rank_at(row, index)
                with f.when(rank > f.word_at(best, k - 1)):
                    _insert(f, (best, positions), (rank, index), k - 1)
    f.do("ret i64 0")
    return module(f)


def _insert(f: Function, lists: tuple[str, str], entry: tuple[Word, Word], last: Integer) -> None:
    """Put a rank and its position in their lists, behind any equal rank, over the slot `last`."""
    slot = Variable(f, last)
    with f.repeat() as done:
        here = slot.get()
        f.jump_if(here.eq(0), done)
        f.jump_if(f.value(f"icmp sge i64 {f.word_at(lists[0], here - 1)}, {entry[0]}"), done)
        for items in lists:
            f.do(f"store i64 {f.word_at(items, here - 1)}, ptr {f.moved(items, here, 'i64')}")
        slot.set(here - 1)
    for items, value in zip(lists, entry, strict=True):
        f.do(f"store i64 {value}, ptr {f.moved(items, slot.get(), 'i64')}")
