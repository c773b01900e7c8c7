"""`WrappingSession`: the base of a user's session that wraps another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .custom_calls import BatchedCall, CustomCall
from .dtypes import DType
from .errors import SessionError
from .ops.dispatch import check_session
from .primitive import Primitive
from .session import BackendSession
from .tensor import Tensor, TypedTensor
from .tensor_base import T
from .trees import over_trees


class WrappingSession(BackendSession):
    """Passes everything on to the session `inner`. A subclass overrides what it wants to see.

    Every op comes to `apply_many`, also from inside a custom call that is not compiled. Closing
    this session leaves `inner` open.
    """

    inner: BackendSession
    """The wrapped session. While a custom call runs, it is the one beneath every transform."""

    def __init__(self, inner: BackendSession) -> None:
        check_session(type(self).__name__, inner)
        self.inner = inner
        self.__closed = False

    @property
    def device(self) -> str:
        """Where this session's operands and results are."""
        return self.inner.device

    def apply_many(
        self, primitive: Primitive, /, *operands: Tensor, **params: object
    ) -> tuple[Tensor, ...]:
        """Apply a primitive and give all its results."""
        return self.__open(primitive).apply_many(primitive, *operands, **params)

    def apply_custom_call(self, function: CustomCall, /, *operands: Tensor) -> tuple[Tensor, ...]:
        """Apply a custom call or a compiled function as one op, and give all its results."""
        passed = function if function.is_compiled else _Observed(function, self)
        return self.__open(function).apply_custom_call(passed, *operands)

    @over_trees
    def upload(self, x: TypedTensor[T]) -> TypedTensor[T]:
        """A host tensor on this session's device. One that is there already is returned as is."""
        return self.__open("upload").upload(x)

    @over_trees
    def download(self, x: TypedTensor[T]) -> TypedTensor[T]:
        """A tensor of this session's device on the host, once it is computed."""
        return self.__open("download").download(x)

    def item(self, x: Any) -> Any:
        """The value of a one-element tensor as a Python number, to branch on."""
        return self.__open("item").item(x)

    def synchronize(self) -> None:
        """Wait for every op applied so far."""
        self.__open("synchronize").synchronize()

    def close(self) -> None:
        """Refuse further ops. Tensors made here stay valid."""
        self.__closed = True

    @property
    def _beneath(self) -> BackendSession:
        return self.inner

    def _check_open(self, op: str) -> None:
        self.__open(op)._check_open(op)

    def _scalar(self, op: str, value: object, dtype: DType) -> Tensor:
        return self.__open(op)._scalar(op, value, dtype)

    def __open(self, op: object) -> BackendSession:
        if self.__closed:
            raise SessionError(
                f"{op}: this {type(self).__name__} session is closed; use the one that it wraps"
            )
        return self.inner


class _Observed(CustomCall):
    """A call whose ops pass through a wrapping session, however far beneath that it runs."""

    def __init__(self, function: CustomCall, wrapper: WrappingSession) -> None:
        super().__init__(function.name)
        self._function, self._wrapper = function, wrapper

    def run(self, session: BackendSession, /, *operands: Tensor) -> Sequence[Tensor]:
        wrapper = self._wrapper
        above, wrapper.inner = wrapper.inner, session
        try:
            return self._function.run(wrapper, *operands)
        finally:
            wrapper.inner = above

    @property
    def _rule(self) -> Any:
        return self._function._rule

    def _batched(self, batch: Any) -> BatchedCall:
        batched, mapped = self._function._batched(batch)
        return _Observed(batched, self._wrapper), mapped
