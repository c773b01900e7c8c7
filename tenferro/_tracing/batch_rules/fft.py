"""A Fourier transform counts its axes from the front, so a further last one changes nothing."""

from tenferro_typed.primitives import fft

from ..rules import register_batching

for _primitive in (fft.fft, fft.rfft, fft.irfft):
    register_batching(_primitive)
