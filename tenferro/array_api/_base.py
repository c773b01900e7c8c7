"""The base of `Array`: its fields, the facts about it, and how its functions report errors."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from tenferro_typed.dtypes import Complex, Floating, Inexact, Number, Real, Scalar
from tenferro_typed.errors import InvalidArgumentError, TenferroError
from tenferro_typed.node_types import SessionBound
from tenferro_typed.ops.dispatch import rename
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import T_co

from .._tracing.layers import Layer
from ._sessions import root_of

if TYPE_CHECKING:
    from ._array import Array
    from ._parts import Origin

_Function = TypeVar("_Function", bound=Callable[..., object])
_new = object.__new__

N = TypeVar("N", bound=Number)
R = TypeVar("R", bound=Real)
E = TypeVar("E", bound=Inexact)
F = TypeVar("F", bound=Floating)
Z = TypeVar("Z", bound=Complex)
Axes: TypeAlias = int | tuple[int, ...] | None


class ArrayBase(Layer[T_co], SessionBound[T_co]):
    """An `Array` seen covariantly, as `TensorBase` is a `TypedTensor`."""

    __slots__ = ("_origin", "_passed_to", "_session", "_value")

    _value: Tensor
    _session: BackendSession
    # For a slice: where it was cut from, and once it is written to, what became of that.
    _origin: Origin | None
    _passed_to: Tensor

    @property
    def session(self) -> BackendSession:
        """The session that takes `value`: inside a transform, the transform's."""
        return self._session

    @property
    def device(self) -> BackendSession:
        """The session beneath every transform."""
        return root_of(self._session)

    @property
    def dtype(self) -> type[T_co]:
        """The element type."""
        return self._value._spec[1]  # type: ignore[return-value]

    @property
    def shape(self) -> Shape:
        """The extent of each axis."""
        return self._value._spec[0]

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._value._spec[0])

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._value._spec.size

    def _holding(self, value: Tensor) -> Array[Any]:
        """Another array on the same session."""
        made: Any = _new(type(self))
        made._value, made._session, made._origin = value, self._session, None
        return made  # type: ignore[no-any-return]


AnyArray: TypeAlias = ArrayBase[Scalar]


def not_an_array(op: str, given: object) -> InvalidArgumentError:
    """The error for an argument that should be an array."""
    fix = "xp.asarray(x)"
    if isinstance(given, SessionBound):
        fix = "xp.asarray(x.value), or EagerTensor.call(lift(f), x) to keep the gradient"
    elif type(given) is TypedTensor:
        fix += ", or wrap the function in array_api.lift"
    return InvalidArgumentError(f"{op}: expected an array, got {type(given).__name__}; use {fix}")


def standard(function: _Function) -> _Function:
    """Decorate a function, so that errors open with its name, and one is for what is no array."""
    name = function.__name__

    @functools.wraps(function)
    def op(*arguments: object, **options: object) -> object:
        try:
            return function(*arguments, **options)
        except TenferroError as error:
            rename(error, name)
            raise
        except AttributeError as error:
            # Checking each argument beforehand would slow every call.
            if error.name in ("_value", "_session", "_holding"):
                raise not_an_array(name, error.obj) from None
            raise

    return cast("_Function", op)
