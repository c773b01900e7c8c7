"""Loop nests: what a kernel does, with no extent in it and no target in mind.

A `KernelBody` says what happens at each element of a row. Printers run it as `passes` over the row:
one for each level of reduction, then one that stores. An elementwise op has no reduction.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Iterable
from typing import NamedTuple

from tenferro_typed.dtypes import DType, Floating, integer_range

from .expr import Expr, Fold, Source, constant, load, select, walk
from .functions.floats import bits

# A value with more operations than this is cheaper to store and reload than to compute twice.
_WORTH_KEEPING = 12

SHORT_ROW = 32
"""A shorter row gives no lane enough terms to compensate, nor enough stores to align."""


class Store(NamedTuple):
    """Write a value, or a pair, to an operand at the current position plus `offset` bytes."""

    operand: int
    parts: tuple[Expr, ...]
    offset: Expr | None = None

    def expressions(self) -> tuple[Expr, ...]:
        """Everything that the store evaluates."""
        return self.parts if self.offset is None else (*self.parts, self.offset)


class KernelBody(NamedTuple):
    """The work of a kernel. Operands are numbered with the outputs last."""

    itemsizes: tuple[int, ...]
    """The bytes in an element of each operand."""
    stores: tuple[Store, ...] = ()
    """Done at every element."""
    row_stores: tuple[Store, ...] = ()
    """Done once a row."""
    fault: Expr | None = None
    """True at an element whose operands have no result. The launch reports whether any was."""
    row_fault: Expr | None = None
    """The same for a row, whose result may be wrong. Only the CPU's printer checks it."""

    def nodes(self) -> list[Expr]:
        """Every expression, each after its arguments."""
        roots = _evaluated((*self.stores, *self.row_stores))
        return list(walk([*roots, *(x for x in (self.fault, self.row_fault) if x is not None)]))


class Access(enum.Enum):
    """How an operand's address moves from one lane to the next."""

    SAME = enum.auto()
    NEXT = enum.auto()
    STRIDED = enum.auto()


class Rows(NamedTuple):
    """A body applied to every row of a domain."""

    body: KernelBody
    access: tuple[Access, ...]
    across: bool = False
    """Whether neighbouring lanes hold neighbouring rows, rather than neighbours within a row."""
    serial: bool = False
    """Whether elements must be taken one at a time, in order."""
    registers: int = 4
    """The most vector registers worth keeping in flight.

    1 is only for rows of fewer than `SHORT_ROW` elements, with lanes along them.
    """
    reuse_output: bool = True
    """Whether the output stays in the cache, and so can hold what the last pass would recompute."""


class Tiles(NamedTuple):
    """A copy between layouts, a tile at a time."""

    itemsize: int
    streaming: bool = False
    squares: bool = False
    """Whether a tile is a matrix that is transposed in registers, rather than picked apart."""
    buffered: bool = True
    """Whether it passes through a buffer, which only a matrix can do without."""
    prefetching: bool = True
    """Whether it asks for lines early, which only slows a copy that stays near the core."""


class Pass(NamedTuple):
    """One trip along a row."""

    hoisted: tuple[Expr, ...]
    """Values that do not vary along the row, to compute before the trip."""
    reloaded: tuple[tuple[Expr, Expr], ...]
    """Values that an earlier pass stored, each with the load that gives it back."""
    folds: tuple[Expr, ...]
    """The `reduced` and `running` nodes that this pass advances."""
    stores: tuple[Store, ...]
    fault: Expr | None
    reads: tuple[tuple[int, Expr | None], ...]
    """The operands that the trip loads at every element, each with its offset."""
    size: int
    """The nodes that it evaluates at every element."""


def _evaluated(stores: Iterable[Store]) -> list[Expr]:
    return [x for store in stores for x in store.expressions()]


