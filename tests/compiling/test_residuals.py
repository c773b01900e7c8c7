"""Reverse mode through a compiled function, whose forward pass runs only once."""

import tracemalloc

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor, ad, linalg

X = TypedTensor.from_numpy(np.random.default_rng(0).normal(size=(5, 5)))


def truncating(x, s):
    values, vectors, _ = linalg.truncated_eigh(x, s, max_rank=3)
    return linalg.low_rank(
        vectors.mul(values, s).matmul(vectors.transpose((1, 0), s), s).sin(s), s, max_rank=2
    )


def loss_of(f):
    return lambda x, s: f(x, s).exp(s).reduce_sum(None, s)


class Counting(tn.CpuBackend):
    decompositions = 0

    def kernel(self, call):
        kernel = super().kernel(call)

        def counted(*operands):
            self.decompositions += 1
            return kernel(*operands)

        return counted if call.primitive.name in ("svd", "eigh") else kernel


def test_the_backward_pass_decomposes_nothing_again():
    eager, compiled = Counting(kernels="numpy"), Counting(kernels="numpy")
    ad.grad(loss_of(truncating))(X, eager.session())
    ad.grad(loss_of(tn.compile(truncating)))(X, compiled.session())
    assert compiled.decompositions == eager.decompositions >= 2


@pytest.mark.parametrize(
    "derivative",
    [
        lambda f, s: ad.grad(f)(X, s),
        lambda f, s: ad.hvp(f, X, X.cos(s), s),
        lambda f, s: ad.grad(loss_of(ad.grad(f)))(X, s),
        lambda f, s: tn.vmap(ad.grad(f))(tn.stack([X, X.cos(s)], -1, s), s),
        lambda f, s: ad.grad(loss_of(tn.vmap(lambda x, s: f(x, s).log(s))))(
            tn.stack([X, X.cos(s)], -1, s), s
        ),
        lambda f, s: tn.compile(ad.grad(f))(X, s),
    ],
)
def test_derivatives_are_the_eager_ones(derivative):
    s = tn.CpuBackend(kernels="numpy").session()
    found, expected = (derivative(loss_of(f), s) for f in (tn.compile(truncating), truncating))
    np.testing.assert_allclose(found.to_numpy(), expected.to_numpy(), rtol=1e-9, atol=1e-9)


def chain(x, s):
    for _ in range(10):
        x = x.sin(s)
    return x


def ran(f, name):
    """How often a primitive's kernel runs in a call of `f`."""
    calls = []

    class Noting(tn.CpuBackend):
        def kernel(self, call):
            kernel = super().kernel(call)
            if call.primitive.name != name:
                return kernel
            return lambda *operands: calls.append(call) or kernel(*operands)

    f(X, Noting(kernels="numpy").session())
    return len(calls)


def test_the_forward_pass_runs_once():
    f = tn.compile(chain)
    assert ran(ad.grad(loss_of(f)), "sin") == 10
    assert ran(ad.grad(tn.compile(loss_of(chain))), "sin") == 10
    assert ran(lambda x, s: ad.jvp(f, x, x, s), "sin") == 10


@pytest.mark.parametrize(
    "wrap", [lambda f: ad.checkpoint(tn.compile(f)), lambda f: tn.compile(ad.checkpoint(f))]
)
def test_a_checkpoint_keeps_no_residuals(wrap):
    s, x = tn.CpuBackend(kernels="numpy").session(), TypedTensor.from_numpy(np.ones(1 << 15))

    def held(f):
        ad.vjp(f, x, s)
        tracemalloc.start()
        _, pullback = ad.vjp(f, x, s)
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        np.testing.assert_allclose(pullback(x, s), ad.vjp(chain, x, s)[1](x, s), rtol=1e-13)
        return size / x.nbytes

    assert held(wrap(chain)) < 2 < 9 < held(tn.compile(chain))


def test_a_recorded_backward_pass_reaches_the_residuals(s):
    x, values = tn.EagerTensor(X, s, requires_grad=True), X.to_numpy()
    f = tn.compile(lambda x, s: x.sin(s).sin(s).reduce_sum(None, s))
    tn.EagerTensor.call(f, x).backward(create_graph=True)
    first, x.grad = x.grad, None
    first.reduce_sum(None).backward()
    sin, cos = np.sin(values), np.cos(values)
    np.testing.assert_allclose(x.grad.value, -np.sin(sin) * cos**2 - np.cos(sin) * sin, atol=1e-14)


def test_a_result_with_no_reverse_rule_may_go_unused(s):
    def f(x, s):
        def large(y, s):
            return y.abs(s).reduce_max(None, s).gt(0.1, s)

        return x.sin(s), tn.while_loop(large, lambda y, s: y.mul(0.5, s), x, s)

    compiled = tn.compile(f)
    found = ad.grad(lambda x, s: compiled(x, s)[0].reduce_sum(None, s))(X, s)
    np.testing.assert_allclose(found, np.cos(X.to_numpy()), atol=1e-14)


def test_the_gradient_of_a_compiled_function_is_compiled_once(s):
    traces = []
    f = tn.compile(lambda x, s: traces.append(x.shape) or loss_of(chain)(x, s))
    value, found = ad.value_and_grad(f)(X, s)
    assert ad.grad(f) is ad.grad(f)
    assert value.item() == pytest.approx(f(X, s).item())
    np.testing.assert_allclose(found, ad.grad(loss_of(chain))(X, s), rtol=1e-13)
    assert traces == [X.shape]
