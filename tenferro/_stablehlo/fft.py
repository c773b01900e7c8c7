"""Fourier transforms, one axis at a time, since StableHLO's takes only the last three."""

from __future__ import annotations

import math

from tenferro_typed.primitive import Call
from tenferro_typed.primitives import elementwise
from tenferro_typed.primitives import fft as p
from tenferro_typed.primitives.shape import iota
from tenferro_typed.spec import Shape, TensorSpec, without
from tenferro_typed.tensor import Tensor

from .syntax import choice, integers
from .writer import Rules, Writer

# The power of the count by which a norm scales StableHLO's forward transform.
_POWERS = {"backward": 0, "ortho": -0.5, "forward": -1}


def _along(w: Writer, kind: str, x: Tensor, axis: int, result: TensorSpec) -> Tensor:
    extent = result.shape[axis]
    transformed = w.op(
        "fft",
        [x.moveaxis(axis, -1, w)],
        TensorSpec((*without(result.shape, (axis,)), extent), result.dtype),
        fft_type=choice("fft_type", kind),
        fft_length=integers([x.shape[axis] if kind == "RFFT" else extent]),
    )
    return transformed.moveaxis(-1, axis, w)


def _complex(w: Writer, x: Tensor, axes: Shape, inverse: bool) -> Tensor:
    for axis in axes:
        x = _along(w, "IFFT" if inverse else "FFT", x, axis, x.spec)
    return x


def _normed(w: Writer, call: Call, x: Tensor, signal: Shape, inverse: bool) -> Tensor:
    count = math.prod(signal[axis] for axis in call.params["axes"])
    power = _POWERS[call.params["norm"]]
    return x.scale_real(count ** (-power if inverse else power), w) if power else x


def _fft(w: Writer, call: Call, x: Tensor) -> Tensor:
    inverse = call.params["inverse"]
    return _normed(w, call, _complex(w, x, call.params["axes"], inverse), x.shape, inverse)


def _rfft(w: Writer, call: Call, x: Tensor) -> Tensor:
    *others, last = call.params["axes"]
    half = _along(w, "RFFT", x, last, call.result)
    return _normed(w, call, _complex(w, half, tuple(others), False), x.shape, False)


def _irfft(w: Writer, call: Call, x: Tensor) -> Tensor:
    *others, last = call.params["axes"]
    half = _complex(w, x, tuple(others), True)
    # StableHLO does not say that the imaginary parts of the real frequencies are ignored.
    doubled = w.apply(iota, length=x.shape[last]).mul(2, w)
    is_real = doubled.rem(call.params["length"], w).eq(0, w).broadcast_in_dim(x.shape, (last,), w)
    half = w.apply(elementwise.complex, half.real(w), is_real.where_select(0, half.imag(w), w))
    return _normed(w, call, _along(w, "IRFFT", half, last, call.result), call.result.shape, True)


RULES: Rules = {p.fft: _fft, p.rfft: _rfft, p.irfft: _irfft}
