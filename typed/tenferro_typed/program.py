"""`Program`: a straight-line list of primitive applications, and how one is recorded."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from .errors import SessionError
from .holding import HOST, T, Trace
from .primitive import Call, Primitive, call_of
from .session import BackendSession
from .spec import TensorSpec
from .tensor import Tensor, TypedTensor, wrap_storage


class Var:
    """A value in a program. Variables compare by identity."""

    __slots__ = ("spec",)

    def __init__(self, spec: TensorSpec) -> None:
        self.spec = spec


class Equation(NamedTuple):
    """`outputs = call.primitive(*inputs, **call.params)`."""

    call: Call
    inputs: tuple[Var, ...]
    outputs: tuple[Var, ...]


class Program(NamedTuple):
    """Equations in the order they run, with the tensors that they captured."""

    inputs: tuple[Var, ...]
    constants: Mapping[Var, Tensor]
    equations: tuple[Equation, ...]
    outputs: tuple[Var, ...]

    def last_uses(self) -> list[list[Var]]:
        """For each equation, the variables that nothing needs once it has run."""
        seen = set(self.outputs)
        released: list[list[Var]] = []
        for equation in reversed(self.equations):
            touched = dict.fromkeys((*equation.inputs, *equation.outputs))
            released.append([var for var in touched if var not in seen])
            seen.update(touched)
        return released[::-1]


class Recorder(BackendSession):
    """A session that computes nothing, and notes each primitive that it is asked to apply."""

    def __init__(self) -> None:
        self.trace = Trace()
        self.trace.device = HOST
        self.constants: dict[Var, Tensor] = {}
        self.equations: list[Equation] = []

    @property
    def device(self) -> str:
        """The device that recorded tensors report."""
        return self.trace.device

    def tensor(self, var: Var) -> Tensor:
        """The traced tensor that stands for a variable."""
        return wrap_storage(var, var.spec, self.trace)

    def var(self, x: Tensor) -> Var:
        """The variable behind a traced tensor. Any other tensor becomes a constant."""
        var: Var = x._data if x._owner is self.trace else Var(x._spec)
        if x._owner is not self.trace:
            self.constants[var] = x
        return var

    def apply_many(
        self, primitive: Primitive, /, *operands: Tensor, **params: object
    ) -> tuple[Tensor, ...]:
        """Validate a call, note it, and give traced results."""
        call = call_of(primitive, *(x._spec for x in operands), **params)
        outputs = tuple(map(Var, call.results))
        self.equations.append(Equation(call, tuple(map(self.var, operands)), outputs))
        return tuple(map(self.tensor, outputs))

    def upload(self, x: TypedTensor[T]) -> TypedTensor[T]:
        """The tensor itself. Constants are uploaded when the program runs."""
        return x

    def download(self, x: TypedTensor[T]) -> TypedTensor[T]:
        """Refused, since nothing has been computed."""
        raise SessionError(f"download: a recorded {x._spec} tensor has no value to read")

    def record(
        self, function: Callable[..., Tensor | Sequence[Tensor]], specs: Sequence[TensorSpec]
    ) -> Program:
        """The program that `function(self, *tensors)` runs on tensors with these specs."""
        inputs = tuple(map(Var, specs))
        results = function(self, *map(self.tensor, inputs))
        outputs = tuple(map(self.var, [results] if isinstance(results, TypedTensor) else results))
        return Program(inputs, self.constants, tuple(self.equations), outputs)


def record(
    function: Callable[..., Tensor | Sequence[Tensor]], specs: Sequence[TensorSpec]
) -> Program:
    """The program that `function(session, *tensors)` runs on tensors with these specs."""
    return Recorder().record(function, specs)


def decompose(call: Call) -> Program:
    """One level of a composite's decomposition."""
    decomposition = call.primitive.decomposition
    assert decomposition is not None
    return record(lambda *arguments: decomposition(*arguments, **call.params), call.operands)
