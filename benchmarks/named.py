"""What names cost: ops on 4x4 tensors beside the plain ones, and a compiled function."""

import numpy as np

import tenferro as tn
from tenferro.named import Axis, axes

from .report import Result, print_table
from .rows import assert_close
from .timing import OURS, Contender, Effort, medians

PLAIN = "Plain tensors"


class Inner(Axis): ...


class Left(Axis): ...


class Right(Axis): ...


def named_layers(x, w, s):
    for _ in range(50):
        y = axes(Inner).between(x, w).contract(s).tanh(s)
        x = axes(Right).of(y).to(Inner).rename().add(x, s)
    return x


def plain_layers(x, w, s):
    for _ in range(50):
        x = w.matmul(x, s).tanh(s).add(x, s)
    return x


def rows(s):
    """Each is the named call, the axes of its result, and the plain call."""
    rng = np.random.default_rng(0)
    a, b, v = (
        s.upload(tn.TypedTensor.from_numpy(rng.normal(size=shape) / 4))
        for shape in ((4, 4), (4, 4), (4,))
    )
    order = axes(Left, Inner)
    x, y, turned = order.label(a), order.label(b), axes(Inner, Left).label(b)
    w, bias, first = axes(Inner, Right).label(b), axes(Inner).label(v), axes(Inner, Left).label(a)
    indices = tn.iota((4,), 0, tn.int64, s)
    places = axes(Right).label(indices)
    named, plain, bt = tn.compile(named_layers), tn.compile(plain_layers), b.transpose((1, 0), s)
    return {
        "tanh": (lambda: x.tanh(s), order, lambda: a.tanh(s)),
        "add": (lambda: x.add(y, s), order, lambda: a.add(b, s)),
        "mul by a number": (lambda: x.mul(2.0, s), order, lambda: a.mul(2.0, s)),
        "add a vector": (lambda: x.add(bias, s), order, lambda: a.add(v, s)),
        "add, stored transposed": (
            lambda: x.add(turned, s),
            order,
            lambda: a.add(b.transpose((1, 0), s), s),
        ),
        "sum": (lambda: axes(Inner).of(x).sum(s), axes(Left), lambda: a.reduce_sum(1, s)),
        "softmax": (lambda: axes(Inner).of(x).softmax(s), order, lambda: a.softmax(1, s)),
        "contract, against matmul": (
            lambda: axes(Inner).between(x, w).contract(s),
            axes(Left, Right),
            lambda: a.matmul(b, s),
        ),
        "pick": (
            lambda: axes(Inner).of(x).pick(1, s),
            axes(Left),
            lambda: a.slice((0, 1), (4, 2), s).reshape(4, s),
        ),
        "slice": (
            lambda: axes(Inner).of(x).slice(1, 3, s),
            order,
            lambda: a.slice((0, 1), (4, 3), s),
        ),
        "take": (
            lambda: axes(Inner).of(x).at(places).take(s),
            axes(Left, Right),
            lambda: a.take(indices, 1, s),
        ),
        "concatenate": (
            lambda: axes(Inner).of(x).concatenate([y], s),
            order,
            lambda: tn.concatenate([a, b], 1, s),
        ),
        "fuse": (
            lambda: axes(Left, Inner).of(x).to(Right).fuse(s),
            axes(Right),
            lambda: a.reshape(16, s),
        ),
        "split": (
            lambda: axes(Inner).of(x).to(Inner, Right).split((2, 2), s),
            axes(Left, Inner, Right),
            lambda: a.unflatten(1, (2, 2), s),
        ),
        "broadcast": (
            lambda: axes(Right).onto(x).broadcast(2, s),
            axes(Left, Inner, Right),
            lambda: a.broadcast_in_dim((4, 4, 2), (0, 1), s),
        ),
        "qr, against factorize": (
            lambda: axes(Left).of(x).bond(Right).qr(s).q,
            axes(Left, Right),
            lambda: tn.factorize.qr("ab->ac,cb", a, s).q,
        ),
        "compiled, 50 layers": (
            lambda: named(first, w, s),
            axes(Inner, Left),
            lambda: plain(a, bt, s),
        ),
    }


def measure(name, named, order, plain, s, effort):
    assert_close(*(s.download(x).to_numpy() for x in (named().ordered(order, s), plain())))
    contenders = {OURS: Contender(named, s.synchronize), PLAIN: Contender(plain, s.synchronize)}
    return Result(f"{name}, 4x4 float64", medians(contenders, effort, (PLAIN,)))


def run(options):
    # The interpreter's speed drifts within a fraction of a second, so turns are many and short.
    effort = Effort(12 * options.effort.rounds, 0.003)
    with options.backend.session() as s:
        chosen = {name: row for name, row in rows(s).items() if options.only in name}
        results = (measure(name, *row, s, effort) for name, row in chosen.items())
        print_table("Named axes", results, (PLAIN,), (PLAIN,))
