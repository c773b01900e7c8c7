"""Expressions printed as LLVM vector instructions."""

from __future__ import annotations

import struct
from collections.abc import Iterable

from tenferro_typed.dtypes import SIGNED, DType, Floating, bool_, float32, float64

from ..expr import Expr
from .builder import Function

_INTRINSICS = {
    "abs": "fabs",
    "copysign": "copysign",
    "floor": "floor",
    "fma": "fma",
    "round": "roundeven",
    "sqrt": "sqrt",
}
# For floats, signed and unsigned integers.
_INSTRUCTIONS = {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "div": ("fdiv", "sdiv", "udiv"),
    "rem": ("frem", "srem", "urem"),
    "neg": ("fneg", "", ""),
    "and": ("", "and", "and"),
    "or": ("", "or", "or"),
    "xor": ("", "xor", "xor"),
    "shl": ("", "shl", "shl"),
    "shr": ("", "ashr", "lshr"),
    "lt": ("fcmp olt", "icmp slt", "icmp ult"),
    "le": ("fcmp ole", "icmp sle", "icmp ule"),
    "eq": ("fcmp oeq", "icmp eq", "icmp eq"),
}


def element(dtype: DType) -> str:
    """LLVM's name for a dtype in a register."""
    names: dict[DType, str] = {bool_: "i1", float32: "float", float64: "double"}
    return names.get(dtype) or f"i{8 * dtype.itemsize}"


def mangled(count: int, dtype: DType) -> str:
    """How the name of an intrinsic spells a vector type."""
    return f"v{count}f{8 * dtype.itemsize}" if _is_float(dtype) else f"v{count}{element(dtype)}"


def _is_float(dtype: DType) -> bool:
    return issubclass(dtype, Floating)


def _conversion(source: DType, target: DType) -> str:
    wider = source is bool_ or target.itemsize > source.itemsize
    if _is_float(source) and _is_float(target):
        return "fpext" if wider else "fptrunc"
    if _is_float(source):
        return "fptosi" if target in SIGNED else "fptoui"
    if _is_float(target):
        return "sitofp" if source in SIGNED else "uitofp"
    if wider:
        return "sext" if source in SIGNED else "zext"
    return "bitcast" if target.itemsize == source.itemsize else "trunc"


