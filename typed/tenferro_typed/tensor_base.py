"""The base of `TypedTensor`: its fields, the facts about it, and the bounds that ops put on it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

import numpy as np

from .dtypes import Complex, Floating, Inexact, Integer, Number, Real, Scalar, bool_
from .errors import DeviceMismatchError, InvalidArgumentError, SessionError, ShapeMismatchError
from .spec import Shape, TensorSpec, broadcast_shapes, compact_strides

T = TypeVar("T", bound=Scalar)
U = TypeVar("U", bound=Scalar)
T_co = TypeVar("T_co", bound=Scalar, covariant=True)

HOST = "cpu"
next_trace_number = itertools.count().__next__


class Trace:
    """The owner of tensors that stand for values inside a transform."""

    device: str
    session: Callable[[], Any] = staticmethod(lambda: None)
    """A weak reference to the session of these tensors, for functions that are given none."""

    def __init__(self) -> None:
        # A transform that began inside another has the greater number.
        self.number = next_trace_number()

    def check_readable(self, op: str) -> None:
        """Refuse `op` if values do not exist yet, so that no way of reading one could work."""


class TensorBase(Generic[T_co]):
    """A tensor seen covariantly, so that `TensorBase[Floating]` means a tensor of any float dtype.

    `TypedTensor` itself is invariant, which is what makes float32 + float64 a type error.
    """

    __slots__ = ("_data", "_name", "_owner", "_spec")

    _spec: TensorSpec
    # A NumPy array on the host; elsewhere whatever the owner chooses.
    _data: Any
    _owner: str | Trace
    _name: str | None

    @property
    def spec(self) -> TensorSpec:
        """The shape and dtype together."""
        return self._spec

    @property
    def shape(self) -> Shape:
        """The extent of each axis."""
        return self._spec[0]

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._spec[0])

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._spec.size

    @property
    def dtype(self) -> type[T_co]:
        """The element type."""
        return self._spec[1]  # type: ignore[return-value]

    @property
    def nbytes(self) -> int:
        """The bytes that a compact copy takes."""
        return self.size * self._spec.dtype.itemsize

    @property
    def device(self) -> str:
        """Where the data is, such as `"cpu"`."""
        return self._owner.device if isinstance(self._owner, Trace) else self._owner

    @property
    def name(self) -> str | None:
        """The label given by `with_name` or by a file. Results of ops have none."""
        return getattr(self, "_name", None)

    @property
    def strides(self) -> tuple[int, ...]:
        """The step along each axis, in elements."""
        in_bytes: tuple[int, ...] | None = getattr(self._data, "strides", None)
        if in_bytes is None or self.size == 0:
            return compact_strides(self.shape)
        return tuple(stride // self._spec.dtype.itemsize for stride in in_bytes)

    @property
    def is_contiguous(self) -> bool:
        """Whether the data is compact, with axis 0 fastest."""
        steps = zip(self.shape, self.strides, compact_strides(self.shape), strict=True)
        return all(extent == 1 or stride == compact for extent, stride, compact in steps)

    def shares_storage(self, other: TensorBase[Scalar]) -> bool:
        """Whether both tensors are views of one buffer."""
        if not isinstance(other, TensorBase):
            raise not_a_tensor("shares_storage", other)
        if self._owner == other._owner == HOST and np.may_share_memory(self._data, other._data):
            return True
        return root_buffer(self._data) is root_buffer(other._data)

    def is_broadcastable_with(self, other: TensorBase[Scalar]) -> bool:
        """Whether an elementwise op accepts the two shapes."""
        if not isinstance(other, TensorBase):
            raise not_a_tensor("is_broadcastable_with", other)
        try:
            broadcast_shapes("is_broadcastable_with", self.shape, other.shape)
        except ShapeMismatchError:
            return False
        return True


def root_buffer(storage: object) -> object:
    """What owns the memory that an array views."""
    while (base := getattr(storage, "base", None)) is not None:
        storage = base
    return storage


def is_eager(given: object) -> bool:
    """Whether this is an `EagerTensor`, whose class lies in a layer above."""
    return hasattr(given, "session") and hasattr(given, "value")


def is_symmetric(given: object) -> bool:
    """Whether this is a `SymmetricTensor`, whose class lies in a layer above."""
    return hasattr(given, "legs") and hasattr(given, "to_dense")


def way_to_tensor(given: object) -> str:
    """Advice to end a message with, if this holds a tensor or can become one."""
    if is_eager(given):
        keeping = ", or EagerTensor.call to keep the gradient" * hasattr(given, "requires_grad")
        return f"; use its .value{keeping}"
    if is_symmetric(given):
        return "; use its `to_dense`, or its `data`"
    if hasattr(given, "ordered") and hasattr(given, "labels"):
        return "; use its `ordered`, or at rank 0 its `scalar`"
    if isinstance(given, int | float | complex | np.generic):
        return "; use TypedTensor.scalar"
    if hasattr(given, "__array__"):
        return "; use TypedTensor.from_numpy"
    if isinstance(given, Mapping):
        return "; look one up in it by name"
    if isinstance(given, list | tuple):
        if given and isinstance(given[0], TensorBase):
            return "; pass one of its tensors, or `stack` them"
        return "; use TypedTensor.from_list"
    return ""


def not_a_tensor(op: str, given: object) -> InvalidArgumentError:
    """The error for an argument that should be a tensor."""
    return InvalidArgumentError(
        f"{op}: expected a tensor, got {type(given).__name__}{way_to_tensor(given)}"
    )


def misplaced(op: str, x: TensorBase[Scalar], wanted: str) -> SessionError:
    """The error for a tensor that is not plain data on the device `wanted`."""
    if isinstance(x._owner, Trace):
        error = SessionError(
            f"{op}: this {x._spec} tensor is traced; use it with the session that the transform "
            "passed in, and read a value with s.item(x)"
        )
        error._traced = x._spec, x._owner.number
        return error
    fix = "s.download(x), or read a value with s.item(x)" if wanted == HOST else "s.upload(x)"
    return DeviceMismatchError(
        f"{op}: this {x._spec} tensor is on {x._owner}, not {wanted}; move it with {fix}"
    )


# Bounds for `self` only. A free function takes `TypedTensor[F]`, or mixed dtypes get through.
AnyTensor = TypeVar("AnyTensor", bound=TensorBase[Scalar])
NumberTensor = TypeVar("NumberTensor", bound=TensorBase[Number])
RealTensor = TypeVar("RealTensor", bound=TensorBase[Real])
InexactTensor = TypeVar("InexactTensor", bound=TensorBase[Inexact])
IntegerTensor = TypeVar("IntegerTensor", bound=TensorBase[Integer])
FloatTensor = TypeVar("FloatTensor", bound=TensorBase[Floating])
ComplexTensor = TypeVar("ComplexTensor", bound=TensorBase[Complex])
BitsTensor = TypeVar("BitsTensor", bound=TensorBase[Integer | bool_])
OrderedTensor = TypeVar("OrderedTensor", bound=TensorBase[Real | bool_])
