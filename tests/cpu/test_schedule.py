"""Whole programs as schedules: what stays native, faults, and the places of buffers."""

import tracemalloc

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor, ad, linalg
from tenferro_cpu.jit import assembling
from tenferro_cpu.jit.schedule import new_view
from tenferro_cpu.jit.views import reshaped
from tenferro_cpu.native.compiler import target
from tenferro_kernels.arena import Lifetime, place

pytestmark = pytest.mark.skipif(target() is None, reason="no generated kernels on this CPU")

REFERENCE = tn.CpuBackend(kernels="numpy").session()


@pytest.fixture
def s():
    return tn.CpuBackend().session()


@pytest.fixture
def python_steps(monkeypatch):
    """The name of each op that a schedule leaves to Python as it runs."""
    names = []

    class Noting(assembling.Stop):
        @property
        def resume(self):
            names.append(self.call.name)
            return self[1]

    monkeypatch.setattr(assembling, "Stop", Noting)
    return names


def normal(*shape, seed=0):
    return TypedTensor.from_numpy(np.asarray(np.random.default_rng(seed).standard_normal(shape)))


def assert_as_eager(f, operands, s):
    found, wanted = tn.compile(f)(*operands, s), f(*operands, REFERENCE)
    pairs = zip(found, wanted, strict=True) if isinstance(found, tuple) else [(found, wanted)]
    for x, y in pairs:
        np.testing.assert_allclose(x.to_numpy(), y.to_numpy(), rtol=1e-9, atol=1e-11)


def every_kind_of_step(a, s):
    def step(q, x, s):
        q, r = linalg.qr(a.matmul(q, s).add(x, s), s)
        spectrum = tn.fft.rfft(r, s).abs(s).square(s).reduce_sum(None, s)
        y = tn.cond(x.gt(0, s), lambda y, s: y.sqrt(s), lambda y, s: y.mul(x, s), spectrum, s)
        return q, y.add(linalg.svdvals(r, s).reduce_sum(0, s), s)

    return tn.scan(step, tn.eye(6, tn.float64, s), normal(9, seed=1), s)[1].reduce_sum(0, s)


@pytest.mark.parametrize("f", [every_kind_of_step, ad.grad(every_kind_of_step)])
def test_loops_branches_lapack_and_ffts_need_no_python(f, s, python_steps):
    assert_as_eager(f, [normal(6, 6)], s)
    assert python_steps == []


def test_python_steps_run_inside_nested_loops(s, python_steps):
    def f(xs, s):
        def inner(state, s):
            return state[0].add(1, s), state[1].mul(-2, s).sort(0, s)

        def outer(total, x, s):
            start = tn.zeros((), tn.int32, s), x.add(total, s)
            y = tn.while_loop(lambda state, s: state[0].lt(3, s), inner, start, s)[1]
            return y.tanh(s), y

        return tn.scan(outer, tn.zeros((5,), tn.float64, s), xs, s, reverse=True)

    assert_as_eager(f, [normal(4, 5).transpose((1, 0), s).reverse(0, s)], s)
    assert python_steps == ["sort"] * 12


@pytest.mark.parametrize("shape", [(), (3,), (130, 131), (0,)])
@pytest.mark.parametrize("length", [0, 1, 4, 5])
def test_carries_that_swap_repeat_or_stand_still(shape, length, s):
    def f(a, b, xs, s):
        def step(carry, x, s):
            a, b, same, _, _ = carry
            new = a.mul(same, s).add(x, s)
            return (b, new, same, new, x), (a, new, same)

        carry, ys = tn.scan(step, (a, b, b, a, a), xs, s)
        return *carry, *ys

    assert_as_eager(f, [normal(*shape), normal(*shape, seed=1), normal(*shape, length)], s)


