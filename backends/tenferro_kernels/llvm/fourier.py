"""A kernel that Fourier-transforms the lines of an array `[before, n, after]`, one to a lane.

A task reads its lines into scratch in digit-reversed order, with the real and imaginary parts as
separate vectors. Each pass then turns transforms of l points into those of l r in place, and
shuffles no lanes. A real line of even length is *halved*: it is read as complex points, two by two.

The arrays are each point's place in scratch, a table, the source and the target. The table holds
the factors of the imaginary input and of both output parts, then the twiddles of each pass in the
order of use, and for halved lines the roots exp(-2πi k / n).

A "twisted" kernel is the first half of one long transform, of `before` times n points. It writes
`[n, before, after]`, with point k of line i multiplied by exp(-2πi i k / (before n)). A fifth
array holds that root in two factors: a vector for each k, then a number for each group and k.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, Literal, NamedTuple, TypeAlias

from tenferro_typed.dtypes import float32, float64

from ..layout import Field
from .blocks.floats import Floats
from .builder import LINE, Function, Integer, Variable, Word, kernel, module
from .target import System

RADICES = (8, 4, 2, 3, 5, 7)
Ends: TypeAlias = Literal["complex", "from_real", "to_real", "twisted"]

_Pair: TypeAlias = tuple[str, str]
_FACTORS = 3
_POINTS_AHEAD = 6


class Lines(NamedTuple, Generic[Field]):
    """The first words of a plan. The radix of each pass follows, and then a zero."""

    points: Field
    """Those of the complex transform."""
    before: Field
    after: Field
    read: Field
    """The source's extent along a line."""
    written: Field
    groups: Field
    """A *group* is as many adjacent lines as there are lanes. A task takes up to this many.

    The lines that are left in each slab go to the last tasks, which gather them.
    """


def radices_of(points: int) -> list[int] | None:
    """The passes for a length, or `None` if it has a large prime factor."""
    found = []
    for radix in RADICES:
        while points % radix == 0:
            found.append(radix)
            points //= radix
    if 8 in found and 2 in found:
        found.remove(8)
        found[found.index(2)] = 4
        found.append(4)
    return found if points == 1 else None


