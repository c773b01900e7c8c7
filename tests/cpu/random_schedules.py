"""Seeded programs of nested control flow, which put every kind of step in a schedule.

Values stay near 1 and no float decides a branch, so two correct runs differ only by rounding.
`python -m cpu.random_schedules FIRST STOP`, in `tests`, checks a range of seeds.
"""

import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import tenferro as tn
from tenferro import ad, fft, linalg
from tenferro.conformance._layouts import LAYOUTS, Placement

NUMPY = tn.CpuBackend(kernels="numpy").session()
AUTO = tn.CpuBackend(threads=3)
# The last has results large enough to be pooled, aligned and shared among threads.
EXTENTS = [[0, 1, 2, 3], [1, 2, 3, 4], [3, 8, 17], [2, 3, 130, 136]]


def _sine_on_host(x, s):
    return tn.host_call(lambda x: np.sin(x, out=x), x.spec, [x], s)


sine_on_host = ad.custom_jvp(_sine_on_host, lambda x, y, dx, s: dx.mul(x.cos(s), s))


class Scope:
    """The values that one body can use, among them those of the bodies around it."""

    def __init__(self, rng, values, count, s, *, depth, mode):
        self.rng, self.values, self.s, self.depth, self.mode = rng, list(values), s, depth, mode
        self.count = count
        """An integer tensor, on which branches and lengths of loops depend."""

    def grown(self, steps):
        ops = [self.arithmetic, self.view, self.view, self.move, self.fold, self.library]
        ops += [self.fault, self.python] + [self.scan, self.cond, self.loop] * 2 * (self.depth > 0)
        for _ in range(steps):
            self.values += [y for y in self.rng.choice(ops)(self.pick()) if y.size < 60_000]
        return self

    def pick(self, like=None):
        fitting = [x for x in self.values if like is None or x.shape == like.shape]
        return self.rng.choice(fitting[-2:] if self.rng.random() < 0.5 else fitting)

    def some(self, least=0):
        return [self.pick() for _ in range(self.rng.randint(least, 3))]

    def inner(self, values, count, s):
        scope = Scope(
            self.rng, self.values + values, count, s, depth=self.depth - 1, mode=self.mode
        )
        return scope.grown(self.rng.randint(0, 3))

    def like(self, x):
        """A value to take the place of x: a new one, a constant, a broadcast, or any old one."""
        s, kind = self.s, self.rng.randrange(6)
        if kind == 0:
            return tn.full(x.shape, 0.25, x.dtype, s)
        if kind == 1:
            return self.pick().reduce_sum(None, s).mul(1e-3, s).tanh(s).broadcast_to(x.shape, s)
        return self.arithmetic(self.pick(x))[0] if kind < 4 else self.pick(x)

    def arithmetic(self, x):
        name = self.rng.choice(["add", "mul"])
        return [getattr(x, name)(self.pick(x), self.s).mul(0.5, self.s).tanh(self.s)]

    def view(self, x):
        s, rank = self.s, x.ndim
        views = [
            lambda: x.transpose(self.rng.sample(range(rank), rank), s),
            lambda: x.reverse(None, s),
            lambda: x.slice([n // 3 for n in x.shape], x.shape, s, strides=[2] * rank),
            lambda: x.broadcast_to((self.rng.randint(1, 3), *x.shape), s),
            lambda: x.reshape(x.shape[::-1], s),
            lambda: x.contiguous(s),
        ]
        return [self.rng.choice(views)()]

    def move(self, x):
        s = self.s
        if not x.ndim or not x.size:
            return [x.pad(1, [1] * x.ndim, [0] * x.ndim, s)]
        at = self.count.mod(x.shape[0], s).reshape((1,), s)
        moves = [
            lambda: tn.concatenate([x, self.pick(x)], -1, s),
            lambda: x.index_add(at, self.pick(x).take(at, 0, s), 0, s).mul(0.5, s),
            lambda: x.roll(1, 0, s),
        ]
        return [self.rng.choice(moves)()]

    def fold(self, x):
        if not x.ndim:
            return []
        s, axis = self.s, self.rng.randrange(x.ndim)
        folds = [x.reduce_sum, x.cumsum, x.softmax]
        return [self.rng.choice(folds)(axis, s).div(x.shape[axis] + 1, s)]

    def library(self, x):
        s = self.s
        if x.ndim < 2:
            return [fft.ifft(fft.fft(x.cast(tn.complex128, s), s), s).real(s)] if x.size > 1 else []
        gram = tn.einsum("ij...,kj...->ik...", [x, x], s).div(x.shape[1] + 1, s)
        unit = tn.eye(x.shape[0], x.dtype, s).broadcast_in_dim(gram.shape, (0, 1), s)
        positive = gram.add(unit, s)
        calls = [
            lambda: linalg.cholesky(positive, s),
            lambda: linalg.solve(positive, x, s),
            lambda: linalg.qr(positive, s)[1].abs(s) if self.mode == "values" else gram,
            lambda: linalg.svdvals(x, s) if self.mode == "values" else gram,
            lambda: linalg.eigvalsh(positive, s) if self.mode == "values" else gram,
            lambda: fft.rfftn(x, s, norm="ortho").imag(s) if x.size else gram,
        ]
        return [self.rng.choice(calls)().tanh(s)]

    def fault(self, x):
        """A kernel that must be redone, in some steps or in all, or an error at one count."""
        s, kind = self.s, self.rng.randrange(4)
        if kind == 0:
            quotient = self.count.div(self.count.sub(self.rng.randint(2, 9), s), s)
            return [x.mul(quotient.cast(x.dtype, s).tanh(s), s)]
        if not x.ndim or self.mode != "values":
            return []
        scale = self.count.mod(2, s).cast(x.dtype, s).mul(1e200, s).add(1, s)
        return [x.mul(0.1, s).add(2, s).mul(scale, s).rms_norm(0, None, None, 0, s)]

    def python(self, x):
        if x.ndim and self.mode == "values" and self.rng.random() < 0.5:
            return [x.sort(0, self.s)]
        return [sine_on_host(x, self.s)]

    def scan(self, x):
        length = x.shape[-1] if x.ndim and x.shape[-1] < 20 else self.rng.randint(0, 3)
        xs = [y for y in [x, *self.some()] if y.shape[-1:] == (length,)]

        def body(carry, x, s):
            count, values = carry
            scope = self.inner(values + x, count, s)
            return (count.add(1, s), list(map(scope.like, values))), scope.some()

        start, reverse = (self.count, self.some()), self.rng.random() < 0.3
        (self.count, last), ys = tn.scan(body, start, xs, self.s, length=length, reverse=reverse)
        return last + ys

    def cond(self, x):
        likes = self.some(1)

        def branch(x, s):
            return list(map(self.inner([x], self.count, s).like, likes))

        return tn.cond(self.count.mod(2, self.s).eq(0, self.s), branch, branch, x, self.s)

    def loop(self, x):
        if self.mode == "reverse":
            return self.scan(x)
        end = self.count.add(self.count.add(self.rng.randrange(4), self.s).mod(4, self.s), self.s)

        def keep_going(state, s):
            size = self.inner(state[1], state[0], s).pick().reduce_sum(None, s)
            return state[0].lt(end, s).logical_and(size.is_finite(s), s)

        def body(state, s):
            return state[0].add(1, s), list(map(self.inner(state[1], state[0], s).like, state[1]))

        self.count, last = tn.while_loop(keep_going, body, (self.count, [x, *self.some()]), self.s)
        return last


def program_of(seed):
    mode = ("values", "values", "values", "reverse", "forward")[seed % 5]

    def values(inputs, count, s):
        scope = Scope(random.Random(seed), inputs, count, s, depth=2 + seed % 2, mode=mode).grown(4)
        return scope.values[-3:] + scope.some()

    def derivative(inputs, count, s):
        if mode == "forward":
            return ad.jvp(lambda xs, s: values(xs, count, s), inputs, inputs, s)[1]
        results, pullback = ad.vjp(lambda xs, s: values(xs, count, s), inputs, s)
        return pullback(results, s)

    return values if mode == "values" else derivative


def arguments_of(seed, count):
    """Tensors whose shapes depend on the seed, and whose layouts depend on the count too."""
    rng, layouts = random.Random(seed), random.Random(seed + count // 2)
    shape = [rng.choice(EXTENTS[seed % 4]) for _ in range(rng.choice([0, 1, 2, 2, 2, 3]))]
    shape[2:] = [min(extent, 3) for extent in shape[2:]]
    inputs = []
    for own in (shape, shape, shape[:-1], []):
        array = np.asarray(np.random.default_rng([seed, count, len(inputs)]).uniform(-1, 1, own))
        layout = layouts.choice(LAYOUTS)
        if layout == "broadcast" and own:
            array = np.broadcast_to(array[:1], own)
        inputs.append(Placement(layout, NUMPY)(array))
    return [*inputs, inputs[0]], tn.TypedTensor.scalar(count, tn.int32)


def outcome(f, arguments, s):
    try:
        return f(*arguments, s)
    except tn.NumericalError as error:
        return str(error)


def check(seed, counts=(0, 1, 2)):
    """Threads share a compiled program, and each result is read only when all calls have ended."""
    program, calls = program_of(seed), [arguments_of(seed, count) for count in counts]
    before = [x.to_bytes() for inputs, _ in calls for x in inputs]
    compiled = tn.compile(program)
    with ThreadPoolExecutor(2) as threads:
        found = list(threads.map(lambda call: outcome(compiled, call, AUTO.session()), calls * 2))
    assert before == [x.to_bytes() for inputs, _ in calls for x in inputs]
    wanted = [outcome(program, call, NUMPY) for call in calls]
    for call, ours, reference in zip(calls * 2, found, wanted * 2, strict=True):
        if isinstance(reference, str):
            # Compiling drops an op whose result is not used, and its error with it.
            reference = outcome(compiled, call, NUMPY)
        if isinstance(reference, str) or isinstance(ours, str):
            assert ours == reference
            continue
        for x, y in zip(ours, reference, strict=True):
            assert x.spec == y.spec
            np.testing.assert_allclose(x.to_numpy(), y.to_numpy(), rtol=1e-8, atol=1e-9)


if __name__ == "__main__":
    for seed in range(*map(int, sys.argv[1:])):
        print(seed, end=" ", flush=True)
        check(seed)
