"""What `compile` promises of the function that it gives."""

import dataclasses
import gc
import inspect
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor
from tiny_backend import TinyBackend


def tensor(*shape, seed=0, dtype=np.float64):
    return TypedTensor.from_numpy(np.random.default_rng(seed).normal(size=shape).astype(dtype))


def block(x, w, s):
    hidden = w.matmul(x.rms_norm(0, None, None, 1e-5, s), s).tanh(s)
    return hidden.mul(2, s).softmax(0, s).add(x, s)


def block_in_numpy(x, w):
    x, w = x.to_numpy(), w.to_numpy()
    powers = np.exp(2 * np.tanh(w @ (x / np.sqrt((x**2).mean(0) + 1e-5))))
    return powers / powers.sum(0) + x


def counted(f):
    def counting(*arguments, **options):
        counting.calls += 1
        return f(*arguments, **options)

    counting.calls = 0
    return counting


def test_the_function_runs_once_for_each_kind_of_arguments(s):
    f = counted(block)
    compiled = tn.compile(f)
    for seed, columns in enumerate([5, 5, 7, 5, 7]):
        x, w = tensor(4, columns, seed=seed), tensor(4, 4, seed=9)
        np.testing.assert_allclose(compiled(x, w, s), block_in_numpy(x, w), 1e-12)
    assert f.calls == 2


def test_fixed_arguments_that_compare_equal_are_told_apart(s):
    compiled = tn.compile(lambda x, k, s, *, shift=0.0: x.mul(k, s).add(shift, s))
    one = TypedTensor.scalar(1.0, tn.float64)
    signs = [np.signbit(compiled(one, k, s, shift=-0.0).item()) for k in (0.0, -0.0, 0.0)]
    assert signs == [False, True, False]
    assert compiled(one, 1, s, shift=2.0).item() == 3
    with pytest.raises(tn.TenferroError):
        compiled(TypedTensor.scalar(1, tn.int32), 1.5, s, shift=0)


def test_a_result_is_not_overwritten_by_a_later_call(s):
    compiled, w = tn.compile(block), tensor(4, 4)
    inputs = [tensor(4, 5000, seed=seed) for seed in range(3)]
    for x, y in [(x, compiled(x, w, s)) for x in inputs]:
        np.testing.assert_allclose(y, block_in_numpy(x, w), 1e-12, 1e-12)


def test_one_trace_serves_every_layout(s):
    compiled, w, x = tn.compile(block), tensor(4, 4), tensor(4, 4, seed=1)
    views = [x, x.transpose((1, 0), s), x.reverse(0, s), tensor(4).broadcast_to((4, 4), s), w]
    for view in views * 2:
        np.testing.assert_allclose(compiled(view, w, s), block_in_numpy(view, w), 1e-12)


def test_constants_and_inputs_may_be_results(s):
    captured = tensor(3, 2)

    def f(x, s):
        return {
            "x": x,
            "view": x.transpose((1, 0), s),
            "c": captured,
            "row": captured.reverse(0, s),
        }

    x = tensor(2, 3, seed=1)
    for name, result in tn.compile(f)(x, s).items():
        np.testing.assert_array_equal(result, f(x, s)[name])
    assert tn.compile(lambda x, s: [])(x, s) == []


def test_a_chain_is_one_kernel(s):
    def chain(x, s):
        return x.mul(2, s).tanh(s).add(x, s).reduce_sum(0, s)

    assert "fused[mul tanh add reduce_sum]" in tn.compile(chain).explain(tensor(64, 64), s)


