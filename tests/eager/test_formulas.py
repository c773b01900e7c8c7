"""Eager tensors under the transforms, and in contraction, linear algebra and FFTs."""

import functools
import itertools

import numpy as np
import pytest
import scipy.linalg

import tenferro as tn
from tenferro import EagerTensor, ad, linalg

BACKEND = tn.CpuBackend(kernels="numpy")
X, C = np.array([0.3, -1.2, 2.0]), np.array([1.5, 0.5, -2.0])


@pytest.fixture
def s():
    return BACKEND.session()


def eager(values, s, requires_grad=False):
    return EagerTensor(tn.TypedTensor.from_numpy(np.asarray(values)), s, requires_grad)


def check(found, expected, s):
    assert type(found) is EagerTensor and found.session is s
    np.testing.assert_allclose(found.to_numpy(), expected, rtol=1e-10, atol=1e-13)


def with_rules(make, rule):
    return lambda f, x, c, s: make(lambda p, s: f(*p), rule)((x, c), s)


def jvp_rule(p, y, dp, s):
    return dp[1] * p[0].sin() + p[1] * p[0].cos() * dp[0]


def vjp_rule(p, y, dy, s):
    return dy * p[1] * p[0].cos(), dy * p[0].sin()


# Each gives f(x, c). Those that may capture c do.
WAYS = {
    "compile": lambda f, x, c, s: tn.compile(lambda x, s: f(x, c))(x, s),
    "vmap": lambda f, x, c, s: tn.vmap(lambda x, s: f(x, c))(x[:, None], s)[:, 0],
    "scan": lambda f, x, c, s: tn.scan(lambda x, _, s: (f(x, c), None), x, None, s, length=1)[0],
    "cond": lambda f, x, c, s: tn.cond(x[0] > 0, lambda x, s: f(x, c), lambda x, s: c, x, s),
    "jvp": lambda f, x, c, s: ad.jvp(lambda x, s: f(x, c), x, x, s)[0],
    "vjp": lambda f, x, c, s: ad.vjp(lambda t, s: t * f(x, c), x, s)[1](x.ones_like(), s),
    "grad": lambda f, x, c, s: ad.grad(lambda t, s: f(x, c) @ t)(x, s),
    "checkpoint": lambda f, x, c, s: ad.checkpoint(lambda x, c, s: f(x, c))(x, c, s),
    "fixed_point": lambda f, x, c, s: ad.fixed_point(lambda z, p, s: f(*p), x, (x, c), s),
    "custom_jvp": with_rules(ad.custom_jvp, jvp_rule),
    "custom_vjp": with_rules(ad.custom_vjp, vjp_rule),
}


def formula(x, c):
    return c * x.sin()


@pytest.mark.parametrize("name", WAYS)
def test_backward_passes_through_a_transform_to_arguments_and_captured_tensors(name, s):
    x, c = eager(X, s, True), eager(C, s, True)
    y = WAYS[name](formula, x, c, s)
    check(y, C * np.sin(X), s)
    y.reduce_sum(None).backward()
    check(x.grad, C * np.cos(X), s)
    check(c.grad, np.sin(X), s)
    with tn.no_grad(s):
        assert not WAYS[name](formula, x, c, s).requires_grad


@pytest.mark.parametrize("name", WAYS)
@pytest.mark.parametrize("outer", [lambda f: f, tn.compile])
def test_transforms_nest(name, outer, s):
    if name == "fixed_point" and outer is tn.compile:
        outer = ad.checkpoint
    gradient = outer(ad.grad(lambda p, s: WAYS[name](formula, *p, s).reduce_sum(None)))
    dx, dc = gradient((eager(X, s), eager(C, s)), s)
    check(dx, C * np.cos(X), s)
    check(dc, np.sin(X), s)


def test_the_kin_of_grad(s):
    x, c = eager(X, s), eager(C, s)

    def loss(x, s):
        return formula(x, c).reduce_sum(None)

    (value, aux), _ = ad.value_and_grad(lambda x, s: (loss(x, s), [2 * x]), has_aux=True)(x, s)
    check(value, C @ np.sin(X), s)
    check(aux[0], 2 * X, s)
    check(ad.jacobian(lambda x, s: formula(x, c))(x, s), np.diag(C * np.cos(X)), s)
    check(ad.hessian(loss)(x, s), np.diag(-C * np.sin(X)), s)
    check(ad.hvp(loss, x, c, s), -C * C * np.sin(X), s)
    check(tn.while_loop(lambda x, s: x[0] < 2, lambda x, s: x + c, x, s), X + 2 * C, s)
    check(ad.grad(lambda x, s: x @ x.detach())(x, s), X, s)
    ad.check_grads(loss, x, s)


def test_one_trace_serves_every_session_and_follows_captured_tensors(s):
    c, traces = eager(C, s), []
    f = tn.compile(lambda x, s: traces.append(1) or c.maximum(x))
    for session in (s, BACKEND.session()):
        check(f(eager(X, session), session), np.maximum(C, X), session)
    assert len(traces) == 1
    c += 1
    check(f(eager(X, s), s), np.maximum(C + 1, X), s)


def test_a_trace_under_no_grad_does_not_hide_a_captured_gradient(s):
    x, c = eager(X, s), eager(C, s, True)
    f = tn.compile(lambda x, s: (2 * c) @ x)
    with tn.no_grad(s):
        f(x, s)
    f(x, s).backward()
    check(c.grad, 2 * X, s)


