"""A choice of signs and phases that does not depend on the backend."""

from __future__ import annotations

from tenferro_typed.primitives.composing import nonzero
from tenferro_typed.primitives.matrices import by_row, conjugate, span
from tenferro_typed.primitives.ordering import gather_along
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import replaced
from tenferro_typed.tensor import Tensor

from .._gaps import epsilon


def phases_of(x: Tensor, s: BackendSession) -> Tensor:
    """x / |x|, and 1 at 0."""
    return nonzero(x, s).sign(s)


def column_phases(vectors: Tensor, s: BackendSession) -> Tensor:
    """The phase of each column's largest entry.

    Symmetry often makes entries tie, and rounding must not choose among them: the first one wins.
    """
    if vectors.size == 0:
        return vectors.reduce_prod(0, s)
    sizes = vectors.stop_gradient(s).abs(s)
    least = sizes.reduce_max(0, s).mul(1 - epsilon(sizes.dtype) ** 0.5, s)
    rows = sizes.ge(least, s).argmax(0, s, keepdims=True)
    return phases_of(gather_along(vectors, rows, 0, s).reshape(vectors.shape[1:], s), s)


def fixed_columns(vectors: Tensor, s: BackendSession) -> Tensor:
    """The vectors, each with its largest entry real and positive."""
    return vectors.mul(conjugate(column_phases(vectors, s), s), s)


def passed_on(
    left: Tensor, right: Tensor, phases: Tensor, s: BackendSession
) -> tuple[Tensor, Tensor]:
    """Two factors of the same product, with phases moved from the left's columns to the right."""

    def fitted(count: int) -> Tensor:
        none = (0,) * phases.ndim
        have = span(phases, 0, 0, min(count, phases.shape[0]), s)
        return have.pad(1, none, replaced(none, 0, count - have.shape[0]), s)

    left = left.mul(conjugate(fitted(left.shape[1]), s), s)
    return left, right.mul(by_row(fitted(right.shape[0]), s), s)
