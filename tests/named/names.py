"""Axes for the tests, and tensors stored in every order."""

import itertools

import numpy as np

from tenferro import TypedTensor
from tenferro.named import Axis, axes


# fmt: off
class A(Axis): ...
class B(Axis): ...
class C(Axis): ...
class D(Axis): ...
class E(Axis): ...
# fmt: on


def draw(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(0.1, 0.9, shape)


def label(array, *names):
    return axes(*names).label(TypedTensor.from_numpy(np.asarray(array)))


def stored_every_way(array, *names):
    """Named tensors that are all equal to `label(array, *names)`."""
    for order in itertools.permutations(range(len(names))):
        yield label(array.transpose(order), *[names[at] for at in order])


def check(x, names, expected, s):
    found = s.download(x.ordered(axes(*names), s)).to_numpy()
    assert found.shape == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)
