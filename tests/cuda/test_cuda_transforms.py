"""The transforms and einsum give on CUDA what NumPy's kernels give."""

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor, ad
from tests.cuda.stand_in import State


def loss(x, w, s):
    hidden = w.matmul(x, s).layer_norm(0, None, None, 1e-5, s).gelu(s)
    picked = hidden.log_softmax(0, s).take([0, 2, 2], 0, s)
    return picked.cumsum(1, s).tanh(s).reduce_mean(None, s)


def chain(x, w, s):
    return x.mul(2, s).sin(s).add(x.exp(s), s).sub(x.square(s), s)


FUNCTIONS = {
    "grad": lambda: ad.grad(loss),
    "hvp": lambda: lambda x, w, s: ad.hvp(lambda x, s: loss(x, w, s), x, x, s),
    "vmap": lambda: tn.vmap(lambda x, w, s: x.outer(w, s).softmax(0, s)),
    "compile": lambda: tn.compile(ad.grad(loss)),
    "einsum": lambda: lambda x, w, s: tn.einsum("ij,jk,kl,jm->mil", [x, w, x, w], s),
}


def operands(s):
    arrays = np.random.default_rng(0).normal(size=(2, 40, 40))
    return [s.upload(TypedTensor.from_numpy(array)) for array in arrays]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_same_values_as_numpy(backend, name):
    function = FUNCTIONS[name]()
    with tn.CpuBackend(kernels="numpy").session() as s:
        expected = function(*operands(s), s).to_numpy()
    # Two open sessions, since what a transform prepares for one stream must not serve another.
    with backend.session() as first, backend.session() as second:
        for s in (first, second):
            actual = s.download(function(*operands(first), s)).to_numpy()
            np.testing.assert_allclose(actual, expected, atol=1e-12 * abs(expected).max())


def test_a_compiled_chain_is_one_launch(stand_in_backend):
    compiled = tn.compile(chain)
    with stand_in_backend.session() as s:
        x, w = operands(s)
        compiled(x, w, s)
        launches = State.launches
        compiled(x, w, s)
        assert State.launches == launches + 1
