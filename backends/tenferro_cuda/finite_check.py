"""What happens to matrices before cuSOLVER sees them, and after it has failed on one."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenferro_kernels.error_messages import NOT_CONVERGED, NOT_FINITE, refusal
from tenferro_typed.dtypes import bool_, real_dtype
from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives.composing import parts
from tenferro_typed.primitives.matrices import scaled
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor
from tenferro_typed.values import Array

from .recipe_session import RecipeSession


def _larger_part(s: BackendSession, x: Tensor) -> Tensor:
    return functools.reduce(lambda y, z: y.maximum(z, s), [part.abs(s) for part in parts(x, s)])


# The modulus of a finite complex number may overflow.
_LARGER_PART = Primitive(
    "larger_part",
    lambda x: TensorSpec(x.shape, real_dtype(x.dtype)),
    decomposition=_larger_part,
    elementwise=True,
)
_NOT_FINITE = Primitive(
    "not_finite",
    lambda x: TensorSpec(x.shape, bool_),
    decomposition=lambda s, x: x.is_finite(s).logical_not(s),
    elementwise=True,
)


def finite_peaks(s: RecipeSession, a: Tensor, reason: str = NOT_FINITE) -> Array:
    """Wait, refuse inf and NaN, and give the size of each matrix's largest entry."""
    peaks = s.read(s.apply(_LARGER_PART, a).reduce_max((0, 1), s))
    s.refuse(~np.isfinite(peaks), reason)
    return peaks


def balanced(s: RecipeSession, a: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """Finite matrices whose squares stay in range, and a function that undoes the scaling.

    LAPACK's drivers scale for themselves, but cuSOLVER does not promise to.
    """
    peaks = finite_peaks(s, a)
    limit, exponents = np.finfo(peaks.dtype).maxexp, np.frexp(peaks)[1]
    if (abs(exponents) <= limit // 4).all():
        return a, lambda x: x
    exponents = np.clip(exponents, 2 - limit, limit - 2)
    down, up = (s.put(np.ldexp(1.0, sign * exponents), real_dtype(a.dtype)) for sign in (-1, 1))
    return scaled(a, down, s), lambda x: scaled(x, up, s)


def not_finite(s: RecipeSession, a: Tensor) -> Tensor:
    """With no wait: whether each matrix holds inf or NaN."""
    return s.apply(_NOT_FINITE, a).reduce_any((0, 1), s)


def made_finite(s: RecipeSession, a: Tensor) -> Tensor:
    """Zeros in place of inf and NaN, so that cuSOLVER may start before the verdict is read."""
    return s.apply(_NOT_FINITE, a).where_select(0, a, s)


def redone_on_host(
    s: RecipeSession,
    operands: Sequence[Tensor],
    results: list[Tensor],
    failed: Array,
    redo: Callable[..., Sequence[Array]],
) -> list[Tensor]:
    """The results, with `redo`'s for each matrix on which the library failed."""
    if not failed.any():
        return results
    stacks, mended = ([s.read(x) for x in side] for side in (operands, results))
    for entry in np.flatnonzero(failed.ravel("F")).tolist():
        index: Any = (..., *np.unravel_index(entry, failed.shape, "F"))
        try:
            answers = redo(*[stack[index] for stack in stacks])
        except np.linalg.LinAlgError:
            raise refusal(s.call, entry, NOT_CONVERGED) from None
        for whole, answer in zip(mended, answers, strict=True):
            whole[index] = answer
    return [s.put(whole, x.dtype) for whole, x in zip(mended, results, strict=True)]
