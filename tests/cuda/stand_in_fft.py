"""A stand-in for `cupy.cuda.cufft` on SciPy, which refuses what cuFFT leaves undefined too."""

import warnings

import numpy as np
import scipy.fft

from .stand_in import State, allocate, integers, runtime
from .stand_in_solver import matrix

# For each cufftType, the dtypes of the operand and the result.
TYPES = {
    0x29: (np.complex64, np.complex64),
    0x2A: (np.float32, np.complex64),
    0x2C: (np.complex64, np.float32),
    0x69: (np.complex128, np.complex128),
    0x6A: (np.float64, np.complex128),
    0x6C: (np.complex128, np.float64),
}


class Plan1d:
    def __init__(self, nx, fft_type, batch):
        warnings.warn(
            "Direct instantiation of cupy.cuda.cufft.Plan1d is deprecated.", DeprecationWarning, 2
        )
        integers(nx, fft_type, batch, nx * batch, bits=32)
        assert nx > 0 and batch > 0
        self._device, self._nx, self._batch = runtime.getDevice(), nx, batch
        self._dtypes, self._work = [*map(np.dtype, TYPES[fft_type])], allocate(nx * batch)

    def fft(self, a, out, direction):
        assert self._device == runtime.getDevice() and direction in (-1, 1)
        if State.collected is not None:
            return
        nx, (source, target) = self._nx, self._dtypes
        alignment = max(source.itemsize, target.itemsize)
        assert a.data.ptr % alignment == out.data.ptr % alignment == 0, "CUFFT_INVALID_VALUE"
        matrix(self._work.ptr, np.uint8, nx * self._batch)[...] = 0xA5
        rows = [nx // 2 + 1 if other.kind == "f" else nx for other in (target, source)]
        x = matrix(a.data.ptr, source, rows[0], self._batch, writes=target.kind == "f")
        y = matrix(out.data.ptr, target, rows[1], self._batch)
        if target.kind == "f":
            assert not x[[0, -1 if nx % 2 == 0 else 0]].imag.any(), "the input is not Hermitian"
            y[...] = scipy.fft.irfft(x, nx, 0, "forward")
            x[...] = np.nan
        elif source.kind == "f":
            y[...] = scipy.fft.rfft(x, nx, 0)
        else:
            y[...] = (
                scipy.fft.fft(x, nx, 0) if direction < 0 else scipy.fft.ifft(x, nx, 0, "forward")
            )
