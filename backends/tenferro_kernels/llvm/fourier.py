"""A kernel that Fourier-transforms the lines of an array `[before, n, after]`, one to a lane.

A task reads its lines into scratch, with the real and imaginary parts as separate vectors. Each
pass of Stockham's algorithm then turns transforms of l points into those of l r, so that no pass
shuffles lanes or reverses bits. The arrays are the source, the target, and a table that holds the
factors of the imaginary input and of both output parts, then the n roots exp(-2πi k / n).

A "twisted" kernel is the first half of one long transform, of `before` times n points. It writes
`[n, before, after]`, with point k of line i multiplied by exp(-2πi i k / (before n)). A fourth
array holds that root in two factors: a vector for each k, then a number for each task and k.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from .builder import Function, Integer, Variable, Word, kernel, module
from .target import System

RADICES = (8, 4, 2, 3, 5, 7)
Ends: TypeAlias = Literal["complex", "from_real", "to_real", "twisted"]

_Pair: TypeAlias = tuple[str, str]
_FACTORS = 3


class Lines(NamedTuple):
    """The first words of a plan. The radix of each pass follows, and then a zero."""

    points: int
    before: int
    total: int
    """How many lines there are."""
    read: int
    """The source's extent along a line."""
    written: int


def radices_of(points: int) -> list[int] | None:
    """The passes for a length, or `None` if it has a large prime factor."""
    found = []
    for radix in RADICES:
        while points % radix == 0:
            found.append(radix)
            points //= radix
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


def _pass(v: _Vectors, radix: int, done: Word, left: Word, buffers: _Pair, table: str) -> None:
    """From transforms of `done` points, with `left` interleaved ones in the result."""
    with v.f.loop(0, done) as j:
        roots = [j * left * (2 * q) + _FACTORS for q in range(1, radix)]
        twiddles = [(v.spread(table, at), v.spread(table, at + 1)) for at in roots]
        with v.f.loop(0, left) as k:
            first, *rest = (v.get(buffers[0], k + left * (j * radix + q)) for q in range(radix))
            for p, z in enumerate(v.transformed([first, *map(v.product, rest, twiddles)])):
                v.put(buffers[1], k + left * (j + done * p), z)


def _gathered(v: _Vectors, width: int, lines: Sequence[str], index: Word) -> _Pair:
    """One element of `width` parts from each line."""
    pieces, size = [v.load(width, line, index * width) for line in lines], width
    while len(pieces) > 1:
        pairs = zip(pieces[::2], pieces[1::2], strict=True)
        pieces, size = [v.shuffled(size, *pair, range(2 * size)) for pair in pairs], 2 * size
    if width == 1:
        return pieces[0], "zeroinitializer"
    real, imaginary = (v.shuffled(size, pieces[0], "poison", range(at, size, 2)) for at in (0, 1))
    return real, imaginary


def print_fourier(itemsize: int, ends: Ends, lanes: int, system: System) -> str:
    """The module for floats of `itemsize` bytes. Real data is transformed as complex."""
    f, begin, end = kernel()
    v = _Vectors(f, itemsize, lanes)
    n, before, total, read, written = (f.word_at("%plan", at) for at in range(len(Lines._fields)))
    source, target, table = (f.pointer_at("%data", at) for at in range(3))
    in_width, out_width = 1 + (ends != "from_real"), 1 + (ends != "to_real")
    half = n * (2 * lanes * itemsize)
    scratch = system.allocate(f, half * 2)
    failed, finish = f.value(f"icmp eq ptr {scratch}, null"), f.label()
    f.jump_if(failed, finish)
    sign, *scales = (v.spread(table, at) for at in range(_FACTORS))
    with f.loop(begin, end) as task:
        # Spare lanes repeat the last line, and write the same values again.
        lines = [(task * v.lanes + lane).at_most(total - 1) for lane in range(v.lanes)]
        places = [(line % before, line // before * before) for line in lines]
        starts = [f.moved(source, (at + on * read) * in_width, v.real) for at, on in places]
        with f.loop(0, read) as j:
            real, imaginary = _gathered(v, in_width, starts, j * before)
            imaginary = v.op("fmul", imaginary, sign)
            v.put(scratch, j, (real, imaginary))
            if ends == "to_real":
                with f.when(j > 0):
                    v.put(scratch, n - j, (real, v.neg(imaginary)))
        done, side, word = Variable(f, 1), Variable(f, 0), Variable(f, len(Lines._fields))
        with f.repeat() as transformed:
            radix = f.word_at("%plan", word.get())
            f.jump_if(radix.eq(0), transformed)
            buffers = f.moved(scratch, side.get()), f.moved(scratch, half - side.get())
            for candidate in RADICES:
                with f.when(radix.eq(candidate)):
                    _pass(v, candidate, done.get(), n // (done.get() * radix), buffers, table)
            done.set(done.get() * radix)
            side.set(half - side.get())
            word.set(word.get() + 1)
        starts = [f.moved(target, (at + on * written) * out_width, v.real) for at, on in places]
        if ends == "twisted":
            starts = [f.moved(target, line * n * 2, v.real) for line in lines]
        with f.loop(0, written) as k:
            z = v.get(f.moved(scratch, side.get()), k)
            if ends == "twisted":
                twists = f.pointer_at("%data", 3)
                at = ((task % (before // v.lanes) + v.lanes) * n + k) * 2
                root = v.product(v.get(twists, k), (v.spread(twists, at), v.spread(twists, at + 1)))
                z = v.product(z, root)
            z = v.both("fmul", z, (scales[0], scales[1]))
            for lane, start in enumerate(starts):
                element = v.shuffled(v.lanes, *z, (lane, lane + v.lanes)[:out_width])
                v.store(
                    out_width, start, (k if ends == "twisted" else k * before) * out_width, element
                )
    system.release(f, scratch)
    f.enter(finish)
    f.do(f"ret i64 {f.word(f'zext i1 {failed} to i64')}")
    return module(f)
