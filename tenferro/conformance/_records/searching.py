"""Records of searches and distinct values."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Complex, Real, Scalar, bool_
from tenferro_typed.errors import DTypeMismatchError, InvalidArgumentError, RankMismatchError
from tenferro_typed.values import Array

from .._drawing import Draw
from .._record import Record, Sample, given, refused
from .elementwise import NONFINITE, other_dtype, special_values
from .ordering import sort_keys


def _ascending(x: Array) -> Array:
    return x[np.argsort(sort_keys(x))]


def _searchsorted(x: Array, values: Any, side: Any = "left") -> Any:
    return np.searchsorted(sort_keys(x), sort_keys(np.asarray(values, x.dtype)), side)


def _some_of(d: Draw, x: Array, count: int) -> Array:
    """A vector that has `count` values of x, with repeats, and as many others."""
    chosen = d.rng.choice(x.ravel(), count) if x.size else x.ravel()
    return np.concatenate([chosen, d.tensor((count,))])


def _searches(d: Draw) -> Iterator[Sample]:
    x = d.tensor()
    yield given(_ascending(_some_of(d, x, 6)), x)
    yield given(_ascending(_some_of(d, x, 2)[1:]), x, side="right")
    yield given(_ascending(d.tensor((d.size,))), d.number())


def _search_edges(d: Draw) -> Iterator[Sample]:
    for side in ("left", "right"):
        yield given(_ascending(d.specials(2).ravel()[:64]), d.specials(), side=side)
    yield given(d.tensor((0,)), d.specials())


def _bad_searches(d: Draw) -> Iterator[Sample]:
    yield refused(RankMismatchError, d.tensor((2, 3)), d.tensor())
    yield refused(DTypeMismatchError, d.tensor((3,)), other_dtype(d))
    yield refused(InvalidArgumentError, d.tensor((3,)), d.tensor(), side="middle")


def _isin(x: Array, members: Any) -> Array:
    listed = np.asarray(members, x.dtype).ravel()
    return np.asarray((x.reshape(-1, 1) == listed).any(1).reshape(x.shape))


def _memberships(d: Draw) -> Iterator[Sample]:
    x = d.tensor()
    yield given(x, _some_of(d, x, 3).reshape(-1, 3))
    yield given(x, d.number())


def _membership_edges(d: Draw) -> Iterator[Sample]:
    for count in (0, 7, 40):
        yield given(d.specials(), d.specials(2).ravel()[:count])
    if d.holds(Complex):
        yield given(d.specials(0, NONFINITE), d.array(NONFINITE[::3]))


def _unique_all(x: Array, order: Any = "F") -> tuple[Array, ...]:
    flat = x.ravel(order)
    keys = flat.tolist() if x.dtype.kind in "biuc" else sort_keys(flat).tolist()
    places: dict[object, list[int]] = {}
    for at, key in enumerate(keys):
        # Each NaN is a new object, and so a key of its own.
        places.setdefault(key, []).append(at)
    runs = list(places.values())
    firsts = np.array([run[0] for run in runs], np.int64)
    found = flat[firsts]
    ranks = np.lexsort((found.imag, found.real) if x.dtype.kind == "c" else (sort_keys(found),))
    inverse = np.empty(x.size, np.int64)
    for rank, at in enumerate(ranks):
        inverse[runs[at]] = rank
    counts = np.array([len(run) for run in runs], np.int64)
    return found[ranks], firsts[ranks], inverse.reshape(x.shape, order=order), counts[ranks]


RECORDS = [
    Record(
        "searchsorted",
        (Real, bool_),
        _searchsorted,
        _searches,
        edges=_search_edges,
        errors=_bad_searches,
    ),
    Record(
        "isin",
        Scalar,
        _isin,
        _memberships,
        edges=_membership_edges,
        errors=lambda d: [refused(DTypeMismatchError, d.tensor(), other_dtype(d))],
    ),
    Record(
        "unique",
        Scalar,
        lambda x: _unique_all(x)[0],
        lambda d: [given(d.tensor())],
        edges=special_values,
        differentiable=(0,),
        traceable=False,
    ),
    Record(
        "unique_all",
        Scalar,
        _unique_all,
        lambda d: [given(d.tensor()), given(d.tensor(), order="C")],
        edges=special_values,
        errors=lambda d: [refused(InvalidArgumentError, d.tensor(), order="K")],
        differentiable=(0,),
        traceable=False,
    ),
]
