"""Derivatives that the user supplies, checkpoints, fixed points and new primitives."""

import math

import numpy as np
import pytest

import tenferro as tn
from tenferro import CpuBackend, Primitive, TypedTensor, ad

from .helpers import assert_close, normal, slopes, summed, tensor


def through_numpy(x, s):
    return TypedTensor.from_numpy(np.exp(s.download(x).to_numpy()))


@pytest.mark.parametrize("custom", [ad.custom_jvp, ad.custom_vjp])
def test_a_rule_gives_both_modes_to_any_order(custom, s):
    exp = custom(through_numpy, lambda x, y, d, s: d.mul(y, s))
    ad.check_grads(lambda x, s: exp(x.sin(s), s), normal(0, 3), s, order=3)
    assert_close(ad.hessian(summed(exp))(tensor([0, 1]), s), np.diag([1, math.e]))


@pytest.mark.parametrize("custom", [ad.custom_jvp, ad.custom_vjp])
def test_a_rule_survives_vmap_and_recording(custom, s):
    def rule(x, y, d, steepness, s, *, sign):
        return d.mul(steepness, s).mul(sign, s)

    rounded = custom(lambda x, steepness, s, *, sign: x.round(s), rule)

    def f(x, steepness, s):
        return rounded(x, steepness, s, sign=-1.0)

    x, steepness = tensor([0.2, 1.7]), tensor([3, 4])
    assert slopes(lambda x, s: tn.vmap(f)(x, steepness, s), [0.2, 1.7], s) == [-3, -4]
    assert tn.vmap(ad.grad(f))(x, steepness, s).to_list() == [-3, -4]
    assert (
        ad.grad(summed(lambda x, s: tn.vmap(f, (None, 0))(x, steepness, s)))(tensor(1), s).item()
        == -7
    )
    program = tn.make_program(f, x, steepness)
    assert program(x, steepness, s).to_list() == [0, 2]
    assert slopes(lambda x, s: program(x, steepness, s), [0.2, 1.7], s) == [-3, -4]


def test_nested_and_complex_rules(s):
    def f(x, s):
        return {"product": x[0].mul(x[1], s), "count": tensor(1, np.int64)}

    def forward(x, y, dx, s):
        return {**y, "product": dx[0].mul(x[1], s).add(x[0].mul(dx[1], s), s)}

    def backward(x, y, dy, s):
        return tuple(dy["product"].mul(other.conj(s), s) for other in x[::-1])

    x = (normal(0, 3, dtype=complex), normal(1, 3, dtype=complex))
    ad.check_grads(ad.custom_jvp(f, forward), x, s)
    ad.check_grads(ad.custom_vjp(f, backward), x, s)


def test_a_pullback_need_not_be_linear(s):
    clipped = ad.custom_vjp(lambda x, s: x, lambda x, y, dy, s: dy.clamp(-1, 1, s))
    f, x = summed(lambda x, s: clipped(x, s).square(s)), tensor([0.25, 5])
    assert ad.grad(f)(x, s).to_list() == [0.5, 1]
    with pytest.raises(tn.UnsupportedError, match=r"clamp: .* no transpose"):
        ad.jvp(f, x, x, s)


def test_rules_that_cannot_serve_are_refused(s):
    x = tensor([1, 2])
    product = ad.custom_jvp(lambda x, w, s: x.mul(w, s), lambda x, y, dx, w, s: dx.mul(w, s))
    with pytest.raises(tn.UnsupportedError, match=r"custom_jvp: .* first argument only"):
        ad.grad(summed(lambda x, s: product(x, x, s)))(x, s)
    squashed = ad.custom_vjp(lambda x, s: x, lambda x, y, dy, s: dy.reduce_sum(0, s))
    with pytest.raises(tn.ShapeMismatchError, match="custom_vjp: what the rule returns"):
        ad.grad(summed(squashed))(x, s)