@pytest.mark.parametrize(
    ("op", "bad", "error", "message"),
    [
        (lambda x, k, s: x.div(k, s), 0, tn.NumericalError, "div: integer division by zero"),
        (lambda x, k, s: x.mod(k, s), 0, tn.NumericalError, "mod: integer division by zero"),
        (lambda x, k, s: x.pow(k, s), -1, tn.NumericalError, "pow: an integer exponent"),
        (lambda x, k, s: x.take(k, 0, s), 99, tn.IndexOutOfBoundsError, "take: index 99 "),
        (lambda x, k, s: k.cast(tn.float32, s).cast(tn.int8, s), 300, tn.NumericalError, "cast: "),
    ],
)
def test_a_bad_value_raises_the_eager_error_and_does_no_harm(op, bad, error, message, s):
    def f(x, k, s):
        return op(x.add(1, s), k.neg(s).neg(s), s).mul(2, s)

    compiled, x = tn.compile(f), tn.arange(0, 40, 1, tn.int32, s)
    good = tn.full((40,), 2, tn.int32, s)
    for _ in range(2):
        with pytest.raises(error, match=f"^{message}"):
            compiled(x, good.index_fill([37], bad, 0, s), s)
        assert compiled(x, good, s).to_list() == f(x, good, s).to_list()


def test_a_branch_or_loop_may_hold_any_op(s):
    def ordered(x, s):
        return x.neg(s).sort(0, s).add(x.slice([0], [0], s).reduce_sum(0, s), s)

    def f(x, s):
        x = tn.cond(x.reduce_sum(0, s).gt(0, s), ordered, lambda x, s: x, x.add(1, s), s)
        return tn.scan(lambda y, _, s: (ordered(y, s), y), x, x, s)[1]

    x = TypedTensor.from_list([2, 0, 1], tn.int32)
    assert tn.compile(f)(x, s).to_list() == [[-3, 1, -3], [-2, 2, -2], [-1, 3, -1]]


def test_a_bad_constant_raises_too(s):
    compiled = tn.compile(lambda x, s: x.add(tn.full((), 1, tn.int32, s).div(0, s), s))
    with pytest.raises(tn.NumericalError, match="division by zero"):
        compiled(tn.zeros((3,), tn.int32, s), s)


@pytest.mark.parametrize(
    "read",
    [
        lambda x, s: x if s.item(x.reduce_sum(None, s)) > 0 else x.neg(s),
        lambda x, s: x.masked_select(x.gt(0, s), s),
        lambda x, s: x.nonzero(s),
        lambda x, s: s.download(x),
        lambda x, s: x if x.reduce_sum(None, s).gt(0, s) else -1,
        lambda x, s: x.reduce_sum(None, s).item(),
        lambda x, s: x.to_numpy(),
    ],
)
def test_reading_a_value_names_the_line_and_the_way_out(read, s):
    with pytest.raises(tn.SessionError) as raised:
        tn.compile(read)(tensor(3), s)
    assert f"{__file__}:{read.__code__.co_firstlineno} " in str(raised.value)
    assert "tn.cond" in str(raised.value)


def test_it_runs_on_a_third_party_backend():
    x, w = tensor(4, 5), tensor(4, 4, seed=1)
    with TinyBackend().session() as s:
        on_device = s.upload(w)
        for f in (lambda x, s: block(x, on_device, s), lambda x, s: block(x, s.upload(w), s)):
            y = tn.compile(f)(s.upload(x), s)
            assert y.device == "tiny"
            np.testing.assert_allclose(s.download(y), block_in_numpy(x, w), 1e-12)
        with pytest.raises(tn.DeviceMismatchError):
            tn.compile(block)(x, on_device, s)


def test_a_backend_need_not_be_hashable():
    @dataclasses.dataclass
    class Configured(TinyBackend):
        level: int

    s = Configured(1).session()
    assert s.item(tn.compile(lambda s: tn.ones((), tn.int32, s).add(2, s))(s)) == 3


def test_threads_share_a_function(backend):
    compiled, w = tn.compile(block), tensor(4, 4)

    def work(seed):
        x = tensor(4, [5, 7, 20_000][seed % 3], seed=seed)
        with backend.session() as s:
            results = [compiled(x, w, s) for _ in range(5)]
        for y in results:
            np.testing.assert_allclose(y, block_in_numpy(x, w), 1e-12, 1e-12)

    with ThreadPoolExecutor(4) as pool:
        assert len(list(pool.map(work, range(24)))) == 24


