"""The values of a tridiagonal or a bidiagonal, in order, and their vectors."""

from __future__ import annotations

from tenferro_typed.dtypes import float64

from ..builder import Integer, Variable, Word
from .blocks import copy_elements
from .divide import Spectrum, merge_all, sort
from .numbers import Number
from .procedures import Code, procedure
from .reductions import Band
from .storage import Array, Cell, Indices

ITERATED = 25
"""Up to this order LAPACK uses QR iteration, which finds a graded band's least values in full."""

# Divide and conquer is quicker from this order, and as accurate unless rows differ this much.
_LEAST_DIVIDED, _GRADED = 8, 2.0**-10


def _call_lapack(f: Code, routine: Word, *arguments: Array | Integer | str) -> None:
    """Call one of LAPACK's routines, whose last argument is its status."""
    cells, addresses = f.stack(f"[{len(arguments) + 1} x i64]"), []
    for place, x in enumerate((*arguments, 0)):
        # In little-endian order a word serves as a character and as an integer of either width.
        if not isinstance(x, Array):
            f.set_word(cells, place, ord(x) if isinstance(x, str) else x)
        addresses.append(x.address if isinstance(x, Array) else f.moved(cells, place, "i64"))
    function = f.pointer(routine)
    f.do(f"call void {function}({', '.join(f'ptr {x}' for x in addresses)})")
    with f.when(f.word_at(cells, len(arguments)) > 0):
        f.fail()


def _is_graded(f: Code, band: Band, n: Word) -> str:
    largest, graded = Cell(f.real(0)), Variable(f, 0)
    with f.loop(0, n) as j:
        largest.set(largest.get().at_least(abs(band.diagonal[j]) + abs(band.beside[j])))
    with f.loop(0, n) as j:
        size = abs(band.diagonal[j]) + abs(band.beside[j])
        with f.when(size < largest.get() * _GRADED):
            graded.set(1)
    return graded.get() > 0


def _iterate(f: Code, s: Spectrum, n: Word) -> None:
    right, work = s.vectors[0], s.table.first
    if s.singular:
        matrices = *right, *s.vectors[1], work, 1
        _call_lapack(f, f.team().bdsqr, "U", n, n, n, 0, *s.band, *matrices, work)
        with f.loop(0, n) as j, f.loop(0, j) as i:
            right.column(j)[i], right.column(i)[j] = right.column(i)[j], right.column(j)[i]
    else:
        _call_lapack(f, f.team().steqr, "V", n, *s.band, *right, work)
    copy_elements(f, n, s.band.diagonal, s.values)


@procedure
def _decompose(f: Code, s: Spectrum, n: Word) -> None:
    with f.shared(s.size, n * n * 8) as j:
        for matrix in s.vectors:
            matrix.column(j).clear(matrix.stride)
            matrix.column(j)[j] = 1
    small = f.select(_is_graded(f, s.band, n), ITERATED + 1, _LEAST_DIVIDED)
    with f.cases() as case:
        with case(n < small):
            _iterate(f, s, n)
        merge_all(f, s)


def decompose(f: Code, s: Spectrum, order: Array, values: Array, scale: Number) -> None:
    """Write the values over `scale`, and in `order` which column of vectors goes with each.

    Eigenvalues ascend, and singular values descend.
    """
    n, indices = s.size - int(s.singular), Indices(order)
    with f.in_precision(float64):
        _decompose(f, s, n)
        sort(f, s.values, n, order, descending=s.singular)
    with f.loop(0, n) as j:
        values[j] = s.values[indices[j]].to(values.dtype) / scale


def find_values(
    f: Code, band: Band, n: Word, values: Array, scale: Number, work: Array | None = None
) -> None:
    """The values alone. Singular values need a workspace of 4 n."""
    if work is None:
        _call_lapack(f, f.team().sterf, n, *band)
    else:
        _call_lapack(f, f.team().bdsqr, "U", n, 0, 0, 0, *band, *(work, 1) * 3, work)
    with f.loop(0, n) as j:
        values[j] = band.diagonal[j].to(values.dtype) / scale
