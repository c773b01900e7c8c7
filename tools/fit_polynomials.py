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
# By bits of precision, where each function has rounded to its limit.
REACHES = {24: {"erf": 4, "erfc": 10.1, "gelu": 14.5}, 53: {"erf": 6, "erfc": 27.3, "gelu": 38.7}}
mp.mp.dps = 120
Row = tuple[str, list[Any], str]
"""A table's name, its numbers, and a comment."""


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


def _nodes(low: Any, high: Any) -> Any:
    """Chebyshev's points, which crowd toward the ends as the error's extremes do."""
    angles = [mp.mpf(2 * i + 1) / (4 * POINTS) for i in range(POINTS)]
    return np.array([low + mp.sinpi(angle) ** 2 * (high - low) for angle in angles])


def minimax(fit: Fit, bits: int) -> tuple[list[Any], float]:
    """The coefficients from the constant up, and the largest error in units of 2^-bits."""
    points = _nodes(fit.low, fit.high)
    values = [fit.function(x) for x in points]
    weights = np.array([fit.weight(x, y) for x, y in zip(points, values, strict=True)])
    powers = [weights * points**n for n in range(fit.terms)]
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
        REACHES[bits]["erf"],
        pick(9, 23),
        lambda a, y: a * mp.erfc(a) / mp.erf(a),
    )
    # Past pi/4, since the quadrant of a large argument is chosen with a rounded 2/pi.
    octant = pick(0.82, 0.786)
    yield _odd("sin", mp.sin, octant, pick(3, 6))
    yield Fit(
        "cos", lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, 0, octant**2, pick(4, 7), lambda z, y: z
    )
    yield _odd("atan", mp.atan, 1, pick(8, 19))
    yield _odd("asin", mp.asin, 0.5, pick(5, 12))


def _tail(name: str, tail: Callable[[Any], Any], degree: int, bits: int) -> Iterator[Row]:
    """c, P and a monic Q in 1 / tail(a) = 1 / tail(0) + a (c + P / Q)."""
    reach = REACHES[bits][name]

    def target(a: Any) -> Any:
        return (1 / tail(a) - 1 / tail(0)) / a

    # Points as dense as the function is curved.
    t = _nodes(0, reach / (reach + 4))
    a = 4 * t / (1 - t)
    values, weights = np.array([target(x) for x in a]), np.array([x * tail(x) for x in a])
    powers = np.array([a**n for n in range(degree + 1)])
    # Least squares on (c Q + P) - target Q, weighted by the Q of the round before.
    q = (a + 2) ** degree
    for _ in range(4):
        columns = np.concatenate([powers, -values * powers]) * (weights / q)
        normal = mp.matrix([[mp.fdot(row, column) for column in columns] for row in columns[:-1]])
        solution = list(mp.lu_solve(normal[:, : normal.rows], -normal[:, normal.rows]))
        below = [*(rounded(x, bits) for x in solution[degree + 1 :]), 1]
        q = np.dot(below, powers)
    c = rounded(solution[degree], bits)

    def rest(a: Any) -> Any:
        return (target(a) - c) * mp.polyval(below[::-1], a)

    def weight(a: Any, y: Any) -> Any:
        return a * tail(a) / mp.polyval(below[::-1], a)

    above, error = minimax(Fit(name, rest, 0, reach, degree, weight), bits)
    yield f"{name}_below", below, "monic"
    yield f"{name}_above", above, f"error {error:.2f}"
    yield f"{name}_slope", [c], "far out"


def tails(bits: int) -> Iterator[Row]:
    """What is left of the tails of erfc and gelu, once the exponential is divided out."""
    # The kernels reduce a^2 by a rounded ln 2, which scales their exponent by this factor.
    tilt = 2 - rounded(mp.ln2, bits) / mp.ln2
    degree = 4 if bits == 24 else 10
    yield from _tail("erfc", lambda a: mp.erfc(a) * mp.exp(tilt * a * a), degree, bits)
    yield from _tail("gelu", lambda a: mp.ncdf(-a) * mp.exp(tilt * a * a / 2), degree, bits)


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
        rows += [(f"{name}_reach", [a], "the end of the fit") for name, a in REACHES[bits].items()]
        rows += tails(bits)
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