class Vectors:
    """Prints expressions over `lanes` elements at once, each node once."""

    def __init__(self, function: Function, lanes: int) -> None:
        self.function = function
        self.lanes = lanes
        self.known: dict[Expr, str] = {}

    def kind(self, dtype: DType) -> str:
        """The vector type of a dtype."""
        return f"<{self.lanes} x {element(dtype)}>"

    def typed(self, x: Expr) -> str:
        """An expression's type and value, as an instruction lists them."""
        return f"{self.kind(x.dtype)} {self.value(x)}"

    def value(self, x: Expr) -> str:
        """The name or constant that holds an expression."""
        # Arguments first, without recursion, since a fused chain can be thousands of nodes deep.
        pending = [x]
        while pending:
            node = pending[-1]
            needed = () if node in self.known else node.args[:: 2 if node.op == "rarely" else 1]
            if missing := [arg for arg in needed if arg not in self.known]:
                pending += reversed(missing)
            elif pending.pop() not in self.known:
                self.known[node] = self.compute(node)
        return self.known[x]

    def splat(self, scalar: object, dtype: DType) -> str:
        """A scalar in every lane."""
        one = f"<1 x {element(dtype)}>"
        first = self.function.value(f"insertelement {one} poison, {element(dtype)} {scalar}, i32 0")
        return self.shuffle(one, first, "poison", [0] * self.lanes)

    def shuffle(self, kind: str, first: str, second: str, picks: Iterable[int]) -> str:
        """Chosen lanes of two vectors, numbered through both."""
        listed = [f"i32 {pick}" for pick in picks]
        return self.function.value(
            f"shufflevector {kind} {first}, {kind} {second}, "
            f"<{len(listed)} x i32> <{', '.join(listed)}>"
        )

    def lane(self, x: Expr, number: object = 0) -> str:
        """One lane of an expression."""
        return self.function.value(f"extractelement {self.typed(x)}, i64 {number}")

    def numbers(self, dtype: DType) -> str:
        """The constant 0, 1, 2, ..."""
        return f"<{', '.join(f'{element(dtype)} {lane}' for lane in range(self.lanes))}>"

    def any(self, condition: Expr) -> str:
        """Whether any lane is true, as an `i1`."""
        name = f"llvm.vector.reduce.or.{mangled(self.lanes, bool_)}"
        return self.function.call("i1", name, (self.kind(bool_), self.value(condition)))

    def compute(self, x: Expr) -> str:
        """Print the instructions of one node. A subclass adds the nodes that touch memory."""
        emit, kind = self.function.value, self.kind(x.dtype)
        if x.op in _INSTRUCTIONS:
            dtype = x.args[0].dtype
            instruction = _INSTRUCTIONS[x.op][0 if _is_float(dtype) else 2 - (dtype in SIGNED)]
            return emit(f"{instruction} {self.kind(dtype)} {', '.join(map(self.value, x.args))}")
        if x.op in _INTRINSICS:
            name = f"llvm.{_INTRINSICS[x.op]}.{mangled(self.lanes, x.dtype)}"
            return self.function.call(kind, name, *((kind, self.value(arg)) for arg in x.args))
        halves = f"<{self.lanes} x half>"
        match x.op:
            case "named":
                return str(x.value)
            case "constant":
                # LLVM writes both float and double constants as the bits of a double.
                text = "0x" + struct.pack(">d", x.value).hex() if _is_float(x.dtype) else x.value
                return f"splat ({element(x.dtype)} {text})"
            case "select":
                return emit(f"select {', '.join(map(self.typed, x.args))}")
            case "convert":
                conversion = _conversion(x.args[0].dtype, x.dtype)
                return emit(f"{conversion} {self.typed(x.args[0])} to {kind}")
            case "bitcast":
                return emit(f"bitcast {self.typed(x.args[0])} to {kind}")
            case "from_half":
                half = emit(f"bitcast {self.typed(x.args[0])} to {halves}")
                return emit(f"fpext {halves} {half} to {kind}")
            case "to_half":
                half = emit(f"fptrunc {self.typed(x.args[0])} to {halves}")
                return emit(f"bitcast {halves} {half} to {kind}")
            case "rarely":
                return self._rarely(*x.args)
            case "call":
                return self._library_call(x)
        raise AssertionError(f"no LLVM for {x.op}")

    def _rarely(self, condition: Expr, slow: Expr, usual: Expr) -> str:
        function, kind = self.function, self.kind(usual.dtype)
        result = function.stack(kind)
        function.do(f"store {self.typed(usual)}, ptr {result}")
        with function.when(
            function.call("i1", "llvm.expect.i1", ("i1", self.any(condition)), ("i1", 0))
        ):
            # What the branch computes does not exist outside it.
            outside = self.known.copy()
            chosen = self.typed(Expr("select", usual.dtype, condition, slow, usual))
            function.do(f"store {chosen}, ptr {result}")
            self.known = outside
        return function.value(f"load {kind}, ptr {result}")

    def _library_call(self, x: Expr) -> str:
        function, kind, scalar = self.function, self.kind(x.dtype), element(x.dtype)
        result, *operands = (function.stack(kind) for _ in range(len(x.args) + 1))
        for arg, address in zip(x.args, operands, strict=True):
            function.do(f"store {self.typed(arg)}, ptr {address}")
        with function.loop(0, self.lanes) as lane:
            addresses = [function.moved(address, lane, scalar) for address in operands]
            values = [(scalar, function.value(f"load {scalar}, ptr {at}")) for at in addresses]
            answer = function.call(scalar, x.value + "f" * (x.dtype is float32), *values)
            function.do(f"store {scalar} {answer}, ptr {function.moved(result, lane, scalar)}")
        return function.value(f"load {kind}, ptr {result}")
