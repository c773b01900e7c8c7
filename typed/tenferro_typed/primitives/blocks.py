"""Ops on many blocks of a flat vector at once, which symmetric tensors are made of.

    block_copy:      y[target of e at p] += coefficient[e] x[source of e at p]
    grouped_matmul:  C[e] = A[e] B[e]

for each entry e of a table, and each position p within its extents. What no entry writes is zero.
A table is a parameter that compares by identity, and nothing may write its arrays. Offsets and
strides count elements, and every extent is 1 or more.

`block_svd`, `block_qr` and `block_eigh` factor column-major matrices that lie end to end, and give
each factor likewise.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, InitVar, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..dtypes import DType, Inexact, compute_dtype, int64, real_dtype, require_kind
from ..errors import InvalidArgumentError, ShapeMismatchError
from ..primitive import Call, Primitive, call_of
from ..spec import TensorSpec, check_same_dtype
from . import indexing, linalg, products, shape

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor

Integers: TypeAlias = NDArray[np.int64]
MatrixShapes: TypeAlias = tuple[tuple[int, int], ...]
"""The rows and columns of each matrix. None is empty."""


def _check_entries(op: str, shapes_fit: bool, *extents: Integers) -> None:
    if not shapes_fit or any((x < 1).any() for x in extents):
        raise InvalidArgumentError(f"{op}: needs a column for each entry, and extents of 1 or more")


def _check_inside(op: str, first: Integers, last: NDArray[Any], size: int) -> None:
    """Kernels do not look, and would touch memory that is not the vector's."""
    for entry in np.flatnonzero((first < 0) | (last >= size))[:1]:
        raise InvalidArgumentError(f"{op}: entry {entry} reaches outside a vector of {size}")


class StridedBlocks(NamedTuple):
    """Where a table's blocks lie in a vector of `size` elements."""

    size: int
    offsets: Integers
    strides: Integers
    """`[axis, entry]`."""
    is_tiled: bool
    """Whether the blocks touch each element of the vector exactly once."""


@dataclass(frozen=True, eq=False, repr=False)
class CopyTable:
    """The entries of `block_copy`. Axis 0 is the best to walk fastest, and there is always one."""

    extents: Integers
    """`[axis, entry]`."""
    coefficients: NDArray[np.float64] | None
    """`None` if all are 1."""
    source: StridedBlocks
    target: StridedBlocks
    _: KW_ONLY
    _trusted: InitVar[bool] = False

    def __post_init__(self, _trusted: bool) -> None:
        if _trusted:
            return
        (rank, count), sides = self.extents.shape, (self.source, self.target)
        columns = [x.offsets for x in sides] + [x for x in [self.coefficients] if x is not None]
        fits = rank > 0 and all(x.strides.shape == (rank, count) for x in sides)
        _check_entries(
            "CopyTable", fits and all(x.shape == (count,) for x in columns), self.extents
        )
        for size, offsets, strides, _ in sides:
            spans = (self.extents - 1.0) * strides
            first, last = (offsets + end(spans, 0).sum(0) for end in (np.minimum, np.maximum))
            _check_inside("CopyTable", first, last, size)

    def transposed(self) -> CopyTable:
        """The table of the adjoint map. It is the same object each time, so its kernel is kept."""
        if "_transposed" not in vars(self):
            adjoint = CopyTable(
                self.extents, self.coefficients, self.target, self.source, _trusted=True
            )
            vars(self)["_transposed"] = adjoint
        table: CopyTable = vars(self)["_transposed"]
        return table

    @property
    def nbytes(self) -> int:
        """About what the arrays hold."""
        return 3 * (self.extents.nbytes + self.source.offsets.nbytes)

    def __repr__(self) -> str:
        return f"<{self.extents.shape[1]} blocks>"


class MatrixBlocks(NamedTuple):
    """Where a table's compact column-major matrices lie in a vector, which they do not share."""

    size: int
    offsets: Integers
    is_transposed: bool = False
    """Whether the vector holds each one's transpose."""


