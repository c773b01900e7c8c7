"""Extreme eigenpairs of any operator, by the Arnoldi method with Krylov-Schur restarts.

With A V = V H + v bᴴ and a Schur form H W = W T, the leading columns of V W span a subspace that is
invariant but for bᴴ W. Those are orthonormal even where eigenvectors are nearly parallel, so they
are what a restart keeps and what must converge (Stewart's method). Eigenvectors come last, from T.

A real operator is only ever given real vectors: its basis is real, and holds both parts of each
complex eigenvector.
"""

# Overloads on dtypes overlap only where a dtype is `Any`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack, overload

import numpy as np

from tenferro_typed.dtypes import Complex, DType, complex64, complex128, float32, float64
from tenferro_typed.ops.complex_parts import complex as from_parts
from tenferro_typed.ops.dispatch import named
from tenferro_typed.primitives.linalg import complex_dtype
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import check_choice
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import TensorBase

from .._arnoldi.basis import Basis
from .._arnoldi.columns import residual_of
from .._arnoldi.ritz import SchurRitz
from .._arnoldi.search import Goal, Search, check_residuals, checked_goal
from .._arnoldi.vectors import constant, flattened
from .._tracing.layers import Layer, keeps_history
from ..ad._transforms import FlatFunction
from ._eigenpairs import Eigenproblem, Pairs, beside, on_device
from ._eigsh import Eigenpairs
from ._implicit import Closed, closed
from ._typing import EagerDouble, EagerSingle, Map, SearchOptions, V

if TYPE_CHECKING:
    from .._eager.tensor import EagerTensor

_Complex64 = TypeVar("_Complex64", bound=TensorBase[complex64] | Layer[complex64])
_Complex128 = TypeVar("_Complex128", bound=TensorBase[complex128] | Layer[complex128])


class _General(Eigenproblem):
    hermitian = False

    def __init__(self, goal: Goal, function: FlatFunction, dtype: DType) -> None:
        super().__init__(goal, function)
        self._is_real = not issubclass(dtype, Complex)

    def operator(self, parameters: Sequence[Tensor]) -> Closed:
        function = self._function

        def by_parts(s: BackendSession, x: Tensor, *parameters: Tensor) -> list[Tensor]:
            real, imag = (function(s, part, *parameters)[0] for part in (x.real(s), x.imag(s)))
            return [from_parts(real, imag, s)]

        return Closed(by_parts if self._is_real else function, parameters)

    def search(self, operator: Closed, start: Tensor, s: BackendSession) -> Pairs:
        goal, dtype = self._goal, complex_dtype(start.dtype)
        basis = Basis(
            goal.op, operator.__call__, start, s, capacity=goal.capacity, tol=goal.limits.tol
        )
        found = Search(basis, SchurRitz, goal).found()
        vectors, residuals = [], []
        for value, weights in zip(found.values, found.weights.T, strict=True):
            if not self._is_real:
                x = basis.combined(weights)
                residual = residual_of(operator(x, s), value, x, s)
            elif value.imag:
                x = from_parts(basis.combined(weights.real), basis.combined(weights.imag), s)
                residual = residual_of(self.operator(operator.parameters)(x, s), value, x, s)
            else:
                # The vector of a real value is real, but for a phase.
                real = (weights / weights[np.abs(weights).argmax()]).real
                x = basis.combined(real / np.linalg.norm(real))
                residual = residual_of(operator(x, s), value.real, x, s)
                x = x.cast(dtype, s)
            vectors.append(x)
            residuals.append(residual)
        check_residuals(goal, found, residuals, basis)
        return Pairs(on_device(found.values, dtype, s), vectors, residuals, basis.steps, found.size)


class _Options(SearchOptions, total=False):
    which: Literal["magnitude", "real"]
    confined: bool


@overload
def eigs(
    operator: Map[EagerSingle, EagerSingle],
    start: EagerSingle,
    session: BackendSession,
    **options: Unpack[_Options],
) -> Eigenpairs[EagerTensor[complex64], EagerTensor[complex64]]: ...
@overload
def eigs(
    operator: Map[EagerDouble, EagerDouble],
    start: EagerDouble,
    session: BackendSession,
    **options: Unpack[_Options],
) -> Eigenpairs[EagerTensor[complex128], EagerTensor[complex128]]: ...
@overload
def eigs(
    operator: Map[TypedTensor[float32], TypedTensor[float32]],
    start: TypedTensor[float32],
    session: BackendSession,
    **options: Unpack[_Options],
) -> Eigenpairs[TypedTensor[complex64], TypedTensor[complex64]]: ...
@overload
def eigs(
    operator: Map[TypedTensor[float64], TypedTensor[float64]],
    start: TypedTensor[float64],
    session: BackendSession,
    **options: Unpack[_Options],
) -> Eigenpairs[TypedTensor[complex128], TypedTensor[complex128]]: ...
@overload
def eigs(
    operator: Map[_Complex64, _Complex64],
    start: _Complex64,
    session: BackendSession,
    **options: Unpack[_Options],
) -> Eigenpairs[TypedTensor[complex64], _Complex64]: ...
@overload
def eigs(
    operator: Map[_Complex128, _Complex128],
    start: _Complex128,
    session: BackendSession,
    **options: Unpack[_Options],
) -> Eigenpairs[TypedTensor[complex128], _Complex128]: ...
@overload
def eigs(
    operator: Map[V, V], start: V, session: BackendSession, **options: Unpack[_Options]
) -> Eigenpairs[Tensor, Any]: ...
@keeps_history
@named
def eigs(
    operator: Callable[[Any, BackendSession], Any],
    start: Any,
    session: BackendSession,
    *,
    k: int = 1,
    which: Literal["magnitude", "real"] = "magnitude",
    tol: float | None = None,
    max_steps: int = 10_000,
    must_converge: bool = True,
    confined: bool = False,
) -> Eigenpairs[Any, Any]:
    """The k eigenpairs of any operator whose values have the greatest magnitude or real part.

    Values and vectors are complex. The operator is given vectors of the start's dtype, and a real
    value of a real operator has a vector with no imaginary part. The options are those of `eigsh`.
    """
    op, s = "eigs", session
    first, space = flattened(op, "the start", start, s)
    check_choice(op, "which", which, ("magnitude", "real"))
    goal = checked_goal(op, space, k, which, tol, max_steps, must_converge, confined)
    first = constant(first, s)
    function, parameters = closed(op, space.operator(operator), first, s)
    found = _General(goal, function, first.dtype).pairs(first, parameters, s)
    vectors = [space.unflatten(x, s) for x in found.vectors]
    return Eigenpairs(beside(start, found.values, s), vectors, found.residuals, found.steps)
