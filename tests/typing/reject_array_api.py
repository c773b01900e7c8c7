"""Mistakes with the Array API. Every checker must refuse each line of each function."""

from tenferro import complex64, float32, int8
from tenferro.array_api import Array, Namespace


def mistakes(xp: Namespace, x: Array[float32], z: Array[complex64], i: Array[int8]) -> None:
    xp.exp(i)
    xp.max(z)
    xp.bitwise_and(x, x)
    xp.take(x, x)
    xp.sum(x.value)
    xp.fft.rfft(z)
    _ = z < z
    _ = ~x
