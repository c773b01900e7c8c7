"""`grouped_matmul`, whose matrices are often too small or thin to repay packing.

A tile of C is held in registers while a panel of A passes. Operands are read where they lie, unless
A is transposed, or one has lines far apart that are read many times. If both run along a long sum
and C is thin, the lanes lie along the sum instead.

The order of each sum depends on its entry's extents alone, so threads may divide C in any way.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple

from tenferro_typed.dtypes import DType

from ...layout import Field
from ..builder import Function, Integer, Variable, Word, kernel, module
from ..target import Target
from .floats import Floats
from .planes import PlaneCopy, Walk
from .sharing import Share, shares

_VECTORS = 3
# A panel fits in the first cache, and the block of B that it meets in the second.
_PANEL_BYTES, _BLOCK_BYTES = 24 << 10, 384 << 10
_THIN, _LONG_SUM = 8, 48
_FAR_BYTES, _MANY_PANELS = 2000, 8


class GroupHeader(NamedTuple, Generic[Field]):
    """The whole plan. The result is not transposed."""

    entries: Field
    tasks: Field
    result_size: Field
    exchanged: Field
    """Whether the first operand is the right one."""
    left_transposed: Field
    right_transposed: Field
    left_conjugated: Field
    right_conjugated: Field


class GroupArrays(NamedTuple, Generic[Field]):
    """The tables, which the operands and the result follow."""

    ends: Field
    order: Field
    """The entries, in the order of their results' offsets."""
    m: Field
    n: Field
    k: Field
    left_offsets: Field
    right_offsets: Field
    result_offsets: Field


class _Matrix(NamedTuple):
    """An address, and the bytes to the next row and the next column."""

    address: str
    down: Word
    across: Word

    def at(self, row: Integer, column: Integer) -> _Matrix:
        offset = self.down * row + self.across * column
        return self._replace(address=offset.function.moved(self.address, offset))


class _Product(NamedTuple):
    """C = A B, or C += A B if it `continues` a sum."""

    a: _Matrix
    b: _Matrix
    c: _Matrix
    m: Word
    n: Word
    k: Word
    continues: str

    def rows(self, start: Word, count: Word) -> _Product:
        return self._replace(a=self.a.at(start, 0), c=self.c.at(start, 0), m=count)

    def columns(self, start: Word, count: Word) -> _Product:
        return self._replace(b=self.b.at(0, start), c=self.c.at(0, start), n=count)


