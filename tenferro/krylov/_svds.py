"""The largest singular triplets of an operator, by Golub-Kahan bidiagonalisation with restarts.

Each step takes a left vector u from A v, and the next v from Aᴴ u. That gives two bases, with

    A V = U Hᴴ,        Aᴴ U = V H + v bᴴ.

The second is an Arnoldi relation but for U in place of V, so the same basis and search serve, with
the SVD of H as the small problem. Aᴴ A is never formed, so small values keep their accuracy.

The triplets are also eigenpairs of the Hermitian (u, v) -> (A v, Aᴴ u), which gives their
derivatives.
"""

# Overloads on dtypes overlap only where a dtype is `Any`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, Unpack, overload

from tenferro_typed.dtypes import float32, float64, real_dtype
from tenferro_typed.errors import DTypeMismatchError
from tenferro_typed.ops.dispatch import named
from tenferro_typed.ops.movement import concatenate
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.values import Array

from .._arnoldi.basis import Basis, check_image, check_start
from .._arnoldi.columns import columns, residual_of
from .._arnoldi.restarting import Product, length
from .._arnoldi.ritz import SingularRitz
from .._arnoldi.search import Goal, Search, check_residuals, checked_goal
from .._arnoldi.small import serially
from .._arnoldi.vectors import applied, check_function, constant, flattened
from .._signatures import F
from .._tracing.layers import keeps_history
from ..ad._registering import zeros
from ..ad._transforms import FlatFunction
from ._eigenpairs import Eigenproblem, Pairs, beside, on_device
from ._implicit import Closed, closed
from ._typing import Double, EagerDouble, EagerSingle, Map, SearchOptions, Single, V, W

if TYPE_CHECKING:
    from .._eager.tensor import EagerTensor

_Left = TypeVar("_Left")
_Values = TypeVar("_Values")
_Right = TypeVar("_Right")


class SingularTriplets(NamedTuple, Generic[_Left, _Values, _Right]):
    """operator(v[i]) ≈ s[i] u[i], with the largest first."""

    u: list[_Left]
    """Orthonormal, and nested as the operator's results are."""
    s: _Values
    v: list[_Right]
    """Orthonormal, and nested as the start is."""


class _Bidiagonal(Basis):
    """V, with U beside it. U must be of the longer side, so that it never runs out first."""

    def __init__(
        self,
        forward: Product,
        backward: Product,
        start: Tensor,
        left: TensorSpec,
        goal: Goal,
        s: BackendSession,
    ) -> None:
        def operator(v: Tensor, s: BackendSession) -> Tensor:
            return backward(serially(self._next_left, forward(v)))

        super().__init__(goal.op, operator, start, s, capacity=goal.capacity, tol=goal.limits.tol)
        self.left = columns(left, self.capacity, s)

    def _next_left(self, image: Tensor) -> Tensor:
        store = self.left
        store.load(image)
        if store.count:
            store.remove(store.count - 1, store.count)
        check_image(self._op, length := store.length())
        if store.count:
            length = store.orthogonalize(length)
        if length <= self.eps * self.scale:
            store.load(store.random_vector())
            length = store.orthogonalize(store.length()) if store.count else store.length()
        return store.append(length)

    def restart(self, weights: Array, right: Array | None = None) -> None:
        super().restart(weights, right)
        serially(self.left.rotate, weights if right is None else right)


