"""exp(tA) x on values, in steps that each take one Krylov space (Saad, 1992; Sidje, 1998).

Time is counted in fractions of t. With A V = V H + η v eₘᴴ from a unit x, the curve
V exp(τ t H) e₁ misses the equation y' = t A y by the defect t η v eₘᴴ exp(τ t H) e₁. Its integral
estimates the error, and is the last entry of exp(τ t H₊) e₁, where H₊ is H above η eₘᴴ, made
square. A step is as long as keeps that below tol τ times the length of the result.

H is first shifted by one of its diagonal entries. That takes out a common growth or phase, which
the errors share, so A and A + c get the same steps.
"""

from __future__ import annotations

import math

import numpy as np

from tenferro_typed.errors import InvalidArgumentError, NumericalError
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor
from tenferro_typed.values import Array

from .._arnoldi.basis import Basis
from .._arnoldi.restarting import Product, length
from .._arnoldi.small import length_of, routine, serially
from .._arnoldi.vectors import Limits, Operator
from .._gaps import epsilon

_CAPACITY = 30
# An oscillating defect may cancel at the end of a step, but not at this part of it as well.
_INSIDE = (math.sqrt(5) - 1) / 2
# 1 / k! in columns of four. Twenty terms reach rounding for a norm of 1.
_TAYLOR = np.array([1 / math.factorial(k) for k in range(20)]).reshape(5, 4).T


def small_expm(matrix: Array) -> Array:
    """The exponential of a small host matrix, by squaring its Taylor polynomial.

    Call it through `serially`. SciPy's squares on NumPy's threads, which that does not limit.
    """
    size, norm = len(matrix), float(np.abs(matrix).sum(axis=0).max())
    if not math.isfinite(norm):
        return np.full_like(matrix, math.nan)
    gemm, squarings = routine("gemm", matrix.dtype.char), max(math.frexp(norm)[1], 0)
    powers = np.empty((size, size, 5), matrix.dtype, "F")
    powers[..., 0], powers[..., 1] = np.eye(size), matrix * 0.5**squarings
    for k in (2, 3, 4):
        powers[..., k] = gemm(1, powers[..., k - 1], powers[..., 1])
    parts = gemm(1, powers[..., :4].reshape(-1, 4, order="F"), _TAYLOR)
    parts = parts.reshape(size, size, -1, order="F")
    result: Array = parts[..., 4]
    for k in (3, 2, 1, 0):
        result = gemm(1, result, powers[..., 4], 1, parts[..., k])
    for _ in range(squarings):
        result = gemm(1, result, result)
    return result


