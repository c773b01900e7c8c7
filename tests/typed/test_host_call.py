"""`host_call` on each kind of backend, and under every transform."""

import gc
import traceback
import weakref

import numpy as np
import pytest
from scipy import integrate, special

import tenferro as tn
from tenferro import TypedTensor, ad
from tiny_backend import TinyBackend

X = np.linspace(0.5, 3, 12).reshape(4, 3)


@pytest.fixture(scope="module", params=["auto", "numpy", "tiny"])
def backend(request):
    return TinyBackend() if request.param == "tiny" else tn.CpuBackend(kernels=request.param)


def put(array, s):
    return s.upload(TypedTensor.from_numpy(np.asarray(array)))


def read(x, s):
    return s.download(x).to_numpy()


def _bessel(x, order, s):
    return tn.host_call(lambda x: special.jv(order, x), x.spec, [x], s)


def _bessel_jvp(x, y, dx, order, s):
    return bessel(x, order - 1, s).sub(bessel(x, order + 1, s), s).mul(0.5, s).mul(dx, s)


bessel = ad.custom_jvp(_bessel, _bessel_jvp)


def scanned(f):
    return lambda x, s: tn.scan(lambda _, x, s: (None, f(x, s)), None, x, s)[1]


def branched(f):
    return lambda x, s: tn.cond(x.gt(-9, s).reduce_all(None, s), f, lambda x, s: x, x, s)


def derivative(f):
    return ad.grad(lambda x, s: f(x, s).reduce_sum(None, s))


def tangent(f):
    return lambda x, s: ad.jvp(f, x, x.ones_like(s), s)[1]


NESTINGS = [
    (),
    *[(t,) for t in (tn.compile, tn.vmap, scanned, branched, ad.checkpoint, derivative, tangent)],
    (tn.vmap, tn.vmap),
    (derivative, derivative),
    (scanned, tn.vmap, tn.compile),
    (tn.vmap, scanned, derivative, tn.compile),
    (tn.compile, derivative, scanned, tn.vmap),
    (branched, tn.vmap, tn.compile, derivative, tangent),
]


def named(nesting):
    return "-".join(t.__name__ for t in nesting)


def nested(f, nesting):
    for transform in nesting:
        f = transform(f)
    return f


def check_bessel(nesting, s):
    found = nested(lambda x, s: bessel(x, 2, s), nesting)(put(X, s), s)
    order = sum(t in (derivative, tangent) for t in nesting)
    np.testing.assert_allclose(read(found, s), special.jvp(2, X, order), atol=1e-14)


@pytest.mark.parametrize("nesting", NESTINGS, ids=named)
def test_a_scipy_function_with_a_rule(nesting, s):
    check_bessel(nesting, s)


def test_eager_tensors_take_it_with_their_gradient(s):
    x = tn.EagerTensor(put(X, s), s).requires_grad_()
    tn.EagerTensor.call(bessel, x, 2).reduce_sum(None).backward()
    np.testing.assert_allclose(read(x.grad.value, s), special.jvp(2, X), atol=1e-14)


@pytest.mark.parametrize("mode", [lambda f: f, tn.compile])
def test_several_results_numbers_and_no_operands(mode, s):
    number, count = tn.TensorSpec((), tn.float64), tn.TensorSpec([2], tn.int64)

    def f(end, s):
        area, _ = tn.host_call(lambda b: integrate.quad(np.sin, 0, b), (number, number), [end], s)
        return area, *tn.host_call(lambda: (np.arange(2),), (count,), [], s)

    area, pair = mode(f)(put(np.pi, s), s)
    assert np.isclose(s.item(area), 2) and read(pair, s).tolist() == [0, 1]


@pytest.mark.parametrize(("vectorized", "shapes"), [(False, [(4,)] * 3), (True, [(4, 3)])])
def test_vmap_loops_unless_the_function_is_vectorized(vectorized, shapes, s):
    seen = []

    def shifted(x, shift):
        seen.append(shift.shape)
        return x + shift

    def f(x, shift, s):
        return tn.host_call(shifted, x.spec, [x, shift], s, vectorized=vectorized)

    mapped = tn.vmap(f, (-1, None))
    found = mapped(put(X, s), put(X[:, 0], s), s)
    np.testing.assert_array_equal(read(found, s), X + X[:, :1])
    assert seen == shapes
    assert mapped(put(X[:, :0], s), put(X[:, 0], s), s).shape == (4, 0)


@pytest.mark.parametrize("nesting", [(), (tn.compile,), (tn.vmap,)], ids=named)
def test_the_function_may_keep_write_and_return_its_operands(nesting, s):
    kept = []

    def doubled(x):
        kept.append(x)
        x *= 2
        return x

    def step(x, _, s):
        return tn.host_call(doubled, x.spec, [x], s), x

    x = put(X, s)
    last, _ = nested(lambda x, s: tn.scan(step, x, None, s, length=3), nesting)(x, s)
    assert np.isclose(sum(array.sum() for array in kept), (2 + 4 + 8) * X.sum())
    for array in kept:
        array[...] = 0
    np.testing.assert_array_equal([read(x, s), read(last, s)], [X, 8 * X])


