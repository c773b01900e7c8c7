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
    "neg": ("-x", "x.neg(s)"),
    "abs": ("abs(x)", "x.abs(s)"),
    "invert": ("~x", "x.bitwise_not(s)"),
    "getitem": ("x[...]", "x.get(index), x.take(indices, axis, s) or x.slice(starts, limits, s)"),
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

    `calls` has what to write for an operator, where that is not what a `TypedTensor` takes.
    """

    def message(name: str, written: str, call: str) -> str:
        instead = calls.get(name, call) + otherwise
        return f"{written}: a {tensor.__name__} has no operators; use {instead}"

    # Without the first entry, __getitem__ would make a tensor look iterable.
    methods: dict[str, object] = {"iter": None}
    for name, (symbol, op) in _BINARY.items():
        refusal = _binary_refusal(message(name, f"x {symbol} y", f"x.{op}(y, s)"))
        methods[name] = methods[f"r{name}"] = refusal
    for name, symbol in _COMPARISONS.items():
        methods[name] = _binary_refusal(message(name, f"x {symbol} y", f"x.{name}(y, s)"))
    methods |= {name: _refusal(message(name, *advice)) for name, advice in _OTHERS.items()}
    for name, method in methods.items():
        setattr(tensor, f"__{name}__", method)
