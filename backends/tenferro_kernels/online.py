"""Softmax, variances and norms from one trip along a row.

Their decompositions take a trip to find the row's scale, and more to add. These folds carry a scale
that grows as they go, and rescale their sums when it does. Shares of a row can be merged.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

from tenferro_typed.dtypes import DType
from tenferro_typed.primitive import Primitive
from tenferro_typed.primitives import normalization, reductions

from .expr import Expr, constant, fold_results, row_length, select
from .functions.complex_arithmetic import binade, scaled
from .functions.exponential import exp
from .functions.floats import format_of
from .functions.logarithm import log
from .nests import add_exactly, corrected
from .values import Value, signed_like

# Each rescaling rounds. If it also shrinks the sum by this much, a ramp cannot pile the errors up.
_MARGIN = 0.5


class OnlineFold(ABC):
    """A fold whose state is several numbers. The order in which shares are merged affects bits."""

    def __init__(self, node: Expr) -> None:
        self.node = node
        self._zero = constant(0, node.dtype)

    @abstractmethod
    def start(self) -> Value:
        """The state before any element."""

    @abstractmethod
    def step(self, state: Value) -> Value:
        """The state with the current element in it."""

    @abstractmethod
    def merged(self, x: Value, y: Value) -> Value:
        """Two states as one. `x` holds at least about as many elements as `y`, or none."""

    @abstractmethod
    def result(self, state: Value) -> Value:
        """The value of the node, and then its further results."""


class _Exponentials(OnlineFold):
    """A shift, and the sum of exp(x - shift). The shift is an element, at or near the greatest."""

    def start(self) -> Value:
        return constant(-math.inf, self.node.dtype), self._zero, self._zero

    def step(self, state: Value) -> Value:
        return self.merged(state, (self.node.args[0], self._zero.like(1)))

    def merged(self, x: Value, y: Value) -> Value:
        gap = select(y[0].eq(x[0]), 0, y[0] - x[0])
        rises = gap > _MARGIN
        factor = exp(select(rises, -gap, gap))
        total, error = (part * select(rises, factor, 1) for part in x[1:])
        term, *more = (part * select(rises, 1, factor) for part in y[1:])
        return select(rises, y[0], x[0]), *add_exactly(total, sum(more, error), term)

    def result(self, state: Value) -> Value:
        return state[0], corrected(*state[1:])


def _power(k: Expr, like: Expr) -> Expr:
    """2^k for k <= 0, and 0 below the normal range."""
    return scaled((like.like(1),), k.at_least(-format_of(like).bias))[0]


class _Squares(OnlineFold):
    """The sum of the squares of x 2^-k, and k, the greatest of the node's last argument."""

    def start(self) -> Value:
        return self.node.args[-1].like(1 - format_of(self._zero).bias), self._zero, self._zero

    def _rescaled(self, state: Value, k: Expr) -> Value:
        """A state's sum and its error, at an exponent that is no less than its own."""
        ratio = _power(state[0] - k, self._zero)
        return tuple(part * ratio * ratio for part in state[1:3])

    def step(self, state: Value) -> Value:
        *parts, exponent = self.node.args
        k = state[0].at_least(exponent)
        first, *rest = (part * part for part in scaled(tuple(parts), -k))
        total, error = self._rescaled(state, k)
        return k, *add_exactly(total, error, sum(rest, first))

    def merged(self, x: Value, y: Value) -> Value:
        k = x[0].at_least(y[0])
        left, right = self._rescaled(x, k), self._rescaled(y, k)
        return k, *add_exactly(left[0], left[1] + right[1], right[0])

    def result(self, state: Value) -> Value:
        return corrected(*state[1:3]), state[0], *state[4:]


class _Deviations(_Squares):
    """`_Squares` of the deviations from the mean, and that mean, by Welford's and Chan's updates.

    The state ends with the count and the mean, which is held in two words so that it loses nothing
    when it dwarfs the spread.
    """

    def start(self) -> Value:
        return *super().start(), self._zero, self._zero, self._zero

    def _mean(self, state: Value, k: Expr) -> Value:
        return tuple(word * _power(state[0] - k, self._zero) for word in state[4:])

    def step(self, state: Value) -> Value:
        x, exponent = self.node.args
        k, count = state[0].at_least(exponent), state[3] + 1
        (total, error), (high, low) = self._rescaled(state, k), self._mean(state, k)
        gap = (scaled((x,), -k)[0] - high) - low
        move = gap / count
        squares = add_exactly(total, error, gap * (gap - move))
        return k, *squares, count, *add_exactly(high, self._zero, low + move)

    def merged(self, x: Value, y: Value) -> Value:
        k, total, error = super().merged(x, y)
        (high, low), other, count = self._mean(x, k), self._mean(y, k), x[3] + y[3]
        gap = (other[0] - high) + (other[1] - low)
        move = gap * (y[3] / count.at_least(1))
        moved = add_exactly(high, self._zero, low + move)
        mean = [select(x[3].eq(0), *words) for words in zip(other, moved, strict=True)]
        return k, *add_exactly(total, error, gap * move * x[3]), count, *mean


def _folded(fold: type[OnlineFold], *args: Expr, further: tuple[DType, ...]) -> Value:
    return fold_results(Expr("reduced", args[0].dtype, *args, value=fold), further)


def _exponentials(x: Expr) -> Value:
    """x less a shift, and the sum of its exponentials, which is NaN if the row holds +inf."""
    shift, total = _folded(_Exponentials, x, further=(x.dtype,))
    # A row of -inf alone is shifted by 0, which leaves zeros and not NaN.
    return x - select(shift.eq(-math.inf), 0, shift), select(shift.eq(math.inf), math.nan, total)


def _softmax(x: Expr) -> Expr:
    shifted, total = _exponentials(x)
    return exp(shifted) * (1 / total)


def _log_softmax(x: Expr) -> Expr:
    shifted, total = _exponentials(x)
    return shifted - log(total)


def _logsumexp(x: Expr) -> Expr:
    shift, total = _folded(_Exponentials, x, further=(x.dtype,))
    return shift + log(total)


def _norm(*parts: Expr) -> Expr:
    exponent = binade((parts[0], parts[-1]))
    total, k = _folded(_Squares, *parts, exponent, further=(exponent.dtype,))
    return scaled((total.sqrt(),), k)[0]


FORMS: dict[Primitive, Callable[..., Expr]] = {
    normalization.softmax: _softmax,
    normalization.log_softmax: _log_softmax,
    reductions.logsumexp: _logsumexp,
    reductions.norm: _norm,
}
"""Each takes the parts of its one operand's element, in float32 or float64."""


def scaled_moment(x: Expr, eps: Expr | None, centers: bool) -> Value:
    """The results of the primitive of that name."""
    root = x if eps is None else eps.sqrt()
    further = (signed_like(x.dtype), *(x.dtype,) * (2 * centers))
    fold = _Deviations if centers else _Squares
    total, k, *mean = _folded(fold, x, binade((x, root)), further=further)
    (deviation,), moment = scaled((x,), -k), total / row_length().convert(x.dtype)
    for word in mean:
        deviation -= word
    if centers and eps is not None:
        # A constant row has eps alone for its moment, which shrinking could lose.
        k = select(total.eq(0), binade((root, root)), k)
    (scale,) = scaled((x.like(1),), -k)
    return deviation, moment if eps is None else moment + eps * scale * scale, scale
