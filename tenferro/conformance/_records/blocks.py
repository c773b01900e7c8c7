"""Records of the ops on blocks of a flat vector, with random tables."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Inexact
from tenferro_typed.errors import NumericalError, ShapeMismatchError
from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives import blocks
from tenferro_typed.primitives.blocks import (
    CopyTable,
    Integers,
    MatrixBlocks,
    MatrixShapes,
    ProductTable,
    StridedBlocks,
)
from tenferro_typed.primitives.linalg import FULL_PRECISION
from tenferro_typed.primitives.matrices import adjoint_times, scaled, times, times_adjoint
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor
from tenferro_typed.values import Array

from .._drawing import Draw
from .._record import Record, Sample, Samples, Tolerance, given, no_samples, refused
from .linalg import conditioned
from .reductions import serial_scale


class _Fixed:
    """A table as one argument, which a transform would else take for a tree. It prints in full."""

    def __init__(self, table: CopyTable | ProductTable) -> None:
        self.table = table

    def __repr__(self) -> str:
        return repr({x.name: getattr(self.table, x.name) for x in dataclasses.fields(self.table)})


def _opening(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments, table, **rest: function(*arguments, table=table.table, **rest)


def _extents(d: Draw, axes: int, count: int) -> Integers:
    """`[axis, entry]`. The first block is about the size of the case, and the rest are smaller."""
    largest = np.array([*(min(n, 140) for n in d.shape if n > 1), *[1] * axes][:axes])
    extents = d.rng.integers(1, largest, (count, axes), endpoint=True).T
    extents[:, :1], extents[0, -1:] = largest[:, None], 1
    return np.ascontiguousarray(extents[:, : count if d.size else 0])


def _apart(d: Draw, sizes: Integers, gap: int) -> tuple[int, Integers]:
    """A vector's size, and the offsets of blocks that lie in it in any order."""
    order, offsets = d.rng.permutation(len(sizes)), np.zeros_like(sizes)
    offsets[order] = np.cumsum(sizes[order] + gap) - sizes[order]
    return int(sizes.sum()) + gap * (len(sizes) + 1), offsets


def _strided(d: Draw, extents: Integers, kind: str) -> StridedBlocks:
    strides = np.zeros_like(extents)
    for entry, shape in enumerate(extents.T):
        order = d.rng.permutation(len(shape))
        strides[order, entry] = np.cumprod(shape[order]) // shape[order]
    if kind == "overlapping":
        # The last block meets itself, as those of a trace do.
        strides[-1, -2:-1], strides[:, -1:] = 0, 1
        offsets = d.integers(0, 2, extents.shape[1:])
        return StridedBlocks(int(extents.prod(0).max(initial=0)) + 3, offsets, strides, False)
    spacing = 2 if kind == "gapped" else 1
    size, offsets = _apart(d, extents.prod(0) * spacing, spacing - 1)
    return StridedBlocks(size, offsets, strides * spacing, kind == "tiled")


def _copies(d: Draw, values: Callable[[int], Array] | None = None) -> Iterator[Sample]:
    for axes, source, target, is_weighted in (
        (3, "overlapping", "overlapping", True),
        (3, "tiled", "tiled", False),
        (2, "gapped", "tiled", True),
        (1, "tiled", "gapped", True),
        (4, "tiled", "overlapping", False),
    ):
        extents = _extents(d, axes, 4)
        weights = d.rng.choice([-1, 1, 0.75, -2.5], extents.shape[1]) if is_weighted else None
        table = CopyTable(extents, weights, *(_strided(d, extents, x) for x in (source, target)))
        size = table.source.size
        yield given(d.tensor((size,)) if values is None else values(size), table=_Fixed(table))


def _copy_edges(d: Draw) -> Iterator[Sample]:
    """What is not finite reaches only the elements that it is copied to."""
    return _copies(d, lambda size: d.sprinkled(math.nan, into=d.tensor((size,))))


