"""Which recipe runs each primitive of linear algebra, and each Fourier transform."""

from __future__ import annotations

from tenferro_typed.backend import Backend, Kernel
from tenferro_typed.primitive import Call, Primitive
from tenferro_typed.primitives import fft, linalg
from tenferro_typed.primitives.matrices import identity_like
from tenferro_typed.tensor import Tensor

from . import exponential, fourier, spectra, triangular
from .device import Queue
from .recipe_session import Recipe, RecipeSession, staged

RECIPES: dict[Primitive, Recipe] = {
    **dict.fromkeys((linalg.svd, linalg.svdvals), spectra.svd),
    **dict.fromkeys((linalg.eigh, linalg.eigvalsh), spectra.eigh),
    **dict.fromkeys((linalg.eig, linalg.eigvals), spectra.eig),
    linalg.qr: triangular.qr,
    linalg.lu: triangular.lu,
    linalg.pivots: triangular.pivots,
    linalg.cholesky: triangular.cholesky,
    linalg.solve: triangular.solve,
    linalg.triangular_solve: triangular.triangular_solve,
    linalg.expm: exponential.expm,
    **dict.fromkeys((fft.fft, fft.rfft, fft.irfft), fourier.transform),
}


def _of_nothing(s: RecipeSession, *operands: Tensor, **params: object) -> list[Tensor]:
    """The factors of empty matrices. One that has elements all the same is an identity."""
    blanks = [s.blank(*spec) for spec in s.call.results]
    return [identity_like(x, s) if x.size else x for x in blanks]


def recipe_kernel(backend: Backend, queue: Queue, call: Call) -> Kernel:
    """The kernel for a primitive that is in `RECIPES`."""
    recipe = RECIPES[call.primitive] if call.operands[0].size else _of_nothing
    return staged(recipe, backend, queue, call)
