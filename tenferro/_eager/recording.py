"""The tape that a session's eager tensors share, and `no_grad`, which pauses it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from tenferro_typed.kernel_session import KernelSession
from tenferro_typed.ops.dispatch import check_session
from tenferro_typed.primitive import Params, Primitive
from tenferro_typed.primitives.shape import stop_gradient
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor, wrap_storage
from tenferro_typed.tensor_base import T, Trace
from tenferro_typed.trees import over_trees

from ..ad._graph import Node
from ..ad._session import new_trace
from ..ad._tape import Tape


class EagerTape(Tape):
    """The tape of one session, kept on that session."""

    def __init__(self, parent: BackendSession) -> None:
        super().__init__(parent)
        self.parent = parent
        self.paused = 0
        # Whether a tensor with a history has gone from here to another device.
        self.has_sent = False
        # Whether any tensor has asked for a gradient here, or arrived with a history.
        self.has_histories = False
        # The transforms now running on this tape, inside which its histories may be used.
        self.transforms = 0
        # A transform opens its session after the one that it wraps, so the later is the inner.
        self.depth = 0 if isinstance(parent, KernelSession) else parent._serial
        self._own = self.trace

    @staticmethod
    def of(op: str, session: BackendSession) -> EagerTape:
        """The tape of an open session."""
        check_session(op, session)
        state = vars(session)
        tape: EagerTape = state.get("_eager") or state.setdefault("_eager", EagerTape(session))
        return tape

    def plain(self, x: Any) -> Tensor:
        """A tensor without its history."""
        value: Tensor = x._data[0] if getattr(x, "_owner", None) is self._own else x
        return value

    def constant(self, x: Tensor) -> Tensor:
        """A tensor through which no gradient flows, this tape's or an enclosing transform's."""
        value = self.plain(x)
        return (
            self.parent._unary(stop_gradient, value) if isinstance(value._owner, Trace) else value
        )

    def node(self, x: Tensor) -> Node | None:
        """The history of a tensor, if it requires a gradient."""
        return x._data[1] if x._owner is self._own else None

    def linked(self, value: Tensor, node: Node | None) -> Tensor:
        """The inverse of `plain` and `node`, whether or not the tape is paused."""
        return value if node is None else wrap_storage((value, node), value._spec, self._own)

    def running(self) -> Tape:
        """A tape with the same tensors, which records even while this one is paused."""
        return Tape(self.parent, self._own)

    @contextmanager
    def beneath_transform(self, session: BackendSession) -> Iterator[BackendSession]:
        """This tape around `session`, for a transform to wrap. Eager results on it are ours."""
        view = _Forgetting(self, session) if self.paused else Tape(session, self._own)
        vars(view)["_eager"] = self
        self.transforms += 1
        try:
            yield view
        finally:
            self.transforms -= 1

    @contextmanager
    def pause(self) -> Iterator[None]:
        """Record nothing for the length of a block. Blocks may nest or overlap."""
        # Under another trace every tensor looks constant, so recorded ops need no test of a flag.
        self.paused += 1
        self.trace, self.inner = new_trace(self.device), _Forgetting(self, self.parent)
        try:
            yield
        finally:
            self.paused -= 1
            if not self.paused:
                self.trace, self.inner = self._own, self.parent


class _Forgetting(Tape):
    """Takes the history off each operand on its way to a paused tape's session."""

    def __init__(self, tape: EagerTape, inner: BackendSession) -> None:
        super().__init__(inner)
        self._plain = tape.plain

    def unwrap(self, x: Any) -> tuple[Any, Any]:
        return self._plain(x), None

    @over_trees
    def upload(self, x: TypedTensor[T]) -> TypedTensor[T]:
        return self.inner.upload(self._plain(x))

    @over_trees
    def download(self, x: TypedTensor[T]) -> TypedTensor[T]:
        return self.inner.download(self._plain(x))

    def _unary(self, primitive: Primitive, x: Tensor, params: Params = ()) -> Tensor:
        return self.inner._unary(primitive, self._plain(x), params)

    def _binary(self, primitive: Primitive, x: Tensor, y: Tensor, params: Params = ()) -> Tensor:
        return self.inner._binary(primitive, self._plain(x), self._plain(y), params)


def no_grad(session: BackendSession) -> AbstractContextManager[None]:
    """A block in which the eager tensors of this session, and of no other, record nothing."""
    return EagerTape.of("no_grad", session).pause()
