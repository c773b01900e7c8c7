"""A subclass's kernels are used everywhere, and what they give is checked."""

import functools

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor, ad
from tenferro import primitives as p

kinds = pytest.mark.parametrize("kind", ["auto", "numpy"])
modes = pytest.mark.parametrize("mode", [lambda f: f, tn.compile], ids=["eager", "compiled"])


def overriding(primitive, make, kind="auto"):
    """A session in which `make(call, ours)` gives the kernel of one primitive."""

    class Subclass(tn.CpuBackend):
        def kernel(self, call):
            ours = super().kernel
            return make(call, ours) if call.primitive is primitive else ours(call)

    return Subclass(kernels=kind).session()


def base_two(call, ours):
    return lambda x: np.exp2(x, order="F")


def in_a_scan(x, s):
    return tn.scan(lambda _, x, s: (None, x.exp(s)), None, x, s)[1]


@kinds
@modes
@pytest.mark.parametrize("size", [3, 5000])
@pytest.mark.parametrize(
    ("f", "wanted"),
    [
        (lambda x, s: x.add(1, s).exp(s).neg(s), lambda x: -(2 ** (x + 1))),
        (lambda x, s: x.softmax(0, s), lambda x: 2**x / (2**x).sum()),
        (lambda x, s: x.add(tn.full((), 3, tn.float64, s).exp(s), s), lambda x: x + 8),
        (ad.grad(lambda x, s: x.exp(s).reduce_sum(0, s)), np.exp2),
        (tn.vmap(lambda x, s: x.exp(s)), np.exp2),
        (in_a_scan, np.exp2),
    ],
)
def test_an_override_of_exp(f, wanted, size, mode, kind):
    x = np.linspace(0, 2, size)
    found = mode(f)(TypedTensor.from_numpy(x), overriding(p.exp, base_two, kind))
    np.testing.assert_allclose(found.to_numpy(), wanted(x), rtol=1e-13)


@modes
def test_an_override_of_dot_general_in_a_large_einsum(mode):
    def doubled(call, ours):
        # `wraps` copies attributes, and must not make the kernel pass for ours.
        return functools.wraps(kernel := ours(call))(lambda x, y: 2 * kernel(x, y))

    x = np.random.default_rng(0).standard_normal((40, 40, 40))
    f = mode(lambda x, s: tn.einsum("aib,bjc->ajic", [x, x], s))
    found = f(TypedTensor.from_numpy(x), overriding(p.dot_general, doubled))
    np.testing.assert_allclose(found.to_numpy(), 2 * np.einsum("aib,bjc->ajic", x, x), atol=1e-12)


@modes
def test_our_kernel_for_another_call_counts_as_an_override(mode):
    s = overriding(p.exp, lambda call, ours: ours(call._replace(primitive=p.neg)))
    assert mode(lambda x, s: x.exp(s).add(x, s))(tn.ones((2,), tn.float64, s), s).to_list() == [
        0,
        0,
    ]


@modes
def test_a_primitive_that_a_subclass_declines_is_unsupported(mode):
    s = overriding(p.exp, lambda call, ours: None)
    with pytest.raises(tn.UnsupportedError, match=r"^exp: "):
        mode(lambda x, s: x.exp(s).neg(s))(tn.ones((2,), tn.float64, s), s)


def test_a_kernel_may_keep_its_operands():
    seen = []
    s = overriding(p.exp, lambda call, ours: lambda x: seen.append(x) or np.exp(x))
    f = tn.compile(lambda x, s: in_a_scan(x, s).add(in_a_scan(x.neg(s), s), s))
    f(TypedTensor.from_list([[1, 2]], tn.float64), s)
    loop = tn.compile(lambda x, s: tn.scan(lambda x, _, s: (x.exp(s), None), x, None, s, length=3))
    loop(tn.zeros((1,), tn.float64, s), s)
    assert [x.item() for x in seen] == [1, 2, -1, -2, 0, 1, np.e]


@modes
@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda x: x.astype(np.float64), r"float32\[4\], got float64\[4\]"),
        (lambda x: x[:2], r"float32\[4\], got float32\[2\]"),
        (lambda x: x.astype(">f4"), r"float32\[4\], got >f4\[4\]"),
        (lambda x: x.tolist(), "a NumPy array, got list"),
    ],
)
def test_a_result_that_does_not_fit_its_spec_is_refused(kernel, message, mode):
    s = overriding(p.exp, lambda call, ours: kernel)
    with pytest.raises(tn.BackendError, match=f"^exp: Subclass's exp kernel must give {message}"):
        mode(lambda x, s: x.exp(s).add(1, s))(tn.ones((4,), tn.float32, s), s)


def test_too_few_results_are_refused():
    s = overriding(p.qr, lambda call, ours: lambda a: (a,))
    with pytest.raises(tn.BackendError, match=r"^qr: .* must give a tuple of 2 results, got 1"):
        tn.linalg.qr(tn.eye(2, tn.float64, s), s)


def test_a_krylov_solver_orthogonalises_with_a_subclass_s_products():
    calls = []

    def counted(call, ours):
        return lambda x, y: calls.append(call) or ours(call)(x, y)

    s, diagonal = overriding(p.dot_general, counted), TypedTensor.from_numpy(np.arange(1.0, 31))
    found = tn.krylov.eigsh(diagonal.mul, diagonal.ones_like(s), s)
    assert found.values.item() == pytest.approx(1) and len(calls) >= found.steps
