"""What the conformance records leave out: defaults, and the definition itself."""

import numpy as np
import pytest

import tenferro as tn
from ad.helpers import assert_close, normal
from tenferro import ad, fft


@pytest.mark.parametrize("n", [1, 2, 7, 12, 97])
def test_the_definition(n, s):
    x = normal(0, n, dtype=complex)
    waves = np.exp(-2j * np.pi * (np.outer(range(n), range(n)) % n) / n)
    assert_close(fft.fft(x, s), waves @ x.to_numpy())


@pytest.mark.parametrize("name", [name for name in fft.__all__ if not name.endswith("freq")])
def test_defaults_are_numpys(name, s):
    x = normal(0, 3, 4, 5, dtype=float if name.startswith(("r", "ih")) else complex)
    assert_close(getattr(fft, name)(x, s), getattr(np.fft, name)(x))
    if name.endswith("n"):
        expected = getattr(np.fft, name)(x, (6, 3), (1, 2))
        assert_close(getattr(fft, name)(x, s, s=(6, 3)), expected)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_every_short_length_and_some_long_ones(dtype):
    s = tn.CpuBackend().session()
    for n in (*range(1, 66), 210, 343, 1000, 4096, 6720, 8192):
        for shape, axis in (((n, 19), 0), ((5, n, 7), 1), ((43, n, 3), 1))[: 1 + 2 * (n < 400)]:
            z = normal(n, *shape, dtype=dtype)
            for name, x in (("fft", z), ("ifft", z), ("irfft", z), ("rfft", z.real(s))):
                wide = x.to_numpy().astype(np.result_type(x.dtype.numpy, np.longdouble))
                expected = getattr(np.fft, name)(wide, n, axis)
                error = getattr(fft, name)(x, s, n=n, axis=axis).to_numpy() - expected
                assert np.linalg.norm(error) < 3 * np.finfo(dtype).eps * np.linalg.norm(expected)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize(
    "shape", [(256,), (1000, 2), (8 * 343,), (1 << 14, 5), (3**7,), (120_000,)]
)
def test_long_lines(shape, dtype):
    s, x = tn.CpuBackend().session(), normal(0, *shape, dtype=dtype)
    for name, norm in (("fft", "backward"), ("ifft", "backward"), ("ifftn", "ortho")):
        options = {"norm": norm} | ({} if name == "ifftn" else {"axis": 0})
        expected = getattr(np.fft, name)(x.to_numpy().astype(np.clongdouble), **options)
        error = getattr(fft, name)(x, s, **options).to_numpy() - expected
        assert np.linalg.norm(error) < 3 * np.finfo(dtype).eps * np.linalg.norm(expected)


def test_one_line_never_disturbs_another(s):
    x = normal(0, 12, 20).to_numpy()
    x[3, 7] = np.nan
    spectrum = fft.rfft(tn.TypedTensor.from_numpy(x), s, axis=0).to_numpy()
    assert np.isnan(spectrum).any(0).nonzero()[0].tolist() == [7]


@pytest.mark.parametrize("n", [1, 2, 5, 6])
def test_real_transforms_differentiate_at_odd_and_even_lengths(n, s):
    ad.check_grads(fft.rfftn, normal(0, 3, n), s, order=1)
    half = normal(0, 3, n // 2 + 1, dtype=complex)
    ad.check_grads(lambda x, s: fft.irfftn(x, s, s=(3, n)), half, s, order=1)


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("fft", (0,), {}),
        ("irfft", (1,), {}),
        ("fftn", (), {}),
        ("fftn", (2, 2), {"s": (2,), "axes": (0, 1)}),
    ],
)
def test_nothing_to_transform_is_refused(name, shape, options, s):
    with pytest.raises(tn.InvalidArgumentError, match=f"^{name}: "):
        getattr(fft, name)(normal(0, *shape), s, **options)