def _block_copy(x: Array, table: CopyTable) -> Array:
    y = np.zeros(table.target.size, x.dtype)
    for entry, shape in enumerate(table.extents.T):
        positions = np.indices(shape).reshape(len(shape), -1)
        source, target = (
            side.offsets[entry] + side.strides[:, entry] @ positions
            for side in (table.source, table.target)
        )
        weight = 1 if table.coefficients is None else table.coefficients[entry]
        np.add.at(y, target, weight * x[source])
    return y


def _copy_scale(x: Array, table: CopyTable) -> Any:
    weights = None if table.coefficients is None else abs(table.coefficients)
    sizes = _block_copy(abs(x), dataclasses.replace(table, coefficients=weights))
    terms = _block_copy(np.ones(x.shape), dataclasses.replace(table, coefficients=None))
    return serial_scale(_block_copy(x, table), sizes, terms)


def _products(d: Draw) -> Iterator[Sample]:
    # Every pair of values of any two of the five flags occurs.
    for turn, flags in enumerate(("00000", "11100", "10011", "01010", "00101", "11111")):
        *transposed, conj_a, conj_b = (flag == "1" for flag in flags)
        m, n, k = _extents(d, 3, 3)[d.rng.permutation(3)]
        a, b, c = (
            MatrixBlocks(*_apart(d, sizes, turn % 2), flag)
            for sizes, flag in zip((m * k, k * n, m * n), transposed, strict=True)
        )
        table = _Fixed(ProductTable(m, n, k, a, b, c))
        yield given(d.tensor((a.size,)), d.tensor((b.size,)), table=table, conj=(conj_a, conj_b))


def _grouped_matmul(a: Array, b: Array, table: ProductTable, conj: tuple[bool, bool]) -> Array:
    def matrix(x: Array, side: MatrixBlocks, entry: int, rows: int, columns: int) -> Array:
        stored = x[side.offsets[entry] :][: rows * columns]
        return stored.reshape((rows, columns), order="C" if side.is_transposed else "F")

    a, b = (x.conj() if flag else x for x, flag in zip((a, b), conj, strict=True))
    c = np.zeros(table.result.size, a.dtype)
    for e, (m, n, k) in enumerate(zip(table.m, table.n, table.k, strict=True)):
        product = matrix(a, table.left, e, m, k) @ matrix(b, table.right, e, k, n)
        matrix(c, table.result, e, m, n)[...] = product
    return c


def _product_scale(a: Array, b: Array, table: ProductTable, conj: tuple[bool, bool]) -> Any:
    total, sizes = (_grouped_matmul(x, y, table, conj) for x, y in ((a, b), (abs(a), abs(b))))
    return serial_scale(total, sizes, table.k.max(initial=0))


def _too_short(samples: Samples) -> Samples:
    def errors(d: Draw) -> Iterator[Sample]:
        (x, *others), options, _ = next(iter(samples(d)))
        yield refused(ShapeMismatchError, x[1:], *others, **options)

    return errors


def _on_table(
    primitive: Primitive,
    reference: Callable[..., Array],
    scale: Callable[..., Any],
    samples: Samples,
    edges: Samples = no_samples,
) -> Record:
    def function(*arguments: Any, **params: Any) -> Any:
        return arguments[-1].apply(primitive, *arguments[:-1], **params)

    return Record(
        primitive.name,
        Inexact,
        _opening(reference),
        samples,
        Tolerance(2, 4, _opening(scale), signed_zeros=False),
        edges,
        _too_short(samples),
        (0, 1),
        _opening(function),
    )


