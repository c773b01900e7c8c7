"""Functions that a schedule calls between LAPACK's, to check and rearrange a matrix.

Every argument is an address. A helper that takes `info` sets it to whether a value was not finite.
"""

from __future__ import annotations

from collections.abc import Callable

from tenferro_typed.dtypes import DType, real_dtype

from .builder import Function, Integer, Word, module

_LANES, _TILE = 16, 8


class _Helper(Function):
    """A function of addresses, on elements of one or two floats."""

    def __init__(self, name: str, parameters: str, dtype: DType) -> None:
        listed = ", ".join(f"ptr %{parameter}" for parameter in parameters.split())
        super().__init__(f"void @{name}({listed})")
        if "info" in parameters.split():
            self.do("store i32 0, ptr %info")
        self.itemsize = dtype.itemsize
        self.parts = dtype.itemsize // real_dtype(dtype).itemsize
        self.real = "double" if real_dtype(dtype).itemsize == 8 else "float"

    def get(self, array: str, index: Integer, kind: str = "") -> str:
        address = self.moved(array, index, self.real)
        return self.value(f"load {kind or self.real}, ptr {address}, align 1")

    def put(self, array: str, index: Integer, value: str, kind: str = "") -> None:
        address = self.moved(array, index, self.real)
        self.do(f"store {kind or self.real} {value}, ptr {address}, align 1")

    def integer(self, array: str, index: Integer) -> Word:
        narrow = self.value(f"load i32, ptr {self.moved(array, index, 'i32')}")
        return self.word(f"sext i32 {narrow} to i64")

    def put_integer(self, array: str, index: Integer, value: Word) -> None:
        narrow = self.value(f"trunc i64 {value} to i32")
        self.do(f"store i32 {narrow}, ptr {self.moved(array, index, 'i32')}")

    def flag_nonfinite(self, value: str, lanes: int) -> None:
        kind = f"<{lanes} x {self.real}>"
        difference = self.value(f"fsub {kind} {value}, {value}")
        mask = self.value(f"fcmp uno {kind} {difference}, {difference}")
        bits = self.value(f"bitcast <{lanes} x i1> {mask} to i{lanes}")
        with self.when(self.value(f"icmp ne i{lanes} {bits}, 0")):
            self.do("store i32 1, ptr %info")


def _copy_finite(f: _Helper) -> None:
    size = f.word_at("%size", 0) * f.parts
    whole = size // _LANES * _LANES
    for start, stop, lanes in ((size * 0, whole, _LANES), (whole, size, 1)):
        with f.loop(start, stop, lanes) as index:
            kind = f"<{lanes} x {f.real}>"
            value = f.get("%source", index, kind)
            f.put("%target", index, value, kind)
            f.flag_nonfinite(value, lanes)


def _lower_hermitian(f: _Helper) -> None:
    """The lower triangle of (a + aᴴ) / 2 with zeros above, in tiles, since aᴴ is read across."""
    n, kind = f.word_at("%order", 0), f"<{f.parts} x {f.real}>"
    halves = [
        f"<{', '.join(f'{f.real} {x}' for x in pair[: f.parts])}>"
        for pair in ((0.5, 0.5), (0.5, -0.5))
    ]
    with f.loop(0, n, _TILE) as left:
        with f.loop(left, n, 4 * _TILE) as top, f.loop(left, (left + _TILE).at_most(n)) as j:
            first = top.at_least(j)
            with f.loop(first, (top + 4 * _TILE).at_most(n)) as i:
                at = (i + j * n) * f.parts
                own, across = (
                    f.value(f"fmul {kind} {f.get('%source', index, kind)}, {half}")
                    for index, half in zip((at, (j + i * n) * f.parts), halves, strict=True)
                )
                mean = f.value(f"fadd {kind} {own}, {across}")
                f.put("%target", at, mean, kind)
                f.flag_nonfinite(mean, f.parts)
        with f.loop(left, (left + _TILE).at_most(n)) as j:
            f.clear(f.moved("%target", j * n * f.itemsize), j * f.itemsize)


def _permutation(f: _Helper) -> None:
    """The matrix that undoes `k` swaps of rows, which LAPACK counts from 1."""
    m = f.word_at("%m", 0)
    with f.loop(0, m) as row:
        f.put_integer("%rows", row, row)
    with f.loop(0, f.word_at("%k", 0)) as row:
        other = f.integer("%swaps", row) - 1
        here, there = f.integer("%rows", row), f.integer("%rows", other)
        f.put_integer("%rows", row, there)
        f.put_integer("%rows", other, here)
    f.clear("%target", m * m * f.itemsize)
    with f.loop(0, m) as column:
        f.put("%target", (f.integer("%rows", column) + column * m) * f.parts, "1.0")


def _signed_diagonal(f: _Helper) -> None:
    """The diagonal, negated in each row that was swapped."""
    n = f.word_at("%order", 0)
    with f.loop(0, n) as row:
        stayed = f.integer("%swaps", row).eq(row + 1)
        sign = f.value(f"select i1 {stayed}, {f.real} 1.0, {f.real} -1.0")
        for part in range(f.parts):
            value = f.get("%packed", row * (n + 1) * f.parts + part)
            f.put("%target", row * f.parts + part, f.value(f"fmul {f.real} {value}, {sign}"))


def _unpack_pairs(f: _Helper) -> None:
    """Complex eigenpairs from real `geev`, which gives conjugate vectors as two real columns."""
    n, rows = f.word_at("%order", 0), f.word_at("%height", 0)
    with f.loop(0, n) as j:
        imaginary = f.get("%imaginary", j)
        f.put("%values", j * 2, f.get("%real", j))
        f.put("%values", j * 2 + 1, imaginary)
        is_first, is_second = (
            f.value(f"fcmp {c} {f.real} {imaginary}, 0.0") for c in ("ogt", "olt")
        )
        column = j - f.word(f"zext i1 {is_second} to i64")
        with f.loop(0, rows) as i:
            at, source = (i + j * n) * 2, i + column * n
            f.put("%vectors", at, f.get("%packed", source))
            f.put("%vectors", at + 1, "0.0")
            with f.when(is_first):
                f.put("%vectors", at + 1, f.get("%packed", source + n))
            with f.when(is_second):
                f.put("%vectors", at + 1, f.value(f"fneg {f.real} {f.get('%packed', source + n)}"))


HELPERS: dict[str, tuple[Callable[[_Helper], None], str]] = {
    "copy_finite": (_copy_finite, "size source target info"),
    "lower_hermitian": (_lower_hermitian, "order source target info"),
    "permutation": (_permutation, "m k swaps rows target"),
    "signed_diagonal": (_signed_diagonal, "order packed swaps target"),
    "unpack_pairs": (_unpack_pairs, "order height real imaginary packed values vectors"),
}
"""What writes each helper, and its parameters."""


def print_helpers(dtype: DType) -> str:
    """The module of the helpers for one dtype."""
    functions = []
    for name, (write, parameters) in HELPERS.items():
        helper = _Helper(name, parameters, dtype)
        write(helper)
        helper.do("ret void")
        functions.append(helper)
    return module(*functions)
