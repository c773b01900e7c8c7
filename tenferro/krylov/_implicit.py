"""Derivatives of an iteration's result, from the equation that it solves. No iterate is kept.

An operator A(θ) is first *closed*: what it reads from elsewhere becomes a list θ of operands. The
iteration is then a custom call, which runs on values beneath every transform. From A x = b,

    dx = A⁻¹ (db - dA x),        b̄ = A⁻ᴴ x̄,        θ̄ = -(∂(A x)/∂θ)ᴴ b̄.

Both are linear solves again, which gives every order. Aᴴ is the reverse pass through A.

Everything here takes flat vectors, and operators `(x, session) -> y` on them.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, TypeAlias

from tenferro_typed.custom_calls import BatchedCall, CustomCall
from tenferro_typed.errors import UnsupportedError
from tenferro_typed.kernel_session import KernelSession
from tenferro_typed.ops.movement import stack
from tenferro_typed.primitive import Params
from tenferro_typed.program import Recorder
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor
from tenferro_typed.wrapping import WrappingSession

from .._arnoldi.restarting import Product, Solved
from .._arnoldi.vectors import Operator
from .._tracing.closures import closure_converted
from .._tracing.rules import Batch
from ..ad._custom_call import DifferentiableCall, _Batched, filled
from ..ad._registering import total, zeros
from ..ad._rule import RESULT, Active, Tangents
from ..ad._transforms import FlatFunction, TapedCall, flat_jvp


def is_transform(s: BackendSession) -> bool:
    """Whether a session may do more with its tensors than compute them."""
    while isinstance(s, WrappingSession):
        s = s.inner
    return not isinstance(s, KernelSession)


class Closed(NamedTuple):
    """The operator `x -> function(session, x, *parameters)[0]`, which reads no other tensor."""

    function: FlatFunction
    parameters: Sequence[Tensor]

    def __call__(self, x: Tensor, s: BackendSession) -> Tensor:
        return self.function(s, x, *self.parameters)[0]

    def constant(self, s: BackendSession) -> Closed:
        """The same operator, with no derivative by its parameters."""
        return self._replace(parameters=[p.stop_gradient(s) for p in self.parameters])

    def product(self, s: BackendSession) -> Product:
        """x -> A x."""
        return lambda x: self(x, s)

    def adjoint_product(self, like: Tensor, s: BackendSession) -> Product:
        """y -> Aᴴ y, for an A that takes vectors such as `like`. One recording serves every y."""
        origin = zeros(like.spec, s)
        active = [True, *[False] * len(self.parameters)]
        recorded = TapedCall(self.function, (origin, *self.parameters), active, s)
        return lambda y: filled(recorded.vjp([y], s, retain=True)[:1], [origin], s)[0]

    def adjoint(self, like: Tensor) -> Closed:
        """Aᴴ, with the same parameters. Each product also costs one of A."""
        function, spec = self.function, like.spec

        def transposed(s: BackendSession, y: Tensor, *parameters: Tensor) -> list[Tensor]:
            return [Closed(function, parameters).adjoint_product(zeros(spec, s), s)(y)]

        return Closed(transposed, self.parameters)

    def jvp(self, x: Tensor, tangents: Tangents, s: BackendSession) -> Tensor | None:
        """dA x, given the tangents of the parameters."""
        if all(tangent is None for tangent in tangents):
            return None
        return flat_jvp(self.function, (x, *self.parameters), (None, *tangents), s)[1][0]

    def vjp(self, x: Tensor, y: Tensor, active: Active, s: BackendSession) -> Tangents:
        """The gradient of Re<y, A x> by the active parameters."""
        if not any(active):
            return [None] * len(active)
        return TapedCall(self.function, (x, *self.parameters), (False, *active), s).vjp([y], s)[1:]


def closed(op: str, operator: Operator | Closed, x: Tensor, s: BackendSession) -> Closed:
    """An operator with what it closes over as parameters. A transform applies it once, to x."""
    if isinstance(operator, Closed):
        return operator
    if not is_transform(s):
        return Closed(lambda s, x: [operator(x, s)], ())
    routine, parameters = closure_converted(op, operator, x, s)
    return Closed(routine.run, parameters)


class Iteration(DifferentiableCall):
    """A custom call whose `run` branches on values. `vmap` runs it for one example at a time."""

    def __call__(self, s: BackendSession, *operands: Tensor) -> Sequence[Tensor]:
        return s.apply_custom_call(self, *operands)

    def run(self, s: BackendSession, /, *operands: Tensor) -> Sequence[Tensor]:
        _check_values(self.name, s)
        return self.iterate(s, *operands)

    @abstractmethod
    def iterate(self, s: BackendSession, /, *operands: Tensor) -> Sequence[Tensor]:
        """The results, on a session that has values."""

    def _batched(self, batch: Batch) -> BatchedCall:
        return _OneByOne(self, batch), None


class OperatorFunction(Iteration):
    """f(A) x. Its first operand is x, in which it is linear."""

    def linear_results(self, operands: Sequence[Tensor], active: Active) -> list[TensorSpec] | None:
        return None if any(active[1:]) else [operands[0].spec]


def _check_values(op: str, s: BackendSession) -> None:
    while isinstance(s, WrappingSession):
        s = s.inner
    if isinstance(s, Recorder):
        raise UnsupportedError(
            f"{op}: its steps depend on values, which compile, make_program and the bodies of "
            "scan, while_loop and cond do not have; call it outside, and compile the operator"
        )


class _OneByOne(_Batched):
    def __init__(self, one: CustomCall, batch: Batch) -> None:
        super().__init__(one, batch)
        if not batch.size:
            raise UnsupportedError(f"{one}: vmap needs at least one example")

    def run(self, s: BackendSession, *operands: Tensor) -> Sequence[Tensor]:
        size, mapped = self._batch
        columns = [
            x.unstack(-1, s) if has_axis else [x] * size
            for x, has_axis in zip(operands, mapped, strict=True)
        ]
        examples = [self._run_one(s, *example) for example in zip(*columns, strict=True)]
        return [stack(results, -1, s) for results in zip(*examples, strict=True)]

    def _batched(self, batch: Batch) -> BatchedCall:
        return _OneByOne(self, batch), None


Solver: TypeAlias = Callable[
    [Product, Tensor, Tensor | None, Product | None, BackendSession], Solved
]
"""`solver(product, b, start, preconditioner, session)`, on values."""


class _System(NamedTuple):
    """How to solve with an operator or its adjoint, whatever the parameters are."""

    op: str
    solver: Solver
    operator: FlatFunction
    parameter_count: int
    """How many of the parameters are the operator's. The others are the preconditioner's."""
    preconditioner: FlatFunction | None
    hermitian: bool
    transposed: bool = False


class _LinearSolve(OperatorFunction):
    """Its operands are b, the parameters, and last the start if there is one."""

    def __init__(self, system: _System, *, has_start: bool = False) -> None:
        super().__init__(system.op)
        self._system, self._stop = system, -1 if has_start else None
        self.residual, self.steps = 0.0, 0

    def iterate(self, s: BackendSession, /, *operands: Tensor) -> Sequence[Tensor]:
        system, b, parameters = self._system, operands[0], operands[1 : self._stop]

        def product(function: FlatFunction, own: Sequence[Tensor]) -> Product:
            if system.transposed and not system.hermitian:
                return Closed(function, own).adjoint_product(b, s)
            return Closed(function, own).product(s)

        x, residual, steps = system.solver(
            product(system.operator, parameters[: system.parameter_count]),
            b,
            operands[-1] if self._stop else None,
            system.preconditioner
            and product(system.preconditioner, parameters[system.parameter_count :]),
            s,
        )
        self.residual, self.steps = max(self.residual, residual), max(self.steps, steps)
        return [x]

    def reads(self, active: Active) -> Collection[int]:
        parameters = range(len(active))[1 : self._stop]
        return {*parameters, *[RESULT] * any(active[1:])}

    def jvp(
        self,
        s: BackendSession,
        operands: Sequence[Tensor],
        result: Any,
        tangents: Tangents,
        params: Params,
    ) -> Tangents:
        system, own = self._system, slice(1, 1 + self._system.parameter_count)
        operator = Closed(system.operator, operands[own])
        operator = operator.adjoint(result[0]) if system.transposed else operator
        change = operator.jvp(result[0], tangents[own], s)
        source = total([tangents[0], None if change is None else change.neg(s)], s)
        if source is None:
            return [None]
        return _LinearSolve(system)(s, source, *operands[1 : self._stop])

    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        system, own = self._system, slice(1, 1 + self._system.parameter_count)
        transposed = _LinearSolve(system._replace(transposed=not system.transposed))
        (y,) = transposed(s, cotangent[0], *operands[1 : self._stop])
        # Re<y, Aᴴ x> is Re<x, A y>.
        right, left = (y, result[0]) if system.transposed else (result[0], y)
        found: list[Tensor | None] = [y]
        if any(active[own]):
            found += Closed(system.operator, operands[own]).vjp(right, left.neg(s), active[own], s)
        return [*found, *[None] * (len(operands) - len(found))]


def linear_solve(
    op: str,
    solver: Solver,
    operator: Operator | Closed,
    b: Tensor,
    s: BackendSession,
    *,
    hermitian: bool = False,
    start: Tensor | None = None,
    preconditioner: Operator | None = None,
) -> Solved:
    """The x with `operator(x) = b`, with derivatives of every order by b and by the operator.

    `solver` also solves for the derivatives, with the adjoint unless `hermitian` is set. Under
    `vmap`, the residual and the steps are those of the worst example.
    """
    function, parameters = closed(op, operator, b, s)
    inverse = None
    constants: Sequence[Tensor] = ()
    if preconditioner is not None:
        inverse, constants = closed(op, preconditioner, b, s).constant(s)
    system = _System(op, solver, function, len(parameters), inverse, hermitian)
    call = _LinearSolve(system, has_start=start is not None)
    starts = [] if start is None else [start.stop_gradient(s)]
    (x,) = call(s, b, *parameters, *constants, *starts)
    return Solved(x, call.residual, call.steps)
