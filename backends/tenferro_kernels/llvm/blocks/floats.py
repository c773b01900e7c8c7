"""`Floats`: vectors of the real numbers that a real or complex dtype is stored as."""

from __future__ import annotations

from collections.abc import Iterable

from tenferro_typed.dtypes import DType, real_dtype

from ..builder import Function, Word


class Floats:
    """Writes instructions on vectors of a number of elements, at addresses of any alignment."""

    def __init__(self, f: Function, dtype: DType, elements: int) -> None:
        self.f, self.dtype, self.elements = f, dtype, elements
        self.bytes = elements * dtype.itemsize
        self._bits = 8 * real_dtype(dtype).itemsize
        self.parts = 8 * dtype.itemsize // self._bits
        self.lanes = elements * self.parts
        self.real = "double" if self._bits == 64 else "float"
        self.kind = f"<{self.lanes} x {self.real}>"
        self._suffix = f"v{self.lanes}f{self._bits}"

    def load(self, address: str, mask: str | None = None) -> str:
        """The vector at an address. Lanes that a mask leaves out are zero."""
        if mask is None:
            return self.f.value(f"load {self.kind}, ptr {address}, align 1")
        rest = ("i32", 1), (f"<{self.lanes} x i1>", mask), (self.kind, "zeroinitializer")
        return self.f.call(
            self.kind, f"llvm.masked.load.{self._suffix}.p0", ("ptr", address), *rest
        )

    def store(self, address: str, x: str, mask: str | None = None) -> None:
        """Write a vector, or the lanes of a mask."""
        if mask is None:
            self.f.do(f"store {self.kind} {x}, ptr {address}, align 1")
            return
        rest = ("ptr", address), ("i32", 1), (f"<{self.lanes} x i1>", mask)
        self.f.call("void", f"llvm.masked.store.{self._suffix}.p0", (self.kind, x), *rest)

    def first(self, elements: Word) -> str:
        """The mask of the first few elements."""
        places = ", ".join(f"i32 {lane // self.parts}" for lane in range(self.lanes))
        limit = self.splat(self.f.value(f"trunc i64 {elements} to i32"), "i32")
        return self.f.value(f"icmp slt <{self.lanes} x i32> <{places}>, {limit}")

    def splat(self, x: str, scalar: str = "") -> str:
        """A scalar, by default a real number, in every lane."""
        scalar = scalar or self.real
        one = self.f.value(f"insertelement <1 x {scalar}> poison, {scalar} {x}, i32 0")
        zeros = f"<{self.lanes} x i32> zeroinitializer"
        return self.f.value(f"shufflevector <1 x {scalar}> {one}, <1 x {scalar}> poison, {zeros}")

    def shuffled(self, x: str, y: str, lanes: Iterable[int]) -> str:
        """Some lanes of two vectors that lie end to end."""
        listed = [f"i32 {lane}" for lane in lanes]
        order = f"<{len(listed)} x i32> <{', '.join(listed)}>"
        return self.f.value(f"shufflevector {self.kind} {x}, {self.kind} {y}, {order}")

    def swapped(self, x: str) -> str:
        """Complex numbers with their two parts exchanged."""
        return self.shuffled(x, x, (lane ^ 1 for lane in range(self.lanes)))

    def pairs(self, real: str, imaginary: str) -> str:
        """One complex number in every element."""
        lanes = (lane % 2 * self.lanes for lane in range(self.lanes))
        return self.shuffled(self.splat(real), self.splat(imaginary), lanes)

    def add(self, x: str, y: str) -> str:
        """The sum of each lane."""
        return self.f.value(f"fadd {self.kind} {x}, {y}")

    def mul(self, x: str, y: str) -> str:
        """The product of each lane."""
        return self.f.value(f"fmul {self.kind} {x}, {y}")

    def fma(self, x: str, y: str, z: str) -> str:
        """`x y + z` in each lane, rounded once."""
        operands = ((self.kind, operand) for operand in (x, y, z))
        return self.f.call(self.kind, f"llvm.fma.{self._suffix}", *operands)

    def total(self, x: str) -> str:
        """The sum of the elements, as a vector of one."""
        if self.elements == 1:
            return x
        half = Floats(self.f, self.dtype, self.elements // 2)
        low, high = (self.shuffled(x, x, range(at, at + half.lanes)) for at in (0, half.lanes))
        return half.total(half.add(low, high))

    def transposed(self, rows: list[str]) -> list[str]:
        """The columns of a square of elements."""
        span = 1
        while span < self.elements:
            # Squares of this side change places across the diagonal of those twice as large.
            bit, lanes = span * self.parts, range(self.lanes)
            low = [lane - bit + self.lanes if lane & bit else lane for lane in lanes]
            high = [lane + bit for lane in low]
            rows = [
                self.shuffled(rows[n & ~span], rows[n | span], high if n & span else low)
                for n in range(self.elements)
            ]
            span *= 2
        return rows
