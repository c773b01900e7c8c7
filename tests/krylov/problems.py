"""Dense matrices as operators, for the tests of the linear solvers and the exponential."""

import numpy as np

import tenferro as tn

DTYPES = [np.float64, np.complex128, np.float32, np.complex64]


def tensor(array):
    return tn.TypedTensor.from_numpy(np.array(array))


def normal(seed, *shape, dtype=np.float64):
    real, imaginary = np.random.default_rng(seed).normal(size=(2, *shape))
    return np.asarray(real + 1j * imaginary if np.dtype(dtype).kind == "c" else real, dtype)


def hermitian(seed, size, dtype=np.float64):
    """Its spectrum is about [-2, 2]."""
    a = normal(seed, size, size, dtype=dtype)
    return ((a + a.conj().T) / np.linalg.norm(a) * (size / 2) ** 0.5).astype(dtype)


def times(matrix):
    matrix = tensor(matrix) if isinstance(matrix, np.ndarray) else matrix
    return lambda x, s: tn.einsum("ij,j->i", [s.upload(matrix), x], s)


def symmetrized(a, s):
    return a.add(a.transpose((1, 0), s).conj(s), s)


def error(found, expected):
    """The relative distance, at any scale."""
    found = found if isinstance(found, np.ndarray) else found.to_numpy()
    scale = np.abs(expected).max()
    return np.linalg.norm(found / scale - expected / scale) / np.linalg.norm(expected / scale)


def default_tol(dtype):
    return float(np.finfo(dtype).eps) ** (2 / 3)
