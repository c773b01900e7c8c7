"""`expm_multiply`, y = exp(tA) x, and its derivatives.

By x and t, dy = exp(tA) dx + dt A y. By the operator's parameters θ,

    dy = t ∫₀¹ exp((1 - τ) t A) dA exp(τ t A) x dτ,

which is the upper half of exp(t [[A, dA], [0, A]]) (0, x): an exponential again. Its transpose is

    θ̄ = ∫₀¹ (∂(A x(τ))/∂θ)ᴴ t* λ(τ) dτ,    x(τ) = exp(τ t A) x,    λ(τ) = exp((1 - τ) t* Aᴴ) ȳ.

Over a span that one Krylov space covers for each, x = V exp(τ H) e₁ and λ = W exp(-τ G) w. So
∫ λ xᴴ dτ is W X Vᴴ, where X is a block of one small exponential (Van Loan, 1978). Each singular
pair of X costs one reverse pass through A.

λ runs back in time, which x cannot, since it may have decayed. It is computed again from
checkpoints that halve the way, so n steps keep log n vectors.
"""

from __future__ import annotations

import cmath
import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tenferro_typed.dtypes import Complex, DType, Inexact
from tenferro_typed.errors import DTypeMismatchError, InvalidArgumentError, ShapeMismatchError
from tenferro_typed.ops.movement import concatenate
from tenferro_typed.primitive import Params
from tenferro_typed.primitives.matrices import as_dtype, conjugate
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import as_flag
from tenferro_typed.tensor import Tensor
from tenferro_typed.tensor_base import TensorBase
from tenferro_typed.values import Array

from .. import random
from .._arnoldi.small import serially
from .._arnoldi.vectors import Limits, flattened, limits
from .._tracing import trees
from .._tracing.layers import Layer, keeps_history
from ..ad._custom_call import filled
from ..ad._registering import total, zeros
from ..ad._rule import RESULT, Active, Tangents
from ..ad._transforms import FlatFunction, TapedCall, flat_jvp
from ._implicit import Closed, Iteration, OperatorFunction, closed
from ._time_stepping import Stepper, small_expm

_V = TypeVar("_V")
_OP = "expm_multiply"


class _Flow(NamedTuple):
    """How to evolve by an operator, whatever its parameters are."""

    operator: FlatFunction
    limits: Limits
    hermitian: bool

    def stepper(
        self, x: Tensor, t: Tensor, parameters: Sequence[Tensor], s: BackendSession, adjoint: bool
    ) -> Stepper:
        """One for t A, or for its adjoint, on vectors such as x."""
        if not cmath.isfinite(time := s.item(t)):
            raise InvalidArgumentError(f"{_OP}: t must be finite, got {time}")
        operator = Closed(self.operator, parameters)
        derived = adjoint and not self.hermitian
        product = operator.adjoint_product(x, s) if derived else operator.product(s)
        time = time.conjugate() if adjoint else time
        return Stepper(_OP, product, time, self.limits, s, hermitian=self.hermitian)


class _Exponential(OperatorFunction):
    """exp(tA) x, or with `adjoint` exp(t* Aᴴ) x. Its operands are x, t and the parameters."""

    def __init__(self, flow: _Flow, *, adjoint: bool = False) -> None:
        super().__init__(_OP)
        self._flow, self._adjoint = flow, adjoint

    def iterate(self, s: BackendSession, /, *operands: Tensor) -> Sequence[Tensor]:
        x, t, *parameters = operands
        return [self._flow.stepper(x, t, parameters, s, self._adjoint).evolved(x, 1.0)]

    def reads(self, active: Active) -> Collection[int]:
        return {*range(0 if any(active[2:]) else 1, len(active)), *[RESULT] * bool(active[1])}

    def _generator(self, parameters: Sequence[Tensor], like: Tensor) -> Closed:
        operator = Closed(self._flow.operator, parameters)
        return operator.adjoint(like) if self._adjoint else operator

    def jvp(
        self,
        s: BackendSession,
        operands: Sequence[Tensor],
        result: Any,
        tangents: Tangents,
        params: Params,
    ) -> Tangents:
        (x, t, *parameters), (dx, dt, *changes) = operands, tangents
        generator = self._generator(parameters, x)
        terms: list[Tensor] = []
        if dx is not None:
            terms += self(s, dx, t, *parameters)
        if dt is not None:
            terms.append(generator(result[0], s).mul(conjugate(dt, s) if self._adjoint else dt, s))
        if any(change is not None for change in changes):
            time = conjugate(t, s) if self._adjoint else t
            terms.append(_frechet(generator, changes, x, time, self._flow.limits, s))
        return [total(terms, s)]

    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        (x, t, *parameters), (dy,) = operands, cotangent
        found: list[Tensor | None] = [None] * len(operands)
        if active[0]:
            (found[0],) = _Exponential(self._flow, adjoint=not self._adjoint)(s, dy, t, *parameters)
        if active[1]:
            velocity = self._generator(parameters, dy)(result[0], s)
            found[1] = dy.vdot(velocity, s) if self._adjoint else velocity.vdot(dy, s)
        if any(active[2:]):
            # Re<ȳ, Eᴴ x> is Re<x, E ȳ>.
            right, left = (dy, x) if self._adjoint else (x, dy)
            gradient = _Gradient(self._flow, [bool(flag) for flag in active[2:]])
            found[2:] = gradient.spread(gradient(s, left, right, t, *parameters))
        return found


