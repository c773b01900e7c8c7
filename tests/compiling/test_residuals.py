"""Reverse mode through a compiled truncation, which decomposes each matrix only once."""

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
