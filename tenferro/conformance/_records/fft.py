"""Records of the Fourier transforms."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Floating, float32, float64
from tenferro_typed.errors import AxisOutOfBoundsError, InvalidArgumentError
from tenferro_typed.primitives.linalg import FULL_PRECISION
from tenferro_typed.values import Array

from ... import fft
from .._drawing import Draw
from .._record import Record, Sample, Tolerance, given, refused
from .shape import moving


def _along_one(d: Draw) -> Iterator[Sample]:
    norms = ("backward", "ortho", "forward")
    for axis, norm, change in zip(d.axes, norms, (None, 3, -1), strict=False):
        extent = d.shape[axis]
        n = None if change is None and extent > 1 else max(extent + (change or 0), 1)
        yield given(d.tensor(), n=n, axis=axis, norm=norm)


def _along_several(d: Draw) -> Iterator[Sample]:
    if d.ndim and min(d.shape[0], d.shape[-1]) > 1:
        yield given(d.tensor(), axes=(-1, 0)[-d.ndim :])
    if d.ndim > 1:
        yield given(d.tensor(), s=(d.shape[0] - 1, d.shape[1] + 2), axes=(0, 1), norm="ortho")


def _record(name: str) -> Record:
    several, transform = name.endswith("n"), getattr(np.fft, name)

    def reference(x: Array, **options: Any) -> Array:
        axes = options["axes"] if several else (options["axis"],)
        # NumPy refuses to pad an axis that has no points.
        pads = [(0, int(x.shape[axis] == 0 and axis in axes)) for axis in range(x.ndim)]
        return np.asarray(transform(np.pad(x, pads) if x.size == 0 else x, **options))

    def scale(x: Array, **options: Any) -> Any:
        return np.abs(reference(x, **options)).max(initial=0)

    def errors(d: Draw) -> Iterator[Sample]:
        axis: dict[str, Any] = {"axes": (d.ndim,)} if several else {"axis": d.ndim}
        points: dict[str, Any] = {"s": (0,)} if several else {"n": 0}
        yield refused(AxisOutOfBoundsError, d.tensor(), **axis)
        yield refused(InvalidArgumentError, d.tensor(), **points)
        yield refused(InvalidArgumentError, d.tensor(), norm="unitary")

    return Record(
        f"fft.{name}",
        (float32, float64) if name.startswith(("r", "ih")) else FULL_PRECISION,
        reference,
        _along_several if several else _along_one,
        Tolerance(32, 32, scale, signed_zeros=False),
        errors=errors,
        differentiable=(0,),
        function=getattr(fft, name),
    )


def _frequencies(name: str) -> Record:
    return Record(
        f"fft.{name}",
        Floating,
        lambda n, dtype, d=1.0: getattr(np.fft, name)(n, d),
        lambda d: [given(d.size + 1, d.dtype), given(d.size + 2, d.dtype, d=0.3)],
        Tolerance(2),
        errors=lambda d: [
            refused(InvalidArgumentError, 0, d.dtype),
            refused(InvalidArgumentError, 4, d.dtype, d=0),
        ],
        function=getattr(fft, name),
    )


def _shift(name: str) -> Record:
    return moving(
        f"fft.{name}",
        lambda x, axes=None: getattr(np.fft, name)(x, axes) if x.ndim else x,
        lambda d: [given(d.tensor()), *(given(d.tensor(), axes=axis) for axis in d.axes[-1:])],
        lambda d: [refused(AxisOutOfBoundsError, d.tensor(), axes=d.ndim)],
        function=getattr(fft, name),
    )


RECORDS = [
    *(_record(name) for name in fft.__all__ if name.endswith(("fft", "fftn"))),
    *map(_frequencies, ("fftfreq", "rfftfreq")),
    *map(_shift, ("fftshift", "ifftshift")),
]
