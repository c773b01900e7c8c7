"""A `Rows` nest as an LLVM kernel. `RowLayout.words` gives the plan that it reads."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from tenferro_typed.dtypes import DType, bool_, uint8

from ..expr import Expr, Fold, constant, named, rarely, select
from ..layout import MAX_BLOCK, RowsHeader
from ..nests import (
    Access,
    Pass,
    Rows,
    add_exactly,
    combine,
    corrected,
    identity,
    is_compensated,
    passes,
)
from .builder import LINE, Function, Integer, Variable, Word, kernel, module
from .groups import Group, Setting
from .target import Target
from .vectors import Vectors, element

# Terms that a lane adds plainly before their sum joins the compensated total.
_PLAIN_TERMS = 16
# A pass of more nodes than this hides the cost of masking every vector.
_BARE = 16
# A shorter run of bytes has too few whole lines to pay for finding them.
_STREAMED_RUN = 512
_LONG_FORMULA = range(40, 160)
_ROWS_AHEAD, _ELEMENTS_AHEAD, _BYTES_AHEAD = 2, 128, 2048
# The lines in flight that hide the wait for main memory, shared among the operands.
_BYTES_IN_FLIGHT = 8192
# A row of up to this many bytes stays in the cache between its passes, beside the next.
_CACHED_BYTES = 1 << 16


def _lane_counts(nest: Rows, target: Target) -> tuple[int, int]:
    """The lanes of a whole vector and of a masked one.

    A vector is several registers of the widest value, so that chains of dependent work overlap.
    """
    if nest.serial:
        return 1, 1
    nodes = nest.body.nodes()
    register = target.vector_bytes // max(4, *(node.dtype.itemsize for node in nodes))
    if not target.cheap_masks:
        # A larger body would spill from four registers, and take twice as long to compile.
        most = 4 if len(nodes) < _LONG_FORMULA.stop else 2
        return min(nest.registers, most) * register, register
    # Four such wide chains pay only in one long formula.
    long_formula = len(nodes) in _LONG_FORMULA and all(x.op != "reduced" for x in nodes)
    lanes = (4 if long_formula else 2) * register
    return lanes, lanes


def print_rows(nest: Rows, target: Target) -> str:
    """The module for a nest. A task is one segment of a row, or of a block of rows if `across`."""
    f, begin, end = kernel()
    body, count = nest.body, len(nest.access)
    arguments = max((x.value + 1 for x in body.nodes() if x.op == "argument"), default=0)
    header, rest = f.fields("%plan", RowsHeader)
    row_length, segment_length, width, block, axis_count, streaming = header
    words = (f.word_at(rest, index) for index in range(2 * count + arguments))
    along_row, along_lanes = ([next(words) for _ in range(count)] for _ in range(2))
    known = {Access.SAME: [0] * count, Access.NEXT: body.itemsizes}
    lane_strides = [known.get(access, along_lanes)[n] for n, access in enumerate(nest.access)]
    row_strides = along_row if nest.across else lane_strides
    lanes, edge = _lane_counts(nest, target)
    trips, spare = passes(body, reuse_output=nest.reuse_output), None
    if trips and trips[-1].reloaded and _has_spare_row(nest):
        # Values kept in the output would draw it into the cache. A spare row lets it stream past.
        output, trips = body.stores[0].operand, passes(body, spare=count)
        streaming = f.select(row_length * body.itemsizes[output] > _CACHED_BYTES, 0, streaming)
        spare = f.stack(f"[{_CACHED_BYTES} x i8]")
        nest = nest._replace(access=(*nest.access, Access.NEXT))
        lane_strides.append(body.itemsizes[output])
    setting = Setting(
        f, nest, lanes, edge, lane_strides, [*words], row_length, streaming, target.cheap_masks
    )
    axes = f.moved(rest, 2 * count + arguments, "i64")
    first_extent, *first_strides = (f.word_at(axes, index) for index in range(1 + count))
    ahead = _distances(f, nest, segment_length, row_strides, first_strides)
    bases = [f.pointer_at("%data", operand) for operand in range(count)]
    fault, task = Variable(f, 0), Variable(f, begin)
    with f.repeat() as done:
        now = task.get()
        f.jump_if(now.eq(end), done)
        # Dividing is slow, so it happens only when the first axis wraps.
        first = now % first_extent
        offsets, segment = _locate(f, axes, axis_count, now // first_extent, count)
        start = segment * segment_length
        length = (row_length - start).at_most(segment_length)
        run = (first_extent - first).at_most(end - now)
        with f.loop(first, first + run) as index:
            addresses = [
                f.moved(base, offset + index * stride)
                for base, offset, stride in zip(bases, offsets, first_strides, strict=True)
            ]
            if spare is not None:
                kept = f"select i1 {streaming > 0}, ptr {spare}, ptr {addresses[output]}"
                addresses.append(f.value(kept))
            rows = (width - index * block).at_most(block) if nest.across else None
            _Row(setting, addresses, row_strides, start, length, rows, fault).print(trips, ahead)
        task.set(now + run)
    with f.when(streaming > 0):
        f.do(target.fence)
    f.do(f"ret i64 {fault.get()}")
    return module(f)


def _has_spare_row(nest: Rows) -> bool:
    is_contiguous = nest.access[nest.body.stores[0].operand] is Access.NEXT
    return is_contiguous and nest.registers > 1 and not (nest.across or nest.serial)


class _Distances(NamedTuple):
    """How many bytes ahead each operand is prefetched."""

    usual: Sequence[Integer]
    next_row: Sequence[Integer]


def _distances(
    f: Function, nest: Rows, length: Word, along_row: Sequence[Integer], to_next: Sequence[Word]
) -> _Distances:
    if nest.across:
        later = [stride * _ROWS_AHEAD for stride in along_row]
        return _Distances(later, later)
    size = length * max(nest.body.itemsizes)
    # Rows may lie far apart, and then what follows a short one in memory is of no use.
    rows = f.word(f"udiv i64 {_BYTES_AHEAD}, {size.at_least(1)}") + 1
    nearby = [f.select(size > _BYTES_AHEAD, _BYTES_AHEAD, step * rows) for step in to_next]
    moving = nest.access.count(Access.NEXT)
    far, usual = max(_BYTES_IN_FLIGHT // max(moving, 1) // LINE * LINE, _BYTES_AHEAD), []
    for near, step, itemsize in zip(nearby, to_next, nest.body.itemsizes, strict=True):
        run = f.select(step.eq(length * itemsize), _CACHED_BYTES, size)
        usual.append(f.select(run < _CACHED_BYTES, near, far))
    return _Distances(
        usual,
        [f.select(size > _CACHED_BYTES, _BYTES_AHEAD, step) for step in to_next],
    )


def _locate(
    f: Function, axes: str, axis_count: Word, rest: Word, count: int
) -> tuple[list[Word], Word]:
    """Each operand's offset along all axes but the first, and the index along the last."""
    offsets = [Variable(f, 0) for _ in range(count)]
    remaining, index = Variable(f, rest), Variable(f, 0)
    with f.loop(1, axis_count) as number:
        axis = f.moved(axes, number * (1 + count), "i64")
        extent = f.word_at(axis, 0)
        index.set(remaining.get() % extent)
        remaining.set(remaining.get() // extent)
        for operand, offset in enumerate(offsets):
            offset.set(offset.get() + index.get() * f.word_at(axis, 1 + operand))
    return [offset.get() for offset in offsets], index.get()


class _Cell:
    """A value that lasts between groups: a register along a row, or an array across rows."""

    def __init__(self, row: _Row, dtype: DType, lanes: int = 0) -> None:
        self.dtype = dtype
        self._row = row
        self._stored = uint8 if dtype is bool_ else dtype
        size = (lanes or row.setting.lanes) if row.rows is None else MAX_BLOCK + row.setting.lanes
        shape = "<{} x {}>" if row.rows is None else "[{} x {}]"
        self._address = row.f.stack(shape.format(size, element(self._stored)))

    def _here(self) -> str:
        return self._row.f.moved(self._address, self._row.lane, element(self._stored))

    def get(self, group: Group) -> Expr:
        value = group.function.value(
            f"load {group.kind(self._stored)}, ptr {self._here()}, align 1"
        )
        return named(value, self._stored).convert(self.dtype)

    def set(self, group: Group, value: Expr) -> None:
        stored = group.typed(value.convert(self._stored))
        # LLVM would turn a minimum in memory into a masked store, which AMD's cores do slowly.
        kind = "store" if self._row.rows is None else "store volatile"
        group.function.do(f"{kind} {stored}, ptr {self._here()}, align 1")


class _Row:
    """The passes of one task: along one row, or across a block of `rows` rows."""

    def __init__(
        self,
        setting: Setting,
        addresses: Sequence[str],
        strides: Sequence[Integer],
        start: Word,
        length: Word,
        rows: Word | None,
        fault: Variable,
    ) -> None:
        self.setting, self.f = setting, setting.function
        self.addresses, self.strides = addresses, strides
        self.start, self.length, self.rows, self.fault = start, length, rows, fault
        self.lane: Integer = 0
        self.all_masked = False
        self.saved: dict[Expr, _Cell] = {}

    def print(self, trips: Sequence[Pass], ahead: _Distances) -> None:
        nest, body = self.setting.nest, self.setting.nest.body
        kept_in = {again.value.operand for trip in trips for _, again in trip.reloaded}
        may_stream = not nest.serial and kept_in.isdisjoint(x.operand for x in body.stores)
        # The first pass that stores takes longest, and fetches what the next row will begin with.
        longest = next((trip for trip in trips[1:] if trip.stores), None)
        for trip in trips:
            # Masking every vector prints a pass once, which halves the time to compile it. But in a
            # short pass that is not waiting for memory, the mask would be a good part of the work.
            hides_masks = trip.size > _BARE or (len(trips) == 1 and bool(trip.stores))
            self.all_masked = self.setting.cheap_masks and hides_masks
            distances = ahead.next_row if trip is longest else ahead.usual
            self._pass(trip, may_stream and trip is trips[-1], distances)
        self.all_masked = self.setting.cheap_masks
        if not body.row_stores and body.row_fault is None:
            return
        if self.rows is None:
            self._finish(self._group(None, None))
        else:
            self._across(None, self._finish)

    def _finish(self, group: Group) -> None:
        """What is done once a row."""
        body = self.setting.nest.body
        if self.rows is None:
            for store in body.row_stores:
                group.store_first(store)
        elif body.row_stores:
            group.store(*body.row_stores)
        if body.row_fault is not None:
            self._report(group, body.row_fault)

    def _report(self, group: Group, fault: Expr) -> None:
        found = group.any(fault if group.mask is None else fault & group.mask)
        self.fault.set(self.fault.get() | self.f.word(f"zext i1 {found} to i64"))

    def _pass(self, trip: Pass, may_stream: bool, ahead: Sequence[Integer]) -> None:
        nest = self.setting.nest
        sums = {
            x: [_Cell(self, x.dtype, self.setting.edge_lanes) for _ in ("total", "error")]
            for x in trip.folds
            if is_compensated(x) and (nest.serial or nest.registers > 1)
        }
        partials = {x: _Cell(self, x.dtype) for x in trip.folds}
        hoisted = {x: _Cell(self, x.dtype) for x in trip.hoisted if x not in self.saved}
        with self._each_row() as group:
            for x, cell in hoisted.items():
                cell.set(group, x)
            for x, cell in partials.items():
                cell.set(group, identity(_fold(x), x.dtype))
                for state in sums.get(x, ()):
                    state.set(self._of_totals(group), constant(0, x.dtype))
        self.saved.update(hoisted)

        def flush(group: Group, x: Expr, term: Expr) -> tuple[Expr, Expr]:
            total, error = add_exactly(sums[x][0].get(group), sums[x][1].get(group), term)
            sums[x][0].set(group, total)
            sums[x][1].set(group, error)
            return total, error

        def visit(group: Group) -> None:
            self._look_ahead(trip, group, ahead)
            for x, again in trip.reloaded:
                group.known[x] = group.value(again)
            for x, cell in partials.items():
                if x.op == "running" and x in sums:
                    group.known[x] = group.value(corrected(*flush(group, x, x.args[0])))
                    continue
                before = cell.get(group)
                after = self._advanced(x, before)
                if group.mask is not None and self.rows is None:
                    after = select(group.mask, after, before)
                cell.set(group, after)
                if x.op == "running":
                    group.known[x] = group.value(after)
            group.store(*trip.stores, may_stream=may_stream)
            if trip.fault is not None:
                self._report(group, trip.fault)

        blocked = [x for x in sums if x.op == "reduced"]
        if blocked:
            step = _PLAIN_TERMS * (self.setting.lanes if self.rows is None else 1)
            with self.f.loop(0, self.length, step) as first:
                self._each_element(first, (first + step).at_most(self.length), visit)
                with self._each_row() as group:
                    totals = self._of_totals(group)
                    for x in blocked:
                        term = _over_lanes(group, "add", partials[x].get(group), totals.lanes)
                        flush(totals, x, term)
                        partials[x].set(group, constant(0, x.dtype))
        elif may_stream and trip.stores and not trip.folds and nest.registers > 1:
            self._each_element(0, self.length, visit, trip.stores[0].operand)
        else:
            self._each_element(0, self.length, visit)
        results = {x: cell for x, cell in partials.items() if x.op == "reduced"}
        with self._each_row() as group:
            for x, cell in results.items():
                held = self._of_totals(group) if x in sums else group
                value = corrected(*(c.get(held) for c in sums[x])) if x in sums else cell.get(held)
                if self.rows is None:
                    one = Vectors(self.f, 1).lane(_over_lanes(held, _fold(x), value, 1))
                    value = named(group.splat(one, x.dtype), x.dtype)
                cell.set(group, value)
        self.saved.update(results)

    def _of_totals(self, group: Group) -> Group:
        """Along a row, compensated totals take fewer lanes, since each step of theirs is dear."""
        if self.rows is not None:
            return group
        setting = self.setting._replace(lanes=self.setting.edge_lanes)
        return Group(setting, group.addresses, group.position)

    def _advanced(self, x: Expr, before: Expr) -> Expr:
        """A fold's state after one more term."""
        fold, term = _fold(x), x.args[0]
        if self.setting.nest.registers > 2 and _is_search(fold, term):
            return rarely(term.args[0], combine(fold, before, term.args[1]), before)
        return combine(fold, before, term)

    def _before_line(self, operand: int | None, index: Word | None, count: Word) -> Word | None:
        """How many of `count` lanes to take apart, so that the later ones can be streamed."""
        setting = self.setting
        if operand is None or setting.nest.access[operand] is not Access.NEXT:
            return None
        address = self.addresses[operand]
        if index is not None:
            address = self.f.moved(address, index * self.strides[operand])
        gap = (self.f.word(f"ptrtoint ptr {address} to i64") * -1) % LINE
        itemsize = setting.nest.body.itemsizes[operand]
        pays = count * itemsize * setting.streaming > _STREAMED_RUN
        return self.f.select(pays, gap // itemsize, 0)

    def _look_ahead(self, trip: Pass, group: Group, ahead: Sequence[Integer]) -> None:
        """Prefetch where the hardware cannot guess: other rows, other pages, scattered places."""
        nest = self.setting.nest
        if not nest.serial:
            if group.count is not None and not (nest.across or self.setting.cheap_masks):
                return
            cached = [(x.operand, None) for x in trip.stores if nest.across and nest.reuse_output]
            for operand, offset in (*trip.reads, *cached):
                if nest.access[operand] is Access.NEXT:
                    # Only an index knows where the next row of a gather lies.
                    distance = ahead[operand] if offset is None else _BYTES_AHEAD
                    group.prefetch(operand, distance, offset)
            return
        places = (*((x.operand, x.offset) for x in trip.stores), *trip.reads)
        if scattered := next((place for place in places if place[1] is not None), None):
            index = (group.position - self.start + _ELEMENTS_AHEAD).at_most(self.length - 1)
            self._group(index, None).prefetch(scattered[0], offset=scattered[1])

    def _group(self, index: Word | None, count: Word | None) -> Group:
        """The elements at an index along the row, starting at row `self.lane` of the block."""
        addresses = self.addresses
        moves = ((index, self.strides), (self.lane, self.setting.lane_strides))
        for steps, strides in moves:
            if isinstance(steps, Word):
                pairs = zip(addresses, strides, strict=True)
                addresses = [self.f.moved(address, steps * stride) for address, stride in pairs]
        position = self.start if index is None else self.start + index
        setting = self.setting
        if count is not None:
            setting = setting._replace(lanes=setting.edge_lanes)
        group = Group(setting, addresses, position, count)
        group.known.update((x, group.value(cell.get(group))) for x, cell in self.saved.items())
        return group

    @contextmanager
    def _each_row(self) -> Iterator[Group]:
        """Work on cells and fixed operands alone, which needs no mask."""
        if self.rows is None:
            yield self._group(None, None)
        else:
            with self.f.loop(0, self.rows, self.setting.lanes) as self.lane:
                yield self._group(None, None)

    def _each_element(
        self,
        first: Integer,
        stop: Word,
        visit: Callable[[Group], object],
        streamed: int | None = None,
    ) -> None:
        """Whole vectors begin on the cache lines of the operand `streamed`."""
        if self.rows is None:
            head = self._before_line(streamed, None, stop)
            self._vectors(first, stop, lambda index, count: visit(self._group(index, count)), head)
        else:
            with self.f.loop(first, stop) as index:
                self._across(index, visit, streamed)

    def _across(
        self, index: Word | None, visit: Callable[[Group], object], streamed: int | None = None
    ) -> None:
        def at(lane: Word, count: Word | None) -> None:
            self.lane = lane
            visit(self._group(index, count))

        assert self.rows is not None
        self._vectors(0, self.rows, at, self._before_line(streamed, index, self.rows))

    def _vectors(
        self,
        first: Integer,
        stop: Word,
        visit: Callable[[Word, Word | None], object],
        head: Word | None = None,
    ) -> None:
        """Vectors from `first` to `stop`, of which one begins at `head`."""
        f, lanes, edge = self.f, self.setting.lanes, self.setting.edge_lanes
        if lanes == 1:
            with f.loop(first, stop) as at:
                visit(at, None)
            return
        if self.all_masked:
            # A fixed step lets later vectors start before this one's count is known.
            start = (
                first if head is None else head % lanes - f.select((head % lanes).eq(0), 0, lanes)
            )
            with f.loop(start, stop, lanes) as at:
                begin = at if head is None else at.at_least(0)
                visit(begin, (at + lanes).at_most(stop) - begin)
            return
        if head is None:
            last = stop - (stop - first) % lanes
            with f.loop(first, last, lanes) as at:
                visit(at, None)
            with f.loop(last, stop, edge) as at:
                visit(at, (stop - at).at_most(edge))
            return
        index = Variable(f, first)
        with f.repeat() as done:
            at = index.get()
            end = stop if head is None else f.select(at < head, head, stop)
            last = end - (end - at) % lanes
            with f.loop(at, last, lanes) as whole:
                visit(whole, None)
            at = last
            f.jump_if(at.eq(stop), done)
            count = (end - at).at_most(edge)
            visit(at, count)
            index.set(at + count)


def _fold(x: Expr) -> Fold:
    fold: Fold = x.value[0] if x.op == "running" else x.value
    return fold


def _is_search(fold: Fold, term: Expr) -> bool:
    """Whether a fold is of the positions where something is found, which are usually few."""
    if term.op != "select":
        return False
    _, found, otherwise = term.args
    is_identity = otherwise.op == "constant" and otherwise.value == identity(fold, term.dtype).value
    return found.op == "position" and is_identity


def _over_lanes(vectors: Vectors, fold: Fold, value: Expr, lanes: int) -> Expr:
    """A vector folded into one of only `lanes` lanes, by joining its halves."""
    whole = vectors.value(value)
    while vectors.lanes > lanes:
        kind, half = vectors.kind(value.dtype), vectors.lanes // 2
        low, high = (
            named(vectors.shuffle(kind, whole, "poison", range(first, first + half)), value.dtype)
            for first in (0, half)
        )
        vectors = Vectors(vectors.function, half)
        whole = vectors.value(combine(fold, low, high))
    return named(whole, value.dtype)
