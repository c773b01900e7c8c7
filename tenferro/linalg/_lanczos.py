"""An extreme eigenpair of a Hermitian operator, by the Lanczos method with thick restarts."""

# Overloads on dtypes overlap only where a dtype is `Any`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Generic, Literal, NamedTuple, overload

import numpy as np

from tenferro_typed.dtypes import complex64, complex128, float32, float64, real_dtype
from tenferro_typed.errors import (
    InvalidArgumentError,
    NumericalError,
    ShapeMismatchError,
    UnsupportedError,
)
from tenferro_typed.ops.creation import filled
from tenferro_typed.ops.dispatch import check_session, named, tensor_argument
from tenferro_typed.ops.movement import concatenate
from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives import linalg
from tenferro_typed.primitives.matrices import (
    adjoint_times,
    real_part,
    times,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec, as_flag, as_int, check_choice
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.values import Array

from .._gaps import epsilon
from .._signatures import E, F
from .._tracing.layers import takes_layers
from .._tracing.rules import register_batching
from ..ad import register_jvp, register_transpose
from ..ad._taylor import displacement
from ._truncation import cutoff_option, outside

_BASIS, _KEPT = 32, 8
_FIX = "use `eigh` on the operator's matrix, or `stop_gradient`"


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


class _Search:
    """An orthonormal basis on the device, and the operator's projection on it on the host."""

    def __init__(
        self, operator: Callable[[Tensor], Tensor], start: Tensor, s: BackendSession
    ) -> None:
        self._operator, self._s = operator, s
        self._next = self._basis = start.reshape((start.size, 1), s)
        self._projection = np.zeros((_BASIS, _BASIS), np.result_type(start.dtype.numpy, np.float64))
        self._length = 0.0
        self._row = np.zeros(0)
        """The newest vector's overlaps with the images of the others."""
        self.asymmetry = 0.0
        """The greatest difference yet between <x, operator(y)> and <operator(x), y>."""

    def apply(self) -> tuple[Array, Array, float]:
        """Apply the operator to the newest vector. Gives the Ritz pairs, and the part left over."""
        s, basis, count = self._s, self._basis, self._basis.shape[1]
        w = self._operator(self._next).reshape(self._next.shape, s)
        overlaps = adjoint_times(basis, w, s)
        w = w.sub(times(basis, overlaps, s), s)
        # The first pass cancels most of w, and the second removes the rounding that this leaves.
        self._next = w = outside(basis, w, s)
        self._length = float(s.item(w.norm(None, s)))
        if not math.isfinite(self._length):
            raise NumericalError("lanczos: the operator gave inf or NaN")
        self._projection[:count, count - 1] = column = s.download(overlaps).host_data()
        mirrored = np.append(self._row, column[-1]).conj()
        self.asymmetry = max(self.asymmetry, float(np.abs(column - mirrored).max()))
        values, vectors = np.linalg.eigh(self._projection[:count, :count], "U")
        return values, vectors, self._length

    def combined(self, weights: Array) -> Tensor:
        """Combinations of the basis."""
        on_host = TypedTensor.from_numpy(weights.astype(self._basis.dtype.numpy))
        return times(self._basis, self._s.upload(on_host), self._s)

    def extend(self, values: Array, vectors: Array) -> None:
        """Add the part left over. A full basis first shrinks to the Ritz pairs that come first."""
        self._row = np.append(np.zeros(len(values) - 1), self._length)
        if len(values) == _BASIS:
            self._row = self._row @ vectors[:, :_KEPT]
            self._basis = self.combined(vectors[:, :_KEPT])
            self._projection[:_KEPT, :_KEPT] = np.diag(values[:_KEPT])
        self._next = self._next.div(self._length, self._s)
        self._basis = concatenate((self._basis, self._next), 1, self._s)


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
    (by default the dtype's epsilon to the power 2/3) times the largest magnitude among its
    estimates of eigenvalues. After `max_steps` it raises a `NumericalError`, or without
    `must_converge` gives its best. An operator that the search finds not to be Hermitian is always
    a `NumericalError`. The value has a first derivative; the vector has none.
    """
    op, s = "lanczos", session
    check_session(op, s)
    linalg.check_precision(op, tensor_argument(op, start).dtype)
    check_choice(op, "which", which, ("smallest", "largest"))
    rtol = cutoff_option(op, "rtol", rtol)
    rtol = max(epsilon(start.dtype) ** (2 / 3) if rtol is None else rtol, epsilon(start.dtype))
    if not callable(operator) or as_int(op, "max_steps", max_steps) < 1:
        raise InvalidArgumentError(
            f"{op}: needs a function and max_steps of 1 or more, got {operator!r} and {max_steps}"
        )
    as_flag(op, "must_converge", must_converge)
    first = start.stop_gradient(s)
    length = s.item(first.norm(None, s))
    if not 0 < length < math.inf:
        raise InvalidArgumentError(
            f"{op}: the start must be finite and not zero; its norm is {length}"
        )
    traced = False

    def image_of(x: Tensor) -> Tensor:
        nonlocal traced
        image = tensor_argument(op, operator(x.reshape(start.shape, s), s))
        if image.spec != start.spec:
            raise ShapeMismatchError(f"{op}: the operator gave {image.spec} for {start.spec}")
        traced = not isinstance(image._owner, str)
        return image

    def constant_image(x: Tensor) -> Tensor:
        image = image_of(x)
        return image.stop_gradient(s) if traced else image

    search = _Search(constant_image, first.div(length, s), s)
    largest = 0.0
    for steps in range(1, max_steps + 1):
        values, vectors, left_over = search.apply()
        if which == "largest":
            values, vectors = values[::-1], vectors[:, ::-1]
        residual = left_over * float(abs(vectors[-1, 0]))
        size = max(abs(values[0]), abs(values[-1]))
        is_done = residual <= rtol * size or len(values) == start.size
        largest = max(largest, size, left_over)
        # The first images may be all rounding, so judging waits until the operator's size is known.
        is_judged = is_done or steps >= min(_BASIS, max_steps)
        if is_judged and search.asymmetry > max(rtol, epsilon(start.dtype) ** 0.5) * largest:
            raise NumericalError(
                f"{op}: the operator is not Hermitian: <x, operator(y)> and <operator(x), y> "
                f"differ by {search.asymmetry:.3g} for unit vectors; use `eig` on its matrix, "
                "or raise rtol if that is noise"
            )
        if is_done:
            break
        if steps < max_steps:
            search.extend(values, vectors)
        elif must_converge:
            raise NumericalError(
                f"{op}: the residual is still {residual:.3g} after {steps} steps; "
                "raise max_steps or rtol, or pass must_converge=False"
            )
    vector = search.combined(vectors[:, :1]).reshape(start.shape, s)
    value = filled(op, TensorSpec((), real_dtype(start.dtype)), float(values[0]), s)
    if traced:
        # The vector's own change adds nothing at first order (Hellmann and Feynman).
        image = image_of(vector)
        moved = displacement(image, 1, f"{op}: the value has a first derivative only; {_FIX}", s)
        value = value.add(real_part(vector.vdot(moved, s), s), s)
        vector = s.apply(_pinned, vector, image)
    return Lanczos(value, vector, residual, steps)
