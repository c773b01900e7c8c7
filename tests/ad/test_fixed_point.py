"""Fixed points that plain iteration reaches slowly or never."""

import numpy as np
import pytest

import tenferro as tn
from krylov.problems import error, normal, tensor, times
from tenferro import ad


@pytest.fixture
def s():
    with tn.CpuBackend(kernels="numpy").session() as session:
        yield session


def power_step(z, a, s):
    image = times(a)(z, s)
    return image.div(image.norm(None, s).cast(z.dtype, s), s)


def with_spectrum(first, second, size=50, dtype=np.float64):
    vectors = np.linalg.qr(normal(0, size, size, dtype=dtype)).Q
    values = np.array([first, second, *np.linspace(-0.8, 0.8, size - 2)])
    return (vectors * values) @ vectors.conj().T, values, vectors


@pytest.mark.parametrize(
    ("first", "second"), [(1, 0.99), (1, 0.9999), (1, -0.999), (-1, 0.9), (-1, -0.999), (1j, 0.99j)]
)
def test_a_leading_eigenvector_and_its_derivatives(first, second, s):
    dtype = np.result_type(first, float)
    a, values, vectors = with_spectrum(first, second, dtype=dtype)
    # The start is much nearer to the second eigenvector, which is a fixed point too.
    start = tensor(vectors @ np.array([0.1, 1, *[0.1] * 48]))
    w, da = normal(1, 50, dtype=dtype), normal(2, 50, 50, dtype=dtype)

    def weight(a, s):
        z = ad.fixed_point(power_step, start, a, s, up_to_phase=first != 1)
        return tensor(w).vdot(z, s).abs(s).square(s)

    v, others = vectors[:, 0], vectors[:, 1:]
    dv = others @ (others.conj().T @ da @ v / (first - values[1:]))
    expected = 2 * (np.vdot(w, v).conj() * np.vdot(w, dv)).real
    value, gradient = ad.value_and_grad(weight)(tensor(a), s)
    assert value.item() == pytest.approx(abs(np.vdot(w, v)) ** 2, rel=1e-6)
    assert np.vdot(gradient.to_numpy(), da).real == pytest.approx(expected, rel=1e-6)
    assert ad.jvp(weight, tensor(a), tensor(da), s)[1].item() == pytest.approx(expected, rel=1e-6)


def test_a_sign_that_flips_is_named(s):
    with pytest.raises(tn.NumericalError, match=r"fixed_point: .*up_to_phase=True"):
        ad.fixed_point(power_step, tensor(np.ones(50)), tensor(with_spectrum(-1, 0)[0]), s)


def affine(z, p, s):
    return z.mul(p[0], s).add(p[1], s)


def test_a_batch_of_slow_iterations_at_different_scales(s):
    rates, sources = np.array([0.9999, -0.999, 0.5, 0.99]), np.array([1e-100, 1, 1e100, 0])

    def solution(p, s):
        return ad.fixed_point(affine, p[1], p, s)

    found = tn.vmap(ad.value_and_grad(solution))((tensor(rates), tensor(sources)), s)
    expected = sources / (1 - rates), sources / (1 - rates) ** 2, 1 / (1 - rates)
    np.testing.assert_allclose([x.to_numpy() for x in tn.tree.leaves(found)], expected, rtol=1e-7)


def test_the_derivative_at_a_known_point_that_repels(s):
    def solution(p, s):
        return ad.fixed_point(affine, tensor(1.0), p, s)

    gradient = ad.grad(solution)((tensor(-3.0), tensor(4.0)), s)
    assert [x.item() for x in gradient] == pytest.approx([0.25, 0.25])


@pytest.mark.parametrize("slow", [0.1, 0.999, -3])
@pytest.mark.parametrize("weight", [1.0, 1e-8])
def test_a_slow_mode_that_quick_ones_hide_at_first(slow, weight, s):
    rates, change = np.array([0.05, -0.2, slow]), np.array([1, 1, weight])

    def solution(source, s):
        return ad.fixed_point(affine, source, (tensor(rates), source), s)

    found = ad.jvp(solution, tensor(np.zeros(3)), tensor(change), s)[1]
    assert error(found, change / (1 - rates)) < 1e-9


def test_the_adjoint_takes_few_passes(s):
    a, _, vectors = with_spectrum(1, 0.9999)
    passes = []

    def backward(z, y, dy, s):
        passes.append(1)
        return dy

    counted = ad.custom_vjp(lambda z, s: z, backward)

    def total(a, s):
        def step(z, a, s):
            return counted(power_step(z, a, s), s)

        return ad.fixed_point(step, tensor(vectors[:, 0]), a, s).reduce_sum(None, s)

    ad.grad(total)(tensor(a), s)
    assert 10 < len(passes) < 200


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.complex64])
def test_mixed_dtypes_and_a_step_that_is_not_holomorphic(dtype, s):
    def step(z, x, s):
        return z[0].conj(s).mul(0.5, s).add(x, s), z[0].abs(s).cast(tn.float64, s)

    def solution(x, s):
        return ad.fixed_point(step, (x, tensor(0.0)), x, s)[0]

    dx = np.array(1 + 1j if dtype is np.complex64 else 1, dtype)
    found = ad.jvp(solution, tensor(dx), tensor(dx), s)[1]
    assert error(found, np.asarray(2 * dx.real + 2j / 3 * dx.imag)) < 20 * np.finfo(dtype).eps


def test_a_leap_out_of_the_domain_is_not_taken(s):
    tried = []

    def step(z, x, s):
        # The iterates rise toward 1 slowly, and beyond 1 there is NaN.
        gap = x.sub(z, s)
        tried.append(s.item(gap))
        return z.add(gap.mul(0.01, s), s).sub(gap.sqrt(s).mul(gap, s).mul(0.009, s), s)

    assert ad.fixed_point(
        step, tensor(0.1), tensor(1.0), s, max_steps=3000
    ).item() == pytest.approx(1)
    assert min(tried) < 0