def test_a_captured_tensor_is_never_overwritten(s):
    x, c = eager(X, s), eager(C, s)

    def accumulates(x, s):
        total = c
        total += x
        return total

    check(tn.compile(accumulates)(x, s), X + C, s)
    with pytest.raises(tn.SessionError, match=r"add_: .* x\.to\(s\)"):
        tn.compile(lambda x, s: c.add_(x))(x, s)
    check(c, C, s)


def test_mistakes_name_their_fix(s):
    x, c = eager(X, s), eager(C, s, True)
    with pytest.raises(tn.SessionError, match=r"mul: a captured .* pass it as one"):
        tn.compile(lambda x, s: c * EagerTensor(x, s))(x.value, s)
    with pytest.raises(tn.InvalidArgumentError, match=r"nested as EagerTensor\(\*\), got \*"):
        ad.jvp(lambda x, s: x, x, x.value, s)
    with pytest.raises(tn.SessionError, match=r"det: .* different sessions"):
        linalg.det(eager(np.eye(2), s), BACKEND.session())


def test_a_write_through_a_mask_compiles(s):
    rng = np.random.default_rng(0)
    a = rng.standard_normal((2, 3, 4))
    m = slice(None)
    keys = [
        lambda k: (k(2, 3, 4),),
        lambda k: (k(2),),
        lambda k: (m, k(3)),
        lambda k: (..., k(3, 4)),
        lambda k: (1, m, k(4)),
        lambda k: (None, k(2), slice(None, None, -2), 0),
        lambda k: (..., k(3), slice(1, 3)),
        lambda k: (k(),),
    ]
    for make, is_row in itertools.product(keys, (False, True)):
        key = make(lambda *shape: np.asarray(rng.random(shape) < 0.6))
        (mask,) = [entry for entry in key if isinstance(entry, np.ndarray)]
        # What an empty mask would select has a 0 where the mask's axis goes.
        empty = a[tuple(np.zeros_like(mask) if entry is mask else entry for entry in key)]
        values = rng.standard_normal([n or 1 for n in empty.shape]) if is_row else 7.0

        def write(x, traced, s, key=key, mask=mask, values=values, is_row=is_row):
            given = eager(values, s) if is_row else values
            x[tuple(traced if entry is mask else entry for entry in key)] = given
            return x

        expected = a.copy()
        expected[key] = values
        check(tn.compile(write)(eager(a, s), eager(mask, s), s), expected, s)
        fixed = tn.compile(functools.partial(lambda w, mask, x, s: w(x, mask, s), write, mask))
        check(fixed(eager(a, s), s), expected, s)


def test_functions_take_eager_tensors_with_or_without_a_session(s):
    rng = np.random.default_rng(1)
    a = rng.standard_normal((3, 3)) + 1j * rng.standard_normal((3, 3))
    h = a + a.conj().T
    x, hermitian = eager(a, s), eager(h, s)
    for given, options in (((), {}), ((s,), {}), ((), {"session": s})):
        check(tn.einsum("ij,jk->ik", [x, x.adjoint()], *given, **options), a @ a.conj().T, s)
        check(tn.einsum_plan("ii", [(3, 3)])([x], *given, **options), np.trace(a), s)
        check(tn.ncon([x], [(-2, -1)], *given, **options), a.T, s)
        check(linalg.solve(x, hermitian, *given, **options), np.linalg.solve(a, h), s)
        check(tn.fft.fft(x, *given, axis=0, **options), np.fft.fft(a, axis=0), s)
    u, values, vh = linalg.svd(x)
    check(u.mul_real(values) @ vh, a, s)
    check(linalg.hermitian_function(hermitian, lambda v, s: v.exp()), scipy.linalg.expm(h), s)
    check(linalg.lanczos(lambda v, s: hermitian @ v, x[0]).value, np.linalg.eigvalsh(h)[0], s)


def test_gradients_flow_through_functions(s):
    a = np.array([[2.0, 1.0], [0.5, 3.0]])
    x, c = eager(a, s, True), eager(np.eye(2), s)
    linalg.slogdet(x).logabsdet.backward()
    check(x.grad, np.linalg.inv(a).T, s)
    gradient = ad.grad(lambda x, s: linalg.slogdet(tn.einsum("ij,jk", [c, x])).logabsdet)
    check(tn.compile(gradient)(x, s), np.linalg.inv(a).T, s)


def test_every_function_of_linalg_and_fft_takes_them(s):
    x = eager([[2.0, 0.5], [0.5, 3.0]], s)
    for module in (linalg, tn.fft):
        # The frequencies take no tensor.
        for name in set(module.__all__) - {"lanczos", "hermitian_function", "fftfreq", "rfftfreq"}:
            if name.islower():
                f, count = getattr(module, name), 1 + ("solve" in name or name == "lstsq")
                more = [3] * (name == "matrix_power")
                found, plain = f(*[x] * count, *more), f(*[x.value] * count, *more, s)
                pairs = (
                    zip(found, plain, strict=True) if isinstance(plain, tuple) else [(found, plain)]
                )
                for y, expected in pairs:
                    check(y, expected.to_numpy(), s)


def test_scaling_by_a_real_tensor_is_one_kernel_with_no_cast():
    s = tn.CpuBackend().session()
    a, weights = np.arange(4096).reshape(64, 64) * (1 + 2j), np.linspace(1, 2, 64)
    z, w = eager(a, s), eager(weights, s)
    f = tn.compile(lambda z, w, s: z.mul_real(w).div_real(w + 1))
    check(f(z, w, s), a * weights / (weights + 1), s)
    check(z.mul_real(w), a * weights, s)
    calls = tn.make_program(lambda z, w, s: z.mul_real(w), z, w).calls
    assert [str(call.primitive) for call in calls] == ["broadcast_in_dim", "mul_real"]
