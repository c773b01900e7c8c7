"""One vector's worth of a row nest's elements: their loads and stores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tenferro_typed.dtypes import DType, bool_, int32, int64, uint8

from ..expr import Expr, Source, named, walk
from ..nests import Access, Rows, Store
from .builder import LINE, NONTEMPORAL, Function, Integer, Word
from .vectors import Vectors, element, mangled


class Setting(NamedTuple):
    """What every group of one kernel shares."""

    function: Function
    nest: Rows
    lanes: int
    edge_lanes: int
    """The lanes of a masked vector, as at the ends of a row."""
    lane_strides: Sequence[Word | int]
    arguments: Sequence[Word]
    row_length: Word
    streaming: Word
    """1 where whole, aligned vectors are to be stored past the cache."""
    cheap_masks: bool
    """Whether a masked vector costs no more than a whole one, as with AVX-512."""


class Group(Vectors):
    """Elements whose first lane is at `addresses`. Only `count` lanes touch memory, if given."""

    def __init__(
        self, setting: Setting, addresses: Sequence[str], position: Word, count: Word | None = None
    ) -> None:
        super().__init__(setting.function, setting.lanes)
        self.setting = setting
        self.addresses = addresses
        self.position = position
        self.mask: Expr | None = None
        self.count = count
        if count is not None and setting.cheap_masks:
            bits = self.function.word(f"lshr i64 -1, {self.function.word(f'sub i64 64, {count}')}")
            lanes = self.function.value(f"bitcast i64 {bits} to <64 x i1>")
            self.mask = named(self.shuffle("<64 x i1>", lanes, "poison", range(self.lanes)), bool_)
        elif count is not None:
            # Printed here, since its first use may be in a branch that a later use is outside.
            self.mask = named(self._lanes_below(count), bool_)

    def compute(self, x: Expr) -> str:
        """Print the instructions of one node."""
        match x.op:
            case "load":
                return self._load(x.value, x.dtype, x.args[0] if x.args else None)
            case "argument":
                return self.splat(self.setting.arguments[x.value], int64)
            case "row_length":
                return self.splat(self.setting.row_length, int64)
            case "position":
                first = named(self.splat(self.position, int64), int64)
                steps = 0 if self.setting.nest.across else named(self.numbers(int64), int64)
                return self.value(first + steps)
        return super().compute(x)

    def store(self, *stores: Store, may_stream: bool = False) -> None:
        """Print stores, after every load that they need, so that one may overwrite an operand."""
        for store in stores:
            for x in store.expressions():
                self.value(x)
        for store in stores:
            self._store(store, may_stream and store.offset is None)

    def _store(self, store: Store, may_stream: bool) -> None:
        parts = [x.convert(uint8) if x.dtype is bool_ else x for x in store.parts]
        dtype, function = parts[0].dtype, self.function
        address, access, offset = self._place(store.operand, store.offset)
        if access is Access.STRIDED:
            for number, part in enumerate(parts):
                function.call(
                    "void",
                    f"llvm.masked.scatter.{mangled(self.lanes, dtype)}.v{self.lanes}p0",
                    (self.kind(dtype), self.value(part)),
                    self._pointers(store.operand, address, offset, number * dtype.itemsize),
                    ("i32", 1),
                    self._pointer_mask(),
                )
            return
        count = self.lanes * len(parts)
        kind, value = f"<{count} x {element(dtype)}>", self.value(parts[0])
        if len(parts) == 2:
            picks = (lane // 2 + lane % 2 * self.lanes for lane in range(count))
            value = self.shuffle(self.kind(dtype), value, self.value(parts[1]), picks)
        stored = function.label()
        if may_stream and count * dtype.itemsize >= LINE:
            # One test for all that rules it out: no wish, a part of a vector, a misalignment.
            obstacles = function.word(f"ptrtoint ptr {address} to i64") % LINE
            obstacles |= self.setting.streaming - 1
            obstacles |= 0 if self.count is None else self.count - self.lanes
            with function.when(obstacles.eq(0)):
                function.do(f"store {kind} {value}, ptr {address}, align {LINE}{NONTEMPORAL}")
                function.jump_if("true", stored)
        plain = f"store {kind} {value}, ptr {address}, align 1"
        if self.count is None:
            function.do(plain)
        else:
            if not self.setting.cheap_masks:
                with function.when(self.count.eq(self.lanes)):
                    function.do(plain)
                    function.jump_if("true", stored)
            name = f"llvm.masked.store.{mangled(count, dtype)}.p0"
            mask = self._lane_mask(len(parts))
            function.call("void", name, (kind, value), ("ptr", address), ("i32", 1), mask)
        function.enter(stored)

    def prefetch(self, operand: int, ahead: Integer = 0, offset: Expr | None = None) -> None:
        """Ask for the lines that a contiguous load or store would touch, `ahead` bytes on."""
        address = self.function.moved(self._place(operand, offset)[0], ahead)
        for start in range(0, self.lanes * self.setting.nest.body.itemsizes[operand], LINE):
            self.function.prefetch(self.function.moved(address, start))

    def store_first(self, store: Store) -> None:
        """Print a store of the first lane alone."""
        for number, part in enumerate(store.parts):
            x = part.convert(uint8) if part.dtype is bool_ else part
            address = self.function.moved(self.addresses[store.operand], number * x.dtype.itemsize)
            self.function.do(f"store {element(x.dtype)} {self.lane(x)}, ptr {address}, align 1")

    def _load(self, source: Source, dtype: DType, offset: Expr | None) -> str:
        if dtype is bool_:
            return self.value(named(self._load(source, uint8, offset), uint8).ne(0))
        function, part_offset = self.function, source.part * dtype.itemsize
        address, access, offset = self._place(source.operand, offset)
        if access is Access.SAME or self.lanes == 1:
            address = function.moved(address, part_offset)
            return self.splat(
                function.value(f"load {element(dtype)}, ptr {address}, align 1"), dtype
            )
        if access is Access.STRIDED:
            return self._gather(
                dtype, *self._pointers(source.operand, address, offset, part_offset)
            )
        count = self.lanes * source.parts
        kind = f"<{count} x {element(dtype)}>"
        if self.mask is None:
            whole = function.value(f"load {kind}, ptr {address}, align 1")
        else:
            name, mask = (
                f"llvm.masked.load.{mangled(count, dtype)}.p0",
                self._lane_mask(source.parts),
            )
            whole = function.call(
                kind, name, ("ptr", address), ("i32", 1), mask, (kind, "zeroinitializer")
            )
        return self.shuffle(kind, whole, "poison", range(source.part, count, source.parts))

    def _gather(self, dtype: DType, kind: str, pointers: str) -> str:
        """Idle lanes repeat the first, since a mask would put a branch before each lane's load."""
        if self.mask is not None:
            first = self.shuffle(kind, pointers, "poison", [0] * self.lanes)
            choice = f"select {self.typed(self.mask)}, {kind} {pointers}, {kind} {first}"
            pointers = self.function.value(choice)
        return self.function.call(
            self.kind(dtype),
            f"llvm.masked.gather.{mangled(self.lanes, dtype)}.v{self.lanes}p0",
            (kind, pointers),
            ("i32", 1),
            (self.kind(bool_), "splat (i1 1)"),
            (self.kind(dtype), "poison"),
        )

    def _place(self, operand: int, offset: Expr | None) -> tuple[str, Access, Expr | None]:
        """The first lane's address, how the others follow, and any offset that differs by lane."""
        address, access = self.addresses[operand], self.setting.nest.access[operand]
        if offset is None:
            return address, access, None
        if self.lanes > 1 and any(map(self._differs_by_lane, walk([offset]))):
            return address, Access.STRIDED, offset
        return self.function.moved(address, Word(self.function, self.lane(offset))), access, None

    def _differs_by_lane(self, x: Expr) -> bool:
        if x.op == "load":
            return self.setting.nest.access[x.value.operand] is not Access.SAME
        return x.op in ("position", "reduced", "running")

    def _pointers(
        self, operand: int, first: str, offset: Expr | None, extra: int
    ) -> tuple[str, str]:
        stride = named(self.splat(self.setting.lane_strides[operand], int64), int64)
        steps = stride * named(self.numbers(int64), int64) + extra
        moved = self.typed(steps if offset is None else steps + offset)
        return f"<{self.lanes} x ptr>", self.function.value(
            f"getelementptr i8, ptr {first}, {moved}"
        )

    def _lanes_below(self, count: Word) -> str:
        limit = named(self.splat(count, int64), int64).convert(int32)
        return self.value(named(self.numbers(int32), int32) < limit)

    def _pointer_mask(self) -> tuple[str, str]:
        """The mask of a scatter, which must come from a comparison.

        LLVM may scatter lane by lane, and test the mask in an integer register. If the mask came
        from a wider one, LLVM 22 can join the two copies into one that x86 lacks, and abort.
        """
        if self.count is not None and self.setting.cheap_masks:
            return self.kind(bool_), self._lanes_below(self.count)
        return self._lane_mask(1)

    def _lane_mask(self, parts: int) -> tuple[str, str]:
        count = self.lanes * parts
        if self.mask is None:
            return f"<{count} x i1>", "splat (i1 1)"
        picks = (lane // parts for lane in range(count))
        return f"<{count} x i1>", self.shuffle(
            self.kind(bool_), self.value(self.mask), "poison", picks
        )
