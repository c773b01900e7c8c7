"""What `tn.compile` itself costs: for each call, and as a program grows."""

import gc
import statistics
from functools import partial

import numpy as np

import tenferro as tn
from tenferro import TypedTensor, ad

from .report import duration, print_header, print_row
from .timing import OURS, Contender, Effort, medians, timed

EAGER = "eager"
SHORT, LONG = 1_000, 10_000

ONE_OP = {
    "one op: add, 16 float64": (TypedTensor.add, (16,)),
    "one op: matmul, 8x8 float64": (TypedTensor.matmul, (8, 8)),
}
# A step of y from x, and its number of ops.
STEPS = {
    "long: elementwise": (lambda y, x, s: y.mul(x, s).add(0.5, s).tanh(s).sub(x, s), 4),
    "long: matmul and tanh": (lambda y, x, s: y.matmul(x, s).tanh(s), 2),
}


def _layers(x, s):
    y = x
    for _ in range(4):
        y = y.matmul(x, s).mul(0.1, s).tanh(s)
    return y.reduce_sum_squares(None, s)


def _elementwise(x, s):
    return x.sin(s).mul(x, s).tanh(s).exp(s).reduce_sum(None, s)


def _scanned(x, s):
    last = tn.scan(lambda y, _, s: (x.matmul(y, s).tanh(s), None), x, None, s, length=200)[0]
    return last.reduce_sum_squares(None, s)


LOSSES = {
    "4 layers, 8x8": (_layers, (8, 8)),
    "4 layers, 384x384": (_layers, (384, 384)),
    "elementwise, 512x1024": (_elementwise, (512, 1024)),
    "scan of 200 steps, 32x32": (_scanned, (32, 32)),
}
WHOLE = {f"gradient: {name}": case for name, case in LOSSES.items()}
INSIDE = {f"gradient of a caller: {name}": case for name, case in LOSSES.items()}
WRAPPED = {f"wrapped: {name}": case for name, case in LOSSES.items()}


def _normal(shape, s):
    return s.upload(TypedTensor.from_numpy(np.random.default_rng(0).normal(0, 0.3, shape)))


def _one_op(f, shape, s, effort):
    x, compiled = _normal(shape, s), tn.compile(f)
    np.testing.assert_allclose(s.download(compiled(x, x, s)), s.download(f(x, x, s)), atol=1e-14)
    calls = {OURS: partial(compiled, x, x, s), EAGER: partial(f, x, x, s)}
    contenders = {name: Contender(call, s.synchronize) for name, call in calls.items()}
    seconds = medians(contenders, Effort(12 * effort.rounds, 0.003), (OURS,))
    return seconds[OURS], seconds[EAGER]


def _compared(ours, base, s, effort):
    np.testing.assert_allclose(s.download(ours()), s.download(base()), rtol=1e-6, atol=1e-9)
    contenders = {OURS: Contender(ours, s.synchronize), "base": Contender(base, s.synchronize)}
    seconds = medians(contenders, effort, (OURS,))
    return seconds[OURS], seconds["base"]


def _gradient(f, shape, s, effort, *, inside=False):
    """With `inside`, grad is given a plain function that calls the compiled one."""
    x, compiled = _normal(shape, s), tn.compile(f)
    ours = ad.grad((lambda x, s: compiled(x, s)) if inside else compiled)
    return _compared(partial(ours, x, s), partial(tn.compile(ad.grad(f)), x, s), s, effort)


def _wrapped(f, shape, s, effort):
    call = partial(tn.compile(f), _normal(shape, s))
    return _compared(partial(call, tn.WrappingSession(s)), partial(call, s), s, effort)


def _first_call(step, steps, s):
    def loss(x, s):
        y = x
        for _ in range(steps):
            y = step(y, x, s)
        return y.reduce_sum(None, s)

    call = partial(tn.compile(ad.grad(loss)), _normal((4, 4), s), s)
    gc.collect()
    return timed(Contender(call, s.synchronize))[0]


def _growth(step, ops, s, effort):
    """The first call of a long and of a short program, once their machine code exists."""
    rounds = [
        [_first_call(step, length // ops, s) for length in (LONG, SHORT)]
        for _ in range(1 + effort.rounds)
    ]
    return tuple(map(statistics.median, zip(*rounds[1:], strict=True)))


def run(options):
    tables = [
        (("A compiled call", "Case", "Compiled", "Eager"), ONE_OP, _one_op),
        (("A wrapping session", "Case", "Through it", "Direct"), WRAPPED, _wrapped),
        (("A gradient", "Case", "grad(compile(f))", "compile(grad(f))"), WHOLE, _gradient),
        (
            ("A gradient in two passes", "Case", "grad of a caller", "compile(grad(f))"),
            INSIDE,
            partial(_gradient, inside=True),
        ),
        (("Compiling a gradient", "Case", f"{LONG:,} ops", f"{SHORT:,} ops"), STEPS, _growth),
    ]
    with options.backend.session() as s:
        for header, cases, measure in tables:
            if names := [name for name in cases if options.only in name]:
                print_header(*header, "Ratio")
            for name in names:
                ours, base = measure(*cases[name], s, options.effort)
                print_row(name, duration(ours), duration(base), f"{ours / base:.2f}")
