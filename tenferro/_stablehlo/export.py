"""A whole program as a module."""

from __future__ import annotations

import functools

from tenferro_typed.program import Program, Routine

from . import (
    control,
    convolution,
    elementwise,
    fft,
    indexing,
    linalg,
    ordering,
    products,
    reductions,
    shape,
)
from .writer import Rules, Writer

_FAMILIES = (
    *(control, convolution, elementwise, fft, indexing),
    *(linalg, ordering, products, reductions, shape),
)
RULES: Rules = {key: rule for family in _FAMILIES for key, rule in family.RULES.items()}


def module_text(name: str, program: Program) -> str:
    """The module whose `main` takes the program's inputs and returns its outputs."""
    writer, routine = Writer(RULES), Routine(name, program.pruned())
    specs = [var.spec for var in program.inputs]
    # XLA refuses a module whose name is empty.
    return writer.module(name or "program", specs, functools.partial(routine.run, writer))
