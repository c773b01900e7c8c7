"""Records of linear algebra. Signs and phases are the backend's, so they compare invariants."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Complex
from tenferro_typed.errors import (
    InvalidArgumentError,
    NumericalError,
    RankMismatchError,
    ShapeMismatchError,
)
from tenferro_typed.primitives.linalg import FULL_PRECISION
from tenferro_typed.primitives.matrices import adjoint_times, scaled, span, times, times_adjoint
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape
from tenferro_typed.tensor import Tensor
from tenferro_typed.values import Array

from ... import linalg
from .._drawing import Draw
from .._record import Record, Sample, Samples, Tolerance, given, refused

# Every sample has a spectrum of order 1 with even gaps, so errors grow with the order alone.
_TOLERANCE = Tolerance(100, 100, lambda a, *_, **__: 2.0 + max(a.shape[:2]), signed_zeros=False)


def _extents(d: Draw) -> tuple[int, int, Shape]:
    """The rows, columns and batch shape of a case, cut down where cubic work would be slow."""
    m, n, *batch = (*d.shape, 1, 1)[: max(d.ndim, 2)]
    return min(m, 70), n, tuple(min(extent, 3) for extent in batch)


def _h(x: Array) -> Array:
    return np.conj(np.swapaxes(x, -1, -2))


def _matrices(d: Draw, m: int, n: int, kind: str = "general") -> Array:
    return conditioned(d, m, n, _extents(d)[2], kind)


def conditioned(d: Draw, m: int, n: int, batch: Shape, kind: str) -> Array:
    """Matrices with singular values from 1/2 to 2, or else with such eigenvalues."""
    k = min(m, n)
    wide = np.complex128 if d.holds(Complex) else np.float64
    u, v = (np.linalg.qr(d.tensor((math.prod(batch), rows, k)).astype(wide))[0] for rows in (m, n))
    values = np.geomspace(0.5, 2, k) * (-1) ** (np.arange(k) * (kind == "indefinite"))
    stack = u * values @ _h(v if kind == "general" else u)
    # The part that is not Hermitian must be ignored.
    if kind != "general":
        stack = stack + (v - _h(v)) * 0.1
    return d.array(stack.transpose(1, 2, 0).reshape((m, n, *batch), order="F"))


def _rectangles(*options: dict[str, Any]) -> Samples:
    def samples(d: Draw) -> Iterator[Sample]:
        m, n, _ = _extents(d)
        for chosen in options or ({},):
            yield from (given(_matrices(d, *shape), **chosen) for shape in ((m, n), (n, m)))

    return samples


def _squares(kind: str = "general", *options: dict[str, Any]) -> Samples:
    def samples(d: Draw) -> Iterator[Sample]:
        n = _extents(d)[1]
        yield from (given(_matrices(d, n, n, kind), **chosen) for chosen in options or ({},))

    return samples


def _systems(matrices: Samples) -> Samples:
    def samples(d: Draw) -> Iterator[Sample]:
        for turn, ((a,), options, _) in enumerate(matrices(d)):
            for columns in ((2,), ())[: 1 if turn else 2]:
                yield given(a, d.tensor((len(a), *columns, *a.shape[2:]), -1, 1), **options)

    return samples


def _stacked(reference: Callable[..., Any]) -> Callable[..., Any]:
    """A reference for `[m, n, *batch]`, from one for NumPy's stacks in double precision."""

    def run(a: Array, *others: Array, **options: Any) -> tuple[Array, ...]:
        batch, wide = a.shape[2:], np.complex128 if a.dtype.kind == "c" else np.float64
        count, operands = math.prod(batch), []
        for x in (a, *others):
            flat = x.astype(wide).reshape((*x.shape[: x.ndim - len(batch)], count), order="F")
            operands.append(np.moveaxis(flat, -1, 0))
        results = reference(*operands, **options)
        return tuple(
            np.moveaxis(y, 0, -1).reshape((*y.shape[1:], *batch), order="F")
            for y in (results if isinstance(results, tuple) else (results,))
        )

    return run


def _record(
    name: str,
    reference: Callable[..., Any],
    samples: Samples,
    invariants: Callable[..., Any] | None = None,
    *,
    regular: bool = False,
) -> Record:
    op = getattr(linalg, name)

    def function(*arguments: Any, **options: Any) -> Any:
        results = op(*arguments, **options)
        return results if invariants is None else invariants(arguments[-1], *results)

    def edges(d: Draw) -> Iterator[Sample]:
        (a, *others), options, _ = next(iter(samples(d)))
        for value in (math.nan, math.inf, *(0,) * regular):
            spoilt = a.copy()
            spoilt[(0 if value else slice(None), -1, -1)] = value
            if not value:
                spoilt[-1, :, -1] = 0
            yield refused(NumericalError, spoilt, *others, **options)

    def errors(d: Draw) -> Iterator[Sample]:
        (a, *others), options, _ = next(iter(samples(d)))
        yield refused(RankMismatchError, a[:, 0, 0], *others, **options)
        if a.shape[0] == a.shape[1] or others:
            yield refused(ShapeMismatchError, a[1:], *others, **options)

    reference, moving = _stacked(reference), (0, 1) if "solve" in name or name == "lstsq" else (0,)
    return Record(
        f"linalg.{name}",
        FULL_PRECISION,
        reference,
        samples,
        _TOLERANCE,
        edges,
        errors,
        moving,
        function,
        matrix_axes=2,
    )


