"""How an op reaches its session. The casts that static types need are all here."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

from ..errors import SessionError, ShapeMismatchError, TenferroError
from ..primitives.shape import broadcast_in_dim, contiguous
from ..spec import Shape, as_axis, broadcast_shapes
from ..tensor_base import AnyTensor, TensorBase, not_a_tensor

if TYPE_CHECKING:
    from ..dtypes import DType, Scalar
    from ..primitive import Primitive
    from ..session import BackendSession
    from ..tensor import Tensor

_Op = TypeVar("_Op", bound=Callable[..., object])


def rename(error: TenferroError, op: str) -> None:
    """Make an error's message open with `op` in place of the op that raised it."""
    first, colon, rest = str(error).partition(": ")
    error.args = (f"{op}: {rest if colon else first}",)


def named(function: _Op, prefix: str = "") -> _Op:
    """Decorate an op, so that the errors of its parts, or of a short call, open with its name."""

    @functools.wraps(function)
    def op(*arguments: object, **options: object) -> object:
        try:
            return function(*arguments, **options)
        except TenferroError as error:
            rename(error, prefix + function.__name__)
            raise
        except TypeError as error:
            _name_left_out(error, function, arguments, prefix)
            name_spread(error, function, arguments, prefix)
            raise

    return cast("_Op", op)


def names_left_out(function: _Op) -> _Op:
    """As `named`, for a short call alone: the errors of a user's function stay as they are."""

    @functools.wraps(function)
    def op(*arguments: object, **options: object) -> object:
        try:
            return function(*arguments, **options)
        except TypeError as error:
            _name_left_out(error, function, arguments)
            raise

    return cast("_Op", op)


def _name_left_out(
    error: TypeError, function: Callable[..., object], given: Sequence[object], prefix: str = ""
) -> None:
    """Reword the error of a call whose session comes too early. Python says that it is missing."""
    parameters = inspect.signature(function).parameters.values()
    positional = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    if not (0 < len(given) < len(positional) and hasattr(given[-1], "apply_many")):
        return
    op, skipped = function.__name__, positional[len(given) - 1 : -1]
    names = ", ".join(p.name for p in positional if p.name != "self")
    every_axis = "; None means every axis" * any(p.annotation == "Axes" for p in skipped)
    error.args = (
        f"{prefix}{op}: needs {' and '.join(p.name for p in skipped)} before the session, "
        f"as in {op}({names}){every_axis}",
    )


def name_spread(
    error: TypeError, function: Callable[..., object], given: Sequence[object], prefix: str = ""
) -> None:
    """Reword the error of a call that gives the entries of its one sequence as arguments."""
    parameters = inspect.signature(function).parameters.values()
    positional = [p for p in parameters if p.kind <= p.VAR_POSITIONAL]
    places = [n for n, p in enumerate(positional) if "Sequence" in str(p.annotation)]
    surplus = len(given) - len(positional)
    # An error with a longer traceback came from within the function.
    refused = error.__traceback__ is not None and error.__traceback__.tb_next is None
    if not (refused and surplus > 0 and len(places) == 1):
        return
    kind, *others = set(map(type, given[places[0] :][: surplus + 1]))
    if not others and not issubclass(kind, Sequence):
        op, names = function.__name__, ", ".join(p.name for p in positional if p.name != "self")
        error.args = (
            f"{prefix}{op}: too many arguments for {op}({names}); "
            f"give {positional[places[0]].name} as one list or tuple",
        )


class _LeftOut:
    """Stands for the session of a call that is one argument short, and refuses any use."""

    def __init__(self, op: str, needed: Sequence[str]) -> None:
        self._message = (
            f"{op}: one argument is missing; it takes {', '.join(needed)} and then the session"
        )

    def __getattr__(self, name: str) -> NoReturn:
        raise (AttributeError if name.startswith("__") else TypeError)(self._message)


def refuse_short_calls(family: type) -> None:
    """Reword a short call of the methods that cannot afford the wrapper of `named`.

    Each becomes a copy of itself whose session has a default, which no signature shows.
    """
    for name, method in list(vars(family).items()):
        if type(method) is not FunctionType or name.startswith("_") or method.__defaults__:
            continue
        code = method.__code__
        parameters = code.co_varnames[1 : code.co_argcount]
        if len(parameters) > 1 and parameters[-1] == "session":
            default = _LeftOut(name, parameters[:-1])
            copy = FunctionType(code, method.__globals__, name, (default,), method.__closure__)
            copy.__kwdefaults__ = method.__kwdefaults__
            setattr(family, name, functools.update_wrapper(copy, method))