@pytest.mark.parametrize("body", [lambda w, y, s: y.mul(w, s), lambda w, y, s: w])
def test_a_captured_tensor_is_refused_with_the_reason(body, s):
    def f(w, s):
        return ad.checkpoint(lambda y, s: body(w, y, s))(w, s)

    with pytest.raises(tn.SessionError, match="not from an enclosing scope"):
        ad.grad(f)(tensor(1), s)


def test_check_grads_finds_wrong_rules(s):
    x = normal(0, 4)
    slightly = ad.custom_jvp(through_numpy, lambda x, y, dx, s: dx.mul(y, s).mul(1.001, s))
    for mode in ("forward", "reverse"):
        with pytest.raises(tn.NumericalError, match=f"check_grads: {mode} mode differs"):
            ad.check_grads(slightly, x, s, modes=[mode])
    once = ad.custom_jvp(through_numpy, lambda x, y, dx, s: dx.mul(y.stop_gradient(s), s))
    ad.check_grads(once, x, s, order=1)
    with pytest.raises(tn.NumericalError, match="forward mode over forward mode"):
        ad.check_grads(once, x, s)
    unconjugated = ad.custom_vjp(through_numpy, lambda x, y, dy, s: dy.mul(y, s))
    with pytest.raises(tn.NumericalError):
        ad.check_grads(unconjugated, normal(0, 4, dtype=complex), s, modes=["reverse"])
    ad.check_grads(lambda x, s: x.tanh(s), x.cast(tn.float32, s), s)


def test_checkpoint_changes_no_derivative(s):
    def layer(h, weights, s, *, repeats):
        for _ in range(repeats if s.item(h.norm(None, s)) > 0 else 0):
            h = weights["w"].matmul(h, s).tanh(s)
        return h, h.argmax(0, s)

    def through(layer):
        return lambda x, s: layer(x[0], {"w": x[1]}, s, repeats=2)[0].reduce_prod(None, s)

    x, nested = (normal(0, 3, 2), normal(1, 3, 3)), ad.checkpoint(ad.checkpoint(layer))
    for found, expected in zip(*(ad.grad(through(f))(x, s) for f in (nested, layer)), strict=True):
        assert_close(found, expected, 0)
    ad.check_grads(through(nested), x, s)


def test_checkpoint_under_vmap_runs_again_on_the_way_back(s):
    calls = []

    @ad.checkpoint
    def f(x, w, s):
        calls.append(x.shape)
        return x.mul(w, s).sin(s)

    def batched(x, s):
        return tn.vmap(f, (-1, None))(*x, s)

    x = (normal(0, 3, 4), normal(1, 3))
    ad.grad(summed(batched))(x, s)
    assert calls == [(3,), (3,)]
    ad.check_grads(batched, x, s)


def root(x, s):
    """Newton's square root."""
    return ad.fixed_point(lambda z, x, s: z.add(x.div(z, s), s).mul(0.5, s), x, x, s)


def test_fixed_point_to_third_order(s):
    f, x = root, tensor(4)
    for expected in (2, 1 / 4, -1 / 32, 3 / 256):
        assert f(x, s).item() == pytest.approx(expected, rel=1e-11)
        f = ad.grad(f)


@pytest.mark.parametrize("dtype", [float, complex])
def test_fixed_point_of_a_coupled_system(dtype, s):
    def step(z, x, s):
        mixed = x["a"].matmul(z[0], s).mul(0.02, s).tanh(s).add(x["b"], s)
        return [mixed, z[0].reduce_mean(None, s).add(z[1].mul(0.1, s), s)]

    def solve(x, s):
        start = [tn.zeros(shape, x["b"].dtype, s) for shape in ((3, 1), ())]
        return ad.fixed_point(step, start, x, s, rtol=1e-15)

    ad.check_grads(solve, {"a": normal(0, 3, 3, dtype=dtype), "b": normal(1, 3, 1, dtype=dtype)}, s)


def test_fixed_point_under_vmap_converges_for_each_example(s):
    x = tensor([1e-6, 4, 1e6])
    expected = 0.5 / np.sqrt(x.to_numpy())
    assert_close(tn.vmap(ad.grad(root))(x, s), expected)
    assert_close(slopes(tn.vmap(root), x.to_numpy(), s), expected)
    assert_close(ad.jacobian(root)(tensor([4, 16]), s), np.diag([1 / 4, 1 / 8]))
    assert_close(ad.hessian(summed(root))(tensor([4, 16]), s), np.diag([-1 / 32, -1 / 256]))