@dataclass(frozen=True, eq=False, repr=False)
class ProductTable:
    """The entries of `grouped_matmul`: A is m by k, B is k by n, and C is m by n."""

    m: Integers
    n: Integers
    k: Integers
    left: MatrixBlocks
    right: MatrixBlocks
    result: MatrixBlocks
    _: KW_ONLY
    _trusted: InitVar[bool] = False

    def __post_init__(self, _trusted: bool) -> None:
        if _trusted:
            return
        m, n, k, sides = self.m, self.n, self.k, (self.left, self.right, self.result)
        fits = all(x.shape == (len(m),) for x in (m, n, k, *(side.offsets for side in sides)))
        _check_entries("ProductTable", fits, m, n, k)
        for (size, offsets, _), rows, columns in zip(sides, (m, k, m), (k, n, n), strict=True):
            _check_inside("ProductTable", offsets, offsets + 1.0 * rows * columns - 1, size)

    @functools.cached_property
    def _transposes(self) -> tuple[ProductTable, ProductTable]:
        """The tables of A = C Bᵀ and of B = Aᵀ C. They are kept, and so are their kernels."""
        a, b, c = self.left, self.right, self.result
        a_turned, b_turned = (x._replace(is_transposed=not x.is_transposed) for x in (a, b))
        return (
            ProductTable(self.m, self.k, self.n, c, b_turned, a, _trusted=True),
            ProductTable(self.k, self.n, self.m, a_turned, c, b, _trusted=True),
        )

    @property
    def nbytes(self) -> int:
        """What the arrays hold."""
        return 6 * self.m.nbytes

    def __repr__(self) -> str:
        return f"<{len(self.m)} products>"


def _check_vector(op: str, x: TensorSpec, size: int) -> None:
    require_kind(op, x.dtype, Inexact)
    if x.shape != (size,):
        raise ShapeMismatchError(
            f"{op}: the blocks are for a vector of {size}, got shape {x.shape}"
        )


def _constant(values: NDArray[np.generic], dtype: DType, s: BackendSession) -> Tensor:
    from ..tensor import host_tensor

    return s.upload(host_tensor(values.astype(dtype.numpy, copy=False), dtype))


def _zeros(size: int, dtype: DType, s: BackendSession) -> Tensor:
    zero = s._scalar("zeros", 0, dtype)
    return s.apply(shape.contiguous, s.apply(shape.broadcast_in_dim, zero, shape=(size,), dims=()))


def joined(pieces: Sequence[Tensor], dtype: DType, s: BackendSession) -> Tensor:
    """Tensors end to end in one vector."""
    vectors = [x.reshape((x.size,), s) for x in pieces]
    return s.apply(shape.concatenate, *vectors, axis=0) if vectors else _zeros(0, dtype, s)


def parted(x: Tensor, shapes: Sequence[Sequence[int]], s: BackendSession) -> list[Tensor]:
    """The tensors of these shapes that lie end to end in a vector."""
    ends = itertools.pairwise(itertools.accumulate(map(math.prod, shapes), initial=0))
    pairs = zip(ends, shapes, strict=True)
    return [x.slice((a,), (b,), s).reshape(extents, s) for (a, b), extents in pairs]


def _copy_rule(x: TensorSpec, *, table: CopyTable) -> TensorSpec:
    _check_vector("block_copy", x, table.source.size)
    return TensorSpec((table.target.size,), x.dtype)


def element_indices(table: CopyTable) -> tuple[Integers, Integers, Integers]:
    """For each element that a table copies: its entry, its source and its target."""
    sizes = table.extents.prod(0)
    entry = np.repeat(np.arange(len(sizes)), sizes)
    rest = np.arange(len(entry)) - (np.cumsum(sizes) - sizes)[entry]
    source, target = table.source.offsets[entry], table.target.offsets[entry]
    for axis, extents in enumerate(table.extents):
        rest, position = np.divmod(rest, extents[entry])
        source += position * table.source.strides[axis, entry]
        target += position * table.target.strides[axis, entry]
    return entry, source, target


def _copy(s: BackendSession, x: Tensor, *, table: CopyTable) -> Tensor:
    if (wide := compute_dtype(x.dtype)) is not x.dtype:
        return s.apply(block_copy, x.cast(wide, s), table=table).cast(x.dtype, s)
    entry, source, target = element_indices(table)
    if not entry.size:
        return _zeros(table.target.size, x.dtype, s)
    if table.target.is_tiled:
        entry[target], source[target] = entry.copy(), source.copy()
    walk = {"axes": (0,), "dims": (None,)}
    y = s.apply(indexing.gather, x, _constant(source, int64, s), shape=source.shape, **walk)
    if table.coefficients is not None:
        y = y.mul(_constant(table.coefficients[entry], x.dtype, s), s)
    if table.target.is_tiled:
        return y
    start = _zeros(table.target.size, x.dtype, s)
    return s.apply(indexing.scatter, start, y, _constant(target, int64, s), combine="add", **walk)


