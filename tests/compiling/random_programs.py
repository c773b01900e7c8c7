"""Seeded programs of mixed ops, with a bound on how far two correct runs of each may differ."""

import math
import random

import numpy as np

import tenferro as tn
from tenferro.conformance._layouts import LAYOUTS, Placement

FLOATS = [tn.float32, tn.float64, tn.float64]
OTHERS = [tn.complex64, tn.complex128, tn.int32, tn.int64, tn.uint8]
HALVES = [tn.float16, tn.bfloat16]
NOISE = {tn.float32: 3e-4, tn.complex64: 3e-4, tn.float64: 1e-11, tn.complex128: 1e-11}
_MAX_SIZE = 400_000


def inputs_for(seed, s, extents):
    """Views in every layout, which share extents so that they combine. One may come twice."""
    rng, values = random.Random(seed), np.random.default_rng(seed)
    shape = [rng.choice(extents) for _ in range(rng.choice([0, 1, 2, 2, 2, 3, 3, 4]))]
    while math.prod(shape) > _MAX_SIZE:
        shape.pop()
    if shape and rng.random() < 0.06:
        shape[rng.randrange(len(shape))] = 0
    inputs, dtype = [], rng.choice(FLOATS)
    for _ in range(rng.randint(1, 4)):
        own = rng.choice([shape, shape, shape, shape[1:], shape[::-1], []]) if inputs else shape
        array = values.uniform(-2, 2, own)
        if issubclass(dtype, tn.Complex):
            array = array + 1j * values.uniform(-2, 2, own)
        elif issubclass(dtype, tn.Integer):
            array = values.integers(0, 9, own)
        inputs.append(Placement(rng.choice(LAYOUTS), s)(np.asarray(array).astype(dtype.numpy)))
        dtype = rng.choice([dtype] * 8 + FLOATS + OTHERS)
    return inputs + inputs[:1] * (rng.random() < 0.3)