def not_a_session(op: str, given: object) -> SessionError:
    """The error for a last argument that is no session."""
    fix = "call its session()" if hasattr(given, "session") else "get one from backend.session()"
    return SessionError(f"{op}: expected a session, got {type(given).__name__}; {fix}")


def check_session(op: str, session: BackendSession) -> None:
    """Refuse anything but an open session, for an op that may apply no primitive of its name."""
    try:
        check_open = session._check_open
    except AttributeError:
        raise not_a_session(op, session) from None
    check_open(op)


def tensor_argument(op: str, x: Any) -> Tensor:
    """`x`, refused unless it is a tensor."""
    if not isinstance(x, TensorBase):
        raise not_a_tensor(op, x)
    return x  # type: ignore[return-value]


def erased(x: TensorBase[Scalar]) -> Tensor:
    """`self` as the whole tensor that it is, for an op that calls other families."""
    return x  # type: ignore[return-value]


def like(x: AnyTensor, result: Tensor) -> AnyTensor:
    """`result` with the static type of `x`."""
    return result  # type: ignore[return-value]


def operand(op: str, value: Any, dtype: DType, session: BackendSession) -> Tensor:
    """A tensor as it is, or a Python number as a rank-0 tensor of `dtype`."""
    if isinstance(value, TensorBase):
        return value  # type: ignore[return-value]
    try:
        scalar = session._scalar
    except AttributeError:
        raise not_a_session(op, session) from None
    return scalar(op, value, dtype)


def apply(
    primitive: Primitive, session: BackendSession, *operands: Any, **params: object
) -> Tensor:
    """Apply a primitive."""
    try:
        run = session.apply
    except AttributeError:
        raise not_a_session(primitive.name, session) from None
    return run(primitive, *operands, **params)


def unary(
    primitive: Primitive, x: AnyTensor, session: BackendSession, **params: object
) -> AnyTensor:
    """Apply a primitive of one operand that keeps its dtype."""
    try:
        run = session._unary
    except AttributeError:
        raise not_a_session(primitive.name, session) from None
    return run(primitive, x, tuple(params.items()) if params else ())  # type: ignore[arg-type, return-value]


def along(primitive: Primitive, x: AnyTensor, axis: int, session: BackendSession) -> AnyTensor:
    """Apply a primitive of one operand whose only parameter is an axis."""
    try:
        run = session._unary
    except AttributeError:
        raise not_a_session(primitive.name, session) from None
    params = (("axis", as_axis(primitive.name, axis, len(x._spec[0]))),)
    return run(primitive, x, params)  # type: ignore[arg-type, return-value]


def binary(primitive: Primitive, x: AnyTensor, y: Any, session: BackendSession) -> AnyTensor:
    """Apply an elementwise primitive to a tensor and a tensor or number, broadcasting them."""
    try:
        run = session._binary
    except AttributeError:
        raise not_a_session(primitive.name, session) from None
    if not isinstance(y, TensorBase):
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


def check_stretches(op: str, what: str, shape: Shape, target: Shape) -> None:
    """Refuse an operand that does not broadcast to `target`, or that would enlarge it."""
    pairs = zip(reversed(shape), reversed(target), strict=False)
    if len(shape) > len(target) or any(have not in (1, want) for have, want in pairs):
        raise ShapeMismatchError(f"{op}: {what} of shape {shape} does not broadcast to {target}")


def unchanged(x: AnyTensor, session: BackendSession) -> AnyTensor:
    """The result of an op that leaves this dtype as it is. The session still checks its operand."""
    return unary(contiguous, x, session)


def broadcast_together(
    op: str, operands: Sequence[Tensor], session: BackendSession
) -> list[Tensor]:
    """The operands, each broadcast to their common shape."""
    shape = broadcast_shapes(op, *(x._spec[0] for x in operands))
    return [stretched(x, shape, session) for x in operands]
