"""Records of diagonals and triangles."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Number, Scalar
from tenferro_typed.errors import DuplicateAxisError, RankMismatchError, ShapeMismatchError
from tenferro_typed.values import Array

from .._drawing import Draw
from .._record import Record, Sample, Tolerance, given, refused
from .reductions import depth
from .shape import moving
from .writes import Write, positions, writing

_Pair = tuple[int, int]


def _matrices(d: Draw) -> Iterator[Sample]:
    if d.ndim > 1:
        yield given(d.tensor())
        yield given(d.tensor(), offset=1, axes=(-1, 0))
        yield given(d.tensor(), offset=-2)


def _far_offsets(d: Draw) -> Iterator[Sample]:
    return (given(d.specials(0, d.specials().ravel("F")[:9]), offset=k) for k in (1000, -1000))


def _errors(d: Draw) -> Iterator[Sample]:
    yield refused(RankMismatchError, d.tensor((3,)))
    yield refused(DuplicateAxisError, d.tensor(), axes=(1, 1))


def _triangle(name: str, cut: Callable[..., Array]) -> Record:
    def reference(x: Array, offset: int = 0, axes: _Pair = (0, 1)) -> Array:
        return np.moveaxis(cut(np.moveaxis(x, axes, (-2, -1)), offset), (-2, -1), axes)

    return moving(name, reference, _matrices, _errors, edges=_far_offsets)


def _diagonal(x: Array, offset: int = 0, axes: _Pair = (0, 1)) -> Array:
    return np.moveaxis(np.diagonal(x, offset, *axes), -1, 0)


def _trace_scale(x: Array, **options: Any) -> Any:
    entries = np.abs(_diagonal(x, **options))
    return entries.sum(0) * depth(len(entries))


def _embeddings(d: Draw) -> Iterator[Sample]:
    if d.ndim:
        shape = (min(d.shape[0], 40), *d.shape[1:-1])
        yield given(d.tensor(shape))
        yield given(d.tensor(shape), offset=-2, axes=(-1, 0))


def _embed_diagonal(x: Array, offset: int = 0, axes: _Pair = (0, 1)) -> Array:
    side = len(x) + abs(offset)
    square = np.zeros((side, side, *x.shape[1:]), x.dtype)
    for i, entry in enumerate(x):
        square[i + max(-offset, 0), i + max(offset, 0)] = entry
    return np.moveaxis(square, (0, 1), axes)


def _replacements(d: Draw) -> Iterator[Sample]:
    for (x,), options, _ in _matrices(d):
        yield given(x, d.tensor(_diagonal(x, **options).shape), **options)


RECORDS = [
    _triangle("tril", np.tril),
    _triangle("triu", np.triu),
    moving("diagonal", _diagonal, _matrices, _errors, edges=_far_offsets),
    Record(
        "trace",
        Number,
        lambda x, **options: _diagonal(x, **options).sum(0, x.dtype),
        _matrices,
        Tolerance(1, 1.5, _trace_scale, signed_zeros=False),
        errors=_errors,
        differentiable=(0,),
    ),
    moving(
        "embed_diagonal",
        _embed_diagonal,
        _embeddings,
        lambda d: [refused(RankMismatchError, d.tensor(()))],
    ),
    writing(
        "diagonal_scatter",
        Scalar,
        lambda x, values, **options: Write(x, _diagonal(positions(x), **options), values),
        _replacements,
        errors=lambda d: [refused(ShapeMismatchError, d.tensor((3, 3)), d.tensor((2,)))],
        values=1,
        exact=True,
    ),
]