def test_the_number_of_threads_changes_no_bit():
    def f(x, w, s):
        y = block(x, w, s)
        return y, y.square(s).reduce_sum(None, s)

    compiled, x, w = tn.compile(f), tensor(4, 50_000), tensor(4, 4)
    results = [compiled(x, w, tn.CpuBackend(threads=n).session()) for n in (1, 2, 3)]
    assert len({tuple(y.to_bytes() for y in result) for result in results}) == 1


def test_a_new_shape_generates_no_machine_code(monkeypatch):
    from tenferro_cpu.native import compiler

    def loss(x, w, s):
        return block(x, w, s).square(s).reduce_mean(None, s)

    compiled, s = tn.compile(tn.ad.value_and_grad(loss)), tn.CpuBackend().session()
    compiled(tensor(64, 100), tensor(64, 64), s)
    monkeypatch.setattr(compiler, "stored", lambda *_: pytest.fail("a new kernel was loaded"))
    for rows, columns in [(64, 101), (65, 90), (97, 211), (128, 128)]:
        compiled(tensor(rows, columns), tensor(rows, rows), s)


def test_old_traces_are_dropped_with_what_they_captured():
    s, watched = tn.CpuBackend(kernels="numpy").session(), []

    def f(x, s):
        array = np.ones(x.shape)
        watched.append(weakref.ref(array))
        return x.add(TypedTensor.from_numpy(array, copy=False), s)

    compiled = tn.compile(f)
    for length in range(1, 400):
        compiled(tn.zeros((length,), tn.float64, s), s)
    gc.collect()
    assert 0 < sum(array() is not None for array in watched) <= 256


def test_nothing_outlives_the_function(s):
    array = np.ones((4, 4))
    watched, w = weakref.ref(array), TypedTensor.from_numpy(array, copy=False)
    compiled = tn.compile(lambda x, s, w=w: block(x, w, s).reduce_sum(None, s))
    compiled(tensor(4, 5), s)
    tn.ad.grad(compiled)(tensor(4, 5), s)
    del array, w, compiled
    gc.collect()
    assert watched() is None


def test_it_keeps_the_signature_and_binds_as_a_method(s):
    class Model:
        factor = 3

        @tn.compile
        def scaled(self, x, s):
            return x.mul(self.factor, s)

    assert inspect.signature(tn.compile(block)) == inspect.signature(block)
    assert Model().scaled(TypedTensor.scalar(2, tn.int32), s).item() == 6


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda s: tn.compile(3), tn.InvalidArgumentError),
        (lambda s: tn.compile(block)(tensor(4, 5), tensor(4, 4)), tn.SessionError),
        (lambda s: tn.compile(block)(np.ones((4, 5)), tensor(4, 4), s), tn.InvalidArgumentError),
        (lambda s: tn.compile(lambda x, k, s: x)(tensor(2), {1}, s), tn.InvalidArgumentError),
        (lambda s: tn.compile(lambda x, s: 3)(tensor(2), s), tn.InvalidArgumentError),
    ],
)
def test_misuse_is_refused_in_its_name(call, error, s):
    with pytest.raises(error, match=r"^compile: "):
        call(s)


def test_a_call_is_not_taken_for_a_repeat_of_the_last(backend):
    compiled, s = tn.compile(lambda x, k, s, shift=0: x.mul(k, s).add(shift, s)), backend.session()
    x, three = TypedTensor.from_list([1, 2], tn.float64), TypedTensor.scalar(3, tn.float64)
    for k, options, expected in [
        (2, {}, [2, 4]),
        (three, {}, [3, 6]),
        (x, {}, [1, 4]),
        (2, {"shift": 1}, [3, 5]),
        (2, {}, [2, 4]),
        (4, {}, [4, 8]),
    ]:
        assert [compiled(x, k, s, **options).to_list() for _ in range(2)] == [expected] * 2
    with pytest.raises(tn.DeviceMismatchError):
        compiled(TinyBackend().session().upload(x), 4, s)
    s.close()
    with pytest.raises(tn.SessionError, match="closed"):
        compiled(x, 4, s)