@pytest.mark.parametrize("dtype", [tn.int8, tn.bfloat16, tn.float32, tn.complex128])
def test_a_scan_over_scalars_in_each_kind_of_dtype(dtype, s):
    def f(xs, s):
        def step(carry, x, s):
            total, odd = carry
            return (odd.where_select(total.add(x, s), total.neg(s), s), odd.logical_not(s)), total

        start = tn.zeros((), dtype, s), tn.ones((), tn.bool_, s)
        (total, odd), ys = tn.scan(step, start, xs, s, reverse=True)
        return total.cast(tn.complex128, s), odd, ys.cast(tn.complex128, s)

    assert_as_eager(f, [TypedTensor.from_numpy(np.arange(11).astype(dtype.numpy))], s)


@pytest.mark.parametrize("shape", [(), (3,)])
def test_an_error_in_a_late_step_names_its_op(shape, s):
    def f(n, s):
        def step(n, _, s):
            return n.sub(1, s), n.ones_like(s).div(n, s)

        return tn.scan(step, n, None, s, length=50)[1]

    compiled = tn.compile(f)
    with pytest.raises(tn.NumericalError, match=r"^div: "):
        compiled(tn.full(shape, 40, tn.int32, s), s)
    assert compiled(tn.full(shape, 50, tn.int32, s), s).to_numpy().sum() == np.prod(shape)


def test_a_matrix_that_lapack_refuses_in_a_loop_names_its_op(s):
    def f(a, s):
        def step(a, _, s):
            return a.sub(tn.eye(2, tn.float64, s), s), linalg.cholesky(a, s)

        return tn.scan(step, a, None, s, length=9)[1]

    with pytest.raises(tn.NumericalError, match=r"^cholesky: .*not positive definite"):
        tn.compile(f)(tn.eye(2, tn.float64, s).mul(5, s), s)


def test_a_fault_is_redone_for_its_own_step_alone(s, python_steps):
    columns = [[1, 2, 3], [1e200, 1e200, 1e-300], [3, 4, 5]]
    xs = TypedTensor.from_numpy(np.array(columns).T)
    f = tn.compile(lambda xs, s: tn.scan(lambda _, x, s: (None, x.cumprod(0, s)), None, xs, s))
    assert f(xs, s)[1].to_list()[-1] == pytest.approx([6, 1e100, 60], rel=1e-15)
    assert python_steps == ["cumprod"]


def test_a_carry_does_not_take_over_the_smaller_buffer_of_its_start(s):
    def f(x, s):
        kept, start = x.cumsum(0, s), x.reverse(0, s).cumsum(0, s).neg(s)
        last, _ = tn.scan(lambda y, _, s: (y.add(kept, s), None), start, None, s, length=3)
        return last.add(kept, s)

    x = np.arange(2000.0)
    found = tn.compile(f)(TypedTensor.from_numpy(x), s)
    np.testing.assert_array_equal(found.to_numpy(), 4 * x.cumsum() - x[::-1].cumsum())


def test_a_long_loop_takes_no_more_memory_than_a_short_one(s):
    def f(x, length, s):
        return tn.scan(lambda x, _, s: (x.roll(1, 0, s).cos(s), None), x, None, s, length=length)[0]

    compiled, x, peaks = tn.compile(f), normal(100), []
    for length in (2, 20_000):
        compiled(x, length, s)
        tracemalloc.start()
        compiled(x, length, s)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_a_view_of_a_strided_operand_shares_its_storage(s):
    x = TypedTensor.from_numpy(np.arange(48.0).reshape(6, 8)[::2, ::-1], copy=False)
    y = tn.compile(lambda x, s: x.transpose((1, 0), s).reverse(1, s))(x, s)
    assert y.shares_storage(x) and np.array_equal(y.to_numpy(), x.to_numpy().T[:, ::-1])


