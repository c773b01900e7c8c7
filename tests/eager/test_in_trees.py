"""Eager tensors in `tn.tree`, transfers, files, host calls and keys."""

import numpy as np
import pytest
from scipy import special

import tenferro as tn
from tenferro import EagerTensor, TypedTensor, ad, float64


def eager(values, s, requires_grad=False):
    return EagerTensor(TypedTensor.from_list(values, float64), s, requires_grad)


def test_an_eager_tensor_is_a_leaf_with_its_history(s):
    model = {"w": eager([1, 2], s, True), "b": [eager(3, s, True)]}
    assert tn.tree.leaves(model)[1] is model["w"]
    sum((x * x).reduce_sum(None) for x in tn.tree.leaves(model)).backward()
    gradients = tn.tree.map(lambda x: x.grad, model)
    assert tn.tree.map(EagerTensor.to_list, gradients) == {"w": [2, 4], "b": [6]}


def test_a_compiled_step_of_descent_reads_as_a_formula(s):
    @tn.compile
    def step(model, s):
        gradients = ad.grad(lambda m, s: (m["w"] ** 2).reduce_sum(None))(model, s)
        return tn.tree.map(lambda w, g: w - 0.25 * g, model, gradients)

    assert step({"w": eager([2, 4], s)}, s)["w"].to_list() == [1, 2]


def test_transfers_keep_the_history(s):
    other, w = tn.CpuBackend().session(), eager([1, 2], s, True)
    assert s.upload(w) is w
    moved = other.download(other.upload({"w": w, "step": 1}))
    assert moved["w"].session is other
    (moved["w"] ** 2).reduce_sum(None).backward()
    assert w.grad.to_list() == [2, 4]


@pytest.mark.parametrize("suffix", [".npz", ".safetensors", ".npy"])
def test_one_is_saved_as_its_values_and_loaded_as_its_template(suffix, s, tmp_path):
    path = tmp_path / f"w{suffix}"
    tn.io.save(path, eager([1, 2], s, True) * 2)
    with tn.io.load(path) as file:
        assert type(file["w"]) is TypedTensor
        assert not file.tree(like=eager(0, s)).requires_grad
        w = file.tree(like={"w": eager(0, s, True)})["w"]
    assert w.session is s
    (w**2).reduce_sum(None).backward()
    assert w.grad.to_list() == [4, 8]


def test_a_scipy_function_joins_a_formula(s):
    erf = ad.custom_jvp(
        lambda x, s: tn.host_call(special.erf, x.spec, [x], s),
        lambda x, y, dx, s: 2 / np.pi**0.5 * (-x * x).exp() * dx,
    )
    x = eager([0.5, 1], s, True)
    slopes = 2 / np.pi**0.5 * np.exp(-np.array([0.25, 1]))
    np.testing.assert_allclose(tn.compile(tn.vmap(ad.grad(erf)))(x.detach(), s), slopes)
    erf(x, s).reduce_sum(None).backward()
    np.testing.assert_allclose(x.grad, slopes)
    with pytest.raises(tn.UnsupportedError, match="custom_jvp"):
        tn.host_call(special.erf, x.spec, [x], s).reduce_sum(None).backward()


def test_an_eager_counter_is_folded_into_a_key(s):
    def draw(i, s):
        return tn.random.normal(tn.random.fold_in(tn.random.key(0), i, s), (), float64, s)

    steps = EagerTensor(tn.arange(0, 3, 1, tn.int32, s), s)
    assert tn.vmap(draw)(steps, s).to_list() == [draw(i, s).item() for i in range(3)]


@pytest.mark.parametrize("transform", [tn.compile, ad.checkpoint, tn.vmap])
def test_a_history_from_another_session_passes_through_a_transform(transform, s):
    w = eager([1, 2], s, True)
    with tn.profile(s) as p:
        x = w.to(p)
        (transform(lambda x, s: x * x)(x, p) + x).reduce_sum(None).backward()
    assert w.grad.to_list() == [3, 5]
    assert p.ops
