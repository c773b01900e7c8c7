"""Recipes for the Fourier transforms: cuFFT along one axis at a time, with that axis fastest."""

from __future__ import annotations

import math
import warnings
from types import SimpleNamespace

from cupy import cuda

from tenferro_typed.dtypes import DType, complex64, complex128, float32, float64, real_dtype
from tenferro_typed.errors import UnsupportedError
from tenferro_typed.primitives.linalg import complex_dtype
from tenferro_typed.primitives.matrices import as_dtype
from tenferro_typed.primitives.shape import iota
from tenferro_typed.spec import Shape, replaced
from tenferro_typed.tensor import Tensor

from .blas import MAX_EXTENT
from .device import Queue
from .recipe_session import RecipeSession, address

# cufftType, by the dtypes of the operand and the result
KINDS: dict[tuple[DType, DType], int] = {
    (complex64, complex64): 0x29,
    (float32, complex64): 0x2A,
    (complex64, float32): 0x2C,
    (complex128, complex128): 0x69,
    (float64, complex128): 0x6A,
    (complex128, float64): 0x6C,
}
_FORWARD, _INVERSE = -1, 1
# A plan holds a workspace that may be larger than its operand.
_MAX_PLANS = 16


def _new_plan(queue: Queue, length: int, kind: int, count: int) -> cuda.cufft.Plan1d:
    from_pools = cuda.using_allocator(lambda size: queue.empty(size).base.memory)
    with from_pools, warnings.catch_warnings():
        # CuPy 14.3 deprecates this class, but has no other public plan that one stream can own.
        warnings.filterwarnings("ignore", "Direct instantiation", DeprecationWarning)
        return queue.device.set_up("cuFFT", lambda: cuda.cufft.Plan1d(length, kind, count))


def _plan(queue: Queue, *key: int) -> cuda.cufft.Plan1d:
    plan = queue.fourier_plans.pop(key, None) or _new_plan(queue, *key)
    plans = queue.fourier_plans
    plans[key] = plan
    if len(plans) > _MAX_PLANS:
        del plans[next(iter(plans))]
    return plan


def _along_first(s: RecipeSession, x: Tensor, dtype: DType, length: int, direction: int) -> Tensor:
    """The unscaled transform of `length` points, to `dtype`."""
    to_real, from_real = dtype is real_dtype(dtype), x.dtype is real_dtype(dtype)
    if length == 1:
        return x.real(s) if to_real else as_dtype(x, dtype, s)
    count = x.size // x.shape[0]
    if length * count > MAX_EXTENT:
        raise UnsupportedError(
            f"{s.call.primitive}: {length * count} points are too many for cuFFT"
        )
    if to_real:
        # cuFFT needs frequencies 0 and length / 2 to be real, and overwrites this new operand.
        index = s.apply(iota, length=x.shape[0]).broadcast_in_dim(x.shape, (0,), s)
        is_own_mirror = index.eq(0, s).logical_or(index.mul(2, s).eq(length, s), s)
        x = is_own_mirror.where_select(x.real(s).cast(x.dtype, s), x, s)
    x = x.contiguous(s)
    # Even real operands must be aligned as complex numbers are.
    if address(x) % complex_dtype(dtype).itemsize:
        x = s.copy(x)
    result = s.blank(replaced(x.shape, 0, length // 2 + 1 if from_real else length), dtype)
    plan = _plan(s.queue, length, KINDS[x.dtype, dtype], count)
    # A plan reads nothing of a CuPy array but `data.ptr`.
    source, target = (SimpleNamespace(data=SimpleNamespace(ptr=address(y))) for y in (x, result))
    s.queue.call_library(plan.fft, source, target, direction)
    return result


def transform(
    s: RecipeSession,
    x: Tensor,
    axes: Shape,
    norm: str,
    inverse: bool = False,
    length: int | None = None,
) -> Tensor:
    """`fft`, `rfft` or `irfft`. Only the last of `axes` has a real side."""
    final, joined = s.call.result.dtype, complex_dtype(x.dtype)
    inverse = inverse or length is not None
    points = replaced(x.shape, axes[-1], length or x.shape[axes[-1]])
    # From real numbers that axis must come first, and to them last.
    for axis in axes if length else axes[::-1]:
        dtype = final if axis == axes[-1] else joined
        turned = x.moveaxis(axis, 0, s)
        turned = _along_first(s, turned, dtype, points[axis], _INVERSE if inverse else _FORWARD)
        x = turned.moveaxis(0, axis, s)
    total = math.prod(points[axis] for axis in axes)
    if norm == "ortho":
        return x.scale_real(total**-0.5, s)
    return x.scale_real(1 / total, s) if inverse == (norm == "backward") else x