def _even_step(extent: Word, most: Integer, multiple: int = 1) -> Word:
    """The step that divides an extent into the fewest and most equal parts of about `most`."""
    parts = (extent + most - 1) // most
    return ((extent - 1) // (parts * multiple) + 1) * multiple


class _Printer:
    """Writes the products of one dtype."""

    def __init__(
        self, f: Function, dtype: DType, target: Target, header: GroupHeader[Word]
    ) -> None:
        self.f, self.header, self.itemsize = f, header, dtype.itemsize
        self.v = v = Floats(f, dtype, target.vector_bytes // dtype.itemsize)
        self.height = _VECTORS * v.elements
        self.width = target.registers // (_VECTORS + 1) // v.parts
        self.depth = _PANEL_BYTES // (_VECTORS * v.bytes)
        self._panel = f.stack(f"[{_PANEL_BYTES} x i8]")
        self._system, self._block = target.system, Variable(f, 0)
        self._signs = [
            f.value(f"select i1 {flag > 0}, {v.real} -1.0, {v.real} 1.0")
            for flag in (header.left_conjugated, header.right_conjugated)
        ]

    def multiply(self, whole: _Product, share: Share) -> None:
        """Do a share of a product."""
        f, header = self.f, self.header
        runs_along = f.all_of(header.left_transposed > 0, header.right_transposed.eq(0))
        by_dots = f.all_of(runs_along, whole.m.at_most(whole.n) < _THIN + 1, whole.k > _LONG_SUM)
        part = self._part(whole, share)
        with f.when(part.m.at_most(part.n) > 0):
            depth, span = Variable(f, part.k), Variable(f, part.n)
            with f.when(part.k > self.depth):
                depth.set(_even_step(part.k, self.depth))
            most = _BLOCK_BYTES // (self.depth * self.itemsize)
            with f.when(part.n > most):
                span.set(_even_step(part.n, most, self.width))
            with f.loop(0, part.k, depth.get()) as term, f.loop(0, part.n, span.get()) as left:
                block = part._replace(
                    a=part.a.at(0, term),
                    b=part.b.at(term, 0),
                    k=(part.k - term).at_most(depth.get()),
                    continues=term > 0,
                ).columns(left, (part.n - left).at_most(span.get()))
                with f.cases() as case:
                    with case(by_dots):
                        self._dots(block)
                    self._panels(block._replace(b=self._gathered(block)))

    def _part(self, whole: _Product, share: Share) -> _Product:
        """A share of the rows or of the columns, in whole tiles."""
        f = self.f
        top, bottom, left, right = (Variable(f, x) for x in (0, whole.m, 0, whole.n))
        with f.when(share.is_partial()), f.cases() as case:
            for chosen, extent, step, ends in (
                (whole.m * 4 > whole.n, whole.m, self.height, (top, bottom)),
                ("true", whole.n, self.width, (left, right)),
            ):
                with case(chosen):
                    for end, tile in zip(ends, share.of((extent + step - 1) // step), strict=True):
                        end.set((tile * step).at_most(extent))
        rows = whole.rows(top.get(), bottom.get() - top.get())
        return rows.columns(left.get(), right.get() - left.get())

    def _gathered(self, block: _Product) -> _Matrix:
        """B, or a compact copy if its rows lie far apart and many panels will pass over them."""
        f, b, itemsize = self.f, block.b, Word(self.f, str(self.itemsize))
        repays = f.all_of(b.down > _FAR_BYTES, block.m > _MANY_PANELS * self.height)
        with f.when(f.all_of(repays, self._block.get().eq(0))):
            # Evening out the blocks may widen one by a tile. With no memory, B is read in place.
            memory = self._system.allocate(f, _BLOCK_BYTES + _PANEL_BYTES)
            self._block.set(f.word(f"ptrtoint ptr {memory} to i64"))
        copy = _Matrix(self._block_address(), itemsize, block.k * self.itemsize)
        return self._moved(b, copy, block.k, block.n, f.all_of(repays, self._block.get() > 0))

    def _block_address(self) -> str:
        return self.f.value(f"inttoptr i64 {self._block.get()} to ptr")

    def finish(self) -> None:
        """Free any scratch memory."""
        self._system.release(self.f, self._block_address())

    def _panels(self, block: _Product) -> None:
        f, lanes, top = self.f, self.v.elements, Variable(self.f, 0)
        is_far = f.all_of(block.a.across * block.k > _PANEL_BYTES, block.n > 2 * self.width)
        packs = f.value(f"or i1 {is_far}, {self.header.left_transposed > 0}")
        strides = (Word(f, str(step * self.itemsize)) for step in (1, self.height))
        packed = _Matrix(self._panel, *strides)
        with f.repeat() as done:
            left = block.m - top.get()
            f.jump_if(left.eq(0), done)
            # A whole vector is left for the last panel, which then needs no mask.
            is_awkward = f.all_of(left > self.height, left < self.height + lanes)
            height = f.select(is_awkward, self.height - lanes, left.at_most(self.height))
            panel = block.rows(top.get(), height)
            top.set(top.get() + height)
            panel = panel._replace(a=self._moved(panel.a, packed, height, panel.k, packs))
            with f.cases() as case:
                with case(height > self.height - lanes):
                    self._tiles(panel, _VECTORS)
                with case(height < lanes):
                    self._tiles(panel, 1, self.v.first(height))
                for vectors in range(1, _VECTORS):
                    with case(height < vectors * lanes + 1):
                        self._tiles(panel, vectors)

    def _moved(self, x: _Matrix, copy: _Matrix, rows: Word, columns: Word, moves: str) -> _Matrix:
        """A matrix, or its copy if it `moves`."""
        f = self.f
        with f.when(moves):
            walks = Walk(rows, x.down, copy.down), Walk(columns, x.across, copy.across)
            PlaneCopy(f, self.v.dtype, self.v.bytes).write(x.address, copy.address, *walks)
        return _Matrix(
            f.value(f"select i1 {moves}, ptr {copy.address}, ptr {x.address}"),
            f.select(moves, copy.down, x.down),
            f.select(moves, copy.across, x.across),
        )

    def _by_count(self, extent: Word, most: int) -> Iterator[tuple[Word, int]]:
        """Loop over an extent in steps of `most`, with a body written for each possible count."""
        f = self.f
        whole = extent // most * most
        with f.loop(0, whole, most) as start:
            yield start, most
        with f.cases() as case:
            for count in range(1, most):
                with case((extent - whole).eq(count)):
                    yield whole, count

    def _sums(self, rows: int, columns: int) -> dict[tuple[int, int, int], str]:
        """Zeroed registers for each row, column and part of a complex number."""
        places = itertools.product(range(rows), range(columns), range(self.v.parts))
        sums = {place: self.f.stack(self.v.kind) for place in places}
        for cell in sums.values():
            self.v.store(cell, "zeroinitializer")
        return sums

    def _add_product(self, cell: str, x: str, y: str) -> None:
        self.v.store(cell, self.v.fma(x, y, self.v.load(cell)))

    def _tiles(self, panel: _Product, vectors: int, mask: str | None = None) -> None:
        """A row of tiles. The last vector of a column overlaps the one before."""
        f, v = self.f, self.v
        offsets: list[Integer] = [n * v.bytes for n in range(vectors)]
        if vectors > 1:
            offsets[-1] = (panel.m - v.elements) * self.itemsize
        for start, width in self._by_count(panel.n, self.width):
            (a, b, c, *_), sums = panel.columns(start, panel.n), self._sums(vectors, width)
            with f.loop(0, panel.k) as term:
                column, row = a.at(0, term).address, b.at(term, 0)
                xs = [v.load(f.moved(column, offset), mask) for offset in offsets]
                for j, part in itertools.product(range(width), range(v.parts)):
                    address = f.moved(row.at(0, j).address, part, v.real)
                    y = v.splat(f.value(f"load {v.real}, ptr {address}, align 1"))
                    for i, x in enumerate(xs):
                        self._add_product(sums[i, j, part], x, y)
            results = {
                f.moved(c.at(0, j).address, offset): self._combined(
                    v, [v.load(sums[i, j, part]) for part in range(v.parts)]
                )
                for j in range(width)
                for i, offset in enumerate(offsets)
            }
            self._store(v, results, panel.continues, mask)

    def _combined(self, v: Floats, parts: Sequence[str]) -> str:
        """A sum of products, from those of A with each part of B."""
        if v.parts == 1:
            return parts[0]
        left, right = self._signs
        both = self.f.value(f"fneg {v.real} {self.f.value(f'fmul {v.real} {left}, {right}')}")
        crossed = v.mul(v.swapped(parts[1]), v.pairs(both, right))
        return v.fma(parts[0], v.pairs("1.0", left), crossed)

    def _store(
        self, v: Floats, results: dict[str, str], adds: str, mask: str | None = None
    ) -> None:
        with self.f.cases() as case:
            with case(adds):
                # Vectors may overlap, so all are read before any is written.
                totals = {at: v.add(v.load(at, mask), x) for at, x in results.items()}
                for at, x in totals.items():
                    v.store(at, x, mask)
            for at, x in results.items():
                v.store(at, x, mask)

    def _dots(self, block: _Product) -> None:
        f, v, one = self.f, self.v, Floats(self.f, self.v.dtype, 1)
        whole = block.k // v.elements * v.elements
        for top, height in self._by_count(block.m, 2):
            for start, width in self._by_count(block.n, 4 // v.parts):
                a, b, c, *_ = block.rows(top, block.m).columns(start, block.n)
                rows = [a.at(i, 0).address for i in range(height)]
                columns = [b.at(0, j).address for j in range(width)]
                sums = self._sums(height, width)
                with f.loop(0, whole, v.elements) as term:
                    self._dot_step(sums, rows, columns, term, None)
                with f.when(whole < block.k):
                    self._dot_step(sums, rows, columns, whole, v.first(block.k - whole))
                results = {
                    c.at(i, j).address: self._combined(
                        one, [v.total(v.load(sums[i, j, part])) for part in range(v.parts)]
                    )
                    for i, j in itertools.product(range(height), range(width))
                }
                self._store(one, results, block.continues)

    def _dot_step(
        self,
        sums: dict[tuple[int, int, int], str],
        rows: Sequence[str],
        columns: Sequence[str],
        term: Word,
        mask: str | None,
    ) -> None:
        v, offset = self.v, term * self.itemsize
        xs = [v.load(self.f.moved(row, offset), mask) for row in rows]
        for j, column in enumerate(columns):
            y = v.load(self.f.moved(column, offset), mask)
            for part in range(v.parts):
                lanes = (lane - lane % v.parts + part for lane in range(v.lanes))
                repeated = v.shuffled(y, y, lanes)
                for i, x in enumerate(xs):
                    self._add_product(sums[i, j, part], x, repeated)


def print_grouped_matmul(dtype: DType, target: Target) -> str:
    """The module for one dtype."""
    f, begin, _ = kernel()
    header, itemsize = f.fields("%plan", GroupHeader)[0], dtype.itemsize
    first, exchanged = len(GroupArrays._fields), header.exchanged
    places: list[Integer] = [
        *range(first),
        exchanged + first,
        exchanged * -1 + (first + 1),
        first + 2,
    ]
    *tables, a, b, c = (f.pointer_at("%data", n) for n in places)
    table, printer = GroupArrays(*tables), _Printer(f, dtype, target, header)

    def clear(start: Word, stop: Word) -> None:
        with f.when(start < stop):
            f.clear(f.moved(c, start * itemsize), (stop - start) * itemsize)

    def matrix(x: str, offset: Word, rows: Word, columns: Word, is_transposed: str) -> _Matrix:
        steps = f.select(is_transposed, columns, 1), f.select(is_transposed, 1, rows)
        return _Matrix(f.moved(x, offset * itemsize), *(step * itemsize for step in steps))

    with f.when(begin.eq(0)):
        written = Variable(f, 0)
        with f.loop(0, header.entries) as place:
            entry = f.word_at(table.order, place)
            start = f.word_at(table.result_offsets, entry)
            clear(written.get(), start)
            written.set(start + f.word_at(table.m, entry) * f.word_at(table.n, entry))
        clear(written.get(), header.result_size)
    with shares(f, table.ends, header.entries, header.tasks) as share:
        m, n, k, *offsets = (f.word_at(column, share.entry) for column in table[2:])
        left = matrix(a, offsets[0], m, k, header.left_transposed > 0)
        right = matrix(b, offsets[1], k, n, header.right_transposed > 0)
        result = matrix(c, offsets[2], m, n, "false")
        printer.multiply(_Product(left, right, result, m, n, k, "false"), share)
    printer.finish()
    f.do("ret i64 0")
    return module(f)
