"""`conv`, `conv_transpose` and `reduce_window`, beyond what their conformance records check."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
import scipy.signal

import tenferro as tn
from conformance.broken_backends import Decomposing
from tenferro import ad
from tenferro_typed.primitives import sliding

from .checking import assert_equal, conv_and_pullback, whole_numbers
from .loops import conv_and_transposes, geometry, pool_and_transpose

tensor = tn.TypedTensor.from_numpy
NUMPY = tn.CpuBackend(kernels="numpy").session()


@pytest.fixture(params=["numpy", "compiled", "in pieces"])
def run(request, monkeypatch):
    """Calls a function of tensors on arrays. The last way is that of other people's backends."""
    s = {"numpy": NUMPY, "compiled": tn.CpuBackend().session()}.get(request.param)
    if s is None:
        monkeypatch.setattr(sliding, "_COPIED_ELEMENTS", 0)
        s = Decomposing().session()
    wrap = tn.compile if request.param == "compiled" else lambda f: f
    return lambda f, *arrays: [y.to_numpy() for y in wrap(f)(*map(tensor, arrays), s)]


def check_conv(run, rng, dtype, space, window, channels, **options):
    (inputs, outputs, batch), groups = channels, options["groups"]
    draw = partial(whole_numbers, rng, dtype)
    x, kernel = draw((*space, inputs * groups, batch)), draw((*window, inputs, outputs * groups))
    y, dy, dx, dkernel = conv_and_transposes(x, kernel, draw, **options)
    assert_equal(run(partial(conv_and_pullback, **options), x, kernel, dy), (y, dx, dkernel))


