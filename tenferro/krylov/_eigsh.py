"""Extreme eigenpairs of a Hermitian operator, by the Lanczos method with thick restarts.

With A V = V H + v bᴴ and H y = θ y, the vector V y has the residual |bᴴ y|. H is Hermitian, so its
eigenvectors are orthonormal, and a restart keeps the best of them (Wu and Simon's method).
"""

# Overloads on dtypes overlap only where a dtype is `Any`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeVar, Unpack, overload

from tenferro_typed.dtypes import float32, float64, real_dtype
from tenferro_typed.ops.dispatch import named
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import check_choice
from tenferro_typed.tensor import Tensor, TypedTensor

from .._arnoldi.columns import residual_of
from .._arnoldi.search import check_residuals, checked_goal, lanczos_search
from .._arnoldi.vectors import constant, flattened
from .._signatures import F
from .._tracing.layers import keeps_history
from ._eigenpairs import Eigenproblem, Pairs, beside, on_device
from ._implicit import Closed, closed
from ._typing import Double, EagerDouble, EagerSingle, Map, SearchOptions, Single, V

if TYPE_CHECKING:
    from .._eager.tensor import EagerTensor

_Values = TypeVar("_Values")
_Vector = TypeVar("_Vector")


class Eigenpairs(NamedTuple, Generic[_Values, _Vector]):
    """operator(vectors[i]) ≈ values[i] vectors[i], with the best first."""

    values: _Values
    vectors: list[_Vector]
    """Of unit length, and nested as the start is."""
    residuals: list[float]
    """The length of operator(vector) - value vector, for each pair."""
    steps: int
    """How often the search applied the operator. Checking the residuals may take k more."""


class _Hermitian(Eigenproblem):
    def search(self, operator: Closed, start: Tensor, s: BackendSession) -> Pairs:
        basis, found = lanczos_search(operator.__call__, start, self._goal, s)
        vectors = [basis.combined(weights) for weights in found.weights.T]
        residuals = found.residuals.tolist()
        # The projection's residuals are the true ones after one step, or while far above rounding.
        is_rough = (
            not self._goal.limits.must_converge and min(residuals) > basis.eps**0.75 * found.size
        )
        if basis.steps > 1 and not is_rough:
            pairs = zip(found.values, vectors, strict=True)
            residuals = [residual_of(operator(x, s), value, x, s) for value, x in pairs]
        check_residuals(self._goal, found, residuals, basis)
        values = on_device(found.values, real_dtype(start.dtype), s)
        return Pairs(values, vectors, residuals, basis.steps, found.size)


class _Options(SearchOptions, total=False):
    which: Literal["smallest", "largest", "magnitude"]
    confined: bool


@overload
def eigsh(
    operator: Map[EagerSingle, EagerSingle],
    start: EagerSingle,
    session: BackendSession,
    **options: Unpack[_Options],
) -> Eigenpairs[EagerTensor[float32], EagerSingle]: ...
@overload
def eigsh(
    operator: Map[EagerDouble, EagerDouble],
    start: EagerDouble,
    session: BackendSession,
    **options: Unpack[_Options],
) -> Eigenpairs[EagerTensor[float64], EagerDouble]: ...
@overload
def eigsh(
    operator: Map[Single, Single],
    start: Single,
    session: BackendSession,
    **options: Unpack[_Options],
) -> Eigenpairs[TypedTensor[float32], Single]: ...
@overload
def eigsh(
    operator: Map[Double, Double],
    start: Double,
    session: BackendSession,
    **options: Unpack[_Options],
) -> Eigenpairs[TypedTensor[float64], Double]: ...
@overload
def eigsh(
    operator: Map[TypedTensor[F], TypedTensor[F]],
    start: TypedTensor[F],
    session: BackendSession,
    **options: Unpack[_Options],
) -> Eigenpairs[TypedTensor[F], TypedTensor[F]]: ...
@overload
def eigsh(
    operator: Map[V, V], start: V, session: BackendSession, **options: Unpack[_Options]
) -> Eigenpairs[Tensor, V]: ...
@keeps_history
@named
def eigsh(
    operator: Callable[[Any, BackendSession], Any],
    start: Any,
    session: BackendSession,
    *,
    k: int = 1,
    which: Literal["smallest", "largest", "magnitude"] = "smallest",
    tol: float | None = None,
    max_steps: int = 10_000,
    must_converge: bool = True,
    confined: bool = False,
) -> Eigenpairs[Any, Any]:
    """The k smallest, largest or greatest in magnitude eigenpairs of a Hermitian operator.

    A value comes as often as it occurs, and the vectors are orthonormal. The search ends once the
    residuals are below `tol` (by default the dtype's epsilon to the power 2/3) times its estimate
    of the operator's norm. After `max_steps` it raises a `NumericalError`, or without
    `must_converge` gives its best. With `confined` it makes no search from a random vector for
    values that the start lacks, or for repeated ones, unless it has found fewer than k.
    """
    op, s = "eigsh", session
    first, space = flattened(op, "the start", start, s)
    check_choice(op, "which", which, ("smallest", "largest", "magnitude"))
    goal = checked_goal(op, space, k, which, tol, max_steps, must_converge, confined)
    first = constant(first, s)
    function, parameters = closed(op, space.operator(operator), first, s)
    found = _Hermitian(goal, function).pairs(first, parameters, s)
    vectors = [space.unflatten(x, s) for x in found.vectors]
    return Eigenpairs(beside(start, found.values, s), vectors, found.residuals, found.steps)