def _frechet(
    operator: Closed, changes: Tangents, x: Tensor, t: Tensor, limits: Limits, s: BackendSession
) -> Tensor:
    """The derivative of exp(tA) x along changes of the parameters."""
    function, count, size = operator.function, len(operator.parameters), x.size
    given = [change for change in changes if change is not None]
    has_change = [change is not None for change in changes]

    def block(s: BackendSession, pair: Tensor, scale: Tensor, *tensors: Tensor) -> list[Tensor]:
        upper, lower = pair.slice((0,), (size,), s), pair.slice((size,), (2 * size,), s)
        parameters, tangents = tensors[:count], _spread(tensors[count:], has_change)
        (image,), change = flat_jvp(function, (lower, *parameters), (None, *tangents), s)
        coupled = filled(change, [image], s)[0].div(scale, s)
        return [concatenate((function(s, upper, *parameters)[0].add(coupled, s), image), 0, s)]

    def gain(probe: Tensor) -> Tensor:
        unit = probe.div(_nonzero(probe.norm(None, s), x.dtype, s), s)
        return filled([operator.jvp(unit, changes, s)], [x], s)[0].norm(None, s)

    # One tolerance serves both halves only if they are of a size, so t dA is scaled to about 1.
    noise = random.normal(random.key(0), x.shape, x.dtype, s)
    scale = _nonzero(gain(x).maximum(gain(noise), s).mul(t.abs(s), s), x.dtype, s)
    pair = concatenate((zeros(x.spec, s), x), 0, s)
    call = _Exponential(_Flow(block, limits, hermitian=False))
    (pair,) = call(s, pair, t, scale, *operator.parameters, *given)
    return pair.slice((0,), (size,), s).mul(scale, s)


def _nonzero(size: Tensor, dtype: DType, s: BackendSession) -> Tensor:
    size = size.stop_gradient(s)
    return as_dtype(size.gt(0, s).where_select(size, 1, s), dtype, s)


def _spread(tensors: Tangents, flags: Sequence[bool]) -> list[Tensor | None]:
    remaining = iter(tensors)
    return [next(remaining) if flag else None for flag in flags]


class _Gradient(Iteration):
    """That of Re<ȳ, exp(tA) x> by the wanted parameters. Its operands are ȳ, x, t and them all.

    Its own derivatives exchange the order of two, and so are reverse mode over forward mode.
    """

    def __init__(self, flow: _Flow, wanted: Sequence[bool]) -> None:
        super().__init__(_OP)
        self._flow, self._wanted = flow, wanted
        self.spread = functools.partial(_spread, flags=wanted)

    def iterate(self, s: BackendSession, /, *operands: Tensor) -> Sequence[Tensor]:
        dy, x, t, *parameters = operands
        operator = Closed(self._flow.operator, parameters)
        forward, back = (self._flow.stepper(x, t, parameters, s, flag) for flag in (False, True))
        sums: Tangents = [None] * len(parameters)
        for right, left in _outer_products(forward, back, x, dy, self._flow.limits.tol):
            terms = operator.vjp(right, left, self._wanted, s)
            sums = [total(pair, s) for pair in zip(sums, terms, strict=True)]
        return self._selected(filled(sums, parameters, s))

    def _selected(self, entries: Sequence[Any]) -> list[Any]:
        return [entry for entry, flag in zip(entries, self._wanted, strict=True) if flag]

    def _along(
        self, tangents: Tangents, point: Sequence[Tensor], active: Active, s: BackendSession
    ) -> TapedCall:
        """The derivative of exp(tA) x along `tangents`, on a tape."""

        def derivative(s: BackendSession, *point: Tensor) -> list[Tensor]:
            results, changes = flat_jvp(_Exponential(self._flow), point, tangents, s)
            return filled(changes, results, s)

        return TapedCall(derivative, point, active, s)

    def jvp(
        self,
        s: BackendSession,
        operands: Sequence[Tensor],
        result: Any,
        tangents: Tangents,
        params: Params,
    ) -> Tangents:
        dy, *point = operands
        terms: list[Tangents] = [] if tangents[0] is None else [self(s, tangents[0], *point)]
        if any(tangent is not None for tangent in tangents[1:]):
            recorded = self._along(tangents[1:], point, (False, False, *self._wanted), s)
            terms.append(self._selected(recorded.vjp([dy], s)[2:]))
        return [total(column, s) for column in zip(*terms, strict=True)]

    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        dy, *point = operands
        recorded = self._along((None, None, *self.spread(cotangent)), point, active[1:], s)
        return [recorded.results[0], *recorded.vjp([dy], s)]


