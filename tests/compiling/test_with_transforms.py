"""`compile` inside and outside the other transforms, against the same without it."""

import itertools

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor, ad

REFERENCE = tn.CpuBackend(kernels="numpy").session()
RNG = np.random.default_rng(0)
X = TypedTensor.from_numpy(RNG.normal(size=(4, 3)))
W = TypedTensor.from_numpy(RNG.normal(size=(4, 4)))


def layer(x, s):
    return s.upload(W).matmul(x, s).tanh(s).mul(x, s)


def total(f):
    return lambda x, s: f(x, s).square(s).reduce_sum(None, s)


def over_two(f):
    return lambda x, s: tn.vmap(f)(tn.stack([x, x.mul(0.5, s)], -1, s), s).reduce_sum(-1, s)


# Each turns a function from and to tensors like X into another.
TRANSFORMS = {
    "grad": lambda f: ad.grad(total(f)),
    "jvp": lambda f: lambda x, s: ad.jvp(f, x, x.square(s), s)[1],
    "vmap": over_two,
    "checkpoint": ad.checkpoint,
    "program": lambda f: tn.make_program(f, X),
}


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_compile_commutes_with_a_transform(name, s):
    transform = TRANSFORMS[name]
    expected = transform(layer)(X, REFERENCE)
    inside = transform(tn.compile(layer))
    for f in (inside, tn.compile(transform(layer)), tn.compile(inside)):
        assert_close(f(X, s), expected)
        assert_close(f(X, s), expected)


@pytest.mark.parametrize(("outer", "inner"), list(itertools.product(TRANSFORMS, repeat=2)))
def test_compile_goes_anywhere_among_two_transforms(outer, inner):
    steps = [TRANSFORMS[inner], TRANSFORMS[outer]]
    expected = steps[1](steps[0](layer))(X, REFERENCE)
    for place in range(3):
        f = layer
        for step in (*steps[:place], tn.compile, *steps[place:]):
            f = step(f)
        assert_close(f(X, REFERENCE), expected)


def test_a_captured_tensor_of_an_outer_transform_has_its_gradient(s):
    def loss(wrap):
        return lambda x, s: total(wrap(lambda y, s: layer(y, s).mul(x, s)))(X, s)

    for x in (X, X.neg(s)):
        assert_close(ad.grad(loss(tn.compile))(x, s), ad.grad(loss(lambda f: f))(x, REFERENCE))


def test_stop_gradient_still_stops_it(s):
    f = tn.compile(lambda x, s: x.mul(x.stop_gradient(s), s).reduce_sum(None, s))
    assert_close(ad.grad(f)(X, s), X)
    assert_close(tn.compile(ad.grad(f))(X, s), X)


def test_a_custom_rule_is_kept(s):
    clipped = ad.custom_vjp(lambda x, s: x, lambda x, y, dy, s: dy.clamp(-1, 1, s))
    expected = np.clip(2 * X.to_numpy(), -1, 1)
    assert_close(ad.grad(tn.compile(total(clipped)))(X, s), expected)
    assert_close(tn.compile(ad.grad(total(clipped)))(X, s), expected)


def test_a_zero_cotangent_stays_zero(s):
    def root(x, s):
        return x.gt(0, s).where_select(x.sqrt(s), 0, s).reduce_sum(None, s)

    x = TypedTensor.from_list([-1.0, 0.0, 4.0], tn.float64)
    for gradient in (tn.compile(ad.grad(root)), ad.grad(tn.compile(root))):
        assert gradient(x, s).to_list() == [0, 0, 0.25]


def test_results_and_operands_without_derivatives(s):
    def f(x, indices, unused, s):
        return x.take(indices, 0, s), x.argmax(0, s), x, unused.zeros_like(s)

    def loss(f):
        indices = TypedTensor.from_list([3, 0, 3], tn.int64)
        return lambda pair, s: f(pair[0], indices, pair[1], s)[0].square(s).reduce_sum(None, s)

    found, expected = (ad.grad(loss(g))((X, W), s) for g in (tn.compile(f), f))
    assert_close(found[0], expected[0])
    assert_close(found[1], np.zeros((4, 4)))


def test_an_eager_tensor_records_through_it(s):
    x = tn.EagerTensor(X, s, requires_grad=True)
    tn.EagerTensor.call(tn.compile(total(layer)), x).backward()
    assert_close(x.grad.value, ad.grad(total(layer))(X, REFERENCE))
