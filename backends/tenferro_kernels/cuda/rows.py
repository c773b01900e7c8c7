"""The kernel that runs a body over rows.

A block's threads are `slots` rows by `lanes` threads on each. Either can be the faster, so that
neighbouring threads touch neighbouring addresses whichever way the rows lie. Lanes merge their
folds by exchanging them, with shuffles inside a warp and shared memory beyond it.

Long rows are cut into segments, a block for each. The kernel is then launched once for each level
of folds: a launch saves its own level's partial results, and later ones merge those.

A `Walk` specialises the kernel for a large launch: its indices take 32 bits, and along a unit
stride a thread moves a pack of neighbouring elements in one access.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tenferro_typed.dtypes import bool_, int64

from ..expr import Expr, named, position, select, walk
from ..nests import Access, KernelBody, Store, passes
from ..online import OnlineFold
from ..values import Value
from .folds import Accumulator, accumulator
from .grids import Walk
from .scalars import Scalars, c_type, stored_type
from .source import THREADS, Printed, printed

ONE_LAUNCH = -1
"""The `level` of a launch whose rows are not cut."""

# Past this many nodes, arithmetic hides the wait for memory with no unrolling.
_LONG_BODY = 300
_ANY_WALK = Walk()

_PLAN = (
    "i64 level, length, segment, segments, rows, lanes, lane_shift, slots, slot_shift;"
    " Divisor pieces; i64 step[{0}]; Axes<{0}> axes; i64 argument[{1}];"
)
_OPENING = """\
  typedef {1} Index;
  const u32 lanes = plan.lanes, lane = threadIdx.x >> plan.lane_shift & (lanes - 1);
  const u32 slot = threadIdx.x >> plan.slot_shift & ((u32)plan.slots - 1);
  const Index group = quotient<Index>(blockIdx.x, plan.pieces);
  const Index piece = blockIdx.x - group * (Index)plan.pieces.value;
  const Index row = group * (Index)plan.slots + slot;
  // A thread with no row has nothing to walk, but must still reach every barrier.
  const bool live = row < (Index)plan.rows;
  const Index start = piece * (Index)plan.segment, past = start + (Index)plan.segment;
  const Index end = past < (Index)plan.length ? past : (Index)plan.length;
  const Index stop = live ? end : start;
  Index at[{0}] = {{}};
  locate(row, plan.axes, far, at);
"""


class RowKernel(NamedTuple):
    """A printed body. Its pointers are the operands, far axes, partial results and fault flag."""

    code: Printed
    levels: int
    """The launches that come before the last, when rows are cut."""
    partial_words: int
    """The words saved for each segment of each row."""
    arguments: int


def offset_of(operand: int) -> Expr:
    """The bytes from an operand's pointer to its element at the current position."""
    return Expr("offset", int64, position(), value=operand)


def _kind_of(store: Store) -> str:
    return stored_type(store.parts[0].dtype, len(store.parts))


