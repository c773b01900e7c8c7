"""The secular equation 1 + Σ wⱼ / (pⱼ - x) = 0, for poles p that ascend and weights w > 0.

A root is kept as an *offset* from the nearer pole beside it, its *origin*, so that its distance
from every pole is accurate. For singular values, poles and roots are the squares of those stored.
"""

from __future__ import annotations

from typing import NamedTuple

from ..builder import Variable, Word
from .numbers import Mask, Number
from .procedures import Code, procedure
from .storage import Array, Cell

EPSILON = 2.0**-52
# A step this small leaves an error of its square.
_LAST_STEP = 2.0**-28
_MAX_STEPS = 200


class Equation(NamedTuple):
    """`size` poles, weights and roots. Each array has room for a further vector."""

    size: Word
    poles: Array
    weights: Array
    origins: Array
    offsets: Array
    squared: bool

    def between(self, x: Number, y: Number) -> Number:
        """How far the pole x lies above the pole y."""
        return (x - y) * (x + y) if self.squared else x - y

    def above_root(self, poles: Number, i: Word) -> Number:
        """How far some poles lie above root i."""
        return self.between(poles, self.origins[i]) - self.offsets[i]

    def root(self, i: Word) -> Number:
        """Root i, in the form of the poles."""
        origin, offset = self.origins[i], self.offsets[i]
        return (origin * origin + offset).sqrt() if self.squared else origin + offset


def _evaluated(f: Code, e: Equation, origin: Number, x: Number) -> list[Number]:
    """The function, the sum of its terms' magnitudes, and the slopes of those below and above x."""
    below, above, below_slope, above_slope = (Cell(f.vector.constant(f, 0)) for _ in range(4))
    with f.loop(0, e.size) as j:
        inverse = 1 / (e.between(e.poles[j], origin) - x)
        term = inverse * e.weights[j]
        positive, negative = term.at_least(0), (term < 0).where(term, 0)
        below.add(negative)
        above.add(positive)
        below_slope.add(negative * inverse)
        above_slope.add(positive * inverse)
    low, high = below.get(), above.get() + 1
    return [low + high, high - low, below_slope.get(), above_slope.get()]


def _model_root(value: Number, x: Number, far: Number, weights: tuple[Number, Number]) -> Number:
    """The root between poles at 0 and `far` of a function with no others, which is `value` at x."""
    near_weight, far_weight = weights
    constant = value + near_weight / x - far_weight / (far - x)
    rest = constant * far + far_weight
    total, excess = rest + near_weight, rest - near_weight
    root = (excess * excess + near_weight * far_weight * 4).sqrt()
    adds = total > 0
    return adds.where(near_weight * far * 2, total - root) / adds.where(total + root, constant * 2)


@procedure
def find_roots(f: Code, e: Equation, first: Word, total_weight: Number) -> None:
    """One root in each lane, by Li's middle way within a bracket. No convergence is a fault."""
    lanes, zero = f.vector.lanes, f.vector.constant(f, 0)
    left, right = e.poles.vector(first, lanes), e.poles.vector(first + 1, lanes)
    to_last = f.vector.positions(f, first + 1 - e.size)
    # The last root is at most the total weight above its pole. One of no weight stands beyond it.
    gap = (to_last < 0).where(e.between(right, left), total_weight * 2)
    value, *_ = _evaluated(f, e, left, gap * 0.5)
    flipped = (value < 0) & (to_last < 0)
    origin, far = flipped.where(right, left), flipped.where(-gap, gap)
    own, next_ = e.weights.vector(first, lanes), e.weights.vector(first + 1, lanes)
    x = Cell(
        _model_root(value, far * 0.5, far, (flipped.where(next_, own), flipped.where(own, next_)))
    )
    # The bracket keeps clear of the far pole, beside which a step is small without being the last.
    low, high = Cell(flipped.where(far * 0.75, 0)), Cell(flipped.where(zero, far * 0.75))
    done, steps = Cell((to_last > 0).where(zero + 1, 0)), Variable(f, 0)
    with f.repeat() as finished:
        waiting: Mask = done.get().eq(0)
        strays = waiting & ~((x.get() > low.get()) & (x.get() < high.get()))
        at = strays.where((low.get() + high.get()) * 0.5, x.get())
        value, size, below, above = _evaluated(f, e, origin, at)
        low.set((value < 0).where(at, low.get()))
        high.set((value < 0).where(high.get(), at))
        slopes = flipped.where(above, below), flipped.where(below, above)
        weights = at * slopes[0] * at, (far - at) * slopes[1] * (far - at)
        better = _model_root(value, at, far, weights)
        near = abs(better - at) <= abs(at) * _LAST_STEP
        settled = (abs(value) <= size * (2 * EPSILON)) | (
            high.get() - low.get() <= abs(at) * (2 * EPSILON)
        )
        x.set((waiting & (near | ~settled)).where(better, at))
        done.set((near | settled).where(zero + 1, done.get()))
        f.jump_if((done.get() > 0).all(), finished)
        steps.set(steps.get() + 1)
        with f.when(steps.get() > _MAX_STEPS):
            f.fail()
            x.set(far * 0.5)
            f.jump_if("true", finished)
    e.origins[first], e.offsets[first] = origin, x.get()


def exact_weights(f: Code, e: Equation, first: Word) -> Number:
    """A vector of the weights for which the roots are exact, by Löwner's formula.

    Vectors made from these are orthogonal however close the roots are (Gu and Eisenstat).
    """
    poles, product = e.poles.vector(first, f.vector.lanes), Cell(f.vector.constant(f, 1))
    with f.loop(0, e.size) as i:
        apart = e.between(poles, e.poles[i])
        product.set(product.get() * (e.above_root(poles, i) / (~apart.eq(0)).where(apart, 1)))
    return abs(product.get())
