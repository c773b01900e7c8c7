"""Records of products."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Floating, Number
from tenferro_typed.errors import (
    AxisOutOfBoundsError,
    DTypeMismatchError,
    DuplicateAxisError,
    RankMismatchError,
    ShapeMismatchError,
)
from tenferro_typed.primitives.products import DotGeneralConfig
from tenferro_typed.values import Array

from .._drawing import Draw
from .._record import Record, Sample, Samples, Tolerance, given, no_samples, refused
from .elementwise import other_dtype
from .reductions import serial_scale


def matrix_extents(d: Draw) -> tuple[int, int, int]:
    """m, k and n."""
    m, k, n = (*(extent for extent in d.shape if extent != 1), 1, 1, 1)[:3]
    return m, k, n


def _dot_general(
    x: Array, y: Array, config: DotGeneralConfig, lhs_conj: bool = False, rhs_conj: bool = False
) -> Any:
    left, right = list(range(x.ndim)), list(range(x.ndim, x.ndim + y.ndim))
    paired = [*config.lhs_contracting_dims, *config.lhs_batch_dims]
    for i, j in zip(paired, [*config.rhs_contracting_dims, *config.rhs_batch_dims], strict=True):
        right[j] = left[i]
    free = [label for label in left + right if (left + right).count(label) == 1]
    labels = free + [left[i] for i in config.lhs_batch_dims]
    return np.einsum(x.conj() if lhs_conj else x, left, y.conj() if rhs_conj else y, right, labels)


def _contractions(d: Draw) -> Iterator[Sample]:
    m, k, n = matrix_extents(d)
    batched = DotGeneralConfig((2,), (0,), (0,), (1,))
    yield given(d.tensor((n, m, k)), d.tensor((k, n, 6)), batched)
    yield given(d.tensor((m, k, n)), d.tensor((n, 2, k)), DotGeneralConfig((1, -1), (2, 0)))
    if d.size < 1000:
        two_batches = DotGeneralConfig((1,), (2,), (2, 0), (0, 1))
        yield given(d.tensor((m, k, n)), d.tensor((n, m, k)), two_batches)
        yield given(d.tensor((m, k)), d.tensor((n,) * min(d.ndim, 1)), DotGeneralConfig((), ()))


def _conjugated(d: Draw) -> Iterator[Sample]:
    flags = [(True, False), (False, True), (True, True), (True, False)]
    return (given(*s.args, *pair) for s, pair in zip(_contractions(d), flags, strict=False))


def _contraction_errors(*rest: bool) -> Samples:
    def errors(d: Draw) -> Iterator[Sample]:
        x = d.tensor((2, 3))
        yield refused(ShapeMismatchError, x, x, DotGeneralConfig((1,), (0,)), *rest)
        yield refused(AxisOutOfBoundsError, x, x, DotGeneralConfig((2,), (0,)), *rest)
        yield refused(DuplicateAxisError, x, x, DotGeneralConfig((0,), (0,), (0,), (0,)), *rest)

    return errors


def _matrices(d: Draw) -> Iterator[Sample]:
    m, k, n = matrix_extents(d)
    yield given(d.tensor((m, k)), d.tensor((k, n)))
    # Matrix-vector and skinny products tend to have kernels of their own.
    yield given(d.tensor((m * n, k)), d.tensor((k, 1)))
    yield given(d.tensor((2, m * k)), d.tensor((m * k, n)))


def _matrix_edges(d: Draw) -> Iterator[Sample]:
    m, k, n = matrix_extents(d)
    if d.holds(Floating):
        # Skipping a zero factor would lose the NaN that it makes with an infinity.
        x = d.sprinkled(math.inf, math.nan, into=d.tensor((m, k)), count=2)
        yield given(x, np.where(d.mask((k, n)), d.tensor((k, n)), d.array(0)))
    yield given(d.specials(0, [1, 2, 3]).reshape(m * n, k), d.array(np.ones((k, 3))))


def _stacks(d: Draw) -> Iterator[Sample]:
    m, k, n = matrix_extents(d)
    yield given(d.tensor((m, k, n)), d.tensor((k, 4, n)))
    yield given(d.tensor((2, 3, m, k, 1)), d.tensor((3, 2, 1, n)))
    yield given(d.tensor((m, k, n)), d.tensor((k,)))
    yield given(d.tensor((m,)), d.tensor((m, k, n)))


def _batch_matmul(x: Array, y: Array) -> Any:
    rows, columns = "m..." * (x.ndim > 1), "n..." * (y.ndim > 1)
    return np.einsum(f"{rows[:1]}k{rows[1:]},k{columns}->{rows[:1]}{columns[:1]}...", x, y)


def _tensordots(d: Draw) -> Iterator[Sample]:
    m, k, n = matrix_extents(d)
    yield given(d.tensor((m, k, n)), d.tensor((k, n, 3)), 2)
    yield given(d.tensor((m, k, n)), d.tensor((n, 2, m)), ((0, 2), (2, 0)))


def _vector_pairs(d: Draw) -> Iterator[Sample]:
    yield from (given(d.tensor(), d.tensor(), axis) for axis in d.axes[-2:])
    m, k, n = matrix_extents(d)
    yield given(d.tensor((2, 1, k, m)), d.tensor((n, k, 1)), -2)


def _triples(d: Draw) -> Iterator[Sample]:
    m, k, n = matrix_extents(d)
    yield given(d.tensor((3, m * k, n)), d.tensor((3, m * k, n)), 0)
    yield given(d.tensor((m, 1, 3)), d.tensor((k, 3)), -1)


def _cross(x: Array, y: Array, axis: int, sign: int = -1) -> Any:
    u, v = ([np.roll(z, -by, axis) for by in (1, 2)] for z in np.broadcast_arrays(x, y))
    return u[0] * v[1] - u[1] * v[0] if sign < 0 else u[0] * v[1] + u[1] * v[0]


def _unequal_vectors(d: Draw) -> Iterator[Sample]:
    yield refused(ShapeMismatchError, d.tensor((3, 2)), d.tensor((1, 2)), 0)
    yield refused(ShapeMismatchError, d.tensor((3, 3)), d.tensor((3,)), 0)
    yield refused(AxisOutOfBoundsError, d.tensor((3,)), d.tensor((3,)), 1)
    yield refused(DTypeMismatchError, d.tensor((3,)), other_dtype(d, (3,)), 0)


def _product(
    name: str,
    reference: Callable[..., Any],
    samples: Samples,
    errors: Samples,
    edges: Samples = no_samples,
) -> Record:
    def scale(x: Array, y: Array, *rest: Any) -> Any:
        terms = reference(np.ones(x.shape), np.ones(y.shape), *rest)
        sizes = reference(np.abs(x).astype(float), np.abs(y).astype(float), *rest)
        return serial_scale(reference(x, y, *rest), sizes, terms)

    tolerance = Tolerance(2, 4, scale, signed_zeros=False)
    return Record(name, Number, reference, samples, tolerance, edges, errors, (0, 1))


def _mismatched(lhs: tuple[int, ...], rhs: tuple[int, ...], *, ranks: bool = False) -> Samples:
    def errors(d: Draw) -> Iterator[Sample]:
        yield refused(ShapeMismatchError, d.tensor(lhs), d.tensor(rhs))
        yield refused(DTypeMismatchError, d.tensor(lhs), other_dtype(d, lhs[::-1]))
        if ranks:
            yield refused(RankMismatchError, d.tensor(), d.tensor())

    return errors


RECORDS = [
    _product(
        "matmul", np.matmul, _matrices, _mismatched((2, 3), (2, 3), ranks=True), _matrix_edges
    ),
    _product("dot_general", _dot_general, _contractions, _contraction_errors()),
    _product("dot_general_with_conj", _dot_general, _conjugated, _contraction_errors(True, False)),
    _product(
        "dot",
        np.dot,
        lambda d: [given(d.tensor((d.size,)), d.tensor((d.size,)))],
        _mismatched((2,), (3,), ranks=True),
    ),
    _product(
        "vdot",
        lambda x, y: np.dot(x.ravel().conj(), y.ravel()),
        lambda d: [given(d.tensor(), d.tensor())],
        _mismatched((2,), (3,)),
    ),
    _product(
        "vecdot",
        lambda x, y, axis: np.sum(x.conj() * y, axis, x.dtype),
        _vector_pairs,
        _unequal_vectors,
    ),
    Record(
        "cross",
        Number,
        _cross,
        _triples,
        Tolerance(2, 4, lambda x, y, axis: _cross(abs(x), abs(y), axis, 1), signed_zeros=False),
        errors=lambda d: [
            *_unequal_vectors(d),
            refused(ShapeMismatchError, d.tensor((2,)), d.tensor((2,)), 0),
        ],
        differentiable=(0, 1),
    ),
    _product(
        "outer",
        np.outer,
        lambda d: [given(d.tensor((math.prod(d.shape[1:]),)), d.tensor((matrix_extents(d)[0],)))],
        lambda d: [refused(RankMismatchError, d.tensor(), d.tensor())],
    ),
    _product(
        "kron",
        np.kron,
        lambda d: [given(d.tensor(matrix_extents(d)[:2]), d.tensor((2, 3, matrix_extents(d)[2])))],
        lambda d: [refused(DTypeMismatchError, d.tensor(), other_dtype(d))],
    ),
    _product("batch_matmul", _batch_matmul, _stacks, _mismatched((2, 2, 3), (2, 2, 4))),
    _product(
        "tensordot",
        np.tensordot,
        _tensordots,
        lambda d: [refused(ShapeMismatchError, d.tensor((2, 3)), d.tensor((2, 3)), 1)],
    ),
]
