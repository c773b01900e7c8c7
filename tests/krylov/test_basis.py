import tracemalloc

import numpy as np
import pytest
import scipy.linalg

import tenferro as tn
from ad.helpers import assert_close, normal, tensor
from linalg.helpers import with_eigenvalues
from tenferro import ad, krylov
from tenferro._arnoldi.basis import Basis


class Elsewhere(tn.Backend):
    """The CPU's kernels, on a device whose storage is no array."""

    device = "elsewhere"
    _cpu = tn.CpuBackend(kernels="numpy")

    def to_device(self, array):
        return [array]

    def to_host(self, storage, spec):
        return storage[0]

    def kernel(self, call):
        if call.primitive.decomposition is not None:
            return None

        def run(*storages):
            operands = [tensor(x[0], x[0].dtype) for x in storages]
            results = self._cpu.session().apply_many(call.primitive, *operands, **dict(call.params))
            boxed = tuple([y.to_numpy()] for y in results)
            return boxed if call.primitive.multiple_results else boxed[0]

        return run


@pytest.mark.parametrize("backend", [tn.CpuBackend(kernels="numpy"), Elsewhere()])
@pytest.mark.parametrize("hermitian", [True, False])
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_the_relation_and_orthogonality_last_through_restarts(dtype, hermitian, backend):
    # An outlier converges at once, which is what makes a basis lose its orthogonality.
    matrix = with_eigenvalues([50, *np.linspace(9, 10, 199)], dtype).to_numpy()
    s, tolerance = backend.session(), np.finfo(dtype).eps ** 0.75
    a, start = s.upload(tensor(matrix, dtype)), s.upload(normal(0, 200, dtype=dtype))
    basis = Basis("test", a.batch_matmul, start, s, capacity=20, tol=1e-3, hermitian=hermitian)
    for _ in range(4):
        while not basis.is_full:
            basis.extend()
        v = np.stack([s.download(basis.combined(e)).to_numpy() for e in np.eye(20)], 1)
        assert_close(v.conj().T @ v, np.eye(20), tolerance)
        rest = np.linalg.norm(matrix @ v - v @ basis.projection, axis=0)
        assert_close(rest, np.abs(basis.coupling), 50 * tolerance)
        basis.restart(np.linalg.eigh(basis.projection)[1][:, -7:])


@pytest.mark.parametrize("name", ["eigsh", "eigs", "svds"])
def test_a_device_gives_the_values_and_their_gradient(name):
    s, matrix = Elsewhere().session(), with_eigenvalues([4, 3, 3, *np.linspace(-1, 2, 37)])
    options = {} if name == "svds" else {"which": "magnitude"}

    def total(a, s):
        found = getattr(krylov, name)(a.matmul, s.upload(normal(1, 40, 1)), s, k=3, **options)
        return (found.s if name == "svds" else found.values).real(s).reduce_sum(0, s)

    value, gradient = ad.value_and_grad(total)(s.upload(matrix), s)
    top = np.linalg.eigh(matrix.to_numpy())[1][:, -3:]
    assert_close(s.item(value), 10)
    assert_close(s.download(gradient), top @ top.T, 1e-8)


@pytest.mark.parametrize("outlier", [2, 30])
def test_noise_below_the_tolerance_is_not_taken_for_asymmetry(outlier, s):
    matrix = with_eigenvalues([*np.linspace(-1, 1, 99), outlier]).to_numpy()
    single, x = tensor(matrix, np.float32), normal(1, 100)

    def operator(x, s):
        return single.batch_matmul(x.cast(tn.float32, s), s).cast(tn.float64, s)

    assert_close(krylov.eigsh(operator, x, s, k=2, tol=1e-6).values, [-1, -1 + 2 / 98], 1e-6)
    evolved = krylov.expm_multiply(operator, x, -3.0, s, tol=1e-6, hermitian=True).to_numpy()
    expected = scipy.linalg.expm(-3 * matrix) @ x.to_numpy()
    assert np.linalg.norm(evolved - expected) < 1e-5 * np.linalg.norm(expected)


def test_a_vector_of_another_device_is_refused():
    x, cpu, other = normal(0, 5), tn.CpuBackend().session(), Elsewhere().session()
    with pytest.raises(tn.TenferroError, match=r"^eigsh: .*elsewhere"):
        krylov.eigsh(lambda x, s: other.upload(x), x, cpu)
    with pytest.raises(tn.TenferroError, match=r"^eigsh: .*upload"):
        krylov.eigsh(lambda x, s: x, x, other)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_long_vectors_in_bounded_memory(dtype):
    s, n = tn.CpuBackend().session(), 60_000
    diagonal = tensor(np.append(np.linspace(0, 1, n - 1), 1.02), dtype)
    start = normal(0, n, dtype=dtype)
    found = krylov.eigsh(diagonal.mul, start, s, which="largest")
    assert found.steps > 40
    assert_close(found.values, [1.02], 100 * np.finfo(dtype).eps)
    assert_close(abs(found.vectors[0].to_numpy()[-1]), 1, 1e-5)
    tracemalloc.start()
    krylov.eigsh(diagonal.mul, start, s, max_steps=100, must_converge=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60 * start.nbytes
