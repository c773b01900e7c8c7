"""A scan's gradient reads the factorizations of its forward pass."""

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor, ad, linalg

STEPS = 3


def by_qr(x, s):
    q, r = linalg.qr(x, s, fix_gauge=True)
    return r.matmul(q, s)


def by_lu(x, s):
    _, lower, upper = linalg.lu(x, s)
    return upper.matmul(lower, s)


def by_svd(x, s):
    u, values, vh = linalg.svd(x, s)
    return u.mul(values.reshape((1, -1), s).sqrt(s), s).matmul(vh, s)


def by_truncated_eigh(x, s):
    values, vectors, _ = linalg.truncated_eigh(x, s, max_rank=2)
    return tn.einsum("ik,k,jk->ij", [vectors, values, vectors], s)


def looped(update, scanned):
    def loss(a, s):
        def step(x, _, s):
            return update(x.add(a, s), s), None

        x = tn.scan(step, a, None, s, length=STEPS)[0] if scanned else a
        for _ in range(0 if scanned else STEPS):
            x = step(x, None, s)[0]
        return x.sin(s).reduce_sum(None, s)

    return loss


A = TypedTensor.from_numpy(np.random.default_rng(0).normal(size=(3, 3)) + np.diag([3.0, 2, 1]))
CASES = {"qr": by_qr, "lu": by_lu, "svd": by_svd, "eigh": by_truncated_eigh}


@pytest.mark.parametrize("name", CASES)
def test_each_factorization_runs_once(name):
    calls = []

    class Counting(tn.CpuBackend):
        def kernel(self, call):
            kernel = super().kernel(call)
            if call.primitive.name != name:
                return kernel
            return lambda x: calls.append(None) or kernel(x)

    with Counting(kernels="numpy").session() as s:
        ad.grad(looped(CASES[name], True))(A, s)
    assert len(calls) == STEPS


@pytest.mark.parametrize("name", CASES)
def test_derivatives_are_those_of_a_python_loop(name):
    def derivatives(f, s):
        slope = ad.grad(f)
        twice = ad.grad(lambda a, s: slope(a, s).square(s).reduce_sum(None, s))
        batch = tn.stack([A, A.mul(1.5, s)], 2, s)
        return slope(A, s), twice(A, s), ad.jvp(slope, A, A, s)[1], tn.vmap(slope)(batch, s)

    with tn.CpuBackend(kernels="numpy").session() as s:
        found, expected = (derivatives(looped(CASES[name], flag), s) for flag in (True, False))
    for x, y in zip(found, expected, strict=True):
        np.testing.assert_allclose(x, y, rtol=1e-9, atol=1e-11)


def test_compiled_gradient_against_finite_differences(s):
    f, h = looped(by_truncated_eigh, True), 1e-6
    slope = tn.compile(ad.grad(f))(A, s).vdot(A, s).item()
    above, below = (f(A.mul(1 + sign * h, s), s).item() for sign in (1, -1))
    assert slope == pytest.approx((above - below) / (2 * h), rel=1e-7)