block_copy = Primitive("block_copy", _copy_rule, decomposition=_copy)
"""Strided copies with coefficients, which permute, fuse, trace, truncate and apply signs."""


def _matmul_rule(
    a: TensorSpec, b: TensorSpec, *, table: ProductTable, conj: tuple[bool, bool]
) -> TensorSpec:
    check_same_dtype("grouped_matmul", a.dtype, b.dtype)
    _check_vector("grouped_matmul", a, table.left.size)
    _check_vector("grouped_matmul", b, table.right.size)
    return TensorSpec((table.result.size,), a.dtype)


def _matmul(
    s: BackendSession, a: Tensor, b: Tensor, *, table: ProductTable, conj: tuple[bool, bool]
) -> Tensor:
    def matrix(x: Tensor, blocks: MatrixBlocks, entry: int, rows: int, columns: int) -> Tensor:
        start = int(blocks.offsets[entry])
        stored = x.slice((start,), (start + rows * columns,), s)
        if blocks.is_transposed:
            return stored.reshape((columns, rows), s).transpose((1, 0), s)
        return stored.reshape((rows, columns), s)

    pieces, end, config = [], 0, products.DotGeneralConfig((1,), (0,), (), ())
    for entry in np.argsort(table.result.offsets).tolist():
        m, n, k, start = (int(x[entry]) for x in (table.m, table.n, table.k, table.result.offsets))
        factors = matrix(a, table.left, entry, m, k), matrix(b, table.right, entry, k, n)
        c = s.apply(products.dot_general, *factors, config=config, conj=conj)
        pieces += [_zeros(start - end, a.dtype, s)] if start > end else []
        pieces.append(c.transpose((1, 0), s) if table.result.is_transposed else c)
        end = start + m * n
    return joined([*pieces, _zeros(table.result.size - end, a.dtype, s)], a.dtype, s)


grouped_matmul = Primitive("grouped_matmul", _matmul_rule, decomposition=_matmul)
"""A matrix product for each entry of a table. `conj` has a flag for each operand."""


class Factorization(NamedTuple):
    """What a factorization of blocks does to each matrix."""

    whole: Primitive
    options: Mapping[str, bool]
    sizes: Callable[..., Sequence[Any]]
    """Gives those of the factors from m, n and min(m, n), which may be arrays."""


FACTORIZATIONS: dict[Primitive, Factorization] = {}


def matrix_call(call: Call, m: int, n: int) -> Call:
    """The call that factors one of the matrices of a factorization of blocks."""
    whole, options, _ = FACTORIZATIONS[call.primitive]
    return call_of(whole, TensorSpec((m, n), call.operands[0].dtype), **options)


def _factorization(
    whole: Primitive, sizes: Callable[..., Sequence[Any]], real: int | None, **options: bool
) -> Primitive:
    """`real` is the number of the factor that is real, if one is."""
    name = f"block_{whole.name}"

    def rule(x: TensorSpec, *, shapes: MatrixShapes) -> tuple[TensorSpec, ...]:
        linalg.check_precision(name, x.dtype)
        for m, n in shapes:
            if m < 1 or n < 1 or (m != n and whole is linalg.eigh):
                fault = "empty" if min(m, n) < 1 else "not square"
                raise ShapeMismatchError(f"{name}: a matrix of shape {(m, n)} is {fault}")
        _check_vector(name, x, sum([m * n for m, n in shapes]))
        each = [sizes(m, n, min(m, n)) for m, n in ((0, 0), *shapes)]
        return tuple(
            TensorSpec((sum(column),), real_dtype(x.dtype) if number == real else x.dtype)
            for number, column in enumerate(zip(*each, strict=True))
        )

    def decomposition(s: BackendSession, x: Tensor, *, shapes: MatrixShapes) -> list[Tensor]:
        factors = [s.apply_many(whole, a, **options) for a in parted(x, shapes, s)]
        specs = enumerate(rule(x.spec, shapes=shapes))
        return [joined([each[n] for each in factors], spec.dtype, s) for n, spec in specs]

    primitive = Primitive(name, rule, decomposition=decomposition, multiple_results=True)
    FACTORIZATIONS[primitive] = Factorization(whole, options, sizes)
    return primitive


block_svd = _factorization(linalg.svd, lambda m, n, k: (m * k, k, k * n), 1, full=False)
block_qr = _factorization(linalg.qr, lambda m, n, k: (m * k, k * n), None, full=False)
block_eigh = _factorization(linalg.eigh, lambda m, n, k: (k, k * k), 0)
