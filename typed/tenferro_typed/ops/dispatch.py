"""How an op reaches its session. The casts that static types need are all here."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..errors import InvalidArgumentError, SessionError
from ..holding import AnyTensor, Holding
from ..primitives.shape import broadcast_in_dim
from ..spec import Shape, broadcast_shapes

if TYPE_CHECKING:
    from ..dtypes import DType, Scalar
    from ..primitive import Primitive
    from ..session import BackendSession
    from ..tensor import Tensor


def not_a_session(op: str, given: object) -> SessionError:
    """The error for a last argument that is no session."""
    fix = "call its session()" if hasattr(given, "session") else "get one from backend.session()"
    return SessionError(f"{op}: expected a session, got {type(given).__name__}; {fix}")


def check_session(op: str, session: object) -> None:
    """Refuse a non-session in the name of an op that applies no primitive of its own name."""
    if not hasattr(session, "apply_many"):
        raise not_a_session(op, session)


def tensor_argument(op: str, x: Any) -> Tensor:
    """`x`, refused unless it is a tensor."""
    if not isinstance(x, Holding):
        fix = "TypedTensor.from_numpy" if hasattr(x, "__array__") else "TypedTensor.from_list"
        raise InvalidArgumentError(f"{op}: expected a tensor, got {type(x).__name__}; use {fix}")
    return x  # type: ignore[return-value]


def erased(x: Holding[Scalar]) -> Tensor:
    """`self` as the whole tensor that it is, for an op that calls other families."""
    return x  # type: ignore[return-value]


def like(x: AnyTensor, result: Tensor) -> AnyTensor:
    """`result` with the static type of `x`."""
    return result  # type: ignore[return-value]


def operand(op: str, value: Any, dtype: DType, session: BackendSession) -> Tensor:
    """A tensor as it is, or a Python number as a rank-0 tensor of `dtype`."""
    if isinstance(value, Holding):
        return value  # type: ignore[return-value]
    check_session(op, session)
    return session._scalar(op, value, dtype)


def apply(primitive: Primitive, session: BackendSession, *operands: Any, **params: object) -> Tensor:
    """Apply a primitive."""
    try:
        run = session.apply
    except AttributeError:
        raise not_a_session(primitive.name, session) from None
    return run(primitive, *operands, **params)


def unary(primitive: Primitive, x: AnyTensor, session: BackendSession, **params: object) -> AnyTensor:
    """Apply a primitive of one operand that keeps its dtype."""
    try:
        run = session.apply
    except AttributeError:
        raise not_a_session(primitive.name, session) from None
    return run(primitive, x, **params)  # type: ignore[arg-type, return-value]


def binary(primitive: Primitive, x: AnyTensor, y: Any, session: BackendSession) -> AnyTensor:
    """Apply an elementwise primitive to a tensor and a tensor or number, broadcasting them."""
    try:
        run = session._binary
    except AttributeError:
        raise not_a_session(primitive.name, session) from None
    if not isinstance(y, Holding):
        y = session._scalar(primitive.name, y, x._spec[1])
    return run(primitive, x, y)  # type: ignore[arg-type, return-value]


def broadcasting(primitive: Primitive, session: BackendSession, *operands: Any) -> Tensor:
    """Apply an elementwise primitive to any number of tensors, broadcasting them."""
    check_session(primitive.name, session)
    return session._broadcasting(primitive, *operands)


def stretched(x: Tensor, shape: Shape, session: BackendSession) -> Tensor:
    """`x` broadcast to a shape that it is known to fit, with last axes aligned."""
    if x._spec[0] == shape:
        return x
    dims = tuple(range(len(shape) - x.ndim, len(shape)))
    return session.apply(broadcast_in_dim, x, shape=shape, dims=dims)


def broadcast_together(op: str, operands: Sequence[Tensor], session: BackendSession) -> list[Tensor]:
    """The operands, each broadcast to their common shape."""
    shape = broadcast_shapes(op, *(x._spec[0] for x in operands))
    return [stretched(x, shape, session) for x in operands]
