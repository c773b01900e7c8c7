"""`register_kernel`: who inherits a kernel, and that every way of running an op finds it."""

import subprocess
import sys

import numpy as np
import pytest

import tenferro as tn
from tenferro import ad
from tenferro import primitives as p
from tiny_backend import TinyBackend

from .test_host_call import X, named, nested, put, read, scanned

CUBE = tn.Primitive("cube", lambda x: x, elementwise=True)
FLIP = tn.Primitive("flip", lambda x: x)


def fresh(base=tn.CpuBackend):
    """A class of its own, so that nothing that is registered outlives the test."""
    return type("Mine", (base,), {})


def maker(function, backend):
    def make(call):
        return lambda x: backend.to_device(np.asarray(function(backend.to_host(x, call.result))))

    return make


def constant(value):
    return lambda call: lambda x: np.full(x.shape, value)


@pytest.fixture(params=["auto", "numpy", "tiny"])
def backend(request):
    return fresh(TinyBackend)() if request.param == "tiny" else fresh()(kernels=request.param)


def check_existing_functions_use_it(backend, s):
    def f(x, s):
        return x.exp(s).add(tn.ones((), tn.float64, s).exp(s), s)

    softmax = 2**X / (2**X).sum(0)
    uses = [
        *[(nested(f, n), 2**X + 2) for n in ((), (tn.compile,), (scanned,), (scanned, tn.compile))],
        (ad.grad(tn.compile(lambda x, s: f(x, s).reduce_sum(None, s))), 2**X),
        (lambda x, s: x.softmax(0, s), softmax),
        (tn.compile(lambda x, s: x.softmax(0, s)), softmax),
    ]
    x = put(X, s)
    for use, wanted in uses * 2:
        assert not np.allclose(read(use(x, s), s), wanted)
    backend.register_kernel(p.exp, maker(np.exp2, backend))
    for use, wanted in uses:
        np.testing.assert_allclose(read(use(x, s), s), wanted, rtol=1e-13)


def test_sessions_and_compiled_functions_that_exist_use_it(backend, s):
    check_existing_functions_use_it(backend, s)


@pytest.mark.parametrize(
    "nesting",
    [(), (tn.compile,), (tn.vmap,), (scanned, scanned, tn.compile), (scanned, tn.vmap, tn.compile)],
    ids=named,
)
def test_a_primitive_with_only_a_kernel(nesting, backend, s):
    f = nested(lambda x, s: s.apply(CUBE, x.add(1, s)).neg(s), nesting)
    with pytest.raises(tn.UnsupportedError, match=r"^cube: Mine has no kernel.*Mine.register_k"):
        f(put(X, s), s)
    backend.register_kernel(CUBE, maker(lambda x: x**3, backend))
    np.testing.assert_allclose(read(f(put(X, s), s), s), -((X + 1) ** 3))


def test_vmap_asks_for_a_rule_unless_the_primitive_is_elementwise(backend, s):
    backend.register_kernel(FLIP, maker(np.flip, backend))
    f = tn.compile(scanned(lambda x, s: s.apply(FLIP, x)))
    np.testing.assert_array_equal(read(f(put(X, s), s), s), X[::-1])
    with pytest.raises(tn.UnsupportedError, match=r"^flip: vmap .* tn.register_batching"):
        tn.vmap(f)(put(X, s), s)


def exp_of_zero(kind):
    s = kind().session()
    return tn.zeros((), tn.float64, s).exp(s).item()


def test_it_is_inherited_as_a_method_is():
    parent = fresh()
    child, sibling = fresh(parent), fresh()

    class Written(parent):
        def kernel(self, call):
            return constant(5.0)(call) if call.primitive is p.exp else super().kernel(call)

    class Passing(parent):
        def kernel(self, call):
            return super().kernel(call)

    class Both(sibling, parent):
        pass

    kinds = tn.CpuBackend, sibling, parent, child, Written, Passing, Both
    sibling.register_kernel(CUBE, constant(0.0))
    parent.register_kernel(p.exp, constant(2.0))
    assert list(map(exp_of_zero, kinds)) == [1, 1, 2, 2, 5, 2, 2]
    child.register_kernel(p.exp, constant(3.0))
    Written.register_kernel(p.exp, constant(4.0))
    assert list(map(exp_of_zero, kinds)) == [1, 1, 2, 3, 4, 2, 2]
    for kind in (child, Written):
        kind.register_kernel(p.exp, lambda call: None)
    assert list(map(exp_of_zero, kinds)) == [1, 1, 2, 2, 5, 2, 2]


TWO_LIBRARIES = """
import tenferro as tn

s = tn.CpuBackend().session()
double, negate = (tn.Primitive(name, lambda x: x) for name in ("double", "negate"))
tn.CpuBackend.register_kernel(double, lambda call: lambda x: 2 * x)
tn.CpuBackend.register_kernel(negate, lambda call: lambda x: -x)
f = tn.compile(lambda x, s: s.apply(negate, s.apply(double, x)))
assert f(tn.ones(2, tn.int32, s), s).to_list() == [-2, -2]
"""


def test_two_libraries_share_the_cpu_backend():
    subprocess.run([sys.executable, "-c", TWO_LIBRARIES], check=True)


def test_mistakes():
    kind = fresh()
    with pytest.raises(tn.InvalidArgumentError, match=r"^register_kernel: expected a Primitive"):
        kind.register_kernel("exp", constant(1.0))
    with pytest.raises(tn.InvalidArgumentError, match=r"^register_kernel: Backend is abstract"):
        tn.Backend.register_kernel(CUBE, constant(1.0))
    kind.register_kernel(p.exp, lambda call: 1.0)
    with pytest.raises(tn.BackendError, match="Mine's exp kernel must be a function, got float"):
        exp_of_zero(kind)
    kind.register_kernel(p.exp, constant(1))
    with pytest.raises(tn.BackendError, match=r"must give float64\[\], got int64\[\]"):
        exp_of_zero(kind)


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (lambda x, s: tn.linalg.det(x, s), r"^det: .* primitive lu\(float64\[3, 3\]\)"),
        (tn.compile(lambda x, s: tn.fft.rfft(x, s)), r"primitive rfft\(float64\[3, 3\]\)"),
        (lambda x, s: x.cast(tn.float16, s), r"primitive cast\(float64\[3, 3\]\) -> float16"),
    ],
)
def test_a_missing_kernel_names_its_primitive(op, message):
    s = TinyBackend().session()
    with pytest.raises(tn.UnsupportedError, match=message):
        op(put(np.eye(3), s), s)
