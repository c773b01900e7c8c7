import tracemalloc

import numpy as np
import pytest

import tenferro as tn
from krylov.problems import (
    DTYPES,
    default_tol,
    error,
    hermitian,
    normal,
    symmetrized,
    tensor,
    times,
)
from tenferro import ad
from tenferro.krylov import cg, gmres
from tiny_backend import TinyBackend

both = pytest.mark.parametrize("solve", [gmres, cg])


@pytest.fixture
def s():
    with tn.CpuBackend(kernels="numpy").session() as session:
        yield session


def matrix_for(solve, size, dtype=np.float64):
    a = hermitian(0, size, dtype) + 2.4 * np.eye(size, dtype=dtype)
    return a if solve is cg else a + np.triu(hermitian(1, size, dtype))


@both
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_solution_and_its_true_residual(solve, dtype, s):
    a, b = matrix_for(solve, 120, dtype), normal(2, 120, dtype=dtype)
    x, residual, steps = solve(times(a), tensor(b), s)
    assert error(x, np.linalg.solve(a, b)) < 30 * default_tol(dtype)
    assert residual == pytest.approx(np.linalg.norm(b - a @ x.to_numpy()), rel=0.1)
    assert residual <= default_tol(dtype) * np.linalg.norm(b)
    assert 10 < steps < 120


@both
@pytest.mark.parametrize("of_a", [1e-200, 1, 1e200])
@pytest.mark.parametrize("of_b", [1e-100, 1e100, None])
def test_extreme_scales(solve, of_a, of_b, s):
    a, b, of_b = matrix_for(solve, 50), normal(2, 50), of_b or of_a
    x = solve(times(a * of_a), tensor(b * of_b), s).x
    assert error(x, np.linalg.solve(a, b) * (of_b / of_a)) < 1e-9


@both
def test_a_tree_on_another_backend(solve):
    a, b = matrix_for(solve, 7), normal(2, 7)
    with TinyBackend().session() as s:
        tree = {"m": s.upload(tensor(b[:6].reshape(2, 3, order="F"))), "v": s.upload(tensor(b[6]))}

        def operator(x, s):
            flat, unravel = tn.tree.ravel(x, s)
            return unravel(times(a)(flat, s), s)

        x = s.download(tn.tree.ravel(solve(operator, tree, s).x, s)[0])
    assert error(x, np.linalg.solve(a, b)) < 1e-10


@both
def test_a_start_and_a_preconditioner(solve, s):
    weights = np.logspace(0, 3, 80)
    a, b = weights[:, None] * matrix_for(solve, 80) * weights, normal(2, 80)
    found = solve(times(a), tensor(b), s, preconditioner=times(np.diag(weights**-2)))
    assert found.steps < 600
    assert error(found.x, np.linalg.solve(a, b)) < 1e-8
    assert solve(times(a), tensor(b), s, preconditioner=times(np.linalg.inv(a))).steps == 1
    assert solve(times(a), tensor(b), s, start=found.x).steps == 0
    assert solve(times(a[:2, :2]), tensor(b[:2]), s, start=tensor(np.zeros(2))).steps == 2


@both
def test_invariant_subspaces_and_zeros(solve, s):
    operator = times(np.diag([1.0, 2, 2, 4, 0]))
    found = solve(operator, tensor([1.0, 2, 4, 0, 0]), s)
    assert found.steps == 2
    assert error(found.x, np.array([1, 1, 2, 0, 0])) < 1e-14
    found = solve(operator, tensor(np.zeros(5)), s, start=tensor(np.ones(5)))
    assert (found.x.to_numpy().any(), found.residual, found.steps) == (False, 0, 0)
    assert solve(lambda x, s: x, tensor(np.zeros((0, 3))), s).x.shape == (0, 3)


@both
def test_no_convergence(solve, s):
    a, b = matrix_for(solve, 50), normal(2, 50)
    x, residual, steps = solve(times(a), tensor(b), s, max_steps=5, must_converge=False)
    assert (residual, steps) == (pytest.approx(np.linalg.norm(b - a @ x.to_numpy())), 5)
    with pytest.raises(tn.NumericalError, match=f"{solve.__name__}: .* still {residual:.3g} after"):
        solve(times(a), tensor(b), s, max_steps=5)


