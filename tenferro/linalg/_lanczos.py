"""An extreme eigenpair of a Hermitian operator, by the search of `krylov.eigsh`."""

# Overloads on dtypes overlap only where a dtype is `Any`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Generic, Literal, NamedTuple, overload

from tenferro_typed.dtypes import complex64, complex128, float32, float64, real_dtype
from tenferro_typed.errors import (
    UnsupportedError,
)
from tenferro_typed.ops.creation import filled
from tenferro_typed.ops.dispatch import named, tensor_argument
from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives.matrices import real_part
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec, check_choice
from tenferro_typed.tensor import Tensor, TypedTensor

from .._arnoldi.columns import residual_of
from .._arnoldi.search import Goal, lanczos_search, unconverged
from .._arnoldi.vectors import constant, flattened, limits
from .._gaps import epsilon
from .._signatures import E, F
from .._tracing.layers import takes_layers
from .._tracing.rules import register_batching
from ..ad import register_jvp, register_transpose
from ..ad._taylor import displacement

_FIX = "use `krylov.eigsh`, or `stop_gradient`"
# Enough for an operator that computes in single precision on vectors in double.
_ASYMMETRY = 2 * epsilon(float32)


class Lanczos(NamedTuple, Generic[E, F]):
    """operator(vector) ≈ value vector."""

    value: TypedTensor[F]
    vector: TypedTensor[E]
    """Of unit length, and of the shape of the start."""
    residual: float
    """The length of operator(vector) - value vector."""
    steps: int
    """How often the search applied the operator."""


def _refuse(*arguments: object) -> Any:
    raise UnsupportedError(f"lanczos: only the value has a derivative, not the vector; {_FIX}")


# Forward mode computes every tangent, wanted or not, so there the vector's is NaN.
_unknown = Primitive(
    "unknown_tangent", lambda x: x, decomposition=lambda s, x: x.full_like(math.nan, s)
)
_pinned = Primitive("eigenvector", lambda x, image: x, decomposition=lambda s, x, image: x)
register_batching(_unknown)
register_transpose(_unknown, _refuse)
register_jvp(_pinned, lambda s, operands, result, tangents: s.apply(_unknown, tangents[1]))


@overload
def lanczos(
    operator: Callable[[TypedTensor[complex64], BackendSession], TypedTensor[complex64]],
    start: TypedTensor[complex64],
    session: BackendSession,
    *,
    which: Literal["smallest", "largest"] = "smallest",
    rtol: float | None = None,
    max_steps: int = 1000,
    must_converge: bool = True,
) -> Lanczos[complex64, float32]: ...
@overload
def lanczos(
    operator: Callable[[TypedTensor[complex128], BackendSession], TypedTensor[complex128]],
    start: TypedTensor[complex128],
    session: BackendSession,
    *,
    which: Literal["smallest", "largest"] = "smallest",
    rtol: float | None = None,
    max_steps: int = 1000,
    must_converge: bool = True,
) -> Lanczos[complex128, float64]: ...
@overload
def lanczos(
    operator: Callable[[TypedTensor[F], BackendSession], TypedTensor[F]],
    start: TypedTensor[F],
    session: BackendSession,
    *,
    which: Literal["smallest", "largest"] = "smallest",
    rtol: float | None = None,
    max_steps: int = 1000,
    must_converge: bool = True,
) -> Lanczos[F, F]: ...
@overload
def lanczos(
    operator: Callable[[TypedTensor[E], BackendSession], TypedTensor[E]],
    start: TypedTensor[E],
    session: BackendSession,
    *,
    which: Literal["smallest", "largest"] = "smallest",
    rtol: float | None = None,
    max_steps: int = 1000,
    must_converge: bool = True,
) -> Lanczos[E, Any]: ...
@takes_layers
@named
def lanczos(
    operator: Callable[[Tensor, BackendSession], Tensor],
    start: Tensor,
    session: BackendSession,
    *,
    which: Literal["smallest", "largest"] = "smallest",
    rtol: float | None = None,
    max_steps: int = 1000,
    must_converge: bool = True,
) -> Lanczos[Any, Any]:
    """The smallest or largest eigenpair of a Hermitian `operator(x, session)` on tensors.

    The search stays in the invariant subspace of `start`. It ends once the residual is below `rtol`
    (by default the dtype's epsilon to the power 2/3) times its estimate of the operator's
    norm. After `max_steps` it raises a `NumericalError`, or without
    `must_converge` gives its best. An operator that the search finds not to be Hermitian is always
    a `NumericalError`. The value has a first derivative; the vector has none.
    """
    op, s = "lanczos", session
    first, space = flattened(op, "the start", tensor_argument(op, start), s)
    check_choice(op, "which", which, ("smallest", "largest"))
    stops = limits(op, start.dtype, rtol, max_steps, must_converge, "rtol")
    goal = Goal(op, 1, which, stops, confined=True, tol_name="rtol", asymmetry=_ASYMMETRY)
    flat, traced = space.operator(operator), False

    def image_of(x: Tensor, s: BackendSession) -> Tensor:
        nonlocal traced
        image = flat(x, s)
        traced = not isinstance(image._owner, str)
        return image

    basis, found = lanczos_search(image_of, first, goal, s)
    residual = float(found.residuals[0])
    if must_converge and not found.is_converged:
        raise unconverged(goal, residual, found.size, basis.steps)
    vector = basis.combined(found.weights[:, 0])
    if basis.asymmetry > residual + basis.eps**0.75 * found.size:
        # The projection's residual does not see the operator's noise.
        residual = residual_of(constant(flat(vector, s), s), found.values[0], vector, s)
    value = filled(op, TensorSpec((), real_dtype(start.dtype)), float(found.values[0]), s)
    if traced:
        # The vector's own change adds nothing at first order (Hellmann and Feynman).
        image = image_of(vector, s)
        moved = displacement(image, 1, f"{op}: the value has a first derivative only; {_FIX}", s)
        value = value.add(real_part(vector.vdot(moved, s), s), s)
        vector = s.apply(_pinned, vector, image)
    return Lanczos(value, space.unflatten(vector, s), residual, basis.steps)
