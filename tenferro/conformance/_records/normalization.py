"""Records of softmax and the norms."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Floating
from tenferro_typed.errors import (
    AxisOutOfBoundsError,
    DTypeMismatchError,
    InvalidArgumentError,
    ShapeMismatchError,
)
from tenferro_typed.values import Array

from .._drawing import Draw
from .._record import Record, Sample, Tolerance, given, refused
from .elementwise import other_dtype
from .masking import bad_masks
from .reductions import along_axes, bad_axis, depth, offset_values


def _log_softmax(x: Array, axis: int) -> Array:
    top = np.max(x, axis, keepdims=True, initial=-np.inf)
    shifted = x - top
    logs = shifted - np.log(np.sum(np.exp(shifted), axis, keepdims=True))
    return np.where(np.isneginf(top), -np.inf, logs)


def _masked_log_softmax(x: Array, mask: Array, axis: int) -> Array:
    return np.where(mask, _log_softmax(np.where(mask, x, -np.inf), axis), -np.inf)


def _softmax_edges(d: Draw) -> Iterator[Sample]:
    for axis in d.axes:
        x = d.sprinkled(math.nan, math.inf, -math.inf)
        slices = np.moveaxis(x, axis, 0)
        slices[:, 0, 0] = -math.inf
        slices[:, 1, 0] = d.tensor((len(slices),), 900, 1000)
        slices[:, 2, 0] = d.tensor((len(slices),), -1000, -900)
        yield given(x, axis)


def _masked(d: Draw) -> Iterator[Sample]:
    for axis in d.axes:
        yield given(d.tensor(), d.mask(d.shape[1:] if axis == -1 else None, 0.7), axis)


def _masked_edges(d: Draw) -> Iterator[Sample]:
    for x, axis in (sample.args for sample in _softmax_edges(d)):
        mask = d.mask()
        np.moveaxis(mask, axis, 0)[:, -1, -1] = False
        yield given(np.where(mask | d.mask(share=0.9), x, d.array(math.nan)), mask, axis)


def _softmax_pair(
    name: str, log_reference: Callable[..., Array], *cases: Any
) -> tuple[Record, Record]:
    """Softmax and its logarithm. The absolute error of the one is the relative one of the other."""

    def log_scale(x: Array, *rest: Any) -> Any:
        return np.abs(np.nan_to_num(log_reference(x, *rest))) + depth(x.shape[rest[-1]])

    def reference(*args: Any) -> Any:
        return np.exp(log_reference(*args))

    samples, edges, errors = cases
    tolerance = Tolerance(2, 0, lambda *args: reference(*args) * log_scale(*args), False)
    record = Record(name, Floating, reference, samples, tolerance, edges, errors, (0,))
    return record, record._replace(
        name=name.replace("softmax", "log_softmax"),
        reference=log_reference,
        tolerance=tolerance._replace(scale=log_scale),
    )


def _along(vector: Array | None, default: int, axis: int, rank: int) -> Any:
    return default if vector is None else vector.reshape(-1, *[1] * (rank - 1 - axis % rank))


def _standardized(x: Array, axis: int, eps: float, centered: bool) -> Any:
    count = np.float64(x.shape[axis])
    for _ in range(2 * centered):
        x = x - np.sum(x, axis, keepdims=True) / count
    return x / np.sqrt(np.sum(x * x, axis, keepdims=True) / count + eps)


def _norm(centered: bool, x: Array, axis: int, weight: Any, bias: Any, eps: float) -> Any:
    unit = _standardized(x, axis, eps, centered)
    return unit * _along(weight, 1, axis, x.ndim) + _along(bias, 0, axis, x.ndim)


def _norm_scale(centered: bool, x: Array, axis: int, weight: Any, bias: Any, eps: float) -> Any:
    # Centring errs by a share of the spread, which is 1 after scaling.
    unit = np.abs(_standardized(x, axis, eps, centered)) + centered
    gain = np.abs(_along(weight, 1, axis, x.ndim)) * depth(x.shape[axis])
    return unit * gain + np.abs(_along(bias, 0, axis, x.ndim))


def _norms(d: Draw) -> Iterator[Sample]:
    for turn, axis in enumerate(d.axes):
        weight, bias = (d.tensor((d.shape[axis],)) for _ in range(2))
        yield given(
            d.tensor(), axis, None if turn == 1 else weight, None if turn == 2 else bias, 1e-5
        )


def _norm_edges(d: Draw) -> Iterator[Sample]:
    yield given(offset_values(d), 0, None, None, 1e-5)
    yield given(offset_values(d), -1, None, None, 1e-5)
    yield given(d.sprinkled(math.nan, math.inf), 0, None, None, 0.0)
    yield given(np.zeros_like(d.tensor()), 0, None, None, 1e-6)


def _norm_errors(d: Draw) -> Iterator[Sample]:
    x = d.tensor()
    yield refused(AxisOutOfBoundsError, x, d.ndim, None, None, 1e-5)
    yield from (refused(InvalidArgumentError, x, 0, None, None, eps) for eps in (-1.0, math.inf))
    yield refused(ShapeMismatchError, x, 0, d.tensor((d.shape[0] + 1,)), None, 1e-5)
    yield refused(DTypeMismatchError, x, 0, None, other_dtype(d, d.shape[:1]), 1e-5)


RECORDS = [
    *_softmax_pair("softmax", _log_softmax, along_axes, _softmax_edges, bad_axis),
    *_softmax_pair("masked_softmax", _masked_log_softmax, _masked, _masked_edges, bad_masks(0)),
    *(
        Record(
            name,
            Floating,
            functools.partial(_norm, centered),
            _norms,
            Tolerance(2, 0, functools.partial(_norm_scale, centered), signed_zeros=False),
            _norm_edges,
            _norm_errors,
            differentiable=(0, 2, 3),
        )
        for name, centered in (("layer_norm", True), ("rms_norm", False))
    ),
]