class Stepper:
    """Moves vectors along y' = t A y. After a step, `basis` and `length` are those of its start."""

    basis: Basis
    length: float

    def __init__(
        self,
        op: str,
        product: Product,
        t: complex,
        limits: Limits,
        s: BackendSession,
        *,
        hermitian: bool,
    ) -> None:
        self._op, self.t, self._limits, self._s, self._hermitian = op, t, limits, s, hermitian
        self._operator: Operator = lambda x, s: product(x)
        self._next_span = math.inf
        self.steps = 0
        """The products that count toward `max_steps`."""

    def evolved(self, x: Tensor, span: float) -> Tensor:
        """exp(span t A) x."""
        while span > 0:
            x, taken = self.step(x, span)
            span -= taken
        return x

    def step(self, x: Tensor, span: float) -> tuple[Tensor, float]:
        """exp(τ t A) x for a τ of at most `span`, and τ."""
        self._renew(x)
        if self.length == 0:
            return x, span
        is_covered = self._extend(span)
        # Images too small to move x may be all rounding, which is not Hermitian.
        if self._hermitian and self.basis.scale * abs(self.t) * span > self._limits.tol:
            self.basis.check_hermitian("pass hermitian=False, or raise tol if that is noise")
        if not is_covered:
            span = serially(self._shortened, span)
        weights = serially(self._weights, span)
        if not length_of(weights) < float(np.finfo(x.dtype.numpy).max):
            raise NumericalError(
                f"{self._op}: the result overflows {x.dtype}; shift the operator by a multiple "
                "of the identity, or take shorter times and normalise between them"
            )
        return self.basis.combined(weights), span

    def _renew(self, x: Tensor) -> None:
        if hasattr(self, "basis"):
            self.length = self.basis.renew(x)
            return
        self.length, self._eps = length(x, self._s), epsilon(x.dtype)
        if not math.isfinite(self.length):
            raise InvalidArgumentError(f"{self._op}: x must be finite; its norm is {self.length}")
        if self.length:
            # The error hardly depends on how orthogonal V is, but the test of symmetry does.
            self.basis = Basis(
                self._op,
                self._operator,
                x,
                self._s,
                capacity=_CAPACITY,
                tol=self._limits.tol,
                loss=self._eps**0.5 / 16 if self._hermitian else 1e-3,
                hermitian=self._hermitian,
            )

    def _extend(self, span: float) -> bool:
        """Grow the basis until it covers `span`, or can grow no more. Gives whether it does."""
        basis, leading = self.basis, 1 / self._allowed(span)
        while True:
            basis.extend()
            self.steps += 1
            if basis.is_invariant or basis.is_full or self.steps >= self._limits.max_steps:
                return False
            # The excess changes about as its leading Taylor term, which tells when to compute it.
            leading *= abs(self.t) * span * float(basis.coupling[-1].real) / basis.count
            if span < self._next_span and (leading < 1 or basis.count % 8 == 0):
                if (excess := serially(self._excess, span)) <= 1:
                    return True
                leading = excess

    def _shortened(self, span: float) -> float:
        """Nearly the longest step, of at most `span`, that the basis covers."""
        limits, order = self._limits, max(self.basis.count - 1, 1)
        if self.steps >= limits.max_steps:
            if limits.must_converge and not (excess := self._excess(span)) <= 1:
                raise NumericalError(
                    f"{self._op}: after {self.steps} steps {span:.3g} of t is left, with a "
                    f"residual of {excess * self._allowed(span):.3g}; raise max_steps or tol"
                )
            return span
        span = span if self.basis.is_invariant else min(span, self._next_span)
        while not (excess := self._excess(span)) <= 1:
            span *= max(0.95 * excess ** (-1 / order), 0.1)
        self._next_span = span * min(0.98 * max(excess, 1e-30) ** (-1 / order), 4)
        return span

    def _shifted(self, span: float) -> tuple[Array, complex]:
        """exp(span t H₊ - shift) e₁, and the shift."""
        count = self.basis.count
        matrix = np.zeros((count + 1, count + 1), self.basis.hessenberg.dtype)
        matrix[:, :count] = self.basis.hessenberg * (span * self.t)
        diagonal = matrix.reshape(-1)[: -1 : count + 2]
        shift = diagonal[diagonal.real.argmax()]
        diagonal -= shift
        return small_expm(matrix)[:, 0], shift

    def _allowed(self, span: float) -> float:
        return max(self._limits.tol * span, self._eps)

    def _excess(self, span: float) -> float:
        """The error of a step over what it is allowed."""
        allowed, worst = self._allowed(span), 0.0
        for part in (span, _INSIDE * span):
            column = self._shifted(part)[0]
            if not 0 < (size := length_of(column[:-1])) < math.inf:
                return math.inf
            if self.basis.is_invariant:
                return 0.0
            if not (worst := max(worst, float(abs(column[-1])) / size / allowed)) <= 1:
                break
        return worst

    def _weights(self, span: float) -> Array:
        column, shift = self._shifted(span)
        # In halves, since the growth alone may overflow where its product with the length does not.
        half = np.exp(shift / 2)
        weights: Array = column[:-1] * (self.length * half * half)
        return weights
