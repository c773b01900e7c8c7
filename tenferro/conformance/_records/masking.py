"""Records of reads and writes under a mask."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Scalar
from tenferro_typed.errors import DTypeMismatchError, IndexOutOfBoundsError, ShapeMismatchError
from tenferro_typed.values import Array

from .._drawing import Draw
from .._record import Record, Sample, Samples, given, refused
from .elementwise import special_values


def nonzero(x: Any, order: str = "F") -> Array:
    """The index of each element that is not zero, one to a row."""
    found = np.asarray(x != 0)
    return np.argwhere(found) if order == "C" else np.argwhere(found.T)[:, ::-1]


def bad_masks(*rest: Any) -> Samples:
    """Masks that are not bool or do not fit, each followed by the arguments `rest`."""
    return lambda d: [
        refused(DTypeMismatchError, d.tensor(), d.tensor(), *rest),
        refused(ShapeMismatchError, d.tensor((2, 3)), d.mask((2,)), *rest),
        refused(ShapeMismatchError, d.tensor((3,)), d.mask((2, 3)), *rest),
    ]


def _sparse(d: Draw) -> Iterator[Sample]:
    x = np.where(d.mask(), d.tensor(), d.array(0))
    yield from (given(x), given(x, order="C"))


def _selections(d: Draw) -> Iterator[Sample]:
    yield given(d.tensor(), d.mask())
    yield given(d.tensor(), d.mask(d.shape[1:]), order="C")


def _masked_select(x: Array, mask: Array, order: Any = "F") -> Any:
    return x.ravel(order)[np.broadcast_to(mask, x.shape).ravel(order)]


def _masked_scatter(x: Array, mask: Array, source: Array, order: Any = "F") -> Array:
    flat, chosen = x.flatten(order), np.broadcast_to(mask, x.shape).ravel(order)
    flat[chosen] = source.ravel(order)[: np.count_nonzero(chosen)]
    return flat.reshape(x.shape, order=order)


RECORDS = [
    Record(
        "masked_fill",
        Scalar,
        lambda x, mask, value: np.where(mask, np.asarray(value, x.dtype), x),
        lambda d: [
            given(d.tensor(), d.mask(), d.tensor(())),
            given(d.tensor(), d.mask(d.shape[1:]), d.number()),
        ],
        errors=bad_masks(0),
        differentiable=(0, 2),
    ),
    Record(
        "masked_select",
        Scalar,
        _masked_select,
        _selections,
        edges=lambda d: [given(d.specials(), d.mask(share=share)) for share in (0, 1)],
        errors=bad_masks(),
        differentiable=(0,),
    ),
    Record(
        "masked_scatter",
        Scalar,
        _masked_scatter,
        lambda d: [given(*s.args, d.tensor(), **s.options) for s in _selections(d)],
        edges=lambda d: [refused(IndexOutOfBoundsError, d.tensor(), d.mask(), d.tensor((2,)))],
        differentiable=(0, 2),
    ),
    Record("nonzero", Scalar, nonzero, _sparse, edges=special_values),
]
