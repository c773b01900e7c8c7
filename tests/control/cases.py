"""Functions `f(x, w, flow, s)`, written once for traced control flow and for Python's own."""

from types import SimpleNamespace

import numpy as np

import tenferro as tn
from tenferro._tracing import trees


def _cond(pred, on_true, on_false, operand, s):
    return (on_true if s.item(pred) else on_false)(operand, s)


def _while_loop(keep_going, body, state, s):
    while s.item(keep_going(state, s)):
        state = body(state, s)
    return state


def mapped(function, *nested):
    (leaves, structure), *others = map(trees.flatten_any, nested)
    return trees.unflatten(structure, map(function, leaves, *(other[0] for other in others)))


def _scan(body, carry, xs, s, *, length=None, reverse=False):
    length = length or trees.flatten_any(xs)[0][0].shape[-1]
    ys = [None] * length
    for i in range(length)[:: -1 if reverse else 1]:
        carry, ys[i] = body(carry, mapped(lambda x, i=i: x.take(i, -1, s), xs), s)
    return carry, mapped(lambda *steps: tn.stack(steps, -1, s), *ys)


PYTHON = SimpleNamespace(cond=_cond, while_loop=_while_loop, scan=_scan)


def total(x, s):
    return x.reduce_sum(None, s)


def branch(x, w, flow, s):
    """Each branch captures something else, and the root is NaN where it is not taken."""
    size, doubled = total(x, s), w.mul(2, s)

    def rooted(x, s):
        return {"a": x.mul(size.sqrt(s), s), "b": w.sin(s)}

    def product(x, s):
        return {"a": doubled.matmul(x, s).tanh(s), "b": w.ones_like(s)}

    y = flow.cond(size.gt(0, s), rooted, product, x, s)
    return total(y["a"].square(s), s).add(total(y["b"], s), s)


def recurrence(x, w, flow, s):
    """Carries that are active from the start, only later, passed on, and integers."""

    def step(carry, column, s):
        h, late, later, same, count = carry
        h = w.matmul(h, s).add(column.unsqueeze(1, s), s).tanh(s)
        new = h, total(h, s), late.sin(s).add(later, s), same, count.add(1, s)
        return new, (h.mul(total(same, s), s), count)

    zero = tn.zeros((), x.dtype, s)
    start = tn.ones((3, 1), x.dtype, s), zero, zero, w, tn.zeros((), tn.int32, s)
    (_, _, later, _, _), (ys, counts) = flow.scan(step, start, x, s, reverse=True)
    return total(ys.mul(counts.cast(x.dtype, s), s), s).add(later, s)


def nested(x, w, flow, s):
    """A branch and a sort in a scan in a scan, which capture from every level."""

    def outer(carry, column, s):
        def inner(c, entry, s):
            def large(c, s):
                return c.mul(entry, s).add(total(w.sort(0, s).mul(column, s), s), s).sin(s)

            return flow.cond(entry.gt(0, s), large, lambda c, s: c.mul(carry, s).cos(s), c, s), c

        last, trail = flow.scan(inner, carry, column, s)
        return last, trail

    last, trails = flow.scan(outer, total(w, s), x, s)
    return last.add(total(trails, s), s)


def counted(x, w, flow, s):
    def step(c, _, s):
        return w.matmul(c, s).sin(s), None

    return total(flow.scan(step, x, None, s, length=3)[0], s)


def growth(x, w, flow, s):
    """The number of steps depends on both operands."""
    rate = total(w.square(s), s).tanh(s).add(1, s)

    def step(state, s):
        return state[0].mul(rate, s), state[1].add(total(state[0].sin(s), s), s)

    def small(state, s):
        return state[0].norm(None, s).lt(total(w.abs(s), s).add(9, s), s)

    return flow.while_loop(small, step, (x, tn.zeros((), x.dtype, s)), s)[1]


REVERSIBLE = [branch, recurrence, nested, counted]
EVERY = [*REVERSIBLE, growth]


def bound(case, flow):
    return lambda x, w, s: case(x, w, flow, s)


def operands(seed):
    """x and w. The sum of x is positive for an even seed, and x grows with the seed."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(3, 3))
    x *= np.sign(x.sum()) * (-1) ** seed * (1 + seed)
    return tn.TypedTensor.from_numpy(x), tn.TypedTensor.from_numpy(rng.normal(size=(3, 3)) / 2)


def assert_close(found, expected):
    def compare(ours, reference):
        assert ours.spec == reference.spec
        np.testing.assert_allclose(ours, reference, rtol=1e-9, atol=1e-11, equal_nan=False)

    mapped(compare, found, expected)
