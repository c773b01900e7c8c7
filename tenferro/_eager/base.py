"""The base of `EagerTensor`: its fields, the facts about it, and the bounds that ops put on it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from tenferro_typed.dtypes import (
    Complex,
    Floating,
    Inexact,
    Integer,
    Number,
    Real,
    Scalar,
    bool_,
    int64,
)
from tenferro_typed.errors import SessionError
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape, TensorSpec
from tenferro_typed.tensor import Tensor
from tenferro_typed.tensor_base import HOST, T_co, TensorBase

from .loans import LentTensor
from .recording import EagerTape

if TYPE_CHECKING:
    from .tensor import EagerTensor

_Values = TypeVar("_Values")
_new = object.__new__


class EagerBase(Generic[T_co]):
    """An `EagerTensor` seen covariantly, as `TensorBase` is a `TypedTensor`."""

    __slots__ = ("_leaf", "_tape", "_tensor")

    # A TypedTensor, which the tape traces if it requires a gradient, or a LentTensor instead.
    _tensor: Any
    _tape: EagerTape
    # Set only on a tensor that has gathered, or may gather, a gradient.
    _leaf: Any

    @property
    def session(self) -> BackendSession:
        """The session that this tensor's ops run on."""
        return self._tape.parent

    @property
    def spec(self) -> TensorSpec:
        """The shape and dtype together."""
        spec: TensorSpec = self._tensor._spec
        return spec

    @property
    def shape(self) -> Shape:
        """The extent of each axis."""
        return self.spec.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self.spec.ndim

    @property
    def size(self) -> int:
        """The number of elements."""
        return self.spec.size

    @property
    def dtype(self) -> type[T_co]:
        """The element type."""
        return cast("type[T_co]", self.spec.dtype)

    @property
    def nbytes(self) -> int:
        """The bytes that a compact copy takes."""
        return self.size * self.spec.dtype.itemsize

    @property
    def device(self) -> str:
        """Where the data is, such as `"cpu"`."""
        return self._tape.device

    @property
    def requires_grad(self) -> bool:
        """Whether a gradient is recorded for this tensor, or flows through it."""
        return self._tape.node(self._current()) is not None

    @property
    def is_leaf(self) -> bool:
        """Whether no recorded op made this tensor."""
        node = self._tape.node(self._current())
        return node is None or node is getattr(self, "_leaf", None)

    def _current(self) -> Tensor:
        held = self._tensor
        tensor: Tensor = held.current() if type(held) is LentTensor else held
        return tensor

    def _plain(self) -> Any:
        return self._tape.plain(self._current())

    def _item(self) -> Any:
        value = self._plain()
        # A loss is often read after the block that opened its session has ended.
        return value.item() if value._owner == HOST else self.session.item(value)

    def _like(self, result: Tensor) -> Self:
        made = _new(type(self))
        made._tape = tape = self._tape
        # An op with nothing to do may give back its operand, history and all.
        made._tensor = tape.plain(result) if tape.paused else result
        return made

    def _wrap(self, result: Tensor) -> EagerTensor[Any]:
        return self._like(result)  # type: ignore[return-value]

    def _operand(self, op: str, value: object) -> Any:
        """An argument as the op itself takes it, and judges it."""
        if not isinstance(value, EagerBase):
            return value
        if value._tape is not self._tape:
            raise SessionError(
                f"{op}: the tensors belong to different sessions; move one with x.to(session)"
            )
        held = value._tensor
        return held.current() if type(held) is LentTensor else held

    def _indices(self, op: str, value: object) -> Any:
        if isinstance(value, list | tuple):
            return [self._operand(op, entry) for entry in value]
        return self._operand(op, value)


class EagerTopK(NamedTuple, Generic[_Values]):
    """The result of `EagerTensor.topk`."""

    values: _Values
    indices: EagerTensor[int64]


EagerStart: TypeAlias = int | EagerBase[Integer] | TensorBase[Integer]
EagerIndices: TypeAlias = EagerStart | NDArray[np.integer] | Sequence["EagerIndices"]

AnyEager = TypeVar("AnyEager", bound=EagerBase[Scalar])
NumberEager = TypeVar("NumberEager", bound=EagerBase[Number])
RealEager = TypeVar("RealEager", bound=EagerBase[Real])
InexactEager = TypeVar("InexactEager", bound=EagerBase[Inexact])
IntegerEager = TypeVar("IntegerEager", bound=EagerBase[Integer])
FloatEager = TypeVar("FloatEager", bound=EagerBase[Floating])
ComplexEager = TypeVar("ComplexEager", bound=EagerBase[Complex])
BitsEager = TypeVar("BitsEager", bound=EagerBase[Integer | bool_])
OrderedEager = TypeVar("OrderedEager", bound=EagerBase[Real | bool_])