def test_conv_and_its_transposes_match_the_definition(run):
    rng = np.random.default_rng(0)
    for trial in range(40):
        space, window, options = geometry(rng, trial % 4, 4 - trial % 4 // 3 * 2)
        channels = rng.choice([0, 1, 1, 1, 2, 2, 2, 3, 3, 7, 7, 18], 3)
        dtype, groups = (np.float32, np.complex64)[trial % 3 == 0], int(rng.integers(1, 4))
        check_conv(run, rng, dtype, space, window, channels, groups=groups, **options)


def pool_and_pullback(x, dy, s, **options):
    y, pull = ad.vjp(lambda x, s: x.reduce_window(session=s, **options), x, s)
    return y, pull(dy, s)


@pytest.mark.parametrize("combine", ["add", "max", "min"])
def test_pooling_and_its_transpose_match_the_definition_at_ties_and_nan(run, combine):
    rng = np.random.default_rng(1)
    draw = partial(whole_numbers, rng, np.float64)
    for trial in range(8):
        space, window, options = geometry(rng, 1 + trial % 2, (25, 2, 3, 12)[trial % 4])
        x = draw((*space, *[(3,), (2, 2), (), (0,)][trial // 2]))
        x[rng.random(x.shape) < 0.02] = np.nan
        y, dy, dx = pool_and_transpose(x, window, combine, draw, **options)
        pooled = partial(pool_and_pullback, window=window, combine=combine, **options)
        found = run(pooled, x, dy)
        np.testing.assert_array_equal(found[0], y, strict=True)
        np.testing.assert_allclose(found[1], dx, atol=1e-13, strict=True)


def test_a_long_filter_matches_scipy(s):
    signal, taps = np.random.default_rng(2).standard_normal((2, 6000))
    x, kernel = tensor(signal.reshape(-1, 1, 1)), tensor(taps[:1500].reshape(-1, 1, 1))
    correlated = scipy.signal.correlate(signal, taps[:1500], "valid")
    np.testing.assert_allclose(x.conv(kernel, s).to_numpy().ravel(), correlated, atol=1e-11)
    convolved = scipy.signal.convolve(signal, taps[:1500])
    np.testing.assert_allclose(
        x.conv_transpose(kernel, s).to_numpy().ravel(), convolved, atol=1e-11
    )


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_the_layouts_and_options_are_pytorchs(rank):
    torch = pytest.importorskip("torch")
    rng, functional = np.random.default_rng(rank), torch.nn.functional
    x, kernel = rng.standard_normal((2, 4, *[7] * rank)), rng.standard_normal((4, 2, *[3] * rank))
    options = {"padding": 1, "dilation": 2, "groups": 2}
    for name, more in (("conv", {}), ("conv_transpose", {"output_padding": 1})):
        op = getattr(tensor(x.T), name)
        found = op(tensor(kernel.T), NUMPY, strides=3, **options, **more).to_numpy().T
        peer = getattr(functional, f"{name}{rank}d")
        expected = peer(torch.tensor(x), torch.tensor(kernel), stride=3, **options, **more)
        np.testing.assert_allclose(found, expected.numpy(), atol=1e-13, strict=True)
    found = tensor(x.T).reduce_window(3, NUMPY, combine="max", strides=2, padding=1).to_numpy().T
    assert_equal([found], [getattr(functional, f"max_pool{rank}d")(torch.tensor(x), 3, 2, 1)])


@pytest.mark.parametrize("dtype", [tn.float16, tn.bfloat16])
def test_halves_are_summed_in_float32(s, dtype):
    ones = tensor(np.ones((5000, 1, 1), dtype.numpy))
    assert ones.conv(ones, s).to_numpy().item() == dtype.numpy.type(5000)
    assert ones.reduce_window(5000, s, combine="add").to_numpy().item() == dtype.numpy.type(5000)


def test_a_transposed_convolution_multiplies_no_inserted_zero(s):
    x, kernel = tensor(np.ones((3, 1, 1))), tensor(np.array([np.inf, 2]).reshape(2, 1, 1))
    found = x.conv_transpose(kernel, s, strides=3).to_numpy().ravel()
    assert found.tolist() == [np.inf, 2, 0, np.inf, 2, 0, np.inf, 2]


@pytest.mark.parametrize("kernels", ["auto", "numpy"])
def test_memory_does_not_grow_with_the_window(kernels, monkeypatch):
    backend = tn.CpuBackend(kernels=kernels)
    s = backend.session()
    monkeypatch.setattr(sliding, "_COPIED_ELEMENTS", 0)
    rng = np.random.default_rng(3)
    x, kernel = (
        tensor(rng.random(shape, np.float32)) for shape in ((90, 90, 2, 1), (21, 21, 2, 2))
    )

    def loss(pair, s):
        y = pair[0].conv(pair[1], s, padding=10)
        return y.reduce_window(21, s, combine="max").reduce_sum(None, s)

    ad.grad(loss)((x, kernel), s)
    tracemalloc.start()
    ad.grad(loss)((x, kernel), s)
    peak = tracemalloc.get_traced_memory()[1] + backend.memory_stats().peak
    tracemalloc.stop()
    # The windows have 441 times the elements of x.
    assert peak < 40 * 4 * x.size


@pytest.mark.parametrize("combine", ["add", "max"])
def test_a_long_stride_takes_few_ops(combine):
    def loss(x, s):
        return x.reduce_window(500, s, combine=combine, strides=500).reduce_sum(None, s)

    program = tn.make_program(ad.grad(loss), tensor(np.ones((1000, 1000, 1, 1))))
    assert len(program.calls) < 30


def test_eager_tensors_have_the_methods():
    with tn.CpuBackend().session() as s:
        x = tn.EagerTensor(tensor(np.arange(4.0).reshape(4, 1, 1)), s)
        kernel = tn.EagerTensor(tensor(np.ones((2, 1, 1))), s, requires_grad=True)
        x.conv(kernel).reduce_window(3, combine="max").reduce_sum(None).backward()
        assert kernel.grad.to_numpy().ravel().tolist() == [2, 3]


IMAGES, KERNEL = tensor(np.ones((5, 4, 3, 1))), tensor(np.ones((3, 3, 3, 2)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (partial(IMAGES.conv, KERNEL, dilation=2), r"conv: .* spans \(5, 5\) .* in \(5, 4\)"),
        (partial(IMAGES.conv, KERNEL, groups=3), "conv: .* 3 channels, .* takes 9 with groups=3"),
        (partial(IMAGES.conv, tensor(np.ones((1, 1, 1, 2))), groups=3), "does not divide"),
        (partial(IMAGES.conv, KERNEL, strides=(1, 1, 1)), "each of the 2 spatial axes"),
        (partial(IMAGES.conv, KERNEL, strides=1.5), "conv: strides must be an integer"),
        (partial(IMAGES.conv, KERNEL, padding="same"), "conv: padding .* to keep the size"),
        (partial(IMAGES.conv, KERNEL, padding=[(1, 2, 3), 0]), r"a pair \(low, high\)"),
        (partial(IMAGES.conv, np.ones((3, 3, 3, 2))), "conv: expected a tensor"),
        (partial(KERNEL.conv_transpose, tensor(np.ones((1, 1, 1, 3))), padding=2), "cuts more"),
        (partial(IMAGES.reduce_window, 6, combine="max"), "reduce_window: .* does not fit"),
        (partial(tensor(np.ones(4)).reduce_window, 2, combine="max"), r"as in \(2,\)"),
        (partial(tensor(np.ones(4, complex)).reduce_window, (2,), combine="max"), "complex128"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(tn.TenferroError, match=message):
        call(NUMPY)
