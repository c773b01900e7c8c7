"""`BackendSession`: the last argument of every op."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar, overload

from .custom_calls import CustomCall, custom_call
from .dtypes import DType, ReadAs, Scalar
from .ops.dispatch import broadcast_together, tensor_argument
from .ops.host import check_one_element
from .tensor import TypedTensor, host_tensor
from .tensor_base import T, TensorBase
from .trees import Tree
from .values import scalar_array

if TYPE_CHECKING:
    from .kernel_session import Prepared
    from .primitive import Params, Primitive
    from .tensor import Tensor

_Python = TypeVar("_Python")
_next_serial = itertools.count(1).__next__


# The forms for trees ask this of `self`, which excuses a subclass that moves only tensors.
class _Uploads(Protocol):
    def upload(self, x: Tree) -> Tree: ...


class _Downloads(Protocol):
    def download(self, x: Tree) -> Tree: ...


class BackendSession(ABC):
    """Applies primitives to tensors on one device.

    A backend's `session()` gives one that computes; a transform is a session that wraps another.
    A subclass provides `device`, `apply_many`, `upload` and `download`, or extends
    `WrappingSession`.
    """

    _serial: int

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        """Number sessions as they open, here so that a subclass need not call `__init__`."""
        session = super().__new__(cls)
        session._serial = _next_serial()
        return session

    @property
    @abstractmethod
    def device(self) -> str:
        """Where this session's operands and results are."""

    @abstractmethod
    def apply_many(
        self, primitive: Primitive, /, *operands: Tensor, **params: object
    ) -> tuple[Tensor, ...]:
        """Apply a primitive and give all its results."""

    @overload
    def upload(self, x: TypedTensor[T]) -> TypedTensor[T]: ...
    @overload
    def upload(self: _Uploads, x: Tree) -> Tree: ...
    @abstractmethod
    def upload(self, x: Any) -> Any:
        """A host tensor, or a tree of them, on this session's device. What is there stays."""

    @overload
    def download(self, x: TypedTensor[T]) -> TypedTensor[T]: ...
    @overload
    def download(self: _Downloads, x: Tree) -> Tree: ...
    @abstractmethod
    def download(self, x: Any) -> Any:
        """A tensor of this session's device, or a tree of them, on the host, once computed."""

    def apply(self, primitive: Primitive, /, *operands: Tensor, **params: object) -> Tensor:
        """Apply a primitive that has one result."""
        (result,) = self.apply_many(primitive, *operands, **params)
        return result

    def apply_custom_call(self, function: CustomCall, /, *operands: Tensor) -> tuple[Tensor, ...]:
        """Apply a custom call or a compiled function as one op, and give all its results.

        Each transform applies the call's own rule and passes it down, and a backend's session runs
        it on values. By default it goes to `apply_many` as the primitive `custom_call`, which a
        wrapping session passes on like any other.
        """
        return self.apply_many(custom_call, *operands, function=function)

    @overload
    def item(self, x: TensorBase[ReadAs[_Python]]) -> _Python: ...  # type: ignore[type-var]
    @overload
    def item(self, x: TensorBase[Scalar]) -> complex: ...
    def item(self, x: Any) -> Any:
        """The value of a one-element tensor as a Python number, to branch on."""
        self._check_open("item")
        check_one_element(tensor_argument("item", x))
        return self.download(x).item()

    def synchronize(self) -> None:  # noqa: B027 - optional for subclasses
        """Wait for every op applied so far."""

    def close(self) -> None:  # noqa: B027 - optional for subclasses
        """Refuse further ops. Tensors made here stay valid."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _check_open(self, op: str) -> None:  # noqa: B027 - optional for subclasses
        """Refuse `op` if the session is closed."""

    @property
    def _beneath(self) -> BackendSession | None:
        """The session that this one wraps, or for a trace the one that asked for it."""
        return None

    # The hooks below are the hot path of small ops. Backends shorten them.

    def _kernel_of(self, function: CustomCall) -> Prepared | None:
        """The kernel that is all this session does for a call, which a caller may keep and run."""
        return None

    def _scalar(self, op: str, value: object, dtype: DType) -> Tensor:
        return self.upload(host_tensor(scalar_array(op, value, dtype), dtype))

    def _broadcasting(self, primitive: Primitive, *operands: Tensor) -> Tensor:
        return self.apply(primitive, *broadcast_together(primitive.name, operands, self))

    def _unary(self, primitive: Primitive, x: Tensor, params: Params = ()) -> Tensor:
        return self.apply(primitive, x, **dict(params))

    def _binary(self, primitive: Primitive, x: Tensor, y: Tensor, params: Params = ()) -> Tensor:
        if primitive.elementwise and not params:
            return self._broadcasting(primitive, x, y)
        return self.apply(primitive, x, y, **dict(params))
