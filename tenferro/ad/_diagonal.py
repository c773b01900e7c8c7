"""Rules of elementwise primitives, whose Jacobian is diagonal and so is its own transpose."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from math import prod
from typing import Any, NamedTuple

from tenferro_typed.dtypes import HALVES, complex64, complex128
from tenferro_typed.ops.dispatch import stretched
from tenferro_typed.primitive import Params, Primitive
from tenferro_typed.primitives.composing import widened
from tenferro_typed.primitives.math import absorbing_mul
from tenferro_typed.primitives.reductions import reduce_sum
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape
from tenferro_typed.tensor import Tensor, TypedTensor

from ._registering import total
from ._rule import RESULT, RULES, Active, Rule, Tangents, positions

_COMPLEX = (complex64, complex128)
# Below this many elements a backend runs a composite step by step, with more overhead than ours.
_FUSED_SIZE = 1 << 10


class Term(NamedTuple):
    """One operand's part of a JVP: `apply(s, tangent, *values)`, for the values at `reads`."""

    reads: tuple[int, ...]
    apply: Callable[..., Tensor]


def absorbing_product(tangent: Tensor, derivative: Tensor, s: BackendSession) -> Tensor:
    """The product in which a zero stays zero, even beside inf or NaN."""
    return s._binary(absorbing_mul, tangent, derivative)


def fused_term(name: str, reads: tuple[int, ...], apply: Callable[..., Tensor]) -> Term:
    """A term of several steps, which becomes one composite where a backend would gain by that."""
    primitive = Primitive(
        name, lambda tangent, *values: tangent, decomposition=widened(apply), elementwise=True
    )

    def whole(s: BackendSession, tangent: Tensor, *values: Tensor) -> Tensor:
        shape, dtype = tangent._spec
        if dtype not in HALVES and (prod(shape) < _FUSED_SIZE or dtype in _COMPLEX):
            return apply(s, tangent, *values)
        return s._broadcasting(primitive, tangent, *values)

    def of_one(s: BackendSession, tangent: Tensor, value: Tensor) -> Tensor:
        """`whole` for the commonest case. Python calls quicker with no starred arguments."""
        shape, dtype = tangent._spec
        if dtype not in HALVES and (prod(shape) < _FUSED_SIZE or dtype in _COMPLEX):
            return apply(s, tangent, value)
        return s._binary(primitive, tangent, value)

    chosen: Callable[..., Tensor] = of_one if len(reads) == 1 else whole
    RULES[primitive] = Diagonal(Term(tuple(range(1, len(reads) + 1)), chosen), *[None] * len(reads))
    return Term(reads, chosen)


def derivative_term(name: str, reads: tuple[int, ...], derivative: Callable[..., Tensor]) -> Term:
    """The term that multiplies a tangent by `derivative(s, *values)`."""
    return fused_term(
        f"{name}_derivative",
        reads,
        (lambda s, tangent, x: s._binary(absorbing_mul, tangent, derivative(s, x)))
        if len(reads) == 1
        else lambda s, tangent, *values: s._binary(absorbing_mul, tangent, derivative(s, *values)),
    )


def summed_to(x: Tensor, shape: Shape, s: BackendSession) -> Tensor:
    """The transpose of NumPy's broadcasting."""
    whole = x._spec[0]
    added = len(whole) - len(shape)
    axes = [at for at, extent in enumerate(whole) if at < added or shape[at - added] != extent]
    summed = s._unary(reduce_sum, x, (("axes", tuple(axes)),))
    return summed if summed.shape == shape else summed.reshape(shape, s)


class Diagonal(Rule):
    """A JVP that is a sum of terms, one for each operand that has a derivative.

    For complex operands the function must be holomorphic and real on the real axis. The conjugate
    of its derivative is then its derivative at the conjugates.
    """

    broadcasts = True

    def __init__(self, *terms: Term | None) -> None:
        self._terms: Sequence[Any] = terms
        first = terms[0] if len(terms) == 1 else None
        self._sole = (first.apply, *first.reads) if first and len(first.reads) == 1 else None

    def covers(self, active: Active) -> bool:
        terms = self._terms
        return len(active) == len(terms) and all(terms[at] for at in positions(active))

    def is_linear(self, active: Active) -> bool:
        return {RESULT, *positions(active)}.isdisjoint(self.reads(active))

    def reads(self, active: Active) -> Collection[int]:
        return {at for position in positions(active) for at in self._terms[position].reads}

    def jvp(
        self,
        s: BackendSession,
        operands: Sequence[Tensor],
        result: Any,
        tangents: Tangents,
        params: Params,
    ) -> Tensor:
        values = (*operands, result)
        terms = [
            term.apply(s, tangent, *[values[at] for at in term.reads])
            for term, tangent in zip(self._terms, tangents, strict=True)
            if tangent is not None
        ]
        tangent = total(terms, s)
        assert tangent is not None
        return stretched(tangent, result.shape, s)

    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        shape, dtype = cotangent._spec
        # A real function of one operand needs no conjugate and no sum, and is the commonest op.
        if self._sole is not None and dtype not in _COMPLEX:
            apply, position = self._sole
            return (apply(s, cotangent, result if position else operands[0]),)
        values = (*operands, result)
        input_cotangents: list[Tensor | None] = []
        for position, flag in enumerate(active):
            if not flag:
                input_cotangents.append(None)
                continue
            reads, apply = self._terms[position]
            if not reads:
                input_cotangent = apply(s, cotangent)
            elif dtype in _COMPLEX:
                input_cotangent = apply(s, cotangent, *[_conjugate(values[at], s) for at in reads])
            elif len(reads) == 1:
                input_cotangent = apply(s, cotangent, values[reads[0]])
            else:
                input_cotangent = apply(s, cotangent, *[values[at] for at in reads])
            x = values[position]
            own = (x._spec if type(x) is TypedTensor else x)[0]
            input_cotangents.append(
                input_cotangent if own == shape else summed_to(input_cotangent, own, s)
            )
        return input_cotangents


def _conjugate(x: Tensor, s: BackendSession) -> Tensor:
    return x.conj(s) if x._spec[1] in _COMPLEX else x


def diagonal(primitive: Primitive, *terms: Term | None) -> None:
    """Register the terms of an elementwise primitive, in the order of its operands."""
    RULES[primitive] = Diagonal(*terms)


def of_operand(
    primitive: Primitive, derivative: Callable[[BackendSession, Tensor], Tensor]
) -> None:
    """Register a function of one operand whose derivative is `derivative(s, x)`."""
    diagonal(primitive, derivative_term(primitive.name, (0,), derivative))


def of_result(primitive: Primitive, derivative: Callable[[BackendSession, Tensor], Tensor]) -> None:
    """Register a function of one operand whose derivative is `derivative(s, y)` at its result y."""
    diagonal(primitive, derivative_term(primitive.name, (RESULT,), derivative))


SAME = Term((), lambda s, tangent: tangent)
NEGATED = Term((), lambda s, tangent: tangent.neg(s))


def scaled_by(position: int) -> Term:
    """The term that multiplies a tangent by an operand, or by the result."""
    return Term(
        (position,), lambda s, tangent, derivative: s._binary(absorbing_mul, tangent, derivative)
    )