class DivergedError(Exception):
    pass


def check_exception(nesting, kind, s):
    raised = kind("at step 3")

    def solver(x):
        raise raised

    def f(x, s):
        return tn.host_call(solver, x.spec, [x.exp(s)], s).exp(s)

    with pytest.raises(kind) as caught:
        nested(f, nesting)(put(X, s), s)
    assert caught.value is raised and str(raised) == "at step 3"
    assert traceback.extract_tb(raised.__traceback__)[-1].name == "solver"
    assert s.item(put(1.0, s).add(1, s)) == 2


@pytest.mark.parametrize("kind", [DivergedError, MemoryError, StopIteration, KeyboardInterrupt])
@pytest.mark.parametrize("nesting", [(), (tn.compile,), (scanned, tn.vmap, tn.compile)], ids=named)
def test_an_exception_reaches_the_caller_as_it_is(nesting, kind, s):
    check_exception(nesting, kind, s)


@pytest.mark.parametrize("nesting", [(), (tn.compile,), (tn.vmap,)], ids=named)
@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (np.float32, tn.DTypeMismatchError, r"float32 returned float32\[4.* says float64\[4"),
        (lambda x: x[:1], tn.ShapeMismatchError, r"<lambda> returned float64\[1"),
        (lambda x: 1.0, tn.ShapeMismatchError, r"<lambda> returned float64\[\]"),
        (lambda x: None, tn.InvalidArgumentError, "<lambda> must return .* got NoneType"),
        (lambda x: (x, x), tn.InvalidArgumentError, "<lambda> must return one array .* got 2"),
    ],
)
def test_results_are_checked(function, error, message, nesting, s):
    with pytest.raises(error, match=f"^host_call: {message}"):
        nested(lambda x, s: tn.host_call(function, x.spec, [x], s), nesting)(put(X, s), s)


def test_bad_arguments(s):
    x = put(X, s)
    for arguments, message in [
        ((1, x.spec, [x], s), "expected a function"),
        ((abs, x, [x], s), "results must be a TensorSpec"),
        ((abs, (x.shape, x.dtype), [x], s), "results must be a TensorSpec"),
        ((abs, (), [x], s), "results must be a TensorSpec"),
        ((abs, tn.TensorSpec((2,), np.float64), [x], s), "expected a concrete tenferro dtype"),
        ((abs, x.spec, x, s), r"operands must be a sequence of tensors, as in \[x\]"),
        ((abs, x.spec, [X], s), "expected a tensor"),
        ((abs, x.spec, [x], None), "expected a session"),
    ]:
        with pytest.raises(tn.TenferroError, match=f"^host_call: {message}"):
            tn.host_call(*arguments)


@pytest.mark.parametrize("mode", [derivative, tangent])
@pytest.mark.parametrize("nesting", [(), (tn.compile,), (scanned,), (tn.vmap,)], ids=named)
def test_a_derivative_needs_a_rule(nesting, mode, s):
    f = nested(lambda x, s: tn.host_call(np.sin, x.spec, [x], s), nesting)
    with pytest.raises(tn.UnsupportedError, match=r"^host_call: .* sin has no deriv.*custom_jvp"):
        mode(f)(put(X, s), s)


def test_an_exact_result_or_a_constant_operand_needs_no_rule(s):
    def f(x, s):
        large = tn.host_call(lambda x: x > 1, tn.TensorSpec(x.shape, tn.bool_), [x], s)
        return large.where_select(x, 0, s).mul(_bessel(x.stop_gradient(s), 0, s), s)

    found = derivative(f)(put(X, s), s)
    np.testing.assert_allclose(read(found, s), (X > 1) * special.jv(0, X))


@pytest.mark.parametrize(
    "nesting",
    [(), (tn.compile,), (scanned,), (tn.vmap,), (branched, derivative), (scanned, tn.compile)],
    ids=named,
)
def test_no_cache_keeps_a_function_alive(nesting, s):
    class Table:
        __hash__ = None

        def __call__(self, x):
            return x

    table = Table()
    alive = weakref.ref(table)

    def f(x, s, table=table):
        return tn.host_call(table, x.spec, [x.stop_gradient(s)], s).mul(x, s)

    nested(f, nesting)(put(X, s), s)
    del f, table
    gc.collect()
    assert alive() is None


def test_a_program_names_the_function(s):
    program = tn.make_program(lambda x, s: tn.host_call(special.erfinv, x.spec, [x], s), put(X, s))
    assert "host_call(x0, function=erfinv, results=(float64[4, 3],))" in str(program)
    with pytest.raises(tn.UnsupportedError, match="host_call"):
        program.to_stablehlo()
