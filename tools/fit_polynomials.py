"""Fit the polynomials of the transcendental kernels and write their `coefficients.py`.

Run `python tools/fit_polynomials.py`. Each fit minimises the largest weighted error. Coefficients
are rounded one at a time, lowest first, and the rest are refitted to make up for the rounding.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np
from scipy.optimize import linprog

TARGET = Path(__file__).parents[1] / "backends/tenferro_kernels/functions/coefficients.py"
POINTS = 400
# By bits of precision. The poles are those that leave the least error for the fewest terms.
RANGES = {
    24: {"erf_reach": [4], "erfc_pole_and_reach": [3, 10.1], "gelu_pole_and_reach": [3.75, 14.5]},
    53: {"erf_reach": [6], "erfc_pole_and_reach": [5, 27.3], "gelu_pole_and_reach": [5, 38.7]},
}
mp.mp.dps = 60


class Fit(NamedTuple):
    """A function to approximate by a polynomial of so many terms."""

    name: str
    function: Callable[[Any], Any]
    low: Any
    high: Any
    terms: int
    weight: Callable[[Any, Any], Any]
    """The kernel's relative error per unit of the polynomial's, from the point and the value."""


def rounded(value: Any, bits: int) -> Any:
    """The nearest number with so many significant bits."""
    with mp.workprec(bits):
        return +value


def minimax(fit: Fit, bits: int) -> tuple[list[Any], float]:
    """The coefficients from the constant up, and the largest error in units of 2^-bits."""
    middle, radius = mp.mpf(fit.high + fit.low) / 2, mp.mpf(fit.high - fit.low) / 2
    points = [middle + radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * POINTS)) for i in range(POINTS)]
    values = [fit.function(x) for x in points]
    weights = np.array([fit.weight(x, y) for x, y in zip(points, values, strict=True)])
    powers = [weights * np.array(points) ** n for n in range(fit.terms)]
    residual = weights * np.array(values)

    # Orthonormal from the highest power down, so that basis[n:] spans powers[n:].
    basis: list[Any] = []
    for power in reversed(powers):
        for other in basis:
            power = power - other * mp.fdot(power, other)
        basis.insert(0, power / mp.norm(power))

    coefficients = []
    for n, power in enumerate(powers):
        # The solver works in float64, so it only corrects the least-squares fit.
        shares = [mp.fdot(residual, vector) for vector in basis[n:]]
        rest = residual - np.dot(shares, basis[n:])
        size = max(abs(rest))
        share = shares[0] + size * _flattest(basis[n:], rest / size)[0]
        coefficients.append(rounded(share / mp.fdot(power, basis[n]), bits))
        residual = residual - power * coefficients[-1]
    return coefficients, float(max(abs(residual)) * 2**bits)


def _flattest(vectors: list[Any], goal: Any) -> Any:
    """The multiples of `vectors` whose sum has the smallest largest distance from `goal`."""
    matrix, target = np.array(vectors, float).T, goal.astype(float)
    slack = -np.ones((POINTS, 1))
    cost = [0] * len(vectors) + [1]
    sides = np.block([[matrix, slack], [-matrix, slack]])
    return linprog(cost, sides, np.concatenate([target, -target]), bounds=(None, None)).x


def _odd(name: str, function: Callable[[Any], Any], reach: Any, terms: int) -> Fit:
    """P in function(x) = x + x^3 P(x^2)."""
    return Fit(
        name,
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        0,
        reach**2,
        terms,
        lambda z, y: z / (1 + z * y),
    )


def _tail(name: str, tail: Callable[[Any], Any], pole: float, reach: float, terms: int) -> Fit:
    """P in tail(a) = P(a / (a + pole) - 1/2) / (a + pole)."""

    def function(s: Any) -> Any:
        a = pole * (0.5 + s) / (0.5 - s)
        return tail(a) * (a + pole)

    return Fit(name, function, -0.5, reach / (reach + pole) - 0.5, terms, lambda s, y: 1 / y)


def fits(bits: int) -> Iterator[Fit]:
    """The polynomials of one precision. The kernels that use them state their forms."""

    def pick(single: Any, double: Any) -> Any:
        return single if bits == 24 else double

    half = mp.ln2 / 2 * 1.001
    yield Fit(
        "exp", lambda r: mp.expm1(r) / r, -half, half, pick(6, 11), lambda r, y: abs(r) / mp.exp(r)
    )
    yield Fit(
        "exp2", lambda r: (2**r - 1) / r, -0.501, 0.501, pick(6, 11), lambda r, y: abs(r) / 2**r
    )
    yield Fit(
        "expm1",
        lambda r: (mp.expm1(r) - r) / r**2,
        -half,
        half,
        pick(5, 10),
        lambda r, y: r**2 / abs(mp.expm1(r)),
    )
    for name, reach, terms in ("log", 0.1716, pick(3, 7)), ("softplus", 1 / 3, pick(4, 10)):
        atanh = _odd(name, mp.atanh, reach, terms)
        yield atanh._replace(
            function=lambda z, atanh=atanh: 2 * atanh.function(z), weight=lambda z, y: z / 2
        )
    yield Fit(
        "erf",
        lambda a: -mp.log(mp.erfc(a)) / a - 1,
        0,
        RANGES[bits]["erf_reach"][0],
        pick(9, 23),
        lambda a, y: a * mp.erfc(a) / mp.erf(a),
    )
    for name, tail, terms in (
        ("erfc", lambda a: mp.erfc(a) * mp.exp(a * a), pick(10, 23)),
        ("gelu", lambda a: mp.ncdf(-a) * mp.exp(a * a / 2), pick(9, 22)),
    ):
        yield _tail(name, tail, *RANGES[bits][f"{name}_pole_and_reach"], terms)
    # Past pi/4, since the quadrant of a large argument is chosen with a rounded 2/pi.
    octant = pick(0.82, 0.786)
    yield _odd("sin", mp.sin, octant, pick(3, 6))
    yield Fit(
        "cos", lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, 0, octant**2, pick(4, 7), lambda z, y: z
    )
    yield _odd("atan", mp.atan, 1, pick(8, 19))
    yield _odd("asin", mp.asin, 0.5, pick(5, 12))


def split(value: Any, *widths: int) -> list[Any]:
    """Numbers with so many significant bits each, whose sum approaches `value`."""
    parts: list[Any] = []
    for width in widths:
        parts.append(rounded(value - sum(parts), width))
    return parts


def constants(bits: int) -> dict[str, list[Any]]:
    """Constants in several words. A short first word keeps a product or a difference exact."""
    slope = -mp.sqrt(8 / mp.pi) / mp.ln2
    return {
        "ln2": split(mp.ln2, bits - 11, bits),
        "log10_2": split(mp.log10(2), bits, bits),
        "half_pi": split(mp.pi / 2, bits, bits, bits),
        "gelu_linear": split(slope, bits - 6, bits),
        "gelu_cubic": split(slope * mp.mpf("0.044715"), bits, bits),
    }


def source() -> Iterator[str]:
    """The lines of the module."""
    yield '"""Written by tools/fit_polynomials.py. Errors are relative, in units of roundoff."""'
    for title, bits, kind in ("FLOAT32", 24, np.float32), ("FLOAT64", 53, np.float64):
        rows = [(name, words, "a sum") for name, words in constants(bits).items()]
        rows += [(name, numbers, "for the fit below") for name, numbers in RANGES[bits].items()]
        for fit in fits(bits):
            coefficients, error = minimax(fit, bits)
            rows.append((fit.name, coefficients, f"error {error:.2f}"))
        yield f"\n{title}: dict[str, tuple[float, ...]] = {{"
        for name, numbers, note in rows:
            yield f'    "{name}": (  # {note}'
            words = [f"{kind(number)!s}," for number in numbers]
            yield from (" " * 8 + " ".join(words[i : i + 3]) for i in range(0, len(words), 3))
            yield "    ),"
        yield "}  # fmt: skip"


if __name__ == "__main__":
    TARGET.write_text("\n".join(source()) + "\n")