def test_fixed_points_that_fail(s):
    one = tensor(1)
    with pytest.raises(tn.NumericalError, match="fixed_point: after 20 steps"):
        ad.fixed_point(lambda z, x, s: z.neg(s), one, one, s, max_steps=20)
    with pytest.raises(tn.NumericalError, match="inf or NaN"):
        ad.fixed_point(lambda z, x, s: z.exp(s), one, one, s)
    with pytest.raises(tn.ShapeMismatchError, match="fixed_point: the result of step"):
        ad.fixed_point(lambda z, x, s: z.unsqueeze(0, s), one, one, s)


class WithKernels(CpuBackend):
    def __init__(self, kernels):
        super().__init__()
        self.own = kernels

    def kernel(self, call):
        return self.own.get(call.primitive) or super().kernel(call)


def test_primitives_with_multiple_results_and_linear_helpers():
    solve = Primitive("solve", lambda a, b: b)
    sin_cos = Primitive("sin_cos", lambda x: (x, x), multiple_results=True)
    s = WithKernels({solve: np.linalg.solve, sin_cos: lambda x: (np.sin(x), np.cos(x))}).session()
    x = (normal(0, 3, 3, dtype=complex), normal(1, 3, 2, dtype=complex))

    def f(x, s):
        sin, cos = s.apply_many(sin_cos, s.apply(solve, *x))
        return sin.mul(sin, s), s.apply_many(sin_cos, cos)[1]

    with pytest.raises(tn.UnsupportedError, match=r"solve: has no derivative by operands \[0, 1\]"):
        ad.vjp(f, x, s)

    def solve_jvp(s, operands, x, tangents):
        da, db = tangents
        moved = da.matmul(x, s).neg(s)
        return s.apply(solve, operands[0], moved if db is None else moved.add(db, s))

    def solve_transpose(s, cotangent, operands, wanted):
        return None, s.apply(solve, operands[0].transpose((1, 0), s).conj(s), cotangent)

    def sin_cos_jvp(s, operands, results, tangents):
        return tangents[0].mul(results[1], s), tangents[0].mul(results[0], s).neg(s)

    ad.register_jvp(solve, solve_jvp)
    ad.register_transpose(solve, solve_transpose, linear_in=(1,))
    ad.register_jvp(sin_cos, sin_cos_jvp, uses_operands=False)
    ad.check_grads(f, x, s)
    for taken in (solve, tn.primitives.exp, tn.primitives.floor):
        with pytest.raises(tn.InvalidArgumentError, match="already"):
            ad.register_jvp(taken, solve_jvp)


def test_a_composite_needs_no_rule_and_a_bad_rule_is_named(s):
    cube = Primitive("cube", lambda x: x, decomposition=lambda s, x: x.mul(x, s).mul(x, s))
    assert slopes(lambda x, s: s.apply(cube, x), [2], s) == [12]
    ad.register_jvp(cube, lambda s, operands, y, tangents: tangents[0].reduce_sum(0, s))
    with pytest.raises(tn.ShapeMismatchError, match=r"cube: its JVP rule gave float64\[\]"):
        slopes(lambda x, s: s.apply(cube, x), [2], s)


def test_a_registered_rule_runs_at_each_gradient(s):
    """Only the transposes of built-in rules are recorded, so a user's may read changing state."""
    factor = [2.0]
    primitive = tn.Primitive("scaled", lambda x: x, decomposition=lambda s, x: x.mul(factor[0], s))
    ad.register_jvp(primitive, lambda s, xs, y, tangents: tangents[0].mul(factor[0], s))
    slope, x = ad.grad(lambda x, s: s.apply(primitive, x)), tn.ones((), tn.float64, s)
    assert slope(x, s).item() == 2
    factor[0] = 3.0
    assert slope(x, s).item() == 3
