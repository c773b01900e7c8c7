"""How the functions of this package reach their session, and define steps of their own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tenferro_typed.errors import RankMismatchError
from tenferro_typed.ops.dispatch import check_session, not_a_session, tensor_argument
from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives.linalg import check_system, matrix_shape
from tenferro_typed.primitives.matrices import adjoint, by_row
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape, TensorSpec, replaced, without
from tenferro_typed.tensor import Tensor

from .._tracing.rules import register_batching
from ..ad import register_jvp, register_transpose
from ..ad._registering import mark_pure, spec_of, zeros


def factors(
    primitive: Primitive, a: Tensor, session: BackendSession, **params: object
) -> tuple[Tensor, ...]:
    """Apply a primitive that has several results."""
    try:
        run = session.apply_many
    except AttributeError:
        raise not_a_session(primitive.name, session) from None
    return run(primitive, tensor_argument(primitive.name, a), **params)


def checked_shape(
    op: str, a: Tensor, session: BackendSession, *, square: bool = False
) -> tuple[int, int, Shape]:
    """The rows, the columns and the batch shape, once both arguments have been checked."""
    check_session(op, session)
    return matrix_shape(op, tensor_argument(op, a)._spec, square=square)


def solved(
    op: str, a: Tensor, b: Tensor, session: BackendSession, solver: Callable[[Tensor], Tensor]
) -> Tensor:
    """`solver(b)`, where a b with one axis fewer than a is taken as a single column."""
    checked_shape(op, a, session)
    if tensor_argument(op, b).ndim == a.ndim:
        check_system(op, a._spec, b._spec)
        return solver(b)
    if b.ndim != a.ndim - 1:
        raise RankMismatchError(
            f"{op}: a is {a.shape}, so b must be [m, *batch] or [m, r, *batch], got {b.shape}"
        )
    check_system(op, a._spec, TensorSpec(replaced(b.shape, 0, b.shape[0], 1), b.dtype))
    x = solver(by_row(b, session))
    return x.reshape(without(x.shape, (1,)), session)


def step(
    compute: Callable[..., tuple[Tensor, ...]],
    rule: Callable[..., tuple[TensorSpec, ...]],
    jvp: Callable[..., Any],
    *,
    linear_in: int = 0,
    mirrored: int | None = None,
) -> Primitive:
    """A composite whose derivative is not that of its decomposition.

    It may be a linear map of its first `linear_in` operands, which must be its own adjoint once the
    operand at `mirrored`, if any, is replaced by its adjoint.
    """
    name = compute.__name__.strip("_")
    primitive = Primitive(name, rule, decomposition=compute, multiple_results=True)

    def transpose(s: BackendSession, cts: Any, operands: Any, wanted: object) -> list[Any]:
        given = [
            zeros(spec_of(x), s) if ct is None else ct for ct, x in zip(cts, operands, strict=False)
        ]
        rest = [adjoint(x, s) if at == mirrored else x for at, x in enumerate(operands)][linear_in:]
        return [*s.apply_many(primitive, *given, *rest), *[None] * len(rest)]

    register_jvp(primitive, jvp)
    register_batching(primitive)
    if linear_in:
        register_transpose(primitive, transpose, linear_in=range(linear_in))
    mark_pure(primitive)
    return primitive
