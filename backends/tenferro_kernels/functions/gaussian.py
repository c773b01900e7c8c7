"""The error functions, and gelu, which is x times the normal distribution function."""

from __future__ import annotations

from ..expr import Expr, rarely, select
from .exponential import Exponent, saturating_expm1
from .floats import LN2, LOG2_E, bits, by_precision, format_of, polynomial, table


def _tail(name: str, x: Expr, normal: float | None) -> Expr:
    """erfc(a) or -gelu(-a), at a = |x|.

    `normal` caps a where the result is still a normal float; `None` follows it down to zero.
    Both functions are exp(-a^2 / w) / (w + a (c + P / Q)), and gelu has a further factor of a.
    """
    layout, w = format_of(x), 2 if name == "gelu" else 1
    a = abs(x).at_most(normal or table(f"{name}_reach", x)[0])
    square = a * a
    k = square.fma(-LOG2_E / w, layout.rounder)
    # One word of ln 2 is enough, because P and Q are fitted to undo its error.
    r = (k - layout.rounder).fma(w * LN2, square) + a.fma(a, -square)
    slope = polynomial(r, [c / (-w) ** n for n, c in enumerate(table("exp", x), 1)])
    p, q = (polynomial(a, table(f"{name}_{part}", x)) for part in ("above", "below"))
    # Q leads on both sides of the division, so most of its rounding error cancels.
    aq = a * q
    lead, start = (aq, q + q) if name == "gelu" else (q, q)
    y = (lead * r).fma(slope, lead) / aq.fma(table(f"{name}_slope", x)[0], a.fma(p, start))
    if normal is None:
        return Exponent(k + layout.bias).scale(y)
    # Adding to the exponent's bits spares the multiplier, which this loop saturates. NaN is lost.
    return (bits(y) + (bits(k) << layout.fraction)).bitcast(x.dtype)


def erf(x: Expr) -> Expr:
    """1 - exp(-a (1 + P(a))), where a = |x|."""
    a = abs(x).at_most(table("erf_reach", x)[0])
    return saturating_expm1(-a.fma(polynomial(a, table("erf", x)), a)).copysign(x)


def erfc(x: Expr) -> Expr:
    """The tail, reflected for negative x."""
    normal = by_precision(x, 9, 26)
    y = rarely(~(x <= normal), _tail("erfc", x, None), _tail("erfc", x, normal))
    return select(x < 0, 2 - y, y)


def gelu(x: Expr) -> Expr:
    """max(x, 0) less the tail, which never cancels more than half."""
    normal = by_precision(x, 13, 37)
    return x.at_least(-0.0) - rarely(x < -normal, _tail("gelu", x, None), _tail("gelu", x, normal))