def test_gmres_that_stalls_says_so_at_once(s):
    shift, b = times(np.roll(np.eye(40), 1, 0)), tensor(np.eye(40)[0])
    with pytest.raises(tn.NumericalError, match=r"still 1 after 30 steps.*raise restart"):
        gmres(shift, b, s)
    assert error(gmres(shift, b, s, restart=40).x, np.eye(40)[-1]) < 1e-14
    for diagonal in ([1.0, 0], [0.0, 0]):
        with pytest.raises(tn.NumericalError, match="may be singular"):
            gmres(times(np.diag(diagonal)), tensor(np.ones(2)), s)


def test_cg_refuses_what_is_not_hermitian_and_positive(s):
    b = tensor(normal(2, 30))
    with pytest.raises(tn.NumericalError, match="cg: the operator is not Hermitian:"):
        cg(times(matrix_for(gmres, 30)), b, s, must_converge=False)
    with pytest.raises(tn.NumericalError, match=r"cg: the operator is not .* positive definite"):
        cg(times(hermitian(0, 30)), b, s)
    with pytest.raises(tn.NumericalError, match="cg: the preconditioner is not"):
        cg(lambda x, s: x, b, s, preconditioner=lambda x, s: x.neg(s))
    with pytest.raises(tn.NumericalError, match="cg: the operator is not Hermitian"):
        cg(lambda x, s: x.mul(1 + 0.1j, s), b.cast(tn.complex128, s), s)


@both
def test_bad_input(solve, s):
    b, name, same = tensor(np.ones(3)), solve.__name__, lambda x, s: x
    nan = b.mul(np.nan, s)
    for kind, message, call in [
        (tn.InvalidArgumentError, "b must be finite", lambda: solve(same, nan, s)),
        (tn.InvalidArgumentError, "the start must be fin", lambda: solve(same, b, s, start=nan)),
        (tn.NumericalError, "the operator gave inf", lambda: solve(lambda x, s: nan, b, s)),
        (tn.InvalidArgumentError, "the operator's res", lambda: solve(lambda x, s: [x], b, s)),
        (tn.ShapeMismatchError, "the start is", lambda: solve(same, b, s, start=tensor(1.0))),
        (tn.InvalidArgumentError, "the precond", lambda: solve(same, b, s, preconditioner=b)),
    ]:
        with pytest.raises(kind, match=f"{name}: {message}"):
            call()


def solution(solve, **options):
    def f(p, s):
        a = symmetrized(p["a"], s) if solve is cg else p["a"]

        def operator(x, s):
            return times(a.mul(0.1, s))(x, s).add(x.mul(p["c"].exp(s).cast(x.dtype, s), s), s)

        return solve(operator, p["b"], s, tol=1e-14, **options).x

    return f


def point(dtype=np.float64):
    a, b = normal(0, 4, 4, dtype=dtype), normal(1, 4, dtype=dtype)
    return {"a": tensor(a), "b": tensor(b), "c": tensor(0.7)}


@both
@pytest.mark.parametrize("dtype", DTYPES[:2])
def test_derivatives_match_finite_differences(solve, dtype, s):
    ad.check_grads(solution(solve), point(dtype), s, order=3 if dtype is np.float64 else 2)


@both
def test_derivatives_with_a_start_and_a_preconditioner(solve, s):
    def f(p, s):
        inverse = times(matrix_for(solve, 4, np.complex128))
        options = {"start": p["b"], "preconditioner": lambda x, s: inverse(x.mul(scale, s), s)}
        scale = p["c"].cast(tn.complex128, s)
        return solution(solve, **options)(p, s)

    ad.check_grads(f, point(np.complex128), s)


def test_the_derivative_sees_the_closure_as_it_was(s):
    def f(c, s):
        x = tensor([1.0, 2.0])
        for power in (1, 2):
            x = gmres(lambda x, s: x.mul(c.pow(power, s), s), x, s).x  # noqa: B023
        return x.reduce_sum(None, s)

    assert ad.grad(f)(tensor(2.0), s).item() == pytest.approx(-9 / 16)