class RandomProgram:
    """`program(inputs, s)` applies the same ops whenever the inputs have the same specs."""

    def __init__(self, seed, steps, halves=True):
        self._seed, self._steps = seed, steps
        self._dtypes = FLOATS + OTHERS + HALVES * halves
        self.noise = []
        """For each result: 0 if it is exact, or else its error relative to the largest value."""
        self.worst_noise = 0

    def __call__(self, inputs, s):
        self._rng, self._s = random.Random(self._seed), s
        self._values = [(x, 0) for x in inputs]
        while len(self._values) < len(inputs) + self._steps:
            self._noise = 0
            x = self._pick()
            y = self._rng.choice(self._OPS)(self, x)
            if y is not None and y.size <= _MAX_SIZE and y.ndim <= 5:
                self._values.append((y, self._noise))
        # Any value may be a result, an input too, and more than once.
        chosen = [*self._values[-2:], *self._rng.choices(self._values, k=self._rng.randint(0, 4))]
        self.noise = [noise for _, noise in chosen]
        self.worst_noise = max(NOISE.get(x.dtype, 0) for x, _ in self._values)
        self._values = None
        return [x for x, _ in chosen]

    def _pick(self, fits=lambda x: True):
        """Mostly a recent value, so that chains form."""
        fitting = [pair for pair in self._values if fits(pair[0])]
        x, noise = self._rng.choice(fitting[-2:] if self._rng.random() < 0.6 else fitting)
        self._noise = max(self._noise, noise)
        return x

    def _partner(self, x):
        return self._pick(lambda y: y.dtype is x.dtype and y.is_broadcastable_with(x))

    def _rounds(self, x):
        """Whether an op that backends round differently may take x; if so, note its noise."""
        self._noise = max(self._noise, NOISE.get(x.dtype, 0))
        return x.dtype not in HALVES

    def _axis(self, x):
        return self._rng.randrange(x.ndim)

    def _arithmetic(self, x):
        names = ["add", "sub", "mul"] + ["maximum", "minimum"] * issubclass(x.dtype, tn.Real)
        if issubclass(x.dtype, tn.Complex):
            self._rounds(x)
        other = self._partner(x) if self._rng.random() < 0.8 else 2
        return getattr(x, self._rng.choice(names))(other, self._s)

    def _function(self, x):
        names = ["neg", "conj", "contiguous", "real", "imag"]
        if issubclass(x.dtype, tn.Floating) and self._rng.random() < 0.7 and self._rounds(x):
            names = ["tanh", "sigmoid", "gelu", "softplus", "erf", "silu"]
        return getattr(x, self._rng.choice(names))(self._s)

    def _select(self, x):
        other = self._partner(x)
        if issubclass(x.dtype, tn.Real) and not self._noise:
            mask = x.gt(other, self._s)
            fallback = self._pick(lambda y: y.dtype is x.dtype and y.is_broadcastable_with(mask))
            return mask.where_select(x, fallback, self._s)

    def _cast(self, x):
        dtype = self._rng.choice(self._dtypes)
        if issubclass(x.dtype, tn.Complex) and not issubclass(dtype, tn.Complex):
            return None
        if dtype in NOISE:
            self._noise = self._noise and max(self._noise, NOISE[dtype])
            return x.cast(dtype, self._s)
        if not self._noise:
            return x.clamp(0, 100, self._s).cast(dtype, self._s)

    def _permute(self, x):
        return x.transpose(self._rng.sample(range(x.ndim), x.ndim), self._s)

    def _broadcast(self, x):
        axis = self._rng.randint(0, x.ndim)
        shape = (*x.shape[:axis], self._rng.randint(1, 3), *x.shape[axis:])
        return x.unsqueeze(axis, self._s).broadcast_to(shape, self._s)

    def _slice(self, x):
        starts = [self._rng.randint(0, n // 3) for n in x.shape]
        strides = [self._rng.choice([1, 1, 2]) for _ in x.shape]
        return x.slice(starts, x.shape, self._s, strides=strides)

    def _reshape(self, x):
        shape = self._rng.choice([(x.size,), x.shape[::-1], (math.prod(x.shape[:2]), *x.shape[2:])])
        return x.reshape(shape, self._s, order=self._rng.choice("FFC"))

    def _move(self, x):
        if not x.ndim:
            return None
        s, axis, kind = self._s, self._axis(x), self._rng.randrange(4)
        if kind == 0:
            return tn.concatenate([x, self._pick(lambda y: y.spec == x.spec)], axis, s)
        if kind == 1:
            return x.pad(1, [1] * x.ndim, [0] * x.ndim, s)
        return x.roll(1, axis, s) if kind == 2 else x.reverse(axis, s)

    def _reduce(self, x):
        s, axes = self._s, self._rng.sample(range(x.ndim), self._rng.randint(0, x.ndim))
        axes = axes[: self._rng.choice([1, 1, 4])]
        names = ["reduce_max", "reduce_min"] * (issubclass(x.dtype, tn.Real) and x.size > 0)
        if issubclass(x.dtype, tn.Integer):
            names += ["reduce_sum", "reduce_prod"]
        elif (not names or self._rng.random() < 0.7) and self._rounds(x):
            names = ["reduce_mean", "reduce_mean", "reduce_var"] if x.size else ["reduce_sum"]
            names += ["logsumexp", "reduce_sum_squares"] * (x.dtype in FLOATS and x.size > 0)
        if names:
            return getattr(x, self._rng.choice(names))(axes, s, keepdims=self._rng.random() < 0.5)

    def _normalize(self, x):
        if x.ndim and x.dtype in FLOATS and self._rounds(x):
            s, axis, kind = self._s, self._axis(x), self._rng.randrange(4)
            if kind < 2:
                return (x.softmax, x.log_softmax)[kind](axis, s)
            weight = tn.linspace(1, 2, x.shape[axis], x.dtype, s)
            return (x.layer_norm, x.rms_norm)[kind - 2](axis, weight, None, 0.1, s)

    def _product(self, x):
        if not x.ndim or not self._rounds(x):
            return None
        axis = self._axis(x)
        y = self._pick(lambda y: y.dtype is x.dtype and x.shape[axis] in y.shape)
        pairs = [(axis, y.shape.index(x.shape[axis]))]
        for i, extent in enumerate(x.shape):
            free = [
                j for j, n in enumerate(y.shape) if n == extent and j not in dict(pairs).values()
            ]
            if i != axis and free and self._rng.random() < 0.6:
                pairs.append((i, self._rng.choice(free)))
        if x.size * y.size > _MAX_SIZE * math.prod(x.shape[i] for i, _ in pairs) * x.shape[axis]:
            return None
        left, right = zip(*pairs, strict=True)
        config = tn.DotGeneralConfig(left[:1], right[:1], left[1:], right[1:])
        product = x.dot_general(y, config, self._s)
        return product.div(min(x.shape[axis] + 1, 100), self._s)

    def _index(self, x):
        if not x.ndim or not x.size:
            return None
        s, axis, kind = self._s, self._axis(x), self._rng.randrange(4)
        extent = x.shape[axis]
        indices = [self._rng.randrange(-extent, extent) for _ in range(self._rng.randint(1, 5))]
        if kind == 0 and issubclass(x.dtype, tn.Real) and not self._noise:
            return x.take_along_axis(x.argmax(axis, s, keepdims=True), axis, s)
        if kind == 1 and self._rounds(x):
            return x.index_add(indices, x.take(indices[::-1], axis, s), axis, s)
        return x.take(indices, axis, s)

    def _run_along(self, x):
        """A sort has no generated kernel, and so parts the program."""
        if x.ndim and issubclass(x.dtype, tn.Real) and not self._noise:
            return x.sort(self._axis(x), self._s)
        if x.ndim and self._rounds(x):
            axis = self._axis(x)
            return x.cumsum(axis, self._s).div(min(x.shape[axis] + 1, 100), self._s)

    def _control(self, x):
        s, other = self._s, self._pick(lambda y: y.spec == x.spec)
        if x.ndim and x.shape[-1] < 40 and self._rng.random() < 0.5:
            first = tn.ones(x.shape[:-1], x.dtype, s)
            return tn.scan(lambda last, y, s: (y, y.sub(last, s)), first, x, s)[1]
        pred = tn.full((), self._rng.random() < 0.5, tn.bool_, s)
        return tn.cond(pred, lambda y, s: y.add(other, s).neg(s), lambda y, s: other, x, s)

    _OPS = (
        *[_arithmetic] * 6,
        *[_function] * 4,
        *[_reduce, _normalize, _permute] * 2,
        *(_select, _cast, _broadcast, _slice, _reshape, _move, _product, _index),
        *(_run_along, _control),
    )


def assert_agree(actual, expected, noise):
    for ours, reference, bound in zip(actual, expected, noise, strict=True):
        assert ours.spec == reference.spec
        ours, reference = ours.to_numpy(), reference.to_numpy()
        if not bound:
            wide = np.float32 if ours.dtype.kind == "V" else ours.dtype
            np.testing.assert_array_equal(ours.astype(wide), reference.astype(wide))
        else:
            scale = np.abs(reference[np.isfinite(reference)]).max(initial=1)
            np.testing.assert_allclose(ours, reference, rtol=0, atol=bound * scale)


def gradient_of(program):
    """The gradient, by the inexact inputs, of a loss to which every inexact result adds."""

    def gradient(inputs, s):
        def loss(active, s):
            results = program([active.get(at, x) for at, x in enumerate(inputs)], s)
            total = tn.zeros((), tn.float64, s)
            for y in results:
                if issubclass(y.dtype, tn.Inexact):
                    term = y.real(s).add(y.imag(s), s).tanh(s).reduce_sum(None, s)
                    total = total.add(term.cast(tn.float64, s), s)
            return total

        active = {at: x for at, x in enumerate(inputs) if issubclass(x.dtype, tn.Inexact)}
        return list(tn.ad.grad(loss)(active, s).values())

    return gradient
