"""The error of each transcendental and activation in ulp, against mpmath."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import mpmath
import numpy as np

from tenferro import CpuBackend, TypedTensor

from .report import print_header, print_row

DTYPES = (np.float32, np.float64)
# One size on each side of the switch from NumPy to generated kernels.
SIZES = (7, 70_001)
mp = mpmath.mp.clone()
mp.prec = 120


class Function(NamedTuple):
    exact: Callable
    """In mpmath, for finite operands other than zero."""
    ieee: Callable
    """For zeros, infinities and NaN."""
    operands: int = 1


def _limits(at_minus_inf, at_zero, at_inf):
    """An `ieee` from three values. Where the one at zero is zero, it keeps the sign."""
    return lambda x: {-math.inf: at_minus_inf, 0: at_zero or x, math.inf: at_inf}.get(x, math.nan)


def _bounded(x):
    """mpmath is slow or overflows far out, where no float can tell the difference."""
    return max(min(x, 2000), -2000)


def _sigmoid(x):
    return 1 / (1 + mp.exp(-_bounded(x)))


def _softplus(x):
    return max(x, 0) + mp.log1p(mp.exp(-abs(_bounded(x))))


def _gelu_tanh(x):
    return x * _sigmoid(mp.sqrt(8 / mp.pi) * (x + mp.mpf("0.044715") * x**3))


def _pow(x, y):
    sign = 1 if x > 0 else mp.nan if y % 1 else 1 - 2 * (y % 2)
    return sign * mp.exp(_bounded(y * mp.log(abs(x))))


_GATED = _limits(-0.0, 0, math.inf)
_IN_BOTH = ("log", "log1p", "log10", "sqrt", "sin", "cos", "tan", "asin", "acos", "atan")
FUNCTIONS = {
    **{
        name: Function(lambda x, name=name: getattr(mp, name)(_bounded(x)), getattr(np, name))
        for name in ("exp", "expm1", "sinh", "cosh", "tanh")
    },
    **{
        name: Function(getattr(mp, name), getattr(np, name))
        for name in (*_IN_BOTH, "asinh", "acosh", "atanh")
    },
    "log2": Function(lambda x: mp.log(x, 2), np.log2),
    "rsqrt": Function(lambda x: 1 / mp.sqrt(x), lambda x: 1 / np.sqrt(x)),
    "pow": Function(_pow, lambda x, y: np.float64(x) ** y, 2),
    "atan2": Function(mp.atan2, math.atan2, 2),
    "erf": Function(lambda x: mp.erf(_bounded(x)), math.erf),
    "erfc": Function(lambda x: mp.erfc(_bounded(x)), math.erfc),
    "sigmoid": Function(_sigmoid, _limits(0.0, 0.5, 1.0)),
    "softplus": Function(_softplus, _limits(0.0, math.log(2), math.inf)),
    "silu": Function(lambda x: x * _sigmoid(x), _GATED),
    "gelu": Function(lambda x: x * mp.ncdf(_bounded(x)), _GATED),
    "gelu_tanh": Function(_gelu_tanh, _GATED),
    "mish": Function(lambda x: x * mp.tanh(_softplus(x)), _GATED),
    "elu": Function(lambda x: x if x > 0 else mp.expm1(_bounded(x)), _limits(-1.0, 0, math.inf)),
}


def _landmarks(info):
    sizes = [0, info.smallest_subnormal, info.smallest_normal, 0.5, 1, 2, 3, info.max, math.inf]
    return [math.nan, *(sign * float(size) for size in sizes for sign in (1, -1))]


def _arguments(rng, info, count):
    """`count` values from each region where some function is delicate, with either sign."""
    least, greatest = math.log(info.smallest_subnormal), math.log(info.max)
    near = rng.choice([-1, 1], count) * 2.0 ** rng.uniform(-info.nmant, 0, count)
    sizes = [
        np.exp(rng.uniform(least, greatest, count)),
        np.exp(rng.uniform(least, math.log(info.smallest_normal) + 2, count // 4)),
        np.exp(rng.uniform(-20, 20, count)),
        *(rng.uniform(0, top, count) for top in (1, 2, 6, 15, 40, -least)),
        rng.uniform(greatest - 4, 10 - least, count),
        greatest + near,
        1 + near,
        rng.integers(1, 10 ** rng.integers(1, 8, count)) * (math.pi / 2),
    ]
    values = np.concatenate(sizes)
    return values * rng.choice([-1, 1], values.size)


def _operands(name, dtype, count):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    x = _arguments(rng, info, count).astype(dtype)
    if FUNCTIONS[name].operands == 1:
        return [np.append(x, _landmarks(info)).astype(dtype)]
    y = rng.permutation(x)
    if name == "pow":
        # Exponents that spread the result over the whole range, and whole ones for negative bases.
        logs = rng.uniform(math.log(info.smallest_subnormal), math.log(info.max), x.size)
        spread = logs / np.log(np.abs(x))
        y = np.select([rng.random(x.size) < 0.2, x < 0], [y, np.rint(spread)], spread)
    grid = np.transpose(list(itertools.product(_landmarks(info), repeat=2)))
    return list(np.hstack([[x, y], grid]).astype(dtype))


def _exact(function, point):
    """The true value as a float64, and the fraction of its spacing that rounding lost."""
    if not all(math.isfinite(x) and x != 0 for x in point):
        return float(function.ieee(*point)), 0.0
    value = function.exact(*map(mp.mpf, point))
    if value.imag != 0:
        return math.nan, 0.0
    rounded = float(value.real)
    return rounded, float((value.real - rounded) / math.ulp(rounded))


@functools.cache
def _sample(name, dtype, count):
    operands = _operands(name, dtype, count)
    points = zip(*(x.tolist() for x in operands), strict=True)
    return operands, *np.transpose([_exact(FUNCTIONS[name], point) for point in points])


def _computed(name, operands, size, s):
    """The op on tensors of `size` elements, cut from as many copies of the sample as that takes."""
    pieces = -(-operands[0].size // size)
    results = []
    for arrays in zip(*(np.resize(x, (pieces, size)) for x in operands), strict=True):
        first, *others = (s.upload(TypedTensor.from_numpy(x)) for x in arrays)
        results.append(s.download(getattr(first, name)(*others, s)).to_numpy())
    return np.concatenate(results)


@np.errstate(all="ignore")
def worst_error(name, dtype, size, s, count=60):
    """The greatest error in ulp and its operands. A wrong NaN, inf or sign counts as infinite."""
    operands, exact, lost = _sample(name, dtype, count)
    found = _computed(name, operands, size, s)
    exact, lost = np.resize(exact, found.size), np.resize(lost, found.size)
    rounded = exact.astype(dtype)
    ulp = np.spacing(np.minimum(np.abs(rounded), np.finfo(dtype).max * 0.75))
    errors = np.abs((found - exact) / ulp - (lost if dtype is np.float64 else 0))
    errors[(found == rounded) & np.isinf(rounded)] = 0
    errors[np.isnan(errors) | (np.signbit(found) != np.signbit(rounded))] = np.inf
    errors[np.isnan(found) & np.isnan(rounded)] = 0
    worst = errors.argmax()
    return errors[worst], [x[worst % x.size] for x in operands]


def run(options):
    backends = {"": options.backend, " NumPy": CpuBackend(kernels="numpy")}
    columns = {
        dtype.__name__ + label: (dtype, backend.session())
        for label, backend in backends.items()
        for dtype in DTYPES
    }
    names = [name for name in FUNCTIONS if options.only in name]
    if names:
        print_header("Greatest error found, in ulp", "Function", *columns)
    count = 100 * options.effort.rounds
    for name in names:
        errors = (
            max(worst_error(name, dtype, size, s, count)[0] for size in SIZES)
            for dtype, s in columns.values()
        )
        print_row(name, *(f"{error:.2f}" for error in errors))