def _outer_products(
    forward: Stepper, back: Stepper, x: Tensor, dy: Tensor, tol: float
) -> Iterator[tuple[Tensor, Tensor]]:
    """Pairs (u, w) with Σ w uᴴ = ∫₀¹ t* λ(τ) x(τ)ᴴ dτ."""
    checkpoints, end = [(0.0, x)], 1.0
    while end > 0:
        dy, span = back.step(dy, end)
        if back.length == 0:
            return
        end -= span
        x = _recomputed(forward, checkpoints, end, span)
        while span > 0:
            x, taken = forward.step(x, span)
            span -= taken
            if forward.length == 0:
                break
            left, values, right = np.linalg.svd(serially(_integral, forward, back, taken, span))
            for k in np.flatnonzero(values > 0.1 * tol * values[0]):
                yield (
                    forward.basis.combined(right[k].conj() * forward.length),
                    back.basis.combined(left[:, k] * (values[k] * back.t * back.length)),
                )


def _recomputed(
    forward: Stepper, checkpoints: list[tuple[float, Tensor]], time: float, span: float
) -> Tensor:
    """x(time), with checkpoints left for the earlier times that follow, about `span` apart."""
    while checkpoints[-1][0] > time:
        checkpoints.pop()
    reached, x = checkpoints[-1]
    forward.steps = 0
    while (half := (time - reached) / 2) > span:
        reached, x = reached + half, forward.evolved(x, half)
        checkpoints.append((reached, x))
    x = forward.evolved(x, time - reached)
    forward.steps = 0
    return x


def _integral(forward: Stepper, back: Stepper, span: float, after: float) -> Array:
    """X for unit vectors, over a span that ends `after` before the start of λ's step."""
    h, g = forward.basis.projection * forward.t, back.basis.projection * back.t
    count = len(g)
    block = np.zeros((count + len(h),) * 2, h.dtype)
    block[:count, :count], block[count:, count:] = g, h.conj().T
    block[:count, count] = small_expm(g * after)[:, 0]
    return small_expm(block * span)[:count, count:]


def _time(t: object, dtype: DType, s: BackendSession) -> Tensor:
    is_complex = issubclass(dtype, Complex)
    if isinstance(t, TensorBase | Layer):
        (time,) = trees.flatten(_OP, t)[0]
        if time.shape:
            raise ShapeMismatchError(f"{_OP}: t must have rank 0, got shape {time.shape}")
        if time.dtype is not dtype:
            raise DTypeMismatchError(f"{_OP}: t is {time.dtype}, but x is {dtype}; `cast` one")
        return time
    if isinstance(t, complex | np.complexfloating) and not is_complex:
        raise DTypeMismatchError(f"{_OP}: t is complex, but x is {dtype}; `cast` x to complex")
    return s._scalar(_OP, t, dtype)


@keeps_history
def expm_multiply(
    operator: Callable[[_V, BackendSession], _V],
    x: _V,
    t: complex | TensorBase[Inexact] | Layer[Inexact],
    session: BackendSession,
    *,
    hermitian: bool = False,
    tol: float | None = None,
    max_steps: int = 100_000,
    must_converge: bool = True,
) -> _V:
    """exp(t A) x, where A is the linear `operator(x, session)`, in adaptive Krylov steps.

    `t` is a number, or a rank-0 tensor of x's dtype. `hermitian` says that A is, whatever t is,
    and makes the steps cheaper. The estimated error is at most `tol` (by default the dtype's
    epsilon to the power 2/3) times the length of the result. After `max_steps` products it raises
    a `NumericalError`, or without `must_converge` covers the time that is left in one step.

    The result has derivatives of every order, by x, t and whatever the operator closes over.
    """
    s = session
    flat, space = flattened(_OP, "x", x, s)
    time, stopping = (
        _time(t, space.dtype, s),
        limits(_OP, space.dtype, tol, max_steps, must_converge),
    )
    function, parameters = closed(_OP, space.operator(operator), flat, s)
    flow = _Flow(function, stopping, as_flag(_OP, "hermitian", hermitian))
    evolved: _V = space.unflatten(_Exponential(flow)(s, flat, time, *parameters)[0], s)
    return evolved
