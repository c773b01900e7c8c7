import numpy as np

from tenferro import TypedTensor, ad


def tensor(values, dtype=None):
    array = np.asarray(values, dtype)
    exact = dtype is None and array.dtype.kind == "i"
    return TypedTensor.from_numpy(array.astype(float) if exact else array)


def normal(seed, *shape, dtype=np.float64):
    re, im = map(np.random.default_rng(seed).standard_normal, (shape, shape))
    return tensor(re + 1j * im if np.dtype(dtype).kind == "c" else re, dtype)


def assert_close(found, expected, tolerance=1e-12):
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def summed(f):
    return lambda x, s: f(x, s).reduce_sum(None, s)


def slopes(f, values, s):
    """The slopes of an elementwise function, which must be the same in both modes."""
    x = tensor(values)
    backward = ad.grad(summed(f))(x, s).to_numpy()
    forward = ad.jvp(f, x, x.ones_like(s), s)[1].to_numpy()
    np.testing.assert_allclose(forward, backward, rtol=1e-15)
    return backward.tolist()