def _factorization(
    primitive: Primitive,
    kind: str,
    factor_shapes: Callable[[int, int, int], Sequence[Sequence[int]]],
    invariants: Callable[..., Sequence[Tensor]],
    reference: Callable[[Array, Array], Sequence[Array]],
) -> Record:
    """Signs and phases are the backend's, so invariants of each matrix's factors are compared.

    `reference` gets a matrix, and the identity of the order of its lesser side.
    """

    def samples(d: Draw) -> Iterator[Sample]:
        pairs = np.minimum(_extents(d, 2, 3), 40).T.tolist()
        pairs += [pair[::-1] for pair in pairs[:1]] + pairs[:1]
        shapes = tuple((m, n if kind == "general" else m) for m, n in pairs)
        matrices = [conditioned(d, *shape, (), kind).ravel("F") for shape in shapes]
        yield given(np.concatenate([d.array([]), *matrices]), shapes=shapes)

    def edges(d: Draw) -> Iterator[Sample]:
        for value, ((x,), options, _) in itertools.product((math.nan, math.inf), samples(d)):
            yield refused(NumericalError, d.sprinkled(value, into=x, count=1), **options)

    def function(x: Tensor, s: BackendSession, *, shapes: MatrixShapes) -> tuple[Tensor, ...]:
        factors = s.apply_many(primitive, x, shapes=shapes)
        each = [factor_shapes(m, n, min(m, n)) for m, n in shapes]
        parts = [blocks.parted(y, [row[at] for row in each], s) for at, y in enumerate(factors)]
        found = [y for own in zip(*parts, strict=True) for y in invariants(s, *own)]
        return (blocks.joined([y.cast(x.dtype, s) for y in found], x.dtype, s),)

    def of_each(x: Array, shapes: MatrixShapes) -> Array:
        x, found = x.astype(np.complex128 if x.dtype.kind == "c" else np.float64), []
        for m, n in shapes:
            a, x = x[: m * n].reshape((m, n), order="F"), x[m * n :]
            found += [y.ravel("F") for y in reference(a, np.eye(min(m, n)))]
        return np.concatenate([x, *found])

    def scale(x: Array, shapes: MatrixShapes) -> float:
        return 2.0 + max(map(max, shapes), default=0)

    tolerance, errors = Tolerance(100, 100, scale, signed_zeros=False), _too_short(samples)
    return Record(
        primitive.name,
        FULL_PRECISION,
        of_each,
        samples,
        tolerance,
        edges,
        errors,
        (0,),
        function,
        1,
    )


def _of_svd(s: BackendSession, u: Tensor, values: Tensor, vh: Tensor) -> Sequence[Tensor]:
    product = times(scaled(u, values, s), vh, s)
    return values, product, adjoint_times(u, u, s), times_adjoint(vh, vh, s)


def _of_eigh(s: BackendSession, values: Tensor, v: Tensor) -> Sequence[Tensor]:
    return values, times_adjoint(scaled(v, values, s), v, s), adjoint_times(v, v, s)


def _eigh(a: Array, identity: Array) -> Sequence[Array]:
    hermitian = (a + a.conj().T) / 2
    return np.linalg.eigvalsh(hermitian), hermitian, identity


RECORDS = [
    _on_table(blocks.block_copy, _block_copy, _copy_scale, _copies, _copy_edges),
    _on_table(blocks.grouped_matmul, _grouped_matmul, _product_scale, _products),
    _factorization(
        blocks.block_svd,
        "general",
        lambda m, n, k: ((m, k), (k,), (k, n)),
        _of_svd,
        lambda a, identity: (np.linalg.svd(a, compute_uv=False), a, identity, identity),
    ),
    _factorization(
        blocks.block_qr,
        "general",
        lambda m, n, k: ((m, k), (k, n)),
        lambda s, q, r: (times(q, r, s), adjoint_times(q, q, s), r.tril(s, offset=-1)),
        lambda a, identity: (a, identity, np.zeros((len(identity), a.shape[1]))),
    ),
    _factorization(
        blocks.block_eigh, "indefinite", lambda m, n, k: ((k,), (k, k)), _of_eigh, _eigh
    ),
]
