"""`CustomCall`: a function of tensors that passes through the sessions as a single op."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from .errors import SessionError
from .primitive import Primitive
from .spec import TensorSpec

if TYPE_CHECKING:
    from .kernel_session import KernelSession, Prepared
    from .program import Routine
    from .session import BackendSession
    from .tensor import Tensor

BatchedCall: TypeAlias = "tuple[CustomCall, Sequence[bool] | None]"
"""A call on whole batches, and which of its results have the batch axis, unless all do."""


class CustomCall(ABC):
    """A function of tensors with derivatives of its own, which each session takes as one op.

    `compile`, `checkpoint`, `custom_jvp`, `custom_vjp` and `fixed_point` make these, and hand them
    to `BackendSession.apply_custom_call`.
    """

    name: str
    """The transform that made the call, or the name of a compiled function."""

    is_compiled: bool = False
    """Whether a backend runs it as fused kernels, in which no session sees an op."""

    # What `run` applies, once that has been recorded.
    _routine: Routine | None = None

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def run(self, session: BackendSession, /, *operands: Tensor) -> Sequence[Tensor]:
        """The results, op by op. A transform of `session` would not use the call's own rules."""

    @property
    def _rule(self) -> Any:
        """The call that holds the derivatives, whose class lies in a layer above."""
        return self

    @abstractmethod
    def _batched(self, batch: Any) -> BatchedCall:
        """The same for operands that have a batch axis where mapped."""

    def _prepared(self, session: KernelSession) -> Prepared | None:
        """The call as one kernel of a session's backend, if it is compiled."""
        return None

    def __repr__(self) -> str:
        return self.name


def captured(function: CustomCall, spec: TensorSpec) -> SessionError:
    """The error for a traced tensor that a custom call reads without being given it."""
    return SessionError(
        f"{function}: the function uses a {spec} tensor that is traced by an outer transform; "
        "it must take that as an argument, not from an enclosing scope"
    )


def _result_specs(*specs: TensorSpec, function: CustomCall) -> tuple[TensorSpec, ...]:
    from .program import record  # It imports the sessions, which import this.

    program = function._routine.program if function._routine else record(function.run, specs)
    return tuple(var.spec for var in program.outputs)


# A call as it stands in a program, or passes through a session that knows only `apply_many`.
custom_call = Primitive(
    "custom_call",
    _result_specs,
    decomposition=lambda s, *operands, function: tuple(function.run(s, *operands)),
    multiple_results=True,
)
