"""The transforms and einsum give on CUDA what NumPy's kernels give."""

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor, ad, fft, linalg
from tenferro_typed.primitives.products import paired_product
from tests.cuda.stand_in import State
from tests.random import test_keys as keys


def loss(x, w, s):
    hidden = w.matmul(x, s).layer_norm(0, None, None, 1e-5, s).gelu(s)
    picked = hidden.log_softmax(0, s).take([0, 2, 2], 0, s)
    return picked.cumsum(1, s).tanh(s).reduce_mean(None, s)


def chain(x, w, s):
    return x.mul(2, s).sin(s).add(x.exp(s), s).sub(x.square(s), s)


def factored(x, w, s):
    u, values, vh = linalg.svd(x, s)
    nearest = u.mul(values.sqrt(s), s).matmul(vh, s)
    return linalg.solve(w, nearest, s).sin(s).reduce_sum(None, s)


def looping(x, w, s):
    def step(carry, column, s):
        grown = carry.mul(column, s).tanh(s)
        is_large = grown.reduce_sum(None, s).gt(0, s)
        return tn.cond(is_large, lambda y, s: y.neg(s), lambda y, s: y.exp(s), grown, s), grown

    last, steps = tn.scan(step, x.reduce_mean(0, s), w, s)
    start = steps.add(last, s)
    unfinished = lambda y, s: y.norm(None, s).gt(1, s)  # noqa: E731
    return tn.while_loop(unfinished, lambda y, s: y.mul(0.5, s), start, s)


def paired(x, w, s):
    x, w = x.reshape((8, 5, 40), s), w.reshape((10, 5, 8, 4), s)
    return s.apply(paired_product, x, w, labels=((0, 1, 2), (3, 1, 0, 4), (4, 1, 2, 3)))


def convolved(x, w, s):
    images, kernel = x.reshape((10, 10, 4, 4), s), w.slice((0, 0), (9, 12), s)
    kernel = kernel.reshape((3, 3, 2, 6), s)
    y = images.conv(kernel, s, padding=1, groups=2).reduce_window(3, s, combine="max", strides=2)
    return y.conv_transpose(kernel, s, strides=2, groups=2).sin(s).reduce_sum(None, s)


FUNCTIONS = {
    "grad of convolutions": lambda: ad.grad(lambda x, w, s: convolved(x, x.add(w, s), s)),
    "paired_product": lambda: paired,
    "grad of svd and solve": lambda: ad.grad(factored),
    "grad of fft": lambda: ad.grad(lambda x, w, s: fft.rfftn(x, s).abs(s).reduce_sum(None, s)),
    "compiled linalg": lambda: tn.compile(lambda x, w, s: linalg.solve(w, linalg.expm(x, s), s)),
    "compiled control flow": lambda: tn.compile(looping),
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


@pytest.mark.parametrize("name", ["make_program", "cond", "while_loop", "vmap", "grad of compile"])
def test_a_host_key_serves_on_the_device(backend, name):
    expected = keys.derived_draw(keys.KEY, tn.CpuBackend(kernels="numpy").session())
    with backend.session() as s:
        assert s.download(keys.TRANSFORMS[name](keys.KEY, s)).to_list() == expected.to_list()


def test_a_tree_moves_with_its_keys(backend):
    with backend.session() as s:
        state = s.upload({"x": [keys.ONE], "key": keys.KEY, "step": 3})
        assert (state["x"][0].device, state["step"]) == (s.device, 3)
        with pytest.raises(tn.SessionError, match=r"split\(key, n, s\)"):
            tn.random.split(state["key"])
        assert s.download(tn.random.split(state["key"], 2, s)) == tn.random.split(keys.KEY)
