import numpy as np
import pytest
import scipy.linalg

import tenferro as tn
from ad.helpers import assert_close, normal, tensor
from linalg.helpers import orthonormal, with_eigenvalues, with_singular_values
from tenferro import krylov, symmetric

DTYPES = [np.float32, np.float64, np.complex64, np.complex128]


@pytest.fixture
def s():
    return tn.CpuBackend(kernels="numpy").session()


def start_for(a, seed=1):
    return normal(seed, a.shape[1], 1, dtype=a.dtype.numpy)


def side_by_side(vectors):
    return np.hstack([x.to_numpy() for x in vectors])


def similar_to(values, dtype=np.float64):
    n = len(values)
    basis = np.eye(n) + normal(2, n, n, dtype=dtype).to_numpy() / (4 * n**0.5)
    return tensor(basis * values @ np.linalg.inv(basis), dtype)


def check_pairs(a, found, expected, *, is_orthonormal=False):
    """The values are right, the vectors independent, and the residuals small and true."""
    eps, size = np.finfo(a.dtype.numpy).eps, np.abs(a.to_numpy()).max() or 1
    matrix, x = a.to_numpy() / size, side_by_side(found.vectors)
    values, norm = found.values.to_numpy() / size, max(np.linalg.norm(matrix, 2), 1)
    assert_close(values, np.asarray(expected) / size, 4 * eps ** (2 / 3) * norm)
    residuals = np.linalg.norm(matrix @ x - x * values, axis=0)
    assert_close(np.array(found.residuals) / size, residuals, 10 * eps * norm)
    assert residuals.max() <= 2 * eps ** (2 / 3) * norm
    assert_close(np.linalg.norm(x, axis=0), np.ones(len(values)), eps**0.7)
    assert scipy.linalg.svdvals(x)[-1] > 0.2
    if is_orthonormal:
        assert_close(x.conj().T @ x, np.eye(len(values)), eps**0.7)


def check_triplets(a, found):
    eps, size, k = np.finfo(a.dtype.numpy).eps, np.abs(a.to_numpy()).max() or 1, len(found.u)
    matrix, values = a.to_numpy() / size, found.s.to_numpy() / size
    u, v, expected = side_by_side(found.u), side_by_side(found.v), scipy.linalg.svdvals(matrix)
    tolerance = 2 * eps ** (2 / 3) * max(expected[0], 1)
    assert_close(values, expected[:k], tolerance)
    assert_close(matrix @ v, u * values, tolerance)
    assert_close(matrix.conj().T @ u, v * values, tolerance)
    for side in (u, v):
        assert_close(side.conj().T @ side, np.eye(k), eps**0.7)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("k", [1, 5])
@pytest.mark.parametrize(
    ("which", "key"),
    [("smallest", None), ("largest", lambda x: -x), ("magnitude", lambda x: -abs(x))],
)
def test_eigsh_through_restarts(which, key, k, dtype, s):
    spectrum = np.linspace(-2, 2.01, 150)
    a = tensor(with_eigenvalues(spectrum, dtype), dtype)
    found = krylov.eigsh(a.matmul, start_for(a), s, k=k, which=which)
    assert found.steps > 32 and found.values.dtype.numpy == np.finfo(dtype).dtype
    check_pairs(a, found, sorted(spectrum, key=key)[:k], is_orthonormal=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("k", [1, 4])
@pytest.mark.parametrize(("which", "key"), [("magnitude", np.abs), ("real", np.real)])
def test_eigs_of_a_random_matrix(which, key, k, dtype, s):
    a = normal(0, 100, 100, dtype=dtype)
    spectrum = scipy.linalg.eigvals(a.to_numpy().astype(np.result_type(dtype, float)))
    found = krylov.eigs(a.matmul, start_for(a), s, k=k, which=which)
    assert found.values.dtype.numpy == np.result_type(dtype, np.complex64)
    check_pairs(a, found, sorted(spectrum, key=lambda x: (-key(x).round(9), -x.imag))[:k])


def test_a_real_value_of_a_real_operator_has_a_real_vector(s):
    a = tensor(
        scipy.linalg.block_diag([[0, 3], [-3, 0]], similar_to([2, 1, 0.5]), 0) + np.eye(6, k=2)
    )
    found = krylov.eigs(a.matmul, start_for(a), s, k=3)
    assert not found.vectors[2].to_numpy().imag.any()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("m", "n", "k"), [(120, 90, 4), (70, 130, 1), (3, 40, 3), (9, 1, 1)])
