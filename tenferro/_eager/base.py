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
from tenferro_typed.node_types import SessionBound
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape, TensorSpec
from tenferro_typed.tensor import Tensor
from tenferro_typed.tensor_base import HOST, T_co, TensorBase

from .._tracing.layers import Layer
from .loans import LentTensor
from .recording import EagerTape

if TYPE_CHECKING:
    from .tensor import EagerTensor

_Values = TypeVar("_Values")
_new = object.__new__


class EagerBase(Layer[T_co], SessionBound[T_co]):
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
        made._tensor = tape.constant(result) if tape.paused else result
        return made

    def _wrap(self, result: Tensor) -> EagerTensor[Any]:
        return self._like(result)  # type: ignore[return-value]

    @property
    def _as_ops_see(self) -> Any:
        """What a compiled function that captures this tensor depends on."""
        return self._tape.plain(self._tensor) if self._tape.paused else self._tensor

    def _joined(self, op: str, *others: object) -> Self:
        """This tensor on the innermost of its own session and those of an op's other operands."""
        for other in others:
            if isinstance(other, EagerBase):
                if other._tape.depth > self._tape.depth:
                    self = self._captured_by(op, other._tape)
            elif type(other) is list or type(other) is tuple:
                self = self._joined(op, *other)
        return self

    def _captured_by(self, op: str, inner: EagerTape) -> Self:
        """This tensor as a constant of a session that runs inside its own."""
        outer = self._tape
        if outer.depth >= inner.depth:
            raise SessionError(
                f"{op}: the tensors belong to different sessions; move one with x.to(session)"
            )
        tensor = self._plain() if outer.paused else self._current()
        if outer.node(tensor) is not None and not outer.transforms:
            raise SessionError(
                f"{op}: a captured {self.spec} tensor requires a gradient, but no argument of the "
                "transform is an EagerTensor of its session; pass it as one, or detach() it"
            )
        made = _new(type(self))
        made._tensor, made._tape = tensor, inner
        return made

    def _operand(self, op: str, value: object) -> Any:
        """An argument as the op itself takes it, and judges it."""
        if not isinstance(value, EagerBase):
            return value
        if value._tape is not self._tape:
            return value._captured_by(op, self._tape)._tensor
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


class EagerUnique(NamedTuple, Generic[_Values]):
    """The result of `EagerTensor.unique_all`."""

    values: _Values
    indices: EagerTensor[int64]
    inverse_indices: EagerTensor[int64]
    counts: EagerTensor[int64]
