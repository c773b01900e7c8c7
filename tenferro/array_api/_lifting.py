"""`lift`: a function of arrays as one of tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, overload

from tenferro_typed.dtypes import Scalar
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import TypedTensor
from tenferro_typed.tensor_base import T, U

from .._tracing.boundary import check_callable, split_session
from ._array import Array, as_arrays, as_tensors

_V = TypeVar("_V", bound=Scalar)
_W = TypeVar("_W", bound=Scalar)


@overload
def lift(
    f: Callable[[Array[T]], Array[U]],
) -> Callable[[TypedTensor[T], BackendSession], TypedTensor[U]]: ...
@overload
def lift(
    f: Callable[[Array[T], Array[_V]], Array[U]],
) -> Callable[[TypedTensor[T], TypedTensor[_V], BackendSession], TypedTensor[U]]: ...
@overload
def lift(
    f: Callable[[Array[T], Array[_V], Array[_W]], Array[U]],
) -> Callable[
    [TypedTensor[T], TypedTensor[_V], TypedTensor[_W], BackendSession], TypedTensor[U]
]: ...
@overload
def lift(f: Callable[..., object]) -> Callable[..., Any]: ...
def lift(f: Callable[..., object]) -> Callable[..., Any]:
    """A function of arrays as one of tensors with the session last, for the transforms.

    Arguments and results may be nested, and whatever is no tensor or array passes as it is.
    """
    check_callable("lift", f)
    name = getattr(f, "__name__", type(f).__name__)

    def lifted(*arguments: object, **options: object) -> Any:
        given, s = split_session(name, arguments)
        keywords = {key: as_arrays(x, s) for key, x in options.items()}
        return as_tensors(name, f(*[as_arrays(x, s) for x in given], **keywords), s)

    # Not `functools.wraps`, which would show the signature of f, without the session.
    lifted.__name__, lifted.__doc__ = name, f.__doc__
    return lifted