def _with_sine(a: Tensor, s: BackendSession) -> Tensor:
    return linalg.hermitian_function(a, lambda x, inner: x.sin(inner), s)


def _eye(like: Array, n: int) -> Array:
    return np.broadcast_to(np.eye(n, dtype=like.dtype), (len(like), n, n))


def _cut(a: Array, max_rank: int | None) -> tuple[Array, Array, Array]:
    u, values, vh = np.linalg.svd(a, full_matrices=False)
    kept = values[:, :max_rank]
    nearest = u[..., :max_rank] * kept[:, None] @ vh[:, :max_rank]
    return kept, nearest, np.sum(values[:, kept.shape[1] :] ** 2, 1)


def _svd(a: Array, full: bool = False, max_rank: int | None = None) -> tuple[Array, ...]:
    values, nearest, discarded = _cut(a, max_rank)
    grams = (_eye(a, side if full else values.shape[1]) for side in a.shape[1:])
    return values, nearest, *grams, *(() if max_rank is None else (discarded,))


def _of_svd(s: BackendSession, u: Tensor, values: Tensor, vh: Tensor, *rest: Tensor) -> Any:
    k = values.shape[0]
    product = times(scaled(span(u, 1, 0, k, s), values, s), span(vh, 0, 0, k, s), s)
    return values, product, adjoint_times(u, u, s), times_adjoint(vh, vh, s), *rest


def _eigh(a: Array, max_rank: int | None = None) -> tuple[Array, ...]:
    a = (a + _h(a)) / 2
    values = np.linalg.eigvalsh(a)
    if max_rank is None:
        return values, a, _eye(a, a.shape[1])
    kept = np.take_along_axis(values, np.argsort(-abs(values))[:, :max_rank], 1)
    _, nearest, discarded = _cut(a, max_rank)
    return kept, nearest, _eye(a, kept.shape[1]), discarded


def _of_eigh(s: BackendSession, values: Tensor, vectors: Tensor, *rest: Tensor) -> Any:
    product = times_adjoint(scaled(vectors, values, s), vectors, s)
    return values, product, adjoint_times(vectors, vectors, s), *rest


def _power_sums(a: Array) -> tuple[Array, ...]:
    return tuple(np.trace(x, axis1=1, axis2=2).astype(complex) for x in (a, a @ a))


def _of_eigvals(a: Tensor, s: BackendSession) -> tuple[Tensor, ...]:
    values = linalg.eigvals(a, s)
    return values.reduce_sum(0, s), values.square(s).reduce_sum(0, s)


def _of_eig(s: BackendSession, values: Tensor, vectors: Tensor) -> Any:
    return times(vectors.mul(values.square(s), s), linalg.inv(vectors, s), s), vectors.norm(0, s)


def _qr(a: Array, full: bool = False, side: int = 1) -> tuple[Array, ...]:
    k = a.shape[side] if full else min(a.shape[1:])
    return (
        a,
        _eye(a, k),
        np.zeros((len(a), k, a.shape[2]) if side == 1 else (*a.shape[:2], k), a.dtype),
    )


def _lu(a: Array) -> tuple[Array, ...]:
    m, k = a.shape[1], min(a.shape[1:])
    unit = np.broadcast_to(np.eye(m, k, dtype=a.dtype), (len(a), m, k))
    return (
        a,
        unit,
        np.zeros((len(a), k, a.shape[2]), a.dtype),
        np.ones(a.shape[:2], a.dtype),
        _eye(a, m),
    )


def _of_lu(s: BackendSession, p: Tensor, lower: Tensor, upper: Tensor) -> Any:
    product = times(p, times(lower, upper, s), s)
    return (
        product,
        lower.triu(s),
        upper.tril(s, offset=-1),
        p.reduce_sum(0, s),
        times_adjoint(p, p, s),
    )


def _solving(inverse: Callable[..., Array]) -> Callable[..., Array]:
    def reference(a: Array, b: Array, **options: Any) -> Array:
        return np.asarray(np.einsum("bij,bj...->bi...", inverse(a, **options), b))

    return reference


def _triangle_inverse(
    a: Array, lower: bool = False, adjoint: bool = False, unit_diagonal: bool = False
) -> Array:
    t = np.tril(a) if lower else np.triu(a)
    t = np.where(np.eye(a.shape[1], dtype=bool) & unit_diagonal, 1, t)
    return np.asarray(np.linalg.inv(_h(t) if adjoint else t))