def passes(body: KernelBody, *, reuse_output: bool = True, spare: int | None = None) -> list[Pass]:
    """The trips along a row that a body needs, in order. `row_stores` come after them.

    What is kept for the last trip goes to the operand `spare`, by default the first output.
    """
    nodes = body.nodes()
    level: dict[Expr, int] = {}
    varying: set[Expr] = set()
    for node in nodes:
        level[node] = max((level[arg] for arg in node.args), default=0) + (node.op == "reduced")
        moves = node.op in ("position", "running") or (node.op == "load" and not node.value.fixed)
        if node.op != "reduced" and (moves or not varying.isdisjoint(node.args)):
            varying.add(node)

    def within(roots: Iterable[Expr], known: Iterable[Expr] = ()) -> list[Expr]:
        """The nodes that one element's work reaches, down to those computed beforehand."""
        found = dict.fromkeys(roots)
        inner = varying.difference(known)
        for node in reversed(nodes):
            if node in found and node in inner:
                found.update(dict.fromkeys(node.args))
        return [node for node in nodes if node in found]

    def trip(
        folds: list[Expr], stores: tuple[Store, ...], fault: Expr | None, kept: dict[Expr, Expr]
    ) -> Pass:
        roots = [*(arg for fold in folds for arg in fold.args), *_evaluated(stores)]
        used = within(roots if fault is None else [*roots, fault], kept)
        hoisted = tuple(x for x in used if x not in varying and x.op != "constant")
        scans = (x for x in used if x.op == "running")
        loads = (x for x in used if x.op == "load" and x in varying)
        reads = tuple(dict.fromkeys((x.value.operand, next(iter(x.args), None)) for x in loads))
        size = len(varying.intersection(used))
        return Pass(hoisted, tuple(kept.items()), (*folds, *scans), stores, fault, reads, size)

    depth = max(level.values(), default=0)
    reductions = [
        [x for x in nodes if x.op == "reduced" and level[x] == number + 1]
        for number in range(depth)
    ]
    keep: tuple[Store, ...] = ()
    kept: dict[Expr, Expr] = {}
    if reuse_output and reductions and body.stores and len((output := body.stores[0]).parts) == 1:
        # The output is free until the last pass, so it can hold what that pass would recompute.
        earlier = set(within(fold.args[0] for fold in reductions[-1])) & varying
        shared = [x for x in within(output.parts) if x in earlier]
        if len(shared) > _WORTH_KEEPING and shared[-1].dtype is output.parts[0].dtype:
            holder = output.operand if spare is None else spare
            keep = (Store(holder, (shared[-1],)),)
            kept = {shared[-1]: load(Source(holder), shared[-1].dtype)}
    trips = [trip(folds, keep if folds is reductions[-1] else (), None, {}) for folds in reductions]
    if body.stores or body.fault is not None:
        last = trip([], body.stores, body.fault, kept)
        # The row's fault shares its divisions with the other values of the row.
        extra = () if body.row_fault is None else (body.row_fault,)
        trips.append(last._replace(hoisted=(*last.hoisted, *extra)))
    return trips


def identity(fold: Fold, dtype: DType) -> Expr:
    """The value that a fold starts from."""
    if fold == "min" and issubclass(dtype, Floating):
        return constant(math.inf, dtype)
    if fold in ("min", "max"):
        return constant(integer_range(dtype)[fold == "min"], dtype)
    return constant({"add": 0, "or": 0, "mul": 1, "and": -1}[fold], dtype)


def combine(fold: Fold, x: Expr, y: Expr) -> Expr:
    """One step of a fold."""
    if fold == "min" and issubclass(x.dtype, Floating):
        # The two differ only for zeros and NaN, and their joined bits are then -0 or a NaN.
        return (bits(x.at_most(y)) | bits(y.at_most(x))).bitcast(x.dtype)
    if fold in ("min", "max"):
        return x.at_most(y) if fold == "min" else x.at_least(y)
    return Expr(fold, x.dtype, x, y)


def is_compensated(node: Expr) -> bool:
    """Whether a `reduced` or `running` node carries its rounding error along."""
    if node.op == "running":
        return bool(node.value[1])
    return node.value == "add" and issubclass(node.dtype, Floating)


def add_exactly(total: Expr, error: Expr, term: Expr) -> tuple[Expr, Expr]:
    """The next total, and the error with that addition's rounding in it (Knuth's TwoSum)."""
    after = total + term
    taken = after - total
    return after, error + ((total - (after - taken)) + (term - taken))


def corrected(total: Expr, error: Expr) -> Expr:
    """A compensated sum's value. Past an infinity the error is NaN, and the total stands."""
    return select(error.eq(error), total + error, total)
