"""Fourier transforms through SciPy."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import scipy.fft

from tenferro_typed.backend import Kernel
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import fft

# Below this many elements, waking SciPy's threads takes longer than they save.
_THREADED_SIZE = 1 << 15


def fft_kernel(call: Call, threads: int) -> Kernel:
    """The kernel for a call of `fft`, `rfft` or `irfft`."""
    spec, params = call.result, call.params
    if spec.size == 0:
        return lambda x: np.empty(spec.shape, spec.dtype.numpy, "F")
    # SciPy's results are row-major, so it is given the transpose.
    axes = [spec.ndim - 1 - axis for axis in params["axes"]]
    name = "i" * params.get("inverse", False) + call.primitive.name
    options: dict[str, Any] = {"norm": params["norm"]}
    options["workers"] = threads if spec.size >= _THREADED_SIZE else 1
    if len(axes) == 1:
        options.update(axis=axes[0], n=params.get("length"))
    else:
        name, options["axes"] = name + "n", axes
        if call.primitive is fft.irfft:
            options["s"] = [spec.shape[axis] for axis in params["axes"]]
    transform = functools.partial(getattr(scipy.fft, name), **options)
    return lambda x: np.asfortranarray(transform(x.T).T)