class _Singular(Eigenproblem):
    """Its vectors are u and v end to end, over √2."""

    def __init__(
        self, goal: Goal, function: FlatFunction, left: TensorSpec, right: TensorSpec
    ) -> None:
        super().__init__(goal, function)
        self._left, self._right = left, right

    def halves(self, x: Tensor, s: BackendSession) -> tuple[Tensor, Tensor]:
        """The left and the right part of a vector."""
        return x.slice((0,), self._left.shape, s), x.slice(self._left.shape, x.shape, s)

    def operator(self, parameters: Sequence[Tensor]) -> Closed:
        def both_ways(s: BackendSession, x: Tensor, *parameters: Tensor) -> list[Tensor]:
            (u, v), operator = self.halves(x, s), Closed(self._function, parameters)
            return [concatenate((operator(v, s), operator.adjoint_product(v, s)(u)), 0, s)]

        return Closed(both_ways, parameters)

    def search(self, operator: Closed, start: Tensor, s: BackendSession) -> Pairs:
        goal, longer = self._goal, self._left
        forward, backward = operator.product(s), operator.adjoint_product(start, s)
        if is_wide := self._left.size < self._right.size:
            check_start(goal.op, norm := length(start, s))
            start = forward(start.div(norm, s))
            check_image(goal.op, norm := length(start, s))
            start = start if norm else columns(self._left, 0, s).random_vector()
            forward, backward, longer = backward, forward, self._right
        basis = _Bidiagonal(forward, backward, start, longer, goal, s)
        found = Search(basis, SingularRitz, goal).found()
        vectors, residuals = [], []
        for i, value in enumerate(found.values):
            v = basis.combined(found.weights[:, i])
            u = serially(basis.left.combined, found.left_weights[:, i])
            both = residual_of(forward(v), value, u, s), residual_of(backward(u), value, v, s)
            residuals.append(max(both))
            vectors.append(concatenate((v, u) if is_wide else (u, v), 0, s).mul(0.5**0.5, s))
        check_residuals(goal, found, residuals, basis)
        values = on_device(found.values, real_dtype(start.dtype), s)
        return Pairs(values, vectors, residuals, basis.steps, found.size)


@overload
def svds(
    operator: Map[EagerSingle, W],
    start: EagerSingle,
    session: BackendSession,
    **options: Unpack[SearchOptions],
) -> SingularTriplets[W, EagerTensor[float32], EagerSingle]: ...
@overload
def svds(
    operator: Map[EagerDouble, W],
    start: EagerDouble,
    session: BackendSession,
    **options: Unpack[SearchOptions],
) -> SingularTriplets[W, EagerTensor[float64], EagerDouble]: ...
@overload
def svds(
    operator: Map[Single, W],
    start: Single,
    session: BackendSession,
    **options: Unpack[SearchOptions],
) -> SingularTriplets[W, TypedTensor[float32], Single]: ...
@overload
def svds(
    operator: Map[Double, W],
    start: Double,
    session: BackendSession,
    **options: Unpack[SearchOptions],
) -> SingularTriplets[W, TypedTensor[float64], Double]: ...
@overload
def svds(
    operator: Map[TypedTensor[F], W],
    start: TypedTensor[F],
    session: BackendSession,
    **options: Unpack[SearchOptions],
) -> SingularTriplets[W, TypedTensor[F], TypedTensor[F]]: ...
@overload
def svds(
    operator: Map[V, W], start: V, session: BackendSession, **options: Unpack[SearchOptions]
) -> SingularTriplets[W, Tensor, V]: ...
@keeps_history
@named
def svds(
    operator: Callable[[Any, BackendSession], Any],
    start: Any,
    session: BackendSession,
    *,
    k: int = 1,
    tol: float | None = None,
    max_steps: int = 10_000,
    must_converge: bool = True,
) -> SingularTriplets[Any, Any, Any]:
    """The k largest singular values of an operator, with their vectors.

    Its results may be nested and shaped otherwise than the start. Each step applies it once, and
    its adjoint, which is derived by reverse mode. The options are those of `eigsh`.
    """
    op, s = "svds", session
    first, right = flattened(op, "the start", start, s)
    check_function(op, operator)
    returned = applied(op, operator, right.unflatten(zeros(first.spec, s), s), s)
    image, left = flattened(op, "the operator's result", returned, s)
    if left.dtype is not right.dtype:
        raise DTypeMismatchError(
            f"{op}: the operator gave {left.dtype} for {right.dtype}; `cast` the start"
        )
    shorter = min(left, right, key=lambda space: space.size)
    goal = checked_goal(op, shorter, k, "largest", tol, max_steps, must_converge, False)
    first = constant(first, s)
    function, parameters = closed(op, right.operator(operator, into=left), first, s)
    problem = _Singular(goal, function, image.spec, first.spec)
    found = problem.pairs(first, parameters, s)
    halves = [problem.halves(x.mul(math.sqrt(2), s), s) for x in found.vectors]
    return SingularTriplets(
        [left.unflatten(u, s) for u, _ in halves],
        beside(start, found.values, s),
        [right.unflatten(v, s) for _, v in halves],
    )