def test_svds_of_a_random_matrix(m, n, k, dtype, s):
    a = normal(0, m, n, dtype=dtype)
    check_triplets(a, krylov.svds(a.matmul, start_for(a), s, k=k))


@pytest.mark.parametrize("shape", [(80, 60), (60, 80)])
@pytest.mark.parametrize(
    "values", [[3, 3, 3, 2, 2, *np.linspace(1.9, 0, 55)], [1, 0.5], [0], 0.03 ** np.arange(20)]
)
def test_singular_values_that_repeat_vanish_or_decay(values, shape, s):
    a = with_singular_values(values, *shape)
    check_triplets(a, krylov.svds(a.matmul, start_for(a), s, k=7))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
@pytest.mark.parametrize("k", [2, 4, 7])
@pytest.mark.parametrize("rest", [np.linspace(1.8, -1, 90), np.zeros(40)])
def test_a_value_is_found_as_often_as_it_occurs(rest, k, dtype, s):
    spectrum = np.array([2.2, 2.2, 2.2, 2.1, 2, 2, *rest])
    a = tensor(with_eigenvalues(spectrum, dtype), dtype)
    found = krylov.eigsh(a.matmul, start_for(a), s, k=k, which="largest")
    check_pairs(a, found, spectrum[:k], is_orthonormal=True)
    a = similar_to(spectrum, dtype)
    check_pairs(a, krylov.eigs(a.matmul, start_for(a), s, k=k), spectrum[:k])


@pytest.mark.parametrize("columns", [[30], [5, 30, 41], range(20, 80, 5)])
@pytest.mark.parametrize("k", [1, 3])
def test_a_start_inside_an_invariant_subspace(columns, k, s):
    spectrum = np.linspace(2, -1, 80)
    a = with_eigenvalues(spectrum)
    start = tensor(orthonormal(0, 80, 80, float)[:, columns].sum(1, keepdims=True))
    for solve in (krylov.eigsh, krylov.eigs):
        check_pairs(a, solve(a.matmul, start, s, k=k, which="magnitude"), spectrum[:k])
    check_triplets(a, krylov.svds(a.matmul, start, s, k=k))


def test_a_symmetric_start_misses_no_value_of_the_other_parity(s):
    n = 100
    a = tensor(-np.eye(n, k=1) - np.eye(n, k=-1))
    found = krylov.eigsh(a.matmul, tensor(np.ones((n, 1))), s, k=2)
    check_pairs(a, found, -2 * np.cos(np.pi * np.arange(1, 3) / (n + 1)))


def test_a_confined_search_stays_in_the_subspace_of_its_start(s):
    a = tensor(np.diag(np.arange(50.0)))
    start = tensor(np.eye(50)[:, 7:10].sum(1, keepdims=True))
    found = krylov.eigsh(a.matmul, start, s, k=2, confined=True)
    check_pairs(a, found, [7, 8])
    assert found.steps == 3


@pytest.mark.parametrize("factor", [0, 1, -3])
@pytest.mark.parametrize("k", [1, 4, 9])
def test_a_multiple_of_the_identity(factor, k, s):
    a = tensor(factor * np.eye(9))
    for solve in (krylov.eigsh, krylov.eigs):
        check_pairs(a, solve(a.matmul, start_for(a), s, k=k), [factor] * k, is_orthonormal=True)


