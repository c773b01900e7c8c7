"""Control flow under every transform, against Python's own and finite differences."""

import itertools

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor, ad
from tests.cuda.conftest import stand_in_backend  # noqa: F401 - a fixture
from tiny_backend import TinyBackend

from .cases import EVERY, PYTHON, REVERSIBLE, assert_close, bound, growth, mapped, operands, total

NUMPY = tn.CpuBackend(kernels="numpy").session()
every_case = pytest.mark.parametrize("case", EVERY)
every_reversible_case = pytest.mark.parametrize("case", REVERSIBLE)


def by_both(f):
    return lambda x, w, s: ad.grad(lambda both, s: f(*both, s))((x, w), s)


def along_itself(f):
    return lambda x, w, s: ad.jvp(lambda both, s: f(*both, s), (x, w), (w, x), s)[1]


def derivative_of(case):
    return along_itself if case is growth else by_both


def stacked(examples):
    return mapped(lambda *leaves: tn.stack(leaves, -1, NUMPY), *examples)


@every_case
def test_values_and_derivatives_eager_and_compiled(case, s):
    for transform in (lambda f: f, derivative_of(case)):
        f = transform(bound(case, tn))
        compiled = tn.compile(f)
        for seed in (0, 1):
            expected = transform(bound(case, PYTHON))(*operands(seed), NUMPY)
            assert_close(f(*operands(seed), s), expected)
            assert_close(compiled(*operands(seed), s), expected)


@every_reversible_case
@pytest.mark.parametrize("seed", [0, 1])
def test_second_order_against_differences(case, seed):
    ad.check_grads(lambda both, s: case(*both, tn, s), operands(seed), NUMPY, order=2)


@every_case
def test_third_order(case):
    def third(flow):
        f = bound(case, flow)
        for _ in range(3):
            first = derivative_of(case)(f)
            f = first if case is growth else lambda x, w, s, g=first: total(g(x, w, s)[1].sin(s), s)
        return f(*operands(0), NUMPY)

    assert_close(third(tn), third(PYTHON))


def test_while_loop_against_differences():
    (x, w), h = operands(0), 1e-6
    above, below = (
        growth(x.add(w.mul(d, NUMPY), NUMPY), w.add(x.mul(d, NUMPY), NUMPY), tn, NUMPY).item()
        for d in (h, -h)
    )
    slope = along_itself(bound(growth, tn))(x, w, NUMPY).item()
    assert slope == pytest.approx((above - below) / (2 * h), rel=1e-6)


@every_case
@pytest.mark.parametrize("axes", [(-1, -1), (-1, None), (None, -1)])
def test_vmap_with_derivatives_in_both_orders(case, axes):
    examples = [[operands(i if axis else 0)[at] for at, axis in enumerate(axes)] for i in range(4)]
    batch = [stacked(x) if axis else x[0] for *x, axis in zip(*examples, axes, strict=True)]
    f, reference = bound(case, tn), bound(case, PYTHON)
    for transform in (lambda f: f, derivative_of(case)):
        expected = stacked([transform(reference)(*example, NUMPY) for example in examples])
        assert_close(tn.vmap(transform(f), axes)(*batch, NUMPY), expected)
    if case is not growth:
        summed = [y if axis else y.reduce_sum(-1, NUMPY) for y, axis in zip(expected, axes)]  # noqa: B905
        found = by_both(lambda x, w, s: total(tn.vmap(f, axes)(x, w, s), s))(*batch, NUMPY)
        assert_close(list(found), summed)


def recorded(f):
    return lambda x, w, s: tn.make_program(f, x, w)(x, w, s)


@every_case
def test_transforms_in_any_order(case):
    examples = [operands(seed) for seed in range(2)]
    derivative = derivative_of(case)
    expected = stacked([derivative(bound(case, PYTHON))(*each, NUMPY) for each in examples])
    batch = stacked(examples)
    orders = list(
        itertools.permutations([tn.compile, ad.checkpoint, recorded, tn.vmap, derivative])
    )
    for order in orders[EVERY.index(case) :: 11]:
        f = bound(case, tn)
        for transform in order:
            if transform is by_both and order.index(tn.vmap) < order.index(by_both):
                f = by_both(lambda x, w, s, f=f: total(f(x, w, s), s))
            else:
                f = transform(f)
        assert_close(f(*batch, NUMPY), expected)


