"""Moving values between the host and the GPU."""

from __future__ import annotations

import functools
import struct

import numpy as np

from tenferro_kernels.cuda.bodies import TWO_WORDS
from tenferro_kernels.cuda.grids import map_grid
from tenferro_kernels.cuda.rows import ONE_LAUNCH, print_rows
from tenferro_kernels.planning import per_layout
from tenferro_typed.backend import Kernel
from tenferro_typed.spec import TensorSpec, compact_strides
from tenferro_typed.values import Array

from .copying import compactor
from .device import DeviceArray, Queue
from .launching import launcher

_WORDS = struct.Struct("qq")
_ONE_ELEMENT = map_grid([], 1).words(ONE_LAUNCH, 1)[0]


def uploaded(queue: Queue, array: Array) -> DeviceArray:
    """A copy on the GPU. A row-major array stays row-major, as a transposed view would be."""
    if array.flags.f_contiguous or not array.flags.c_contiguous:
        array = np.asarray(array, order="F")
        strides = compact_strides(array.shape, array.itemsize)
    else:
        strides = compact_strides(array.shape[::-1], array.itemsize)[::-1]
    if 0 < array.nbytes <= _WORDS.size:
        result = queue.empty(_WORDS.size, strides)
        words = _WORDS.unpack(array.tobytes("A").ljust(_WORDS.size, b"\0"))
        launch = launcher(queue, print_rows(TWO_WORDS).code, [*_ONE_ELEMENT, *words], 1)
        launch(result.pointer, 0, 0, 0)
    else:
        result = queue.empty(array.nbytes, strides)
        queue.write(result, array.ctypes.data, array.nbytes)
    return result


@functools.lru_cache(maxsize=256)
def downloader(queue: Queue, spec: TensorSpec) -> Kernel:
    """A function that waits for an array and gives a column-major copy on the host."""
    compact = per_layout(lambda x: compactor(queue, spec, x.strides))

    def download(x: DeviceArray) -> Array:
        array = np.empty(spec.shape, spec.dtype.numpy, "F")
        if array.size:
            queue.read(array.ctypes.data, compact(x), array.nbytes)
        return array

    return download