def test_a_jordan_block_has_a_small_residual(s):
    a = tensor(scipy.linalg.block_diag([[2, 1], [0, 2]], np.diag(np.linspace(0, 1, 50))))
    found = krylov.eigs(a.matmul, start_for(a), s, k=2)
    assert_close(found.values, [2, 2], 1e-4)
    assert max(found.residuals) < 1e-10


@pytest.mark.parametrize("start_scale", [1e-200, 1e200])
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_scales(scale, start_scale, s):
    spectrum = scale * np.array([3, 3, *np.linspace(2, -1, 60)])
    a, b = with_eigenvalues(spectrum, np.complex128), similar_to(spectrum)
    start = tensor(start_for(b).to_numpy() * start_scale)
    found = krylov.eigsh(a.matmul, start.cast(a.dtype, s), s, k=3, which="largest")
    check_pairs(a, found, spectrum[:3])
    check_pairs(b, krylov.eigs(b.matmul, start, s, k=3), spectrum[:3])
    wide = tensor(b.to_numpy()[:50])
    check_triplets(wide, krylov.svds(wide.matmul, start, s, k=3))


def test_vectors_are_trees(s):
    a = with_eigenvalues(np.arange(13.0))
    start = {"w": normal(0, 3, 4), "b": (normal(1, 1).reshape((), s), None)}

    def operator(x, s):
        flat, unravel = tn.tree.ravel(x, s)
        return unravel(a.batch_matmul(flat, s), s)

    for solve in (krylov.eigsh, krylov.eigs):
        values, (vector,), *_ = solve(operator, start, s, which="magnitude")
        flat = tn.tree.ravel(vector, s)[0].to_numpy()
        assert vector["w"].shape == (3, 4) and vector["b"][0].shape == ()
        assert_close(values, [12])
        assert_close(a.to_numpy() @ flat, 12 * flat, 1e-9)
    u, values, v = krylov.svds(lambda x, s: [operator(x, s), x["w"].mul(0, s)], start, s)
    assert_close(values, [12])
    assert u[0][1].shape == v[0]["w"].shape == (3, 4)


def test_vectors_are_symmetric_tensors(s):
    leg = symmetric.Leg(symmetric.U1, {0: 9, 1: 7, 2: 5})
    a, start = (symmetric.normal(tn.random.key(i), (leg, leg.dual), tn.float64, s) for i in (0, 1))

    def operator(x, s):
        return tn.einsum("ab,bc->ac", [a, x], s)

    dense = a.to_dense(s).to_numpy()
    # Each column of a block is a copy of the problem.
    _, values, v = krylov.svds(operator, start, s, k=2)
    assert_close(values, [np.linalg.norm(dense, 2)] * 2, 1e-9)
    assert v[0].legs == start.legs
    found = krylov.eigs(operator, start, s)
    x = found.vectors[0].to_dense(s).to_numpy()
    assert_close(abs(found.values.item()), np.abs(scipy.linalg.eigvals(dense)).max(), 1e-9)
    assert_close(dense @ x, found.values.item() * x, 1e-9)


def test_an_operator_may_keep_or_return_its_vectors(s):
    a, seen = with_eigenvalues(np.linspace(0, 1, 100)), []

    def operator(x, s):
        seen.append((x, x.to_numpy().copy()))
        return a.matmul(x, s)

    steps = krylov.eigsh(operator, start_for(a), s).steps
    assert len(seen) == steps + 1 > 40
    assert all((x.to_numpy() == copy).all() for x, copy in seen)
    assert_close(krylov.eigsh(lambda x, s: x, start_for(a), s, k=2).values, [1, 1])


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("solve", [krylov.eigsh, krylov.eigs])
def test_a_budget_of_steps(solve, k, s):
    a = with_eigenvalues(np.arange(50.0))
    with pytest.raises(tn.NumericalError, match=r"^eigsh?: the residual is still .* after 5 steps"):
        solve(a.matmul, start_for(a), s, k=k, max_steps=5)
    found = solve(a.matmul, start_for(a), s, k=k, max_steps=5, must_converge=False)
    x = side_by_side(found.vectors)
    assert found.steps == 5
    assert_close(
        found.residuals, np.linalg.norm(a.to_numpy() @ x - x * found.values.to_numpy(), axis=0)
    )


