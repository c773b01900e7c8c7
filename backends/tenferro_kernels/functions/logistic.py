"""The activations that are built on 1 + exp(x)."""

from __future__ import annotations

from ..expr import Expr, rarely, select
from .exponential import Exponent, Power, exp, exp_floor, exp_parts
from .floats import by_precision, format_of, polynomial, table
from .logarithm import log1p_series


def _one_plus(power: Power) -> Expr:
    return power.mantissa().fma(power.k.power(), 1)


def _times_far_tail(x: Expr, usual: Expr) -> Expr:
    """`usual`, or x exp(x) where exp(x) alone could be subnormal."""
    bounded = x.at_least(exp_floor(x))
    power = exp_parts(bounded)
    return rarely(x < -format_of(x).exp_limit, power.k.scale(power.mantissa_times(bounded)), usual)


def _denominator(x: Expr) -> Expr:
    return _one_plus(exp_parts(-x.at_most(format_of(x).exp_limit)))


def sigmoid(x: Expr) -> Expr:
    """1 / (1 + exp(-x))."""
    return rarely(x < -format_of(x).exp_limit, exp(x), 1 / _denominator(x))


def sech_squared(x: Expr) -> Expr:
    """4 e / (1 + e)^2, where e = exp(-2 |x|)."""
    decay = exp(abs(x) * -2)
    return decay * 4 / decay.fma(decay + 2, 1)


def silu(x: Expr) -> Expr:
    """x / (1 + exp(-x))."""
    return _times_far_tail(x, x / _denominator(x))


def _gelu_power(x: Expr, sign: int) -> Power:
    """exp(-sign sqrt(8 / pi) (x + 0.044715 x^3)), as 2^(x w) with w carried in two words."""
    linear, linear_low = (sign * word for word in table("gelu_linear", x))
    cubic, cubic_low = (sign * word for word in table("gelu_cubic", x))
    square = x * x
    w = square.fma(cubic, linear)
    lost = x.fma(x, -square).fma(cubic, square.fma(cubic, linear - w))
    w_low = lost + square.fma(cubic_low, linear_low)
    k = Exponent.nearest(x, w)
    r = x.fma(w_low, x.fma(w, -k.value()))
    return Power(k, r, polynomial(r, table("exp2", x)))


def gelu_tanh(x: Expr) -> Expr:
    """x / (1 + exp(-2u)), which is x (1 + tanh(u)) / 2 without its cancellation."""
    normal, zero = by_precision(x, 9.9, 21), by_precision(x, 11, 22)
    bounded = x.at_least(-zero)
    tail = _gelu_power(bounded, -1)
    usual = x / _one_plus(_gelu_power(x.at_most(normal), 1))
    return rarely(x < -normal, tail.k.scale(tail.mantissa_times(bounded)), usual)


def softplus(x: Expr) -> Expr:
    """max(x, 0) + log1p(exp(-|x|))."""
    limit = format_of(x).exp_limit
    power = exp_parts(-abs(x).at_most(limit))
    usual = x.at_least(0) + log1p_series(power.mantissa() * power.k.power(), "softplus")
    return rarely(x < -limit, exp(x), usual)


def mish(x: Expr) -> Expr:
    """x tanh(softplus(x)) = x (1 - 2 / d) = x e (1 - (e^2 + e) / d), d = e^2 + 2e + 2, e = e^x."""
    power = exp_parts(x.at_most(20))
    scale = power.k.power()
    e = power.mantissa() * scale
    # Each sign of x takes the form that subtracts less.
    negative = x < 0
    leading = select(negative, power.mantissa_times(x) * scale, x)
    share = select(negative, e.fma(e, e), 2) / e.fma(e + 2, 2)
    usual = (-leading.at_most(20)).fma(share, leading).copysign(x)
    return _times_far_tail(x, usual)
