"""`Program`: a straight-line list of primitive applications, and how one is recorded."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from .custom_calls import custom_call
from .errors import SessionError, ShapeMismatchError
from .primitive import Call, Primitive, call_of
from .session import BackendSession
from .spec import TensorSpec
from .tensor import Tensor, TypedTensor, wrap_storage
from .tensor_base import HOST, T, Trace
from .trees import over_trees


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

    def pruned(self) -> Program:
        """The same program without the equations and constants that no output needs."""
        needed, kept = set(self.outputs), []
        for equation in reversed(self.equations):
            if not needed.isdisjoint(equation.outputs):
                needed.update(equation.inputs)
                kept.append(equation)
        constants = {var: x for var, x in self.constants.items() if var in needed}
        return Program(self.inputs, constants, tuple(reversed(kept)), self.outputs)


class Routine(Primitive):
    """A composite that runs a program.

    A backend may prepare it as a whole, at some cost on first use: the CPU backend generates a
    kernel for every step, however small, and runs them with no Python in between. For that the
    program's constants must be host tensors.
    """

    __slots__ = ("_released", "program")

    def __init__(self, name: str, program: Program) -> None:
        super().__init__(name, self._rule, decomposition=self.run, multiple_results=True)
        self.program = program
        self._released = program.last_uses()

    def _rule(self, *operands: TensorSpec) -> tuple[TensorSpec, ...]:
        if operands != (wanted := tuple(var.spec for var in self.program.inputs)):
            raise ShapeMismatchError(f"{self}: was made for {wanted}, got {operands}")
        return tuple(var.spec for var in self.program.outputs)

    def run(self, session: BackendSession, *operands: Tensor) -> list[Tensor]:
        """Apply the program's primitives one by one."""
        program = self.program
        values = {var: session.upload(x) for var, x in program.constants.items()}
        values.update(zip(program.inputs, operands, strict=True))
        for (call, inputs, outputs), released in zip(
            program.equations, self._released, strict=True
        ):
            given = [values[var] for var in inputs]
            if call.primitive is custom_call:
                results = session.apply_custom_call(call.params["function"], *given)
            else:
                results = session.apply_many(call.primitive, *given, **call.params)
            values.update(zip(outputs, results, strict=True))
            for var in released:
                del values[var]
        return [values[var] for var in program.outputs]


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

    @over_trees
    def upload(self, x: TypedTensor[T]) -> TypedTensor[T]:
        """The tensor itself. Constants are uploaded when the program runs."""
        return x

    @over_trees
    def download(self, x: TypedTensor[T]) -> TypedTensor[T]:
        """Refused, since nothing has been computed."""
        raise SessionError(f"download: a recorded {x._spec} tensor has no value to read")

    def record(
        self, function: Callable[..., Tensor | Sequence[Tensor]], specs: Sequence[TensorSpec]
    ) -> Program:
        """The program that `function(self, *tensors)` runs on tensors with these specs."""
        self.trace.session = weakref.ref(self)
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
    if isinstance(call.primitive, Routine):
        return call.primitive.program
    decomposition = call.primitive.decomposition
    assert decomposition is not None
    return record(lambda *arguments: decomposition(*arguments, **call.params), call.operands)


def inlined(program: Program, body_of: Callable[[Call], Program | None]) -> Program:
    """The program with each call replaced by the body that `body_of` gives for it, if any."""
    constants, equations = dict(program.constants), []

    def add(body: Program, inputs: Sequence[Var]) -> list[Var]:
        constants.update(body.constants)
        names = dict(zip(body.inputs, inputs, strict=True))
        for call, reads, writes in body.equations:
            operands = tuple([names.get(var, var) for var in reads])
            if (inner := body_of(call)) is not None:
                results = add(inner, operands)
            else:
                results = [Var(spec) for spec in call.results]
                equations.append(Equation(call, operands, tuple(results)))
            names.update(zip(writes, results, strict=True))
        return [names.get(var, var) for var in body.outputs]

    outputs = add(program, program.inputs)
    return Program(program.inputs, constants, tuple(equations), tuple(outputs))