def test_a_budget_that_ends_before_copies_are_ruled_out(s):
    a = with_eigenvalues(np.arange(50.0))
    steps = krylov.eigsh(a.matmul, start_for(a), s, k=2, confined=True).steps
    for budget in (steps, steps + 2):
        with pytest.raises(tn.NumericalError, match="is not ruled out"):
            krylov.eigsh(a.matmul, start_for(a), s, k=2, max_steps=budget)
        found = krylov.eigsh(a.matmul, start_for(a), s, k=2, max_steps=budget, must_converge=False)
        check_pairs(a, found, [0, 1])


def test_an_operator_that_is_not_linear_has_its_true_residual(s):
    a = similar_to([3, *np.linspace(0, 1, 60)])

    def operator(x, s):
        return a.matmul(x, s).add(x.mul(x, s).mul(1e-3, s), s)

    with pytest.raises(tn.NumericalError, match="not linear"):
        krylov.eigs(operator, start_for(a), s)
    assert krylov.eigs(operator, start_for(a), s, must_converge=False).residuals[0] > 1e-6


@pytest.mark.parametrize(
    "rows", [[[0, 2], [1, 0]], [[1j]], np.diag(np.arange(99.0)) + np.eye(99, k=1) / 100]
)
def test_eigsh_refuses_an_operator_that_is_not_hermitian(rows, s):
    a = tensor(rows)
    with pytest.raises(tn.NumericalError, match=r"^eigsh: the operator is not Hermitian.*eigs"):
        krylov.eigsh(a.matmul, start_for(a), s)


def identity(x, s):
    return x


V = tensor([1, 2, 3])


@pytest.mark.parametrize("name", ["eigsh", "eigs", "svds"])
@pytest.mark.parametrize(
    ("operator", "start", "options", "error", "words"),
    [
        (identity, tensor([0, 0]), {}, tn.InvalidArgumentError, "not zero"),
        (identity, tensor([1, np.nan]), {}, tn.InvalidArgumentError, "finite"),
        (identity, [], {}, tn.InvalidArgumentError, "no tensor"),
        (identity, np.ones(3), {}, tn.InvalidArgumentError, "from_numpy"),
        (identity, [V, tensor([1j])], {}, tn.DTypeMismatchError, "one dtype"),
        (identity, tensor([1], np.int32), {}, tn.TenferroError, "int32"),
        (V, V, {}, tn.InvalidArgumentError, "must be a function"),
        (lambda x, s: x.div(0, s), V, {}, tn.NumericalError, "inf or NaN"),
        (lambda x, s: x.cast(tn.complex128, s), V, {}, tn.TenferroError, "cast"),
        (identity, V, {"k": 0}, tn.InvalidArgumentError, "k must be from 1 to 3"),
        (identity, V, {"k": 4}, tn.InvalidArgumentError, "k must be from 1 to 3"),
        (identity, V, {"k": 3, "max_steps": 2}, tn.InvalidArgumentError, "at least k"),
        (identity, V, {"tol": -1}, tn.InvalidArgumentError, "negative"),
    ],
)
def test_bad_input(name, operator, start, options, error, words, s):
    with pytest.raises(error, match=f"^{name}: .*{words}"):
        getattr(krylov, name)(operator, start, s, **options)


@pytest.mark.parametrize("solve", [krylov.eigsh, krylov.eigs])
def test_an_operator_that_changes_its_vector_or_an_unknown_end(solve, s):
    with pytest.raises(tn.InvalidArgumentError, match="the operator's result must be nested as"):
        solve(lambda x, s: [x], V, s)
    with pytest.raises(tn.ShapeMismatchError, match=r"the operator's result is .* at \['a'\]"):
        solve(lambda x, s: {"a": x["a"].reshape((3, 1), s)}, {"a": V}, s)
    with pytest.raises(tn.InvalidArgumentError, match="which"):
        solve(identity, V, s, which="LM")
