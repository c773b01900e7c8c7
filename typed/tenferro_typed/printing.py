"""Tensors as text. The cost of `repr` does not grow with the tensor."""

from __future__ import annotations

import math

import numpy as np

from .dtypes import Complex, Inexact, Scalar, bfloat16
from .tensor_base import HOST, TensorBase, Trace
from .values import Array, quiet

_PREFIX = "TypedTensor("
_MOST_SHOWN = 6**4
_SUMMARY_CHUNK = 1 << 16


def _facts(x: TensorBase[Scalar]) -> list[str]:
    facts = [f"dtype={x.dtype}", f"shape={x.shape}", f"device={x.device!r}"]
    return facts if x.name is None else [*facts, f"name={x.name!r}"]


def tensor_repr(x: TensorBase[Scalar]) -> str:
    """The values as NumPy's print options lay them out, then the facts."""
    facts = ", ".join(_facts(x))
    if x._owner != HOST:
        return f"{_PREFIX}{'<traced>' if isinstance(x._owner, Trace) else '...'}, {facts})"
    text = f"{_PREFIX}{_values(x._data)},"
    fits = "\n" not in text and len(text) + len(facts) < 100
    return text + (" " if fits else "\n" + " " * len(_PREFIX)) + facts + ")"


def _values(array: Array) -> str:
    if array.size == 0:
        return "[]"
    options = np.get_printoptions()
    edge, threshold = options["edgeitems"], options["threshold"]
    if array.size > threshold:
        # NumPy shortens long axes only, so it would print all of a tensor of many short ones.
        if math.prod(min(extent, 2 * edge) for extent in array.shape) > max(threshold, _MOST_SHOWN):
            return "..."
        array, threshold = _corners(array, edge), 0
    if array.dtype == bfloat16.numpy:
        # Four digits tell any two bfloat16 apart.
        rounded = [float(f"{value:.4g}") for value in array.ravel().tolist()]
        array = np.reshape(rounded, array.shape)
    return np.array2string(array, separator=", ", prefix=_PREFIX, threshold=threshold)


def _corners(array: Array, edge: int) -> Array:
    """What NumPy prints of a large array, and one more place on each long axis to leave out."""
    kept = [np.r_[: edge + 1, n - edge : n] if n > 2 * edge else np.arange(n) for n in array.shape]
    corners = array.squeeze()[np.ix_(*(places for places in kept if len(places) > 1))]
    return corners.reshape([len(places) for places in kept])


def tensor_summary(x: TensorBase[Scalar]) -> str:
    """The facts and size, then statistics of the finite values (of magnitudes, if complex)."""
    parts = [*_facts(x), f"nbytes={x.nbytes}"]
    if x._owner == HOST and x.size:
        parts += quiet().run(_statistics, x)
    return ", ".join(parts)


def _statistics(x: TensorBase[Scalar]) -> list[str]:
    lows, highs, mean, count, nans = [], [], 0.0, 0, 0
    inexact, is_complex = issubclass(x.dtype, Inexact), issubclass(x.dtype, Complex)
    for chunk in np.nditer(x._data, ["external_loop", "buffered"], buffersize=_SUMMARY_CHUNK):
        values: Array = np.asarray(chunk)
        if inexact:
            nans += int(np.isnan(values).sum())
            values = values[np.isfinite(values)]
            values = np.abs(values.astype(complex)) if is_complex else values.astype(float)
        if values.size:
            lows.append(values.min().item())
            highs.append(values.max().item())
            count += values.size
            # A running mean, since the sum can overflow.
            mean = mean * (1 - values.size / count) + float((values / count).sum())
    found = []
    if count:
        of, style = "_abs" if is_complex else "", ".6g" if inexact else ""
        found = [f"min{of}={min(lows):{style}}", f"max{of}={max(highs):{style}}"]
        found.append(f"mean{of}={mean:.6g}")
    return [*found, f"nan={nans}", f"inf={x.size - count - nans}"] if inexact else found
