"""Vectors of a product's elements, and sums of their products. Complex parts stay interleaved."""

from __future__ import annotations

from collections.abc import Sequence

from tenferro_typed.dtypes import DType, Floating, int64

from ...blocking import summed_as
from ...expr import constant, named
from ...values import held_as, widened
from ..builder import NONTEMPORAL, Function, Word
from ..vectors import Vectors, element, mangled


class Numbers(Vectors):
    """`count` elements of a dtype in one register, widened to the dtype that sums run in."""

    def __init__(self, function: Function, dtype: DType, count: int) -> None:
        self.dtype, self.count = dtype, count
        self.held, self.parts = held_as(dtype)
        self.real = held_as(summed_as(dtype))[0]
        self.itemsize = summed_as(dtype).itemsize
        super().__init__(function, count * self.parts)
        self.vector = self.kind(self.real)

    @classmethod
    def filling(cls, function: Function, dtype: DType, vector_bytes: int) -> Numbers:
        """As many elements as a register holds."""
        return cls(function, dtype, vector_bytes // summed_as(dtype).itemsize)

    def mask(self, count: Word) -> str:
        """The lanes of the first `count` elements."""
        f, kind = self.function, f"<{self.lanes} x i32>"
        short = f.value(f"trunc i64 {count.at_most(self.count)} to i32")
        one = f.value(f"insertelement {kind} poison, i32 {short}, i32 0")
        places = ", ".join(f"i32 {lane // self.parts}" for lane in range(self.lanes))
        limit = self.shuffle(kind, one, "poison", [0] * self.lanes)
        return f.value(f"icmp sgt {kind} {limit}, <{places}>")

    def _load(self, dtype: DType, address: str, mask: str | None) -> str:
        kind = self.kind(dtype)
        if mask is None:
            return self.function.value(f"load {kind}, ptr {address}, align 1")
        name, lanes = f"llvm.masked.load.{mangled(self.lanes, dtype)}.p0", f"<{self.lanes} x i1>"
        return self.function.call(
            kind, name, ("ptr", address), ("i32", 1), (lanes, mask), (kind, "zeroinitializer")
        )

    def _widened(self, stored: str) -> str:
        return self.value(widened(named(stored, self.held), self.dtype).convert(self.real))

    def load(self, address: str, mask: str | None = None) -> str:
        """Consecutive elements of an operand, with zeros outside the mask."""
        return self._widened(self._load(self.held, address, mask))

    def gather(self, addresses: Sequence[str]) -> str:
        """An operand's element from each address, or from the only one in every place."""
        f, scalar, kind = self.function, element(self.held), self.kind(self.held)
        vector, filled = "poison", len(addresses) * self.parts
        for lane in range(filled):
            address = f.moved(addresses[lane // self.parts], lane % self.parts, scalar)
            part = f.value(f"load {scalar}, ptr {address}, align 1")
            vector = f.value(f"insertelement {kind} {vector}, {scalar} {part}, i32 {lane}")
        picks = [lane % filled for lane in range(self.lanes)]
        return self._widened(self.shuffle(kind, vector, "poison", picks))

    def evenly_spaced(self, table: str, first: Word, count: Word, step: int) -> str:
        """Whether up to a vector of a table's offsets, from `first`, are `step` bytes apart."""
        f, words = self.function, Vectors(self.function, self.count)
        found = f.value(f"load {words.kind(int64)}, ptr {f.moved(table, first, 'i64')}, align 8")
        places = named(words.numbers(int64), int64)
        start, limit = (
            named(words.splat(x, int64), int64) for x in (f.word_at(table, first), count)
        )
        strays = words.any((places < limit) & ~named(found, int64).eq(start + places * step))
        return f.value(f"xor i1 {strays}, true")

    def broadcast(self, address: str, part: int) -> str:
        """One part of an element that is already widened, in every lane."""
        f, scalar = self.function, element(self.real)
        value = f.value(f"load {scalar}, ptr {f.moved(address, part, scalar)}, align 1")
        return self.splat(value, self.real)

    def factors(self, vector: str) -> list[str]:
        """For each part, a vector that has it in all of its element's lanes."""
        starts = [lane - lane % self.parts for lane in range(self.lanes)]
        return [
            self.shuffle(self.vector, vector, "poison", [start + part for start in starts])
            for part in range(self.parts)
        ]

    def reload(self, address: str, mask: str | None = None) -> str:
        """Consecutive elements of the result."""
        return self._load(self.real, address, mask)

    def store(self, value: str, address: str, mask: str | None = None) -> None:
        """Write consecutive widened elements."""
        if mask is None:
            self.function.do(f"store {self.vector} {value}, ptr {address}, align 1")
            return
        name, lanes = f"llvm.masked.store.{mangled(self.lanes, self.real)}.p0", self.lanes
        self.function.call(
            "void", name, (self.vector, value), ("ptr", address), ("i32", 1),
            (f"<{lanes} x i1>", mask),
        )  # fmt: skip

    def add(self, x: str, y: str) -> str:
        """`x + y`."""
        return self.value(named(x, self.real) + named(y, self.real))

    def multiply_add(self, x: str, y: str, z: str) -> str:
        """`x * y + z`, lane by lane."""
        if not issubclass(self.real, Floating):
            return self.add(self.value(named(x, self.real) * named(y, self.real)), z)
        name = f"llvm.fma.{mangled(self.lanes, self.real)}"
        return self.function.call(self.vector, name, *((self.vector, v) for v in (x, y, z)))

    def signs(self, left_conj: Word, right_conj: Word) -> list[str]:
        """The factors with which `Sum.total` joins its two halves. Real numbers need none."""
        if self.parts == 1:
            return []
        f, one = self.function, constant(1, self.real)
        left, right = (
            named(
                f.value(f"select i1 {conj > 0}, {self.typed(-one)}, {self.typed(one)}"), self.real
            )
            for conj in (left_conj, right_conj)
        )
        picks = [lane + lane % 2 * self.lanes for lane in range(self.lanes)]
        return [
            self.shuffle(self.vector, self.value(even), self.value(odd), picks)
            for even, odd in ((one, left), (-(left * right), right))
        ]


class Cell:
    """A vector that can change."""

    def __init__(self, numbers: Numbers, value: str = "zeroinitializer") -> None:
        self._numbers = numbers
        self._address = numbers.function.stack(numbers.vector)
        self.set(value)

    def get(self) -> str:
        """The current value."""
        return self._numbers.reload(self._address)

    def set(self, value: str) -> None:
        """Replace the value."""
        self._numbers.store(value, self._address)


class Sum:
    """A running Σ x y. For complex numbers, Σ x Re y and Σ x Im y are kept apart until the end,
    where conjugating either operand is a change of signs.
    """

    def __init__(self, numbers: Numbers) -> None:
        self._numbers = numbers
        self._cells = [Cell(numbers) for _ in range(numbers.parts)]

    def add(self, x: str, factor: str, part: int) -> None:
        """Add `x` times one part of y."""
        cell = self._cells[part]
        cell.set(self._numbers.multiply_add(x, factor, cell.get()))

    def total(self, signs: Sequence[str]) -> str:
        """The sum so far."""
        n, first = self._numbers, self._cells[0].get()
        if not signs:
            return first
        picks = [lane ^ 1 for lane in range(n.lanes)]
        second = n.shuffle(n.vector, self._cells[1].get(), "poison", picks)
        signed = n.value(named(first, n.real) * named(signs[0], n.real))
        return n.multiply_add(second, signs[1], signed)


def write(
    numbers: Numbers,
    outputs: Sequence[tuple[str, str, str | None]],
    adding: str,
    streaming: str = "false",
) -> None:
    """Store each (value, address, mask), or add it to what is there if `adding` holds.

    If `streaming` holds and nothing is masked, the aligned stores go past the cache.
    """
    f, size = numbers.function, numbers.count * numbers.itemsize
    cells = [(Cell(numbers, value), address, mask) for value, address, mask in outputs]
    with f.when(adding):
        for cell, address, mask in cells:
            cell.set(numbers.add(cell.get(), numbers.reload(address, mask)))
    done = f.label()
    if all(mask is None for _, _, mask in cells):
        with f.when(streaming):
            for cell, address, _ in cells:
                stored = f"{numbers.vector} {cell.get()}"
                f.do(f"store {stored}, ptr {address}, align {size}{NONTEMPORAL}")
            f.jump_if("true", done)
    for cell, address, mask in cells:
        numbers.store(cell.get(), address, mask)
    f.enter(done)