class _Printer(Scalars):
    def __init__(self, items: int, layout: Walk) -> None:
        super().__init__()
        self.width, self._access = layout.width, layout.access
        self.items = max(items, layout.width)
        """The elements that a thread loads before it uses any."""
        self.partial_words = 0
        self._fetched: dict[tuple[int, str], str] = {}
        self._packed: dict[int, str] = {}
        self._further: dict[Expr, Sequence[Expr]] = {}

    def formula(self, x: Expr) -> str:
        match x.op:
            case "load":
                operand, kind = x.value.operand, stored_type(x.dtype, x.value.parts)
                address = self._address(operand, x.value.fixed, *x.args)
                fetched = None if x.args else self._fetched.get((operand, kind))
                element = fetched or f"load<{kind}>({address})"
                return element if x.value.parts == 1 else f"{element}.part[{x.value.part}]"
            case "argument":
                return f"plan.argument[{x.value}]"
            case "position":
                return "i"
            case "row_length":
                return "plan.length"
            case "offset":
                return self._offset(x.value)
            case "further":
                return str(self._further[x.args[0]][x.value].value)
        return super().formula(x)

    def _is(self, access: Access, operand: int) -> bool:
        return bool(self._access) and self._access[operand] is access

    def _offset(self, operand: int, fixed: bool = False) -> str:
        fixed = fixed or self._is(Access.SAME, operand)
        return f"at[{operand}]" if fixed else f"(at[{operand}] + i * (Index)plan.step[{operand}])"

    def _address(self, operand: int, fixed: bool, offset: Expr | None = None) -> str:
        moved = "" if offset is None else f" + {self.value(offset)}"
        return f"p{operand} + {self._offset(operand, fixed)}{moved}"

    def write(self, store: Store, *, once: bool = False) -> None:
        kind, parts = _kind_of(store), ", ".join(map(self.value, store.parts))
        value = parts if len(store.parts) == 1 else f"{kind}{{{{{parts}}}}}"
        if store.operand in self._packed:
            self.do(f"{self._packed[store.operand]} = {value};")
        else:
            self.do(f"store<{kind}>({self._address(store.operand, once, store.offset)}, {value});")

    @contextlib.contextmanager
    def _each(self, index: str, step: int) -> Iterator[None]:
        self.do("#pragma unroll")
        with self.block(f"for (u32 u = 0; u < {self.items}; u += {step})"):
            self.do(f"const Index i = {index};")
            yield

    @contextlib.contextmanager
    def _each_item(self, index: str) -> Iterator[None]:
        with self._each(index, 1), self.block("if (i < stop)"):
            yield

    def _packs(self, name: str, kind: str) -> tuple[str, str]:
        """Declare packs for a thread's items. Gives the current pack, and the current item."""
        self.do(f"Pack<{kind}, {self.width}> {name}[{self.items // self.width}];")
        pack = f"{name}[u / {self.width}]"
        return pack, f"{pack}.item[u % {self.width}]"

    def _pack_arguments(self, operand: int, kind: str) -> str:
        return f"p{operand} + (at[{operand}] + i * (Index)sizeof({kind})), stop - i"

    @contextlib.contextmanager
    def _fetching(self, roots: Sequence[Expr], index: str) -> Iterator[None]:
        """Start every item's loads together, so that their waits overlap."""
        loads = [x for x in self._unknown(roots) if x.op == "load" and not x.args]
        wanted = dict.fromkeys(
            (x.value.operand, stored_type(x.dtype, x.value.parts)) for x in loads
        )
        singly = []
        for number, (operand, kind) in enumerate(wanted):
            if self._is(Access.NEXT, operand):
                pack, item = self._packs(f"x{number}", kind)
                arguments = self._pack_arguments(operand, kind)
                with self._each(index, self.width):
                    self.do(f"{pack} = load_pack<{kind}, {self.width}>({arguments});")
            else:
                item = f"x{number}[u]"
                self.do(f"{kind} x{number}[{self.items}];")
                singly.append(f"{item} = load<{kind}>({self._address(operand, False)});")
            self._fetched[operand, kind] = item
        with self._each_item(index):
            for statement in singly:
                self.do(statement)
        yield
        self._fetched = {}

    @contextlib.contextmanager
    def _storing(self, stores: Sequence[Store], index: str) -> Iterator[None]:
        """Gather what is written along a unit stride into packs, and store those at the end."""
        statements = []
        for store in stores:
            operand, kind = store.operand, _kind_of(store)
            if store.offset is None and self._is(Access.NEXT, operand):
                pack, self._packed[operand] = self._packs(f"y{operand}", kind)
                statements.append(f"store_pack({self._pack_arguments(operand, kind)}, {pack});")
        yield
        for statement in statements:
            with self._each(index, self.width):
                self.do(statement)
        self._packed = {}

    def _unknown(self, roots: Sequence[Expr]) -> list[Expr]:
        nodes, wanted = list(walk(roots)), set(roots)
        for node in reversed(nodes):
            if node in wanted and node not in self.known:
                wanted.update(node.args)
        return [node for node in nodes if node in wanted and node not in self.known]

    @contextlib.contextmanager
    def elements(self, roots: Sequence[Expr], stores: Sequence[Store] = ()) -> Iterator[None]:
        """Each element of this thread's share of the segment."""
        width, step = self.width, f"{self.items} * lanes"
        index = f"first + u / {width} * {width} * lanes + u % {width}"
        self.do("#pragma unroll 1")
        with (
            self.block(
                f"for (Index first = start + {width} * lane; first < stop; first += {step})"
            ),
            self._fetching(roots, index),
            self._storing(stores, index),
            self._each_item(index),
        ):
            yield

    def _steps(self, states: dict[Accumulator, Value]) -> None:
        for fold, state in states.items():
            self.assign(state, fold.step(state))

    def _merge_lanes(
        self, states: dict[Accumulator, Value], earlier: dict[Accumulator, Value] | None = None
    ) -> None:
        """Give every lane the whole row's state, and merge that of lower lanes into `earlier`."""
        self.do("#pragma unroll 1")
        with self.block("for (u32 gap = 1; gap < lanes; gap *= 2)"):
            for fold, state in states.items():
                calls = [f"exchange({x.value}, gap << plan.lane_shift, shared)" for x in state]
                other = self.variables([*map(named, calls, (x.dtype for x in state))])
                if earlier:
                    with self.block("if (lane & gap)"):
                        self.assign(earlier[fold], fold.merged(earlier[fold], other))
                if isinstance(fold, OnlineFold):
                    # Both lanes put the lower one first, and so get the same bits.
                    is_upper = named("(lane & gap)", bool_)
                    pairs = list(zip(state, other, strict=True))
                    lower = tuple(select(is_upper, y, x) for x, y in pairs)
                    upper = tuple(select(is_upper, x, y) for x, y in pairs)
                    self.assign(state, fold.merged(lower, upper))
                else:
                    self.assign(state, fold.merged(state, other))

    def level(self, number: int, nodes: Sequence[Expr]) -> dict[Accumulator, Value]:
        """Fold over the whole row, or for scans over the segments before this one."""
        scans = nodes[0].op == "running"
        states = {fold: self.variables(fold.start()) for fold in map(accumulator, nodes)}
        places = {}
        for x in (x for state in states.values() for x in state):
            places[x] = (
                f"partials + 8 * (({self.partial_words} * plan.segments + s) * plan.rows + row)"
            )
            self.partial_words += 1
        walks = f"plan.level == {number}" + ("" if scans else f" || plan.level == {ONE_LAUNCH}")
        terms = [arg for node in nodes for arg in node.args]
        with self.block(f"if ({walks})"), self.elements(terms):
            self._steps(states)
        count = "piece" if scans else "plan.segments"
        with self.block(f"else for (i64 s = lane; live && s < {count}; s += lanes)"):
            for fold, state in states.items():
                saved = [named(f"load<{c_type(x.dtype)}>({places[x]})", x.dtype) for x in state]
                self.assign(state, fold.merged(state, self.variables(saved)))
        self._merge_lanes(states)
        with self.block(f"if (plan.level == {number})"):
            self.do("const i64 s = piece;")
            for x, place in places.items():
                self.do(f"if (live && lane == 0) store({place}, {x.value});")
            self.do("return;")
        return states

    def settle(self, states: dict[Accumulator, Value]) -> None:
        """Let the folds' nodes stand for these states."""
        for fold, state in states.items():
            value, *further = self.variables(fold.result(state))
            self.known[fold.node] = value.value
            self._further[fold.node] = further

    @contextlib.contextmanager
    def scanned(
        self, roots: Sequence[Expr], stores: Sequence[Store], carried: dict[Accumulator, Value]
    ) -> Iterator[None]:
        """`elements`, with running folds. A thread takes neighbouring items, in order."""
        index = f"first + {self.items} * lane + u"
        loop = f"for (Index first = start; first < end; first += {self.items} * lanes)"
        with self.block(loop), self._fetching(roots, index):
            own = {fold: self.variables(fold.start()) for fold in carried}
            with self._each_item(index):
                self._steps(own)
            earlier = {fold: self.variables(state) for fold, state in carried.items()}
            self._merge_lanes(own, earlier)
            for fold, state in carried.items():
                self.assign(state, fold.merged(state, own[fold]))
            with self._storing(stores, index), self._each_item(index):
                self._steps(earlier)
                self.settle(earlier)
                yield


