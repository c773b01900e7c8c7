"""Expressions printed as the statements of one CUDA thread."""

from __future__ import annotations

import contextlib
import math
import struct
from collections.abc import Iterator, Sequence

from tenferro_typed.dtypes import SIGNED, DType, Floating, bool_, float32, float64

from ..expr import Expr, named
from ..values import Value, held_as, narrowed, widened

_OPERATORS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "div": "/",
    "rem": "%",
    "and": "&",
    "or": "|",
    "xor": "^",
    "shl": "<<",
    "shr": ">>",
    "lt": "<",
    "le": "<=",
    "eq": "==",
}
# Signed overflow is undefined in C, so these are done unsigned.
_WRAPPING = ("add", "sub", "mul", "shl")
_FLOAT_FUNCTIONS = {
    "abs": "fabs",
    "copysign": "copysign",
    "floor": "floor",
    "fma": "fma",
    "rem": "fmod",
    "round": "rint",
    "sqrt": "sqrt",
}


def c_type(dtype: DType) -> str:
    """The prelude's name for a dtype in a register."""
    names: dict[DType, str] = {bool_: "bool", float32: "float", float64: "double"}
    return names.get(dtype) or f"{'i' if dtype in SIGNED else 'u'}{8 * dtype.itemsize}"


def stored_type(dtype: DType, parts: int) -> str:
    """The type of an element in memory. A bool is any byte, and a pair is moved whole."""
    part = "u8" if dtype is bool_ else c_type(dtype)
    return part if parts == 1 else f"Pair<{part}>"


def _literal(x: Expr) -> str:
    if not issubclass(x.dtype, Floating):
        return f"({c_type(x.dtype)}){x.value % 2**64:#x}ull"
    if math.isfinite(x.value):
        return f"({x.value.hex()}{'f' * (x.dtype is float32)})"
    bits = struct.pack(">f" if x.dtype is float32 else ">d", x.value).hex()
    return f"bits_as<{c_type(x.dtype)}>(0x{bits}{'u' if x.dtype is float32 else 'ull'})"


class Scalars:
    """Prints each node once, as a constant in the innermost open block."""

    def __init__(self) -> None:
        self.known: dict[Expr, str] = {}
        self._lines: list[str] = []
        self._depth = 1
        self._names = 0

    def text(self) -> str:
        """Everything printed so far."""
        return "\n".join(self._lines)

    def do(self, statement: str) -> None:
        """Print one line."""
        self._lines.append("  " * self._depth + statement)

    @contextlib.contextmanager
    def block(self, head: str) -> Iterator[None]:
        """A braced block. What it computes does not exist after it."""
        outside = self.known.copy()
        self.do(head + " {")
        self._depth += 1
        yield
        self._depth -= 1
        self.do("}")
        self.known = outside

    def declared(self, kind: str, value: str) -> str:
        """The name of a new variable."""
        self._names += 1
        self.do(f"{kind} v{self._names} = {value};")
        return f"v{self._names}"

    def variables(self, values: Sequence[Expr]) -> tuple[Expr, ...]:
        """New variables that start at these values, for `assign` to change."""
        return tuple(named(self.declared(c_type(x.dtype), self.value(x)), x.dtype) for x in values)

    def assign(self, variables: Sequence[Expr], values: Sequence[Expr]) -> None:
        """Change variables all at once."""
        for variable, value in zip(variables, list(map(self.value, values)), strict=True):
            self.do(f"{variable.value} = {value};")

    def read_number(self, address: str, dtype: DType) -> Value:
        """The number at an address, as it is computed with."""
        held, parts = held_as(dtype)
        kind = stored_type(held, parts)
        element = self.declared(f"const {kind}", f"load<{kind}>({address})")
        names = [element] if parts == 1 else [f"{element}.part[{part}]" for part in (0, 1)]
        return tuple(widened(named(name, held), dtype) for name in names)

    def write_number(self, address: str, number: Value, dtype: DType) -> None:
        """Round a number to `dtype`, and store it."""
        values = ", ".join(self.value(narrowed(part, dtype)) for part in number)
        element = values if len(number) == 1 else "{{" + values + "}}"
        self.do(f"store<{stored_type(*held_as(dtype))}>({address}, {element});")

    def value(self, x: Expr) -> str:
        """The name or literal that holds an expression."""
        # A stack of its own, since a fused program can be deeper than Python's.
        stack = [x]
        while stack:
            node = stack[-1]
            needed = () if node in self.known else node.args[:: 2 if node.op == "rarely" else 1]
            if missing := [arg for arg in needed if arg not in self.known]:
                stack += reversed(missing)
            elif stack.pop() not in self.known:
                self.known[node] = self._printed(node)
        return self.known[x]

    def _printed(self, x: Expr) -> str:
        if x.op == "constant":
            return _literal(x)
        if x.op == "named":
            return str(x.value)
        if x.op != "rarely":
            return self.declared(f"const {c_type(x.dtype)}", self.formula(x))
        condition, slow, usual = x.args
        (result,) = self.variables([usual])
        with self.block(f"if ({self.known[condition]})"):
            self.assign([result], [slow])
        return str(result.value)

    def formula(self, x: Expr) -> str:
        """One node in terms of its arguments. A subclass adds the nodes that touch memory."""
        args, kind = [self.known[arg] for arg in x.args], c_type(x.dtype)
        is_float = issubclass(x.dtype, Floating)
        if x.op == "call" or (is_float and x.op in _FLOAT_FUNCTIONS):
            function = x.value if x.op == "call" else _FLOAT_FUNCTIONS[x.op]
            return f"{function}{'f' * (x.dtype is float32)}({', '.join(args)})"
        if x.op in _WRAPPING and not is_float:
            wide = "u64" if x.dtype.itemsize == 8 else "u32"
            args = [f"({wide}){arg}" for arg in args]
        if x.op in _OPERATORS:
            return f"({kind})({args[0]} {_OPERATORS[x.op]} {args[1]})"
        match x.op:
            case "neg":
                return f"-{args[0]}"
            case "select":
                return f"{args[0]} ? {args[1]} : {args[2]}"
            case "convert":
                return f"({kind}){args[0]}"
            case "bitcast":
                return f"bits_as<{kind}>({args[0]})"
            case "from_half" | "to_half":
                return f"{x.op}({args[0]})"
        raise AssertionError(f"no CUDA C for {x.op}")
