import numpy as np

from ad.helpers import normal, tensor

BOTH = [np.float64, np.complex128]


def orthonormal(seed, m, k, dtype):
    return np.linalg.qr(normal(seed, m, k, dtype=dtype).to_numpy())[0]


def with_singular_values(values, m, n, dtype=np.float64):
    u, v = (orthonormal(seed, rows, len(values), dtype) for seed, rows in enumerate((m, n)))
    return tensor(u * values @ v.conj().T)


def with_eigenvalues(values, dtype=np.float64):
    vectors = orthonormal(0, len(values), len(values), dtype)
    return tensor(vectors * values @ vectors.conj().T)


def adjoint(x):
    return np.asarray(x).conj().T
