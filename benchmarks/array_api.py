"""What the Array API's namespace costs: ops on 4x4 arrays beside the plain ones."""

import numpy as np

import tenferro as tn

from .report import Result, print_table
from .rows import assert_close
from .timing import OURS, Contender, Effort, medians

PLAIN = "Plain tensors"


def rows(s):
    """Each is the call through the namespace, and the plain call."""
    xp, rng = tn.array_api.namespace(s), np.random.default_rng(0)
    x, y, v = (xp.asarray(rng.normal(size=shape)) for shape in ((4, 4), (4, 4), (4,)))
    mask, places = x > 0, xp.arange(4)
    a, b, u, chosen, indices = (z.value for z in (x, y, v, mask, places))
    return {
        "tanh": (lambda: xp.tanh(x), lambda: a.tanh(s)),
        "add": (lambda: xp.add(x, y), lambda: a.add(b, s)),
        "x + y": (lambda: x + y, lambda: a.add(b, s)),
        "x * 2.0": (lambda: x * 2.0, lambda: a.mul(2.0, s)),
        "2.0 * x": (lambda: 2.0 * x, lambda: a.mul(2.0, s)),
        "x / y": (lambda: x / y, lambda: a.div(b, s)),
        "x // y": (lambda: x // y, lambda: a.floor_div(b, s)),
        "x + a vector": (lambda: x + v, lambda: a.add(u, s)),
        "x @ y": (lambda: x @ y, lambda: a.matmul(b, s)),
        "where": (lambda: xp.where(mask, x, y), lambda: chosen.where_select(a, b, s)),
        "sum": (lambda: xp.sum(x, axis=1), lambda: a.reduce_sum(1, s)),
        "max": (lambda: xp.max(x), lambda: a.reduce_max(None, s)),
        "reshape": (lambda: xp.reshape(x, (2, 8)), lambda: a.reshape((2, 8), s, order="C")),
        "permute_dims": (lambda: xp.permute_dims(x, (1, 0)), lambda: a.transpose((1, 0), s)),
        "x[:, 1:3]": (lambda: x[:, 1:3], lambda: a.slice((0, 1), (4, 3), s)),
        "x[1]": (lambda: x[1], lambda: a.slice((1, 0), (2, 4), s).reshape(4, s)),
        "take": (lambda: xp.take(x, places, axis=1), lambda: a.take(indices, 1, s)),
        "concat": (lambda: xp.concat([x, y], axis=1), lambda: tn.concatenate([a, b], 1, s)),
        "ones": (lambda: xp.ones((4, 4)), lambda: tn.ones((4, 4), tn.float64, s)),
        "linalg.solve": (lambda: xp.linalg.solve(x, y), lambda: tn.linalg.solve(a, b, s)),
        "fft.rfft": (lambda: xp.fft.rfft(x), lambda: tn.fft.rfft(a, s)),
    }


def measure(name, standard, plain, s, effort):
    assert_close(*(s.download(x).to_numpy() for x in (standard().value, plain())))
    contenders = {OURS: Contender(standard, s.synchronize), PLAIN: Contender(plain, s.synchronize)}
    return Result(f"{name}, 4x4 float64", medians(contenders, effort, (PLAIN,)))


def run(options):
    # The interpreter's speed drifts within a fraction of a second, so turns are many and short.
    effort = Effort(12 * options.effort.rounds, 0.003)
    with options.backend.session() as s:
        chosen = {name: row for name, row in rows(s).items() if options.only in name}
        results = (measure(name, *row, s, effort) for name, row in chosen.items())
        print_table("The Array API", results, (PLAIN,), (PLAIN,))
