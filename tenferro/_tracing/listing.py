"""A program as text that reads like Python."""

from __future__ import annotations

import itertools
from collections.abc import Callable

from tenferro_typed.program import Program, Routine, Var
from tenferro_typed.tensor_base import HOST


def listing(name: str, program: Program) -> str:
    """Inputs are `x0, x1, ...`, captured tensors `c0, ...` and results `v0, ...`.

    The bodies of control flow follow their line, indented, and go on with the numbering.
    """
    counters = {letter: itertools.count() for letter in "xcv"}
    return "\n".join(_lines(f"program {name}", program, lambda c: f"{c}{next(counters[c])}"))


def _lines(title: str, program: Program, fresh: Callable[[str], str]) -> list[str]:
    names = {var: fresh("x") for var in program.inputs}

    def declared(variables: tuple[Var, ...]) -> str:
        return ", ".join(f"{names[var]}: {var.spec}" for var in variables)

    lines = []
    for var, x in program.constants.items():
        if x.ndim == 0 and x._owner == HOST:
            names[var] = str(x.to_numpy()[()])
        else:
            names[var] = fresh("c")
            lines.append(f"{declared((var,))} = constant({'' if x.name is None else repr(x.name)})")
    for call, inputs, outputs in program.equations:
        names.update((var, fresh("v")) for var in outputs)
        bodies = {key: value for key, value in call.params.items() if isinstance(value, Routine)}
        parameters = [f"{k}={_shown(value)}" for k, value in call.params.items() if k not in bodies]
        arguments = ", ".join([*(names[var] for var in inputs), *parameters])
        lines.append(f"{declared(outputs)} = {call.primitive}({arguments}){':' if bodies else ''}")
        for key, body in bodies.items():
            lines += _indented(_lines(key, body.program, fresh))
    lines.append(f"return {', '.join(names[var] for var in program.outputs)}".rstrip())
    return [f"{title}({declared(program.inputs)}):", *_indented(lines)]


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _shown(value: object) -> str:
    # A DotGeneralConfig's field names would fill the line, and a function's repr is an address.
    if isinstance(value, tuple):
        return repr(tuple(value))
    return getattr(value, "__name__", None) or repr(value)
