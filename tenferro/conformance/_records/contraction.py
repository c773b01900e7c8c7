"""Records of `einsum` and `ncon`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Number
from tenferro_typed.errors import (
    DTypeMismatchError,
    InvalidArgumentError,
    RankMismatchError,
    ShapeMismatchError,
)
from tenferro_typed.values import Array

from ..._contraction.functions import einsum, ncon
from .._drawing import Draw
from .._record import Record, Sample, Tolerance, given, refused
from .elementwise import other_dtype
from .products import matrix_extents
from .reductions import serial_scale


def _equations(d: Draw) -> Iterator[Sample]:
    m, k, n = matrix_extents(d)
    yield given("imk,kji->mij", [d.tensor((n, m, k)), d.tensor((k, 3, n))])
    yield given("ki,ij->jki", [d.tensor((m, k)), d.tensor((k, n))])
    if d.size < 1000:
        yield given("iij,jk,lk->i", [d.tensor((m, m, k)), d.tensor((k, n)), d.tensor((2, 1))])


def _equation_errors(d: Draw) -> Iterator[Sample]:
    x = d.tensor((2, 3))
    yield refused(ShapeMismatchError, "ij,jk", [x, x])
    yield refused(RankMismatchError, "i,jk", [x, x])
    yield refused(InvalidArgumentError, "ij->k", [x])
    yield refused(DTypeMismatchError, "ij,ij", [x, other_dtype(d, (2, 3))])


def _einsum(equation: str, arrays: Sequence[Array]) -> Any:
    return np.einsum(equation, *arrays)


def _networks(d: Draw) -> Iterator[Sample]:
    m, k, n = matrix_extents(d)
    yield given([d.tensor((m, k, n)), d.tensor((2, k))], ((-3, 1, -1), (-2, 1)))


def _ncon(arrays: Sequence[Array], labels: Sequence[Sequence[int]]) -> Any:
    # In implicit notation the labels that occur once are sorted, which gives -1, -2, ...
    terms = ("".join(chr(ord("m") - label) for label in term) for term in labels)
    return np.einsum(",".join(terms), *arrays)


def _tolerance(reference: Any, place: int) -> Tolerance:
    def scale(*arguments: Any) -> Any:
        def on(arrays: list[Array]) -> Any:
            return reference(*arguments[:place], arrays, *arguments[place + 1 :])

        sizes = on([np.abs(x).astype(float) for x in arguments[place]])
        terms = on([np.ones(x.shape) for x in arguments[place]])
        return serial_scale(reference(*arguments), sizes, terms)

    return Tolerance(2, 4, scale, signed_zeros=False)


RECORDS = [
    Record(
        "einsum",
        Number,
        _einsum,
        _equations,
        _tolerance(_einsum, 1),
        errors=_equation_errors,
        differentiable=(1,),
        function=einsum,
    ),
    Record(
        "ncon",
        Number,
        _ncon,
        _networks,
        _tolerance(_ncon, 0),
        errors=lambda d: [refused(InvalidArgumentError, [d.tensor((2, 3))], ((1, -1),))],
        differentiable=(0,),
        function=ncon,
    ),
]