class _Vectors:
    """Complex arithmetic on pairs of vectors."""

    def __init__(self, f: Function, itemsize: int, lanes: int) -> None:
        self.f, self.lanes, self.itemsize = f, lanes, itemsize
        self.real = "double" if itemsize == 8 else "float"
        self.kind = f"<{lanes} x {self.real}>"

    def op(self, name: str, x: str, y: str) -> str:
        return self.f.value(f"{name} contract {self.kind} {x}, {y}")

    def neg(self, x: str) -> str:
        return self.f.value(f"fneg {self.kind} {x}")

    def constant(self, value: float) -> str:
        rounded = value if self.itemsize == 8 else struct.unpack("f", struct.pack("f", value))[0]
        return f"splat ({self.real} 0x{struct.pack('>d', rounded).hex()})"

    def shuffled(self, width: int, x: str, y: str, picks: Sequence[int]) -> str:
        kind, mask = f"<{width} x {self.real}>", ", ".join(f"i32 {pick}" for pick in picks)
        return self.f.value(f"shufflevector {kind} {x}, {kind} {y}, <{len(picks)} x i32> <{mask}>")

    def load(self, width: int, array: str, index: Integer) -> str:
        address = self.f.moved(array, index, self.real)
        return self.f.value(f"load <{width} x {self.real}>, ptr {address}, align 1")

    def store(self, width: int, array: str, index: Integer, value: str) -> None:
        address = self.f.moved(array, index, self.real)
        self.f.do(f"store <{width} x {self.real}> {value}, ptr {address}, align 1")

    def spread(self, array: str, index: Integer) -> str:
        return self.shuffled(1, self.load(1, array, index), "poison", [0] * self.lanes)

    def root(self, table: str, index: Integer) -> _Pair:
        return self.spread(table, index * 2), self.spread(table, index * 2 + 1)

    def joined(self, width: int, pieces: Sequence[str]) -> str:
        if len(pieces) == 1:
            return pieces[0]
        pairs = zip(pieces[::2], pieces[1::2], strict=True)
        return self.joined(2 * width, [self.shuffled(width, *x, range(2 * width)) for x in pairs])

    def conjugate(self, z: _Pair) -> _Pair:
        return z[0], self.neg(z[1])

    def get(self, scratch: str, index: Word) -> _Pair:
        at = index * (2 * self.lanes)
        return self.load(self.lanes, scratch, at), self.load(self.lanes, scratch, at + self.lanes)

    def put(self, scratch: str, index: Word, z: _Pair) -> None:
        for part, value in enumerate(z):
            self.store(self.lanes, scratch, (index * 2 + part) * self.lanes, value)

    def both(self, name: str, x: _Pair, y: _Pair) -> _Pair:
        return self.op(name, x[0], y[0]), self.op(name, x[1], y[1])

    def scaled(self, z: _Pair, factor: float) -> _Pair:
        return self.both("fmul", z, (self.constant(factor),) * 2)

    def product(self, z: _Pair, w: _Pair) -> _Pair:
        straight, crossed = self.both("fmul", z, w), self.both("fmul", z, (w[1], w[0]))
        return self.op("fsub", *straight), self.op("fadd", *crossed)

    def turned(self, z: _Pair, k: int, n: int) -> _Pair:
        """z exp(-2πi k / n)."""
        if k == 0 or 4 * k == n:
            return (z[1], self.neg(z[0])) if k else z
        angle = -2 * math.pi * k / n
        return self.product(z, (self.constant(math.cos(angle)), self.constant(math.sin(angle))))

    def transformed(self, x: Sequence[_Pair]) -> list[_Pair]:
        """The transform of a few points: by halves, or by pairing j with n - j if n is odd."""
        n = len(x)
        if n % 2 == 0:
            odd = [self.turned(z, k, n) for k, z in enumerate(self.transformed(x[1::2]))]
            pairs = list(zip(self.transformed(x[::2]), odd, strict=True))
            return [self.both(name, *pair) for name in ("fadd", "fsub") for pair in pairs]
        half, y = range(1, n // 2 + 1), [x[0]] * n
        sums, gaps = ([self.both(name, x[j], x[n - j]) for j in half] for name in ("fadd", "fsub"))
        for k in half:
            y[0] = self.both("fadd", y[0], sums[k - 1])
            even, uneven = x[0], None
            for j in half:
                angle = 2 * math.pi * math.remainder(j * k, n) / n
                even = self.both("fadd", even, self.scaled(sums[j - 1], math.cos(angle)))
                term = self.scaled(gaps[j - 1], math.sin(angle))
                uneven = term if uneven is None else self.both("fadd", uneven, term)
            assert uneven is not None
            quarter = self.turned(uneven, 1, 4)
            y[k], y[n - k] = self.both("fadd", even, quarter), self.both("fsub", even, quarter)
        return y


def _pass(
    v: _Vectors, radix: int, done: Word | None, points: Word, scratch: str, table: str
) -> None:
    """From transforms of `done` points. `None` stands for 1, which needs no twiddles."""
    f, length = v.f, 1 if done is None else done
    with f.loop(0, points, length * radix) as start, f.loop(0, length) as j:
        places = [start + j + length * q for q in range(radix)]
        x = [v.get(scratch, place) for place in places]
        if done is not None:
            twiddles = f.moved(table, (done - 1 + j * (radix - 1)) * 2 + _FACTORS, v.real)
            x[1:] = [v.product(z, v.root(twiddles, q)) for q, z in enumerate(x[1:])]
        for place, z in zip(places, v.transformed(x), strict=True):
            v.put(scratch, place, z)


def _passes(v: _Vectors, points: Word, scratch: str, table: str) -> None:
    f = v.f
    done, word = Variable(f, 1), Variable(f, len(Lines._fields))
    with f.repeat() as transformed:
        radix = f.word_at("%plan", word.get())
        f.jump_if(radix.eq(0), transformed)
        with f.cases() as case:
            with case(f.all_of(radix.eq(RADICES[0]), done.get().eq(1))):
                _pass(v, RADICES[0], None, points, scratch, table)
            for candidate in RADICES:
                with case(radix.eq(candidate)):
                    _pass(v, candidate, done.get(), points, scratch, table)
        done.set(done.get() * radix)
        word.set(word.get() + 1)


def _untangle(
    v: _Vectors, points: Word, scratch: str, table: str, place: Callable[[Word], Word]
) -> None:
    """Between the spectrum of a real line and that of its halved form, either way but for scale."""
    roots = v.f.moved(table, (points - 1) * 2 + _FACTORS, v.real)
    with v.f.loop(0, points // 2 + 1) as k:
        here, there = place(k), place(points - k)
        x, y = v.get(scratch, here), v.conjugate(v.get(scratch, there))
        even = v.both("fadd", x, y)
        odd = v.turned(v.product(v.both("fsub", x, y), v.root(roots, k)), 1, 4)
        v.put(scratch, here, v.both("fadd", even, odd))
        v.put(scratch, there, v.conjugate(v.both("fsub", even, odd)))


def _transform(
    v: _Vectors, ends: Ends, halved: bool, n: Word, scratch: str, order: str, table: str
) -> None:
    """From the points that were read to those that will be written."""
    f, zero = v.f, n * 0
    if ends == "to_real" and halved:
        for end in zero, n:
            v.put(scratch, end, (v.get(scratch, end)[0], "zeroinitializer"))
        _untangle(v, n, scratch, table, partial(f.word_at, order))
    elif ends == "to_real":
        with f.loop(1, n // 2 + 1) as j:
            v.put(
                scratch, f.word_at(order, n - j), v.conjugate(v.get(scratch, f.word_at(order, j)))
            )
    _passes(v, n, scratch, table)
    if ends == "from_real" and halved:
        v.put(scratch, n, v.get(scratch, zero))
        _untangle(v, n, scratch, table, lambda k: k)


class _Side:
    """The source or the target, whose elements are `width` floats and whose points are `parts`."""

    def __init__(
        self, v: _Vectors, array: str, extent: Word, before: Word, width: int, halved: bool
    ) -> None:
        self.v, self.array, self.extent, self.before, self.width = v, array, extent, before, width
        self.parts = 2 if halved else width
        self.points = extent * width // self.parts
        self._square = Floats(v.f, float64 if v.itemsize == 8 else float32, v.lanes)

    def start(self, line: Word, slab: Word) -> str:
        """The address of a line."""
        offset = (line + slab * self.before * self.extent) * self.width
        return self.v.f.moved(self.array, offset, self.v.real)

    def _offsets(self, j: Word) -> list[Word]:
        """Those of a point's elements in its line."""
        count = self.parts // self.width
        return [(j * count + n) * self.before * self.width for n in range(count)]

    def _point(self, elements: Sequence[str]) -> _Pair:
        """A point from its elements, each of every lane."""
        v, size = self.v, 2 * self.v.lanes
        if self.width == 2:
            elements = [v.shuffled(size, elements[0], "poison", range(n, size, 2)) for n in (0, 1)]
        return elements[0], elements[1] if self.parts == 2 else "zeroinitializer"

    def _prefetch(self, start: str, j: Word) -> None:
        """A group's points lie too far apart for the hardware to follow."""
        v = self.v
        for at in self._offsets(j + _POINTS_AHEAD):
            for line in range(0, self.width * v.lanes, LINE // v.itemsize):
                v.f.prefetch(v.f.moved(start, at + line, v.real))

    def read_group(self, start: str, j: Word) -> _Pair:
        """Point j of adjacent lines."""
        size = self.width * self.v.lanes
        self._prefetch(start, j)
        return self._point([self.v.load(size, start, at) for at in self._offsets(j)])

    def write_group(self, start: str, j: Word, z: _Pair) -> None:
        """The inverse of `read_group`."""
        v, size, elements = self.v, self.width * self.v.lanes, [*z]
        self._prefetch(start, j)
        if self.width == 2:
            elements = [v.shuffled(v.lanes, *z, [n // 2 + n % 2 * v.lanes for n in range(size)])]
        for at, element in zip(self._offsets(j), elements, strict=False):
            v.store(size, start, at, element)

    def _in_squares(self) -> tuple[Word, int]:
        """The points of contiguous lines that go by transposed squares, and those of a square."""
        each = self.v.lanes // self.parts
        return self.v.f.select(self.before.eq(1), self.points // each * each, 0), each

    def read_lines(self, starts: Sequence[str], accept: Callable[[Word, _Pair], None]) -> None:
        """Pass on each point of lines that lie anywhere."""
        v, (whole, each) = self.v, self._in_squares()
        with v.f.loop(0, whole, each) as j:
            rows = self._square.transposed([v.load(v.lanes, x, j * self.parts) for x in starts])
            for n in range(each):
                real, *rest = rows[n * self.parts : (n + 1) * self.parts]
                accept(j + n, (real, rest[0] if rest else "zeroinitializer"))
        with v.f.loop(whole, self.points) as j:
            pieces = [[v.load(self.width, x, at) for x in starts] for at in self._offsets(j)]
            accept(j, self._point([v.joined(self.width, x) for x in pieces]))

    def write_lines(self, starts: Sequence[str], produce: Callable[[Word], _Pair]) -> None:
        """The inverse of `read_lines`."""
        v, (whole, each) = self.v, self._in_squares()
        with v.f.loop(0, whole, each) as j:
            rows = [part for n in range(each) for part in produce(j + n)[: self.parts]]
            for start, row in zip(starts, self._square.transposed(rows), strict=True):
                v.store(v.lanes, start, j * self.parts, row)
        with v.f.loop(whole, self.points) as j:
            z = produce(j)
            for part, at in enumerate(self._offsets(j)):
                for lane, start in enumerate(starts):
                    picks = (lane + part * v.lanes, lane + v.lanes)[: self.width]
                    v.store(self.width, start, at, v.shuffled(v.lanes, *z, picks))


class _Task:
    """Which lines a task has: `groups` of adjacent ones, or else one vector of those left over."""

    def __init__(self, f: Function, task: Word, lines: Lines[Word], lanes: int) -> None:
        in_slab = lines.before // lanes
        each = (in_slab + lines.groups - 1) // lines.groups
        rest, grouped = task - each * lines.after, task < each * lines.after
        first, slab = task % each.at_least(1) * lines.groups, task // each.at_least(1)
        self.grouped, self.first_group = grouped, first
        self.groups = f.select(grouped, (in_slab - first).at_most(lines.groups), 1)
        self.lines: list[tuple[Word, Word]] = []
        spare = (lines.before % lanes).at_least(1)
        for lane in range(lanes):
            # Spare lanes repeat the last line, and write the same values again.
            number = (rest * lanes + lane).at_most(spare * lines.after - 1).at_least(0)
            line = f.select(grouped, first * lanes + lane, in_slab * lanes + number % spare)
            self.lines.append((line, f.select(grouped, slab, number // spare)))


def print_fourier(itemsize: int, ends: Ends, halved: bool, lanes: int, system: System) -> str:
    """The module for floats of `itemsize` bytes."""
    f, begin, end = kernel()
    v, lines = _Vectors(f, itemsize, lanes), f.fields("%plan", Lines)[0]
    order, table, given, wanted = (f.pointer_at("%data", at) for at in range(4))
    n, twisted = lines.points, ends == "twisted"
    source = _Side(v, given, lines.read, lines.before, 1 + (ends != "from_real"), halved)
    before = f.word("add i64 0, 1") if twisted else lines.before
    target = _Side(v, wanted, lines.written, before, 1 + (ends != "to_real"), halved)
    group_bytes = (n + 1) * (2 * lanes * itemsize)
    memory = system.allocate(f, group_bytes * lines.groups)
    failed, finish = f.value(f"icmp eq ptr {memory}, null"), f.label()
    f.jump_if(failed, finish)
    sign, *scales = (v.spread(table, at) for at in range(_FACTORS))

    def scratch(group: Integer) -> str:
        return f.moved(memory, group_bytes * group)

    def accept(group: Integer, j: Word, z: _Pair) -> None:
        v.put(scratch(group), f.word_at(order, j), (z[0], v.op("fmul", z[1], sign)))

    def produce(task: _Task, group: Word, k: Word) -> _Pair:
        z = v.get(scratch(group), k)
        if twisted:
            twists = f.pointer_at("%data", 4)
            own = v.root(twists, (task.first_group + group + lanes) * n + k)
            z = v.product(z, v.product(v.get(twists, k), own))
        return v.both("fmul", z, (scales[0], scales[1]))

    with f.loop(begin, end) as number:
        task = _Task(f, number, lines, lanes)
        line, slab = task.lines[0]
        with f.cases() as case:
            with case(task.grouped), f.loop(0, source.points) as j, f.loop(0, task.groups) as group:
                accept(group, j, source.read_group(source.start(line + group * lanes, slab), j))
            if not twisted:
                source.read_lines([source.start(*x) for x in task.lines], partial(accept, 0))
        with f.loop(0, task.groups) as group:
            _transform(v, ends, halved, n, scratch(group), order, table)
        with f.cases() as case:
            if not twisted:
                with (
                    case(task.grouped),
                    f.loop(0, target.points) as k,
                    f.loop(0, task.groups) as group,
                ):
                    start = target.start(line + group * lanes, slab)
                    target.write_group(start, k, produce(task, group, k))
            with f.loop(0, task.groups) as group:
                places = task.lines
                if twisted:
                    places = [(i * 0, i + group * lanes + j * lines.before) for i, j in places]
                target.write_lines(
                    [target.start(*x) for x in places], partial(produce, task, group)
                )
    system.release(f, memory)
    f.enter(finish)
    f.do(f"ret i64 {f.word(f'zext i1 {failed} to i64')}")
    return module(f)
