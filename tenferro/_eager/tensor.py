"""`EagerTensor`, assembled from its ops, operators and writes, and its gradient."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeVar, final, overload

import numpy as np

from tenferro_cpu import CpuBackend
from tenferro_typed.dlpack import ExportError
from tenferro_typed.dtypes import Complex, Inexact, ReadAs, Scalar, require_kind
from tenferro_typed.errors import (
    InvalidArgumentError,
    SessionError,
    ShapeMismatchError,
    UnsupportedDTypeError,
)
from tenferro_typed.node_types import RegisteredType, register
from tenferro_typed.ops import movement
from tenferro_typed.ops.dispatch import tensor_argument
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import as_flag, check_same_dtype
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import HOST, T, TensorBase, U, misplaced

from .._tracing.boundary import check_callable
from .backward import Leaf, new_totals, transfer
from .base import EagerBase
from .crossing import Crossing, call
from .loans import LentTensor
from .numpy_calls import contraction_of, with_gradient
from .operators import Operators
from .ops import EagerOps
from .recording import EagerTape
from .writes import Writes

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray
    from typing_extensions import CapsuleType

_Python = TypeVar("_Python")


@final
class EagerTensor(EagerOps[T], Operators[T], Writes[T], Crossing[T], Generic[T]):
    """A tensor together with a session: every op without that argument, operators, and gradients.

    Ops on a tensor that `requires_grad` are recorded, and `backward()` then adds to its `grad`.
    """

    __slots__ = ("__weakref__",)

    # Covariant, or mypy would refuse one that is made in the place of an index.
    def __init__(
        self, x: TensorBase[T], session: BackendSession, requires_grad: bool = False
    ) -> None:
        op = "EagerTensor"
        if isinstance(x, EagerBase):
            raise InvalidArgumentError(f"{op}: this one is eager already; use to() or detach()")
        self._tape = EagerTape.of(op, session)
        self._tensor = tensor_argument(op, x)
        if x.device != session.device:
            raise misplaced(op, x, session.device)
        self._require(op, requires_grad)

    @property
    def value(self) -> TypedTensor[T]:
        """The values as they are now: immutable, and with no history."""
        return self._tape.plain(self._current())

    @property
    def grad(self) -> EagerTensor[T] | None:
        """The sum of what `backward` found since `zero_grad`. Only a leaf gathers one."""
        leaf = getattr(self, "_leaf", None)
        return None if leaf is None else leaf.grad

    @grad.setter
    def grad(self, gradient: EagerTensor[T] | None) -> None:
        if gradient is not None:
            self._matching("grad", gradient)
        self._own_leaf().grad = gradient

    def zero_grad(self) -> None:
        """Set `grad` to `None`."""
        self.grad = None

    def requires_grad_(self, requires_grad: bool = True) -> EagerTensor[T]:
        """Start or stop recording for this tensor, which is returned."""
        self._require("requires_grad_", requires_grad)
        return self

    def backward(
        self,
        gradient: EagerTensor[T] | None = None,
        *,
        retain_graph: bool | None = None,
        create_graph: bool = False,
    ) -> None:
        """Add the gradient of this real one-element tensor to the `grad` of each leaf behind it.

        Any other tensor needs `gradient`, that of the loss by it. The graph is freed on the way
        unless `retain_graph` is set. `create_graph` records the pass itself, for higher orders,
        and retains the graph by default.
        """
        op = "backward"
        create = as_flag(op, "create_graph", create_graph)
        retain = create if retain_graph is None else as_flag(op, "retain_graph", retain_graph)
        self._tape._check_open(op)
        if not self.requires_grad:
            raise InvalidArgumentError(
                f"{op}: no gradient leads to this {self.spec} tensor; compute it by differentiable "
                "ops, outside no_grad, from a tensor with requires_grad=True"
            )
        seed = self._unit() if gradient is None else self._matching(op, gradient)
        seed = seed if create else self._tape.plain(seed)
        totals = new_totals(self._current(), seed, self._tape, retain=retain, create_graph=create)
        for leaf, total in totals.items():
            leaf.grad = self._on(leaf.tape, total)

    def detach(self) -> EagerTensor[T]:
        """The same values with no history. Nothing is copied, yet writes to either stay its own."""
        return self._like(self._tape.constant(self._current()))

    def clone(self) -> EagerTensor[T]:
        """A tensor to write to apart from this one, through which the gradient still flows."""
        return self._like(self._tensor.contiguous(self._tape))

    def to(self, session: BackendSession) -> EagerTensor[T]:
        """This tensor on another session and its device. The gradient flows back."""
        target, source = EagerTape.of("to", session), self._tape
        if source.transforms and target.depth > source.depth:
            return self._captured_by("to", target)
        record = not (source.paused or target.paused)
        return self._on(target, transfer(self._current(), source, target, record=record))

    def as_typed(self, dtype: type[U]) -> EagerTensor[U]:
        """This very tensor with its static type narrowed. The dtype is checked."""
        self.value.as_typed(dtype)
        narrowed: EagerTensor[Any] = self
        return narrowed

    @overload
    def item(self: EagerBase[ReadAs[_Python]]) -> _Python: ...  # type: ignore[type-var]
    @overload
    def item(self: EagerBase[Scalar]) -> complex: ...
    def item(self: Any) -> Any:
        """The value of a one-element tensor as a Python number, from any device."""
        return self._item()

    @staticmethod
    def concatenate(tensors: Sequence[EagerTensor[U]], axis: int) -> EagerTensor[U]:
        """The tensors end to end along an axis."""
        joined: EagerTensor[U] = call("concatenate", movement.concatenate, (tensors, axis), {})
        return joined

    @staticmethod
    def stack(tensors: Sequence[EagerTensor[U]], axis: int) -> EagerTensor[U]:
        """The tensors side by side along a new axis."""
        joined: EagerTensor[U] = call("stack", movement.stack, (tensors, axis), {})
        return joined

    @staticmethod
    def call(function: Callable[..., object], /, *arguments: object, **options: object) -> Any:
        """`function(*arguments, s, **options)`, written for plain tensors, run on eager ones.

        Arguments and results may be nested. The gradient flows through.
        """
        check_callable("call", function)
        return call("call", function, arguments, options)

    def __repr__(self) -> str:
        text = repr(self.value).replace("TypedTensor", "EagerTensor", 1)
        return f"{text[:-1]}, requires_grad=True)" if self.requires_grad else text

    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> NDArray[np.generic]:
        return self.value.__array__(dtype, copy)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> CapsuleType:
        """`value` for a DLPack consumer, which sees no later write to this tensor.

        As in PyTorch, a tensor that requires a gradient is refused, since that would be lost.
        """
        if self.requires_grad:
            raise ExportError(
                "__dlpack__: this tensor requires a gradient, which would be lost; "
                "export its detach()"
            )
        if copy is False and type(self._tensor) is LentTensor and self._tensor.is_writable:
            raise ExportError(
                "__dlpack__: needs a copy while the array from mutable_data() lives; "
                "drop that, or leave out copy=False"
            )
        return self.value.__dlpack__(
            stream=stream, max_version=max_version, dl_device=dl_device, copy=copy
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        """DLPack's code for where the data is."""
        return self.value.__dlpack_device__()

    def __array_function__(
        self, function: Any, types: Iterable[type], arguments: Any, options: Any
    ) -> Any:
        # NumPy passes these on to a member of the same name, and ours has another meaning.
        if function in (np.nonzero, np.argwhere, np.real, np.imag):
            return function(np.asarray(self))
        if function is np.repeat:
            return _numpy_repeat(*arguments, **options)
        contraction = contraction_of(function, arguments, options)
        if contraction is not None and (result := with_gradient(contraction)) is not None:
            return result
        others = tuple(kind for kind in types if kind is not EagerTensor)
        return np.empty(0).__array_function__(function, others, arguments, options)

    def __deepcopy__(self, memo: object) -> EagerTensor[T]:
        return EagerTensor(self.value, self.session, self.requires_grad)

    def __copy__(self) -> EagerTensor[T]:
        return self._like(self._current())

    def __reduce__(self) -> NoReturn:
        raise SessionError("pickle: an EagerTensor holds a session; pickle its .value")

    def _moved(self, session: BackendSession | None) -> EagerTensor[T]:
        if session is None:
            return self if self.device == HOST else self.to(_host_session())
        return self if session is self.session else self.to(session)

    def _restored(self, x: Tensor) -> EagerTensor[T]:
        return EagerTensor(self.session.upload(x), self.session, self.requires_grad)

    def _own_leaf(self) -> Leaf:
        if not hasattr(self, "_leaf"):
            self._leaf = Leaf(self._tape)
        leaf: Leaf = self._leaf
        return leaf

    def _require(self, op: str, wanted: bool) -> None:
        if as_flag(op, "requires_grad", wanted) == self.requires_grad:
            return
        if not self.is_leaf:
            raise InvalidArgumentError(f"{op}: only a leaf can stop recording; use detach()")
        require_kind(f"{op} (with a gradient)", self.dtype, Inexact)
        self._tape.has_histories = True
        self._tensor = self._tape.linked(self.value, self._own_leaf() if wanted else None)

    def _matching(self, op: str, gradient: object) -> Tensor:
        if not isinstance(gradient, EagerBase):
            raise InvalidArgumentError(
                f"{op}: the gradient must be an EagerTensor, got {type(gradient).__name__}"
            )
        check_same_dtype(op, self.dtype, gradient.dtype)
        if gradient.shape != self.shape:
            raise ShapeMismatchError(f"{op}: a gradient {gradient.shape} does not fit {self.shape}")
        tensor: Tensor = self._operand(op, gradient)
        return tensor

    def _unit(self) -> Tensor:
        if self.size != 1:
            raise ShapeMismatchError(
                f"backward: the loss must have one element, got shape {self.shape}; "
                "reduce it, or pass its gradient"
            )
        if issubclass(self.dtype, Complex):
            raise UnsupportedDTypeError(
                f"backward: the loss must be real, got {self.dtype}; take `real` or `abs`"
            )
        return self.value.ones_like(self.session)


def _numpy_repeat(a: EagerTensor[T], repeats: Any, axis: int | None = None) -> EagerTensor[T]:
    if axis is None:
        return a.reshape(a.size, order="C").repeat(repeats, 0)
    return a.repeat(repeats, axis)


@functools.cache
def _host_session() -> BackendSession:
    """One for all downloads, so that an op may combine them."""
    return CpuBackend().session()


register(
    RegisteredType(
        EagerTensor, "tenferro.EagerTensor", EagerTensor._take_apart, EagerTensor._put_together
    )
)
