"""What reverse mode keeps, for how long, and that depth costs no more than length."""

import gc
import tracemalloc

import numpy as np
import pytest

import tenferro as tn
from tenferro import CpuBackend, ad
from tenferro.ad._rule import RULES
from tenferro_kernels.jobs import job_of
from tenferro_typed.backend import kernel_for

from .helpers import assert_close, normal, summed, tensor

SIZE = 1 << 14
X = normal(0, SIZE)


@pytest.fixture
def s():
    """Without a pool, and without the cycle collector, so that what is let go is freed."""
    gc.disable()
    yield CpuBackend(kernels="numpy").session()
    gc.enable()


def peak_in_tensors(run):
    run()
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1] / X.nbytes
    finally:
        tracemalloc.stop()


def repeated(step, times):
    def f(x, s):
        for _ in range(times):
            x = step(x, s)
        return x

    return f


def peak_of_gradient(f, s):
    return peak_in_tensors(lambda: ad.grad(summed(f))(X, s))


def test_linear_ops_keep_no_values(s):
    f = repeated(lambda x, s: x.mul(0.5, s).add(X, s).reverse(0, s).neg(s), 50)
    assert peak_of_gradient(f, s) < 7


def test_a_nonlinear_op_keeps_one_value(s):
    assert 50 < peak_of_gradient(repeated(lambda x, s: x.add(1, s).tanh(s), 50), s) < 57


def test_work_that_the_result_does_not_need_is_freed_at_once(s):
    def monitored(x, s):
        s.item(x.add(1, s).sin(s).exp(s).norm(None, s))
        return x.add(1, s)

    assert peak_of_gradient(repeated(monitored, 50), s) < 9


def test_the_tape_is_freed_as_the_backward_pass_goes(s):
    held = []

    def measure(x, y, dy, s):
        held.append(tracemalloc.get_traced_memory()[0] / X.nbytes)
        return dy

    probe, half = ad.custom_vjp(lambda x, s: x, measure), repeated(lambda x, s: x.sin(s), 25)
    peak_of_gradient(repeated(lambda x, s: half(probe(x, s), s), 2), s)
    assert 25 < held[-2] < 29
    assert held[-1] < 4


def test_checkpoint_cuts_the_peak(s):
    segment = repeated(lambda x, s: x.sin(s), 10)
    assert peak_of_gradient(repeated(segment, 10), s) > 99
    assert peak_of_gradient(repeated(ad.checkpoint(segment), 10), s) < 27


def test_a_fixed_point_keeps_no_iterates(s):
    def solve(x, s):
        return ad.fixed_point(lambda z, x, s: z.sin(s).mul(0.7, s).add(x, s), x, x, s)

    assert peak_of_gradient(solve, s) < 16


def test_a_chain_of_100_000_ops(s):
    f = repeated(lambda x, s: x.mul(1.0001, s).add(1, s), 50_000)
    assert ad.grad(f)(tensor(1), s).item() == pytest.approx(1.0001**50_000, rel=1e-9)
    # A graph that is dropped whole must not be freed by recursion either.
    assert ad.vjp(f, tensor(0), s)[0].item() > 0


def test_a_value_used_twice_is_visited_once(s):
    assert ad.grad(repeated(lambda x, s: x.add(x, s), 200))(tensor(1), s).item() == 2.0**200


def test_10_000_training_steps_leave_memory_flat(s):
    inputs, weights = normal(1, 3, 4), normal(2, 2, 3)
    gradient = ad.grad(lambda w, s: w.matmul(inputs, s).tanh(s).reduce_sum_squares(None, s))

    def train(weights, steps):
        for step in range(steps):
            weights = weights.sub(gradient(weights, s).mul(1 / (step + 10), s), s)
        return weights, len(gc.get_objects()), len(RULES)

    weights, objects, rules = train(weights, 1000)
    _, objects_later, rules_later = train(weights, 10_000)
    # The session's cache of scalars holds up to 256 tensors and their keys.
    assert objects_later - objects < 600
    assert rules_later == rules


class Counting(CpuBackend):
    """Notes each kernel that runs. A composite counts once, however the backend runs it."""

    def __init__(self):
        super().__init__(kernels="numpy")
        self.ran = []

    def kernel(self, call):
        kernel = kernel_for(CpuBackend(kernels="numpy"), call)
        return lambda *operands: self.ran.append(call) or kernel(*operands)


@pytest.mark.parametrize(
    "f",
    [
        lambda x, s: x.softmax(0, s),
        lambda x, s: x.log_softmax(1, s),
        lambda x, s: x.layer_norm(0, None, None, 1e-5, s),
        lambda x, s: x.rms_norm(1, None, None, 1e-5, s),
        lambda x, s: x.gelu(s),
        lambda x, s: x.silu(s),
    ],
)
def test_a_fused_op_is_one_generated_kernel_each_way(f):
    backend, x = Counting(), normal(0, 64, 64)
    ad.vjp(f, x, backend.session())[1](x, backend.session())
    calls = [call for call in backend.ran if call.primitive.name != "contiguous"]
    assert len(calls) == 2
    assert all(map(job_of, calls))


def test_unstacking_takes_linear_work():
    def f(x, s):
        return tn.stack([row.sin(s) for row in x.unstack(1, s)][::2], 0, s)

    backend, x = Counting(), normal(0, 8, 500)
    gradient = ad.grad(summed(f))(x, backend.session())
    assert_close(gradient, np.cos(x.to_numpy()) * (np.arange(500) % 2 == 0))
    assert sum(call.result.size for call in backend.ran) < 20 * x.size


def test_overlapping_slices_add_up_and_do_not_pile_up(s):
    def windows(x, s):
        cuts = [(0, 0, 3, 5), (1, 0, 4, 5), (0, 2, 6, 4), (1, 0, 4, 5), (5, 0, 6, 5), (2, 0, 2, 5)]
        return [x.sin(s), *(x.slice(cut[:2], cut[2:], s).exp(s) for cut in cuts), x.cos(s)]

    ad.check_grads(windows, normal(0, 6, 5), s)

    def shifts(x, s):
        return tn.stack(
            [x.slice((n,), (SIZE,), s).reduce_sum_squares(0, s) for n in range(1, 60)], 0, s
        )

    assert peak_of_gradient(shifts, s) < 8
