"""Python's operators have no place for a session, so on a tensor they name the op to call."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

from .tensor_base import TensorBase

_BINARY = {
    "add": ("+", "add"),
    "sub": ("-", "sub"),
    "mul": ("*", "mul"),
    "truediv": ("/", "div"),
    "floordiv": ("//", "floor_div"),
    "mod": ("%", "mod"),
    "pow": ("**", "pow"),
    "matmul": ("@", "matmul"),
    "and": ("&", "bitwise_and"),
    "or": ("|", "bitwise_or"),
    "xor": ("^", "bitwise_xor"),
    "lshift": ("<<", "shift_left"),
    "rshift": (">>", "shift_right"),
}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OTHERS = {
    "neg": ("-x", "neg", "x.neg(s)"),
    "abs": ("abs(x)", "abs", "x.abs(s)"),
    "invert": ("~x", "bitwise_not", "x.bitwise_not(s)"),
    "getitem": (
        "x[...]",
        "get",
        "x.get(index), x.take(indices, axis, s) or x.slice(starts, limits, s)",
    ),
}


def _refusal(message: str) -> Callable[..., NoReturn]:
    def refuse(*_: object) -> NoReturn:
        raise TypeError(message)

    return refuse


def _binary_refusal(message: str) -> Callable[[object, object], object]:
    def operator(x: object, other: object) -> object:
        if isinstance(other, TensorBase | int | float | complex) or type(other) is type(x):
            raise TypeError(message)
        # An EagerTensor on the other side brings a session.
        return NotImplemented

    return operator


def refuse_operators(tensor: type, otherwise: str = ", or an EagerTensor", **calls: str) -> None:
    """Give a class the refusals. Type checkers do not see them, and so still flag each use.

    `calls` has what to write for an operator, or as `item` for reading a number, where that is not
    what a `TypedTensor` takes. An operator whose op the class lacks keeps Python's own error.
    """

    def message(name: str, written: str, call: str) -> str:
        instead = calls.get(name, call) + otherwise
        return f"{written}: a {tensor.__name__} has no operators; use {instead}"

    def has(name: str, op: str) -> bool:
        return name in calls or hasattr(tensor, op)

    def no_number(written: str) -> str:
        item = calls.get("item", "s.item(x)")
        return f"{written}: a {tensor.__name__} is not a Python number; read one with {item}"

    def formatted(x: object, spec: str) -> str:
        if spec:
            raise TypeError(no_number("format"))
        return str(x)

    # Without the first entry, __getitem__ would make a tensor look iterable.
    methods: dict[str, object] = {"iter": None, "format": formatted}
    for name, (symbol, op) in _BINARY.items():
        if has(name, op):
            refusal = _binary_refusal(message(name, f"x {symbol} y", f"x.{op}(y, s)"))
            methods[name] = methods[f"r{name}"] = refusal
    for name, symbol in _COMPARISONS.items():
        if has(name, name):
            methods[name] = _binary_refusal(message(name, f"x {symbol} y", f"x.{name}(y, s)"))
    for name, (written, op, call) in _OTHERS.items():
        if has(name, op):
            methods[name] = _refusal(message(name, written, call))
    methods |= {name: _refusal(no_number(name)) for name in ("int", "float", "complex")}
    for name, method in methods.items():
        setattr(tensor, f"__{name}__", method)
