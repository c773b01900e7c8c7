"""Records of ops that rearrange axes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Scalar
from tenferro_typed.errors import (
    AxisOutOfBoundsError,
    DuplicateAxisError,
    IntegerOverflowError,
    InvalidPermutationLengthError,
    RankMismatchError,
    ShapeMismatchError,
)
from tenferro_typed.spec import Shape
from tenferro_typed.values import Array

from .._drawing import Draw
from .._record import Record, Sample, Samples, given, no_samples, refused
from .elementwise import special_values
from .reductions import along_axes, bad_axes


def moving(
    name: str,
    reference: Callable[..., Any],
    samples: Samples,
    errors: Samples = no_samples,
    *,
    edges: Samples = no_samples,
    differentiable: tuple[int, ...] = (0,),
    function: Callable[..., Any] | None = None,
) -> Record:
    """The record of an op that copies elements of any dtype without looking at them."""
    return Record(
        name,
        Scalar,
        reference,
        samples,
        edges=edges,
        errors=errors,
        differentiable=differentiable,
        function=function,
    )


def _reshapes(d: Draw) -> Iterator[Sample]:
    yield given(d.tensor(), d.shape[::-1])
    yield given(d.tensor(), (*d.shape[1:], *d.shape[:1], 1), order="C")
    if d.size:
        yield given(d.tensor(), (*d.shape[-1:], -1))


def _reshape_errors(d: Draw) -> Iterator[Sample]:
    yield refused(ShapeMismatchError, d.tensor(), (d.size + 1,))
    yield refused(IntegerOverflowError, d.tensor(), (2**40, 2**40))


def _permutations(d: Draw) -> Iterator[Sample]:
    yield given(d.tensor(), tuple(reversed(range(d.ndim))))
    yield given(d.tensor(), tuple(range(-1, d.ndim - 1)))


def _permutation_errors(d: Draw) -> Iterator[Sample]:
    yield refused(InvalidPermutationLengthError, d.tensor((2, 3)), (0,))
    yield refused(AxisOutOfBoundsError, d.tensor((2, 3)), (0, 2))
    yield refused(DuplicateAxisError, d.tensor((2, 3)), (1, 1))


def _broadcasts(d: Draw) -> Iterator[Sample]:
    yield given(d.tensor(()), d.shape, ())
    if d.ndim > 1:
        yield given(d.tensor((d.shape[-1], d.shape[0])), d.shape, (d.ndim - 1, 0))
        yield given(d.tensor(d.resized(0, 1)), d.shape, tuple(range(d.ndim)))


def _broadcast_errors(d: Draw) -> Iterator[Sample]:
    yield refused(RankMismatchError, d.tensor((2,)), (2, 3), ())
    yield refused(AxisOutOfBoundsError, d.tensor((2,)), (2, 3), (2,))
    yield refused(DuplicateAxisError, d.tensor((2, 2)), (2, 3), (0, 0))
    yield refused(ShapeMismatchError, d.tensor((2,)), (2, 3), (1,))


def _broadcast_in_dim(x: Array, shape: Shape, dims: Shape) -> Array:
    added = tuple(axis for axis in range(len(shape)) if axis not in dims)
    return np.broadcast_to(np.expand_dims(x.transpose(np.argsort(dims)), added), shape)


def _flatten(x: Array, start: int = 0, order: Any = "F") -> Array:
    return x.reshape((*x.shape[:start], np.prod(x.shape[start:], dtype=int)), order=order)


def _flattenings(d: Draw) -> Iterator[Sample]:
    yield given(d.tensor())
    if d.ndim > 1:
        yield given(d.tensor(), start=1, order="C")


def _unflatten(x: Array, axis: int, sizes: Shape) -> Array:
    return x.reshape((*x.shape[:axis], *sizes, *x.shape[axis + 1 :]), order="F")


RECORDS = [
    moving(
        "reshape",
        lambda x, shape, order="F": x.reshape(shape, order=order),
        _reshapes,
        _reshape_errors,
    ),
    moving("transpose", np.transpose, _permutations, _permutation_errors),
    moving("broadcast_in_dim", _broadcast_in_dim, _broadcasts, _broadcast_errors),
    moving(
        "broadcast_to",
        np.broadcast_to,
        lambda d: [given(d.tensor(d.shape[1:]), d.shape), given(d.tensor((1,) * d.ndim), d.shape)],
        lambda d: [refused(ShapeMismatchError, d.tensor((2,)), (2, 3))],
    ),
    moving(
        "expand_as",
        lambda x, other: np.broadcast_to(x, other.shape),
        lambda d: [given(d.tensor(d.shape[1:]), d.mask())],
        lambda d: [refused(ShapeMismatchError, d.tensor((2,)), d.mask((2, 3)))],
    ),
    moving("flatten", _flatten, _flattenings),
    moving(
        "unflatten",
        _unflatten,
        lambda d: [given(d.tensor((2, d.size)), 1, d.shape)],
        lambda d: [refused(ShapeMismatchError, d.tensor((2, 3)), 1, (2, 2))],
    ),
    moving(
        "squeeze",
        np.squeeze,
        lambda d: [given(d.tensor((1, *d.shape, 1)), axes) for axes in (None, -1)],
        lambda d: [refused(ShapeMismatchError, d.tensor(), 0)],
    ),
    moving(
        "unsqueeze",
        np.expand_dims,
        lambda d: [given(d.tensor(), axes) for axes in (0, (-1, 0))],
        lambda d: [refused(AxisOutOfBoundsError, d.tensor(), d.ndim + 1)],
    ),
    moving(
        "moveaxis",
        np.moveaxis,
        lambda d: [given(*sample.args, 0) for sample in along_axes(d)],
        lambda d: [refused(s.raises, *s.args, 0) for s in bad_axes(d) if s.raises],
    ),
    moving(
        "swapaxes",
        np.swapaxes,
        lambda d: [given(*sample.args, 0) for sample in along_axes(d)],
        lambda d: [refused(AxisOutOfBoundsError, d.tensor(), 0, d.ndim)],
    ),
    moving("contiguous", lambda x: x, lambda d: [given(d.tensor())], edges=special_values),
]