def test_a_reshape_is_a_view_just_where_it_is_in_numpy():
    rng = np.random.default_rng(0)
    for _ in range(500):
        x = np.arange(2 * 3 * 4 * 6.0).reshape((2, 3, 4, 6), order="F")
        x = x[tuple(slice(None, None, rng.choice([1, 1, 1, 2, -1])) for _ in range(4))]
        x = x.transpose(rng.permutation(4)) if rng.random() < 0.3 else x
        first = int(rng.choice([n for n in range(1, x.size + 1) if x.size % n == 0]))
        spec = tn.TensorSpec((first, 1, x.size // first), tn.float64)
        view = reshaped(new_view(spec._replace(shape=x.shape))._replace(strides=x.strides), spec)
        wanted = x.reshape(spec.shape, order="F")
        assert (view is not None) == np.shares_memory(wanted, x)
        if view is not None:
            strided = np.lib.stride_tricks.as_strided(x, spec.shape, view.strides)
            assert np.array_equal(strided, wanted)


def test_thousands_of_buffers_never_meet_and_are_reused():
    rng, steps = np.random.default_rng(0), np.arange(2000)
    sizes, lasts = rng.choice([8, 100, 4096], 2000), steps + rng.integers(0, 20, 2000)
    offsets, total = place(list(map(Lifetime, sizes.tolist(), steps, lasts.tolist())), 64)
    starts = np.array(offsets)
    meet = (steps[:, None] <= lasts) & (starts[:, None] < starts + sizes)
    assert (meet & meet.T).sum() == 2000 and (starts + sizes).max() <= total < 40 * 4096


def test_a_stochastic_ode_draws_as_it_goes_in_native_code(python_steps):
    """Euler-Maruyama for dx = -x dt + dW, which has the variance dt / (1 - (1 - dt)²) at rest."""
    dt, s = 0.05, tn.CpuBackend().session()

    def step(carry, _, s):
        key, now = tn.random.split(carry[1])
        noise = tn.random.normal(now, carry[0].shape, tn.float64, s, std=dt**0.5)
        return (carry[0].mul(1 - dt, s).add(noise, s), key), None

    solve = tn.compile(lambda x, key, s: tn.scan(step, (x, key), None, s, length=100)[0])
    start = tn.zeros((2000,), tn.float64, s)
    for seed in (0, 1):
        expected = start, tn.random.key(seed)
        x, key = solve(*expected, s)
        for _ in range(100):
            expected = step(expected, None, REFERENCE)[0]
        assert key == expected[1]
        np.testing.assert_allclose(x.to_numpy(), expected[0].to_numpy(), atol=1e-12)
        assert x.to_numpy().var() == pytest.approx(1 / (2 - dt), rel=0.15)
    assert python_steps == []


def _joined(x, s):
    pieces = [x.exp(s), x, x.add(1, s).sqrt(s), x.neg(s)]
    return tn.concatenate(pieces, 1, s).tanh(s).pad(7, (3, 0), (2, 1), s), pieces[-1]


def _joined_in_a_loop(x, s):
    def step(old, _, s):
        top = old.slice((0, 0), (20, old.shape[1]), s)
        rest = old.slice((20, 0), old.shape, s)
        return tn.concatenate([rest.cos(s), top.mul(2, s)], 0, s), None

    return tn.scan(step, x, None, s, length=3)[0]


def _padded_with_gaps(x, s):
    return x.exp(s).pad(0, (0, 1), (0, 1), s, interior=(0, 1))


@pytest.mark.parametrize("f", [_joined, _joined_in_a_loop, _padded_with_gaps])
@pytest.mark.parametrize("shape", [(41, 1), (67, 5)])
def test_results_that_are_joined_or_padded(f, shape, s):
    assert_as_eager(f, [normal(*shape).abs(s)], s)


def test_an_op_that_is_padded_needs_no_buffer_of_its_own():
    backend, x = tn.CpuBackend(), normal(300, 200)
    y = tn.compile(lambda x, s: x.exp(s).pad(0, (1, 1), (1, 1), s))(x, backend.session())
    np.testing.assert_allclose(y.to_numpy(), np.pad(np.exp(x.to_numpy()), 1))
    assert backend.memory_stats().peak < 1.5 * y.to_numpy().nbytes


def test_an_op_that_is_written_into_a_join_still_names_its_error(s):
    f = tn.compile(lambda x, y, s: tn.concatenate([x, x.floor_div(y, s)], 0, s))
    x = tn.arange(0, 100, 1, tn.int32, s)
    assert f(x, x.add(1, s), s).to_list() == [*range(100), *[0] * 100]
    with pytest.raises(tn.TenferroError, match="zero"):
        f(x, x, s)