def is_printable(body: KernelBody) -> bool:
    """Whether no running fold feeds another fold."""
    terms = [arg for x in body.nodes() if x.op in ("reduced", "running") for arg in x.args]
    return all(x.op != "running" for x in walk(terms))


@functools.lru_cache(maxsize=4096)
def print_rows(body: KernelBody, layout: Walk = _ANY_WALK) -> RowKernel:
    """The kernel of a body, for rows of any length and of any layout that the walk allows."""
    nodes, operands = body.nodes(), len(body.itemsizes)
    if len(nodes) > _LONG_BODY:
        printer = _Printer(1, Walk(narrow=layout.narrow))
    else:
        printer = _Printer(8 if max(body.itemsizes) <= 2 else 4, layout)
    levels, carried = 0, {}
    for trip in passes(body):
        for x in trip.hoisted:
            printer.value(x)
        if trip.folds:
            states = printer.level(levels, trip.folds)
            levels += 1
            if trip.folds[0].op == "running":
                carried = states
            else:
                printer.settle(states)
    if body.row_stores:
        with printer.block("if (live && lane == 0 && piece == 0)"):
            for store in body.row_stores:
                printer.write(store, once=True)
    roots = [x for store in body.stores for x in store.expressions()]
    if roots := roots if body.fault is None else [*roots, body.fault]:
        stores = body.stores
        with (
            printer.scanned(roots, stores, carried) if carried else printer.elements(roots, stores)
        ):
            for store in stores:
                printer.write(store)
            if body.fault is not None:
                printer.do(f"if ({printer.value(body.fault)}) store<u32>(fault, 1);")
    written = {store.operand for store in (*body.stores, *body.row_stores)}
    pointers = [f"{'const ' * (n not in written)}char* p{n}" for n in range(operands)]
    arguments = 1 + max((x.value for x in nodes if x.op == "argument"), default=0)
    shared = f"  __shared__ u64 shared[{THREADS}];\n" if levels else ""
    code = printed(
        _PLAN.format(operands, arguments),
        [*pointers, "const char* far", "char* partials", "char* fault"],
        shared + _OPENING.format(operands, "i32" if layout.narrow else "i64") + printer.text(),
    )
    return RowKernel(code, levels, printer.partial_words, arguments)
