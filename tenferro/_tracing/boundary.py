"""What every transform checks where a call enters it or a traced tensor leaves it."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Sequence
from typing import Any

from tenferro_typed.errors import InvalidArgumentError, SessionError
from tenferro_typed.primitive import Primitive
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import TypedTensor
from tenferro_typed.tensor_base import TensorBase, not_a_tensor

OUR_PACKAGES = ("tenferro", "tenferro_typed")


def check_callable(op: str, function: object) -> None:
    """Refuse a transform's first argument unless it is a function."""
    if not callable(function):
        raise InvalidArgumentError(
            f"{op}: expected a function f(x, ..., session), got {type(function).__name__}"
        )


def split_session(op: str, arguments: Sequence[Any]) -> tuple[tuple[Any, ...], BackendSession]:
    """The arguments before the last, and the last, which must be an open session."""
    if not arguments or not isinstance(arguments[-1], BackendSession):
        given = type(arguments[-1]).__name__ if arguments else "no arguments"
        raise SessionError(
            f"{op}: the last positional argument must be a session, got {given}; "
            "call it as f(x, ..., s)"
        )
    session = arguments[-1]
    session._check_open(op)
    return tuple(arguments[:-1]), session


def escaped(op: str, x: TensorBase[Any], transform: str) -> SessionError:
    """The error for a traced tensor that is used after its transform has returned."""
    return SessionError(
        f"{op}: this {x._spec} tensor was traced by a call of {transform} that has ended; "
        "return it from the function instead of keeping it"
    )


def finished(op: str, transform: str) -> SessionError:
    """The error for a transform's session that is used after the transform has returned."""
    return SessionError(
        f"{op}: this session belongs to a call of {transform} that has ended; "
        "use it only inside the function that it was passed to"
    )


def users_line() -> str:
    """The innermost line now running outside this library, as `file:number (source)`."""
    for frame, number in traceback.walk_stack(inspect.currentframe()):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in OUR_PACKAGES:
            line = traceback.FrameSummary(frame.f_code.co_filename, number, frame.f_code.co_name)
            return f"{line.filename}:{number}" + (f" (`{line.line}`)" if line.line else "")
    return "an unknown line"


def check_operands(session: BackendSession, primitive: object, operands: Sequence[object]) -> None:
    """Refuse an `apply` unless the session is open and is given a primitive and tensors."""
    if not isinstance(primitive, Primitive):
        raise InvalidArgumentError(
            f"apply: expected a Primitive, got {primitive!r}; see tenferro.primitives"
        )
    session._check_open(primitive.name)
    for x in operands:
        if type(x) is not TypedTensor:
            raise not_a_tensor(primitive.name, x)
