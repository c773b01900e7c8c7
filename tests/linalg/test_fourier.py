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


@pytest.mark.parametrize("name", fft.__all__)
def test_defaults_are_numpys(name, s):
    x = normal(0, 3, 4, 5, dtype=float if name.startswith("r") else complex)
    assert_close(getattr(fft, name)(x, s), getattr(np.fft, name)(x))
    if name.endswith("n"):
        expected = getattr(np.fft, name)(x, (6, 3), (1, 2))
        assert_close(getattr(fft, name)(x, s, s=(6, 3)), expected)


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