def _polar(a: Array) -> tuple[Array, Array]:
    u, values, vh = np.linalg.svd(a, full_matrices=False)
    return u @ vh, _h(vh) * values[:, None] @ vh


def _sine(a: Array) -> Array:
    values, vectors = np.linalg.eigh((a + _h(a)) / 2)
    return np.asarray(vectors * np.sin(values)[:, None] @ _h(vectors))


def _exponential(a: Array) -> Array:
    total = _eye(a, a.shape[1])
    for k in range(30, 0, -1):
        total = _eye(a, a.shape[1]) + a @ total / k
    return total


def _norm(a: Array, ord: Any = "fro") -> Array:
    return np.asarray(np.linalg.norm(a, ord, (1, 2))) if a.size else np.zeros(len(a))


def _powers(d: Draw) -> Iterator[Sample]:
    n = _extents(d)[1]
    yield from (given(_matrices(d, n, n), exponent) for exponent in (3, 0, -2))


def _power_errors(d: Draw) -> Iterator[Sample]:
    yield refused(ShapeMismatchError, d.tensor((2, 3)), 2)
    yield refused(InvalidArgumentError, d.tensor((2, 2)), 0.5)
    yield refused(NumericalError, d.array(np.zeros((2, 2))), -1)


def _ranked(d: Draw) -> Iterator[Sample]:
    m, n, _ = _extents(d)
    a = _matrices(d, m, n)
    yield from (given(a, **chosen) for chosen in ({}, {"rtol": 0.37}, {"atol": 1.37}))
    yield given(np.concatenate([a, a], 1))


def _rank(a: Array, atol: float = 0, rtol: float = 1e-3) -> Array:
    values = np.linalg.svd(a, compute_uv=False)
    return np.asarray(np.sum(values > np.maximum(atol, rtol * values[:, :1]), 1))


_SIZES: tuple[dict[str, Any], ...] = ({}, {"full": True})
_RANK = {"max_rank": 2}
_FORMS: tuple[dict[str, Any], ...] = ({}, {"lower": True, "adjoint": True}, {"unit_diagonal": True})

RECORDS = [
    _record("svd", _svd, _rectangles(*_SIZES), _of_svd),
    _record("svdvals", lambda a: np.linalg.svd(a, compute_uv=False), _rectangles()),
    _record("truncated_svd", _svd, _rectangles(_RANK), _of_svd),
    _record("low_rank", lambda a, max_rank: _cut(a, max_rank)[1], _rectangles(_RANK)),
    _record("polar", _polar, _rectangles()),
    _record(
        "qr",
        _qr,
        _rectangles(*_SIZES),
        lambda s, q, r: (times(q, r, s), adjoint_times(q, q, s), r.tril(s, offset=-1)),
    ),
    _record(
        "lq",
        lambda a: _qr(a, side=2),
        _rectangles(),
        lambda s, t, q: (times(t, q, s), times_adjoint(q, q, s), t.triu(s, offset=1)),
    ),
    _record("lu", _lu, _rectangles(), _of_lu),
    _record(
        "cholesky",
        lambda a: np.linalg.cholesky((a + _h(a)) / 2),
        _squares("definite"),
        regular=True,
    ),
    _record("eigh", _eigh, _squares("indefinite"), _of_eigh),
    _record("eigvalsh", lambda a: _eigh(a)[0], _squares("indefinite")),
    _record("truncated_eigh", _eigh, _squares("indefinite", _RANK), _of_eigh),
    _record("hermitian_function", _sine, _squares("indefinite"))._replace(function=_with_sine),
    _record("eig", lambda a: (a.astype(complex) @ a, np.ones(a.shape[:2])), _squares(), _of_eig),
    _record("eigvals", _power_sums, _squares())._replace(function=_of_eigvals),
    _record("solve", _solving(np.linalg.inv), _systems(_squares()), regular=True),
    _record(
        "triangular_solve",
        _solving(_triangle_inverse),
        _systems(_squares("definite", *_FORMS)),
        regular=True,
    ),
    _record("lstsq", _solving(np.linalg.pinv), _systems(_rectangles())),
    _record("inv", np.linalg.inv, _squares(), regular=True),
    _record("pinv", np.linalg.pinv, _rectangles()),
    _record("det", np.linalg.det, _squares()),
    _record("slogdet", lambda a: tuple(np.linalg.slogdet(a)), _squares()),
    _record("matrix_rank", _rank, _ranked)._replace(differentiable=()),
    Record(
        "linalg.matrix_power",
        FULL_PRECISION,
        lambda a, n: _stacked(np.linalg.matrix_power)(a, n=n),
        _powers,
        _TOLERANCE,
        errors=_power_errors,
        differentiable=(0,),
        function=linalg.matrix_power,
        matrix_axes=2,
    ),
    _record("expm", _exponential, _squares()),
    _record(
        "matrix_norm", _norm, _rectangles(*({"ord": x} for x in ("nuc", -2, 1, math.inf, "fro")))
    ),
]
