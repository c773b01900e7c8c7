"""A program as text that reads like Python."""

from __future__ import annotations

import itertools

from tenferro_typed.holding import HOST
from tenferro_typed.program import Program, Var


def listing(name: str, program: Program) -> str:
    """Inputs are `x0, x1, ...`, captured tensors `c0, ...` and results `v0, ...`."""
    names = {var: f"x{number}" for number, var in enumerate(program.inputs)}

    def declared(variables: tuple[Var, ...]) -> str:
        return ", ".join(f"{names[var]}: {var.spec}" for var in variables)

    lines = [f"program {name}({declared(program.inputs)}):"]
    captured, computed = itertools.count(), itertools.count()
    for var, x in program.constants.items():
        if x.ndim == 0 and x._owner == HOST:
            names[var] = str(x.to_numpy()[()])
        else:
            names[var] = f"c{next(captured)}"
            lines.append(f"{declared((var,))} = constant({'' if x.name is None else repr(x.name)})")
    for call, inputs, outputs in program.equations:
        names.update((var, f"v{next(computed)}") for var in outputs)
        parameters = [f"{key}={_shown(value)}" for key, value in call.params.items()]
        arguments = ", ".join([*(names[var] for var in inputs), *parameters])
        lines.append(f"{declared(outputs)} = {call.primitive}({arguments})")
    lines.append(f"return {', '.join(names[var] for var in program.outputs)}".rstrip())
    return "\n    ".join(lines)


def _shown(value: object) -> str:
    # A DotGeneralConfig's field names would fill the line, and a function's repr is an address.
    if isinstance(value, tuple):
        return repr(tuple(value))
    return getattr(value, "__name__", None) or repr(value)
