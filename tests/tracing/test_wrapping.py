"""Sessions that a user writes around ours, and the profiler that is one of them."""

import ast
import inspect
import re
import sys

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor, ad

X = TypedTensor.from_list([0.5, 1.0, 2.0], tn.float64)
VALUES = X.to_numpy()


class FourMethods(tn.BackendSession):
    """Knows nothing of custom calls."""

    def __init__(self, inner):
        self.inner, self.seen = inner, []

    @property
    def device(self):
        return self.inner.device

    def apply_many(self, primitive, /, *operands, **params):
        self.seen.append(primitive.name)
        return self.inner.apply_many(primitive, *operands, **params)

    def upload(self, x):
        return self.inner.upload(x)

    def download(self, x):
        return self.inner.download(x)


@pytest.fixture
def s():
    return tn.CpuBackend(kernels="numpy").session()


def sine(x, s):
    return x.sin(s)


def branching(x, s):
    return x.sin(s) if s.item(x.reduce_sum(None, s)) > 0 else x


def with_rule(f):
    return ad.custom_jvp(f, lambda x, y, dx, s: dx.mul(x.cos(s), s))


def solved(x, s):
    return ad.fixed_point(lambda z, x, s: x.sin(s), x, x, s)


def gradient(f):
    return ad.grad(lambda x, s: f(x, s).reduce_sum(None, s))


WRAPPERS = [FourMethods, tn.WrappingSession, tn.profile]
# Each transform, and what it makes of the sine.
TRANSFORMS = {
    "none": (lambda f: f, np.sin),
    "grad": (gradient, np.cos),
    "grad of grad": (lambda f: gradient(gradient(f)), lambda x: -np.sin(x)),
    "jvp": (lambda f: lambda x, s: ad.jvp(f, x, x.ones_like(s), s)[1], np.cos),
    "vmap": (tn.vmap, np.sin),
    "grad of vmap": (lambda f: gradient(tn.vmap(f)), np.cos),
    "grad of checkpoint": (lambda f: gradient(ad.checkpoint(f)), np.cos),
    "compile": (tn.compile, np.sin),
    "grad of compile": (lambda f: gradient(tn.compile(f)), np.cos),
    "program": (lambda f: tn.make_program(f, X), np.sin),
    "scan": (lambda f: lambda x, s: tn.scan(lambda c, x, s: (c, f(x, s)), None, x, s)[1], np.sin),
}


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("wrap", WRAPPERS)
def test_a_wrapper_goes_beneath_and_above_a_transform(wrap, name, s):
    transform, expected = TRANSFORMS[name]
    for f in (sine, ad.checkpoint(sine), with_rule(sine), tn.compile(sine)):
        above = transform(lambda x, s, f=f: f(x, wrap(s)))(X, s)
        for found in (transform(f)(X, wrap(s)), above):
            np.testing.assert_allclose(found, expected(VALUES), rtol=1e-14)


@pytest.mark.parametrize("name", ["none", "grad", "grad of grad", "jvp"])
@pytest.mark.parametrize("f", [ad.checkpoint(branching), with_rule(branching), solved])
@pytest.mark.parametrize("wrap", WRAPPERS)
def test_a_custom_call_may_branch_on_a_value(wrap, f, name, s):
    transform, expected = TRANSFORMS[name]
    np.testing.assert_allclose(transform(f)(X, wrap(s)), expected(VALUES), rtol=1e-14)
    above = transform(lambda x, s: f(x, wrap(s)))(X, s)
    np.testing.assert_allclose(above, expected(VALUES), rtol=1e-14)


def test_a_compiled_call_stays_one_fused_op_through_a_wrapper():
    asked = []

    class Noting(tn.CpuBackend):
        def kernel(self, call):
            asked.append(call.primitive.name)
            return super().kernel(call)

    f, s = tn.compile(lambda x, s: x.sin(s).exp(s)), Noting(kernels="numpy").session()
    wrapper = FourMethods(s)
    f(X, wrapper)
    assert "fused[sin exp]" in asked
    f(X, s)
    f(X, wrapper)
    assert wrapper.seen == ["custom_call"] * 2


def test_a_program_keeps_what_a_custom_call_read(s):
    scale = [2.0]
    program = tn.make_program(ad.checkpoint(lambda x, s: x.mul(scale[0], s)), X)
    scale[0] = 3.0
    assert program(X, s).to_list() == [1, 2, 4]
    assert gradient(program)(X, s).to_list() == [2, 2, 2]


def capturing(w, s):
    return ad.checkpoint(lambda y, s: y.mul(w, s))(w, s)


@pytest.mark.parametrize(
    "f", [gradient(capturing), tn.vmap(capturing), tn.compile(gradient(capturing))]
)
def test_a_captured_tensor_is_blamed_and_not_the_session(f, s):
    with pytest.raises(tn.SessionError, match=r"^checkpoint: .* enclosing scope$") as caught:
        f(X, s)
    assert "session" not in str(caught.value)


def test_the_wrong_session_inside_a_checkpoint_is_still_blamed(s):
    with pytest.raises(tn.SessionError, match="use it with the session"):
        ad.checkpoint(lambda x, s: gradient(lambda y, _: y.sin(s))(x, s))(X, s)


def test_a_checkpoint_may_capture_what_compile_traces(s):
    assert gradient(tn.compile(capturing))(X, s).to_list() == [1, 2, 4]


def test_a_profile_counts_calls_and_bytes(s):
    with tn.profile(s) as p:
        ad.checkpoint(sine)(X.sin(p).reverse(0, p), p)
        tn.compile(sine)(X, p)
    found = {name: (x.calls, x.nbytes) for name, x in p.ops.items()}
    assert found == {
        "sin": (2, 48),
        "reverse": (1, 0),
        "checkpoint": (1, 24),
        "compiled sine": (1, 24),
    }
    assert {line.split("  ")[0] for line in p.report().splitlines()} >= {*found, "(planning)"}
    assert p.report() == p.report()
    with pytest.raises(tn.SessionError, match="sin: this Profile session is closed"):
        X.sin(p)
    assert X.sin(s).shape == (3,)
    with pytest.raises(tn.SessionError, match="profile: expected a session"):
        tn.profile(tn.CpuBackend())


def test_a_profile_above_transforms_sees_inside_a_custom_call(s):
    profiles = []

    def f(x, s):
        profiles.append(tn.profile(s))
        return with_rule(sine)(x, profiles[0])

    gradient(tn.vmap(f))(X, s)
    assert profiles[0].ops.keys() == {"custom_jvp", "sin"}


def test_only_a_first_call_plans_and_compiles():
    f = tn.compile(lambda x, s: x.sin(s).erf(s).neg(s).cos(s).abs(s).tanh(s).sin(s))
    s = tn.CpuBackend().session()
    with tn.profile(s) as first:
        f(X, first)
    with tn.profile(s) as second:
        f(X, second)
    assert all(first.preparation)
    assert not any(second.preparation)


def test_the_profiler_uses_public_names_alone():
    nodes = list(ast.walk(ast.parse(inspect.getsource(inspect.getmodule(tn.profile)))))
    assert not any(isinstance(node, ast.Import) for node in nodes)
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module == "tenferro":
            assert {alias.name for alias in node.names} <= {*tn.__all__}
        elif isinstance(node, ast.ImportFrom):
            assert node.module.partition(".")[0] in sys.stdlib_module_names
        elif isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
            assert ast.unparse(node.value) == "self"
            assert not hasattr(tn.WrappingSession(tn.CpuBackend().session()), node.attr)
