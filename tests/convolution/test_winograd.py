"""The CPU's method for 3 by 3 kernels."""

from functools import partial

import numpy as np
import pytest

import tenferro as tn
from cpu.guarded import random_view
from tenferro_cpu.jit import builder
from tenferro_cpu.jit.convolution import winograd

from .checking import assert_equal, conv_and_pullback, whole_numbers
from .loops import conv_and_transposes

pytestmark = pytest.mark.skipif(tn.CpuBackend()._machine is None, reason="no generated kernels")
PLAIN = {"strides": (1, 1), "dilation": (1, 1), "groups": 1}


def results(x, kernel, dy, padding, threads=2, **target):
    compiled = tn.compile(partial(conv_and_pullback, padding=padding))
    tensors = [tn.TypedTensor.from_numpy(z, copy=False) for z in (x, kernel, dy)]
    backend = tn.CpuBackend(threads=threads)
    backend._machine = backend._machine._replace(target=backend._machine.target._replace(**target))
    return [z.to_numpy() for z in compiled(*tensors, backend.session())]


@pytest.fixture
def only_winograd(monkeypatch):
    """Makes any other method, and redoing a call, an error."""
    monkeypatch.setattr("tenferro_cpu.jit.convolution.direct", None)
    monkeypatch.setattr(builder, "kernel_for", None)


# LLVM splits vectors that are wider than this CPU's.
@pytest.mark.parametrize(
    ("dtype", "target"), [(np.float32, {}), (np.float64, {"vector_bytes": 64, "registers": 32})]
)
def test_whole_numbers_are_exact_in_any_layout(dtype, target, only_winograd):
    rng = np.random.default_rng(0)
    draw = partial(whole_numbers, rng, dtype)
    for _ in range(8):
        padding, space = rng.integers(-1, 4, (2, 2)).tolist(), rng.integers([10, 8], [40, 13])
        inputs, outputs = rng.choice([16, 17, 23, 50, 131], 2)
        x, kernel = draw((*space, inputs, rng.integers(2, 5))), draw((3, 3, inputs, outputs))
        y, dy, dx, dkernel = conv_and_transposes(x, kernel, draw, padding=padding, **PLAIN)
        views = [random_view(z, rng) for z in (x, kernel, dy)]
        assert_equal(results(*views, padding, int(rng.integers(1, 4)), **target), (y, dx, dkernel))


def test_the_most_channels_fit(only_winograd):
    draw = partial(whole_numbers, np.random.default_rng(1), np.float32)
    channels = winograd._MOST_INPUT_BYTES // 4
    x, kernel = draw((16, 16, channels, 1)), draw((3, 3, channels, 16))
    y, dy, dx, dkernel = conv_and_transposes(x, kernel, draw, padding=[(1, 1)] * 2, **PLAIN)
    assert_equal(results(x, kernel, dy, 1), (y, dx, dkernel))


def operands(seed):
    rng = np.random.default_rng(seed)
    shapes = (21, 14, 40, 5), (3, 3, 40, 70), (21, 14, 70, 5)
    return [np.asfortranarray(rng.standard_normal(shape, np.float32)) for shape in shapes]


def exactly(x, kernel, dy):
    wide = (z.astype(np.float64) for z in (x, kernel))
    y, _, dx, dkernel = conv_and_transposes(*wide, lambda _: dy, padding=[(1, 1)] * 2, **PLAIN)
    return y, dx, dkernel


def test_the_error_is_small_beside_each_results_own_window(only_winograd):
    x, kernel, dy = operands(2)
    # A method with larger patches would spread the error of these pixels beyond their windows.
    x[7::9, 4::6] *= 1e6
    # Within a window, a pixel's rounding is scaled by every tap, and not just by its own.
    largest = np.broadcast_to(abs(kernel).max((0, 1)), kernel.shape)
    *sizes, by_kernel = exactly(abs(x), largest, abs(dy))
    sizes.append(by_kernel.max((0, 1)))
    for found, expected, size in zip(
        results(x, kernel, dy, 1), exactly(x, kernel, dy), sizes, strict=True
    ):
        assert (abs(found - expected) / size).max() < 4 * np.finfo(np.float32).eps


def test_the_threads_change_no_bit(only_winograd):
    alone = results(*operands(3), 1, threads=1)
    for threads in (2, 7):
        assert_equal(results(*operands(3), 1, threads), alone)


@pytest.mark.parametrize("place", [(0, 0, 0, 0), (20, 13, 39, 4), (8, 5, 7, 2)])
def test_an_infinite_pixel_gives_infinities_and_no_nan(place):
    x, kernel, dy = operands(4)
    x[place] = np.inf
    with np.errstate(invalid="ignore"):
        expected = exactly(x, kernel, dy)
    for found, wanted in zip(results(x, kernel, dy, 1), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-4, equal_nan=False)