@pytest.mark.parametrize("device", ["tiny", "cuda"])
def test_on_other_backends(device, request):
    backend = TinyBackend() if device == "tiny" else request.getfixturevalue("stand_in_backend")
    examples = [[x.cast(tn.float64, NUMPY) for x in operands(seed)] for seed in range(2)]

    def f(x, w, flow, s):
        def step(c, column, s):
            def halve(c, s):
                return flow.while_loop(lambda c, s: c.gt(1, s), lambda c, s: c.mul(0.5, s), c, s)

            c = c.add(total(w.mul(column, s), s), s)
            return flow.cond(c.gt(0, s), halve, lambda c, s: c.neg(s), c, s), column.mul(c, s)

        return flow.scan(step, total(w, s), x, s)

    def reference(x, w, s):
        return f(x, w, PYTHON, s)

    with backend.session() as s:
        for ours in (bound(f, tn), tn.compile(bound(f, tn))):
            found = ours(*map(s.upload, examples[0]), s)
            assert_close(mapped(s.download, found), reference(*examples[0], NUMPY))
        if device == "tiny":
            found = tn.vmap(along_itself(bound(f, tn)))(*map(s.upload, stacked(examples)), s)
            expected = stacked([along_itself(reference)(*each, NUMPY) for each in examples])
            assert_close(mapped(s.download, found), expected)


def test_complex_gradients_point_uphill():
    def f(z, s):
        last, ys = tn.scan(lambda c, x, s: (c.mul(x.conj(s), s), c.exp(s)), total(z, s), z, s)
        return total(ys.abs(s), s).add(last.real(s), s)

    ad.check_grads(f, TypedTensor.from_numpy(np.array([0.3 + 0.4j, -0.5j, 0.7])), NUMPY, order=2)


def test_custom_rules_hold_inside_bodies():
    clipped = ad.custom_vjp(lambda x, s: x, lambda x, y, dy, s: dy.clamp(-1, 1, s))

    def f(x, s):
        return tn.scan(lambda c, _, s: (clipped(c, s).mul(5, s), None), x, None, s, length=3)[0]

    assert ad.grad(f)(TypedTensor.scalar(2, tn.float64), NUMPY).item() == 1


def test_a_custom_rule_may_apply_control_flow_to_tangents():
    def rule(x, y, dx, s):
        def step(c, pair, s):
            c = tn.cond(pair[0].gt(0, s), lambda d, s: c.add(d, s), lambda d, s: c, pair[1], s)
            return c, c

        return tn.scan(step, tn.zeros((), x.dtype, s), (x, dx), s)[1]

    f = ad.custom_jvp(lambda x, s: x.relu(s).cumsum(0, s), rule)
    x = TypedTensor.from_list([1, -2, 3], tn.float64)
    assert ad.grad(lambda x, s: total(f(x, s), s))(x, NUMPY).to_list() == [3, 0, 1]

    def squares(x, y, dx, s):
        return tn.cond(True, lambda d, s: d.mul(d, s), lambda d, s: d, dx, s)

    with pytest.raises(tn.UnsupportedError, match="linear in its tangents"):
        ad.grad(lambda x, s: total(ad.custom_jvp(lambda x, s: x, squares)(x, s), s))(x, NUMPY)


def test_a_checkpointed_body_may_capture():
    def f(x, w, flow, s):
        def step(c, column, s):
            return c.mul(w, s).add(column, s).sin(s), None

        return total(flow.scan(ad.checkpoint(step) if flow is tn else step, w, x, s)[0], s)

    assert_close(*(by_both(bound(f, flow))(*operands(0), NUMPY) for flow in (tn, PYTHON)))


def test_eager_tensors_keep_their_gradients():
    x, w = (tn.EagerTensor(value, NUMPY, requires_grad=True) for value in operands(0))
    tn.EagerTensor.call(bound(REVERSIBLE[1], tn), x, w).backward()
    expected = by_both(bound(REVERSIBLE[1], PYTHON))(*operands(0), NUMPY)
    assert_close((x.grad.value, w.grad.value), expected)