def test_an_operator_may_be_compiled_branch_or_solve(s):
    product = tn.compile(lambda a, x, s: times(a)(x, s).add(x.mul(5, s), s))

    def f(p, s):
        def operator(x, s):
            inner = gmres(lambda y, s: product(p["a"], y, s), x, s, tol=1e-15).x
            return inner.add(x, s) if s.item(p["c"]) > 0 else inner

        return gmres(operator, p["b"], s, tol=1e-14).x

    ad.check_grads(f, point(), s, order=1)


@both
def test_vmap_and_hessian(solve, s):
    a, b = matrix_for(solve, 5), normal(2, 5, 3)
    mapped = tn.vmap(lambda c, b, s: solve(times(tensor(a).mul(c, s)), b, s).x)
    assert (
        error(mapped(tensor([1.0, 2, 4]), tensor(b), s), np.linalg.solve(a, b) / [1, 2, 4]) < 1e-9
    )

    def loss(solver):
        return lambda d, s: solver(tensor(a).mul(d.matmul(d.transpose((1, 0), s), s), s), s)

    d, b = tensor(1 + normal(3, 5, 1) / 9), tensor(b[:, 0])
    found = ad.hessian(loss(lambda m, s: solve(times(m), b, s).x.norm(None, s)))(d, s)
    expected = ad.hessian(loss(lambda m, s: tn.linalg.solve(m, b, s).norm(None, s)))(d, s)
    assert error(found, expected.to_numpy()) < 1e-9


@both
def test_a_trace_is_refused(solve, s):
    def f(b, s):
        return solve(lambda x, s: x.mul(2, s), b, s).x

    b = tensor(np.ones((3, 2)))
    for traced in (tn.compile(f), lambda b, s: tn.scan(lambda c, x, s: (c, f(x, s)), b, b, s)):
        with pytest.raises(tn.UnsupportedError, match=f"{solve.__name__}: .*compile the operator"):
            traced(b, s)


def test_numpy_in_the_operator_is_refused_under_grad(s):
    def f(b, s):
        return gmres(lambda x, s: s.download(x.stop_gradient(s)), b, s).x.norm(None, s)

    with pytest.raises(tn.SessionError, match=r"gmres: .*host_call"):
        ad.grad(f)(tensor(np.ones(3)), s)


def test_a_rule_may_solve_for_a_tangent(s):
    a = matrix_for(gmres, 4)

    def rule(b, x, db, s):
        return gmres(times(a), db, s).x

    f = ad.custom_jvp(lambda b, s: times(np.linalg.inv(a))(b, s), rule)
    ad.check_grads(f, tensor(normal(1, 4)), s)


def test_backward_through_eager_tensors(s):
    a, b = matrix_for(gmres, 4), normal(1, 4)
    matrix = tn.EagerTensor(tensor(a), s, requires_grad=True)
    gmres(lambda x, s: matrix @ x, tn.EagerTensor(tensor(b), s), s).x.reduce_sum(0).backward()
    expected = -np.outer(np.linalg.solve(a.T, np.ones(4)), np.linalg.solve(a, b))
    assert error(matrix.grad, expected) < 1e-10


@both
def test_a_gradient_keeps_no_iterates(solve, s):
    d, steps = tensor(np.linspace(1, 1000, 5000)), []

    def f(d, s):
        found = solve(lambda x, s: x.mul(d, s), d.full_like(1, s), s, tol=1e-7)
        steps.append(found.steps)
        return found.x.reduce_sum(None, s)

    tracemalloc.start()
    gradient = ad.grad(f)(d, s)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert error(gradient, -(d.to_numpy() ** -2)) < 1e-4
    assert steps[0] > 200
    assert peak < 60 * d.nbytes


def test_an_operator_in_numpy_with_its_own_adjoint(s):
    a = matrix_for(gmres, 4)

    def on_host(matrix):
        return lambda x, s: tn.host_call(matrix.dot, x.spec, [x], s)

    operator = ad.custom_vjp(on_host(a), lambda x, y, dy, s: on_host(a.T)(dy, s))
    gradient = ad.grad(lambda b, s: gmres(operator, b, s).x.reduce_sum(0, s))(tensor(np.ones(4)), s)
    assert error(gradient, np.linalg.solve(a.T, np.ones(4))) < 1e-10
