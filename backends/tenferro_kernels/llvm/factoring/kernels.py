"""The kernel of a factorization. A task is one compact matrix.

The plan is a `Team` and a word that says whether the first array is a table. Each row of a table
is two extents and the byte offset in each other array. Without one, such a row ends the plan, and
its offsets are those of task 1. A team with a capacity has a workspace of that size as its last
array. Inf, NaN, no memory and no convergence are faults.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tenferro_typed.dtypes import DType

from ..builder import Word, module
from ..target import Target
from .procedures import Code, Team, procedure
from .storage import Array


def print_factorization(
    write: Callable[..., None],
    options: Sequence[tuple[str, bool]],
    dtypes: Sequence[DType],
    target: Target,
) -> str:
    """The module for a writer that takes the two extents, arrays of `dtypes`, and options."""
    f = Code("i64 @kernel(ptr %plan, ptr %data, i64 %begin, i64 %end)", dtypes[0], target, [])
    size = len(Team._fields)
    # The team is copied, so that each call has a fault and memory of its own.
    f.do(f"%team = alloca [{size} x i64]")
    for place in range(size):
        f.set_word("%team", place, f.word_at("%plan", place))
    tabled, own_row = f.word_at("%plan", size), f.moved("%plan", size + 1, "i64")
    with f.when(f.team().capacity > 0):
        f.set_team("memory", f.word_at("%data", tabled + len(dtypes)))
    with f.loop(Word(f, "%begin"), Word(f, "%end")) as task:
        listed = f.moved(f.pointer_at("%data", 0), task * (2 + len(dtypes)), "i64")
        row = f.value(f"select i1 {tabled > 0}, ptr {listed}, ptr {own_row}")
        steps, arrays = f.select(tabled > 0, 1, task), []
        for n, dtype in enumerate(dtypes):
            start = f.moved(f.pointer_at("%data", tabled + n), f.word_at(row, 2 + n) * steps)
            arrays.append(Array(f, start, dtype))
        procedure(write)(f, f.word_at(row, 0), f.word_at(row, 1), *arrays, **dict(options))
    f.release()
    f.do(f"ret i64 {f.team().fault}")
    return module(*f.module)
