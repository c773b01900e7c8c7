"""A whole program as a module."""

from __future__ import annotations

import functools

from tenferro_typed.program import Program, Routine

from . import elementwise, fft, indexing, linalg, ordering, products, reductions, shape
from .writer import Rules, Writer

_FAMILIES = (elementwise, fft, indexing, linalg, ordering, products, reductions, shape)
RULES: Rules = {key: rule for family in _FAMILIES for key, rule in family.RULES.items()}


def module_text(name: str, program: Program) -> str:
    """The module whose `main` takes the program's inputs and returns its outputs."""
    writer, routine = Writer(RULES), Routine(name, program.pruned())
    specs = [var.spec for var in program.inputs]
    return writer.module(name, specs, functools.partial(routine.run, writer))
