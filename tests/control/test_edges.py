"""Errors, untaken branches, empty loops, printing, and what control flow costs."""

import gc
import signal
import subprocess
import sys
import tracemalloc
import weakref

import numpy as np
import pytest

import tenferro as tn
from platforms import on_posix
from tenferro import TypedTensor, ad, float64, int32

from .cases import total

X = TypedTensor.from_list([1, 2, 3], float64)
TRUE = TypedTensor.scalar(True, tn.bool_)


def same(x, s):
    return x


def never(x, s):
    return total(x, s).lt(0, s)


def narrow(x, s):
    return x.cast(tn.float32, s)


def keep(c, x, s):
    return c, x


MISTAKES = [
    (
        tn.InvalidArgumentError,
        r"cond: the result of on_false is nested as \[\*\], but that of on_true as \*",
        lambda s: tn.cond(TRUE, same, lambda x, s: [x], X, s),
    ),
    (
        tn.ShapeMismatchError,
        r"cond: .*on_false is float64\[\], but .* is float64\[3\]",
        lambda s: tn.cond(TRUE, same, total, X, s),
    ),
    (
        tn.DTypeMismatchError,
        r"cond: .* at \['a'\] is float32",
        lambda s: tn.cond(TRUE, same, lambda x, s: {"a": narrow(x["a"], s)}, {"a": X}, s),
    ),
    (
        tn.ShapeMismatchError,
        r"cond: pred must be one bool, got bool\w*\[3\]",
        lambda s: tn.cond(X.gt(0, s), same, same, X, s),
    ),
    (
        tn.DTypeMismatchError,
        "cond: pred must be one bool",
        lambda s: tn.cond(total(X, s), same, same, X, s),
    ),
    (
        tn.InvalidArgumentError,
        "cond: pred must be a bool tensor, got int",
        lambda s: tn.cond(1, same, same, X, s),
    ),
    (tn.InvalidArgumentError, "cond: expected a function", lambda s: tn.cond(TRUE, same, X, X, s)),
    (tn.SessionError, "cond: expected a session", lambda s: tn.cond(TRUE, same, same, X, None)),
    (
        tn.SessionError,
        "item: .*test_edges.py.* cond",
        lambda s: tn.cond(TRUE, same, lambda x, s: s.item(total(x, s)), X, s),
    ),
    (
        tn.DTypeMismatchError,
        "while_loop: the state that body returns is float32",
        lambda s: tn.while_loop(never, narrow, X, s),
    ),
    (
        tn.InvalidArgumentError,
        "while_loop: .* is nested as",
        lambda s: tn.while_loop(never, lambda x, s: (x,), X, s),
    ),
    (
        tn.ShapeMismatchError,
        "while_loop: the result of keep_going must be one bool",
        lambda s: tn.while_loop(lambda x, s: x.lt(0, s), same, X, s),
    ),
    (
        tn.InvalidArgumentError,
        r"while_loop \(the state\): .*TypedTensor.scalar",
        lambda s: tn.while_loop(never, same, (0, X), s),
    ),
    (
        tn.InvalidArgumentError,
        "while_loop: the state holds no tensor",
        lambda s: tn.while_loop(never, same, (), s),
    ),
    (
        tn.ShapeMismatchError,
        r"scan: the carry that body returns is float64\[\]",
        lambda s: tn.scan(lambda c, x, s: (x, c), X, X, s),
    ),
    (
        tn.InvalidArgumentError,
        "scan: body must return a pair",
        lambda s: tn.scan(lambda c, x, s: c, X, X, s),
    ),
    (
        tn.ShapeMismatchError,
        "scan: length is 2, but the last axis of xs.* has 3",
        lambda s: tn.scan(keep, X, X, s, length=2),
    ),
    (
        tn.ShapeMismatchError,
        r"scan: .*\[0\].* has 3, but .*\[1\].* has 1",
        lambda s: tn.scan(keep, X, [X, X.unsqueeze(1, s)], s),
    ),
    (tn.InvalidArgumentError, "scan: xs holds no tensor", lambda s: tn.scan(keep, X, None, s)),
    (
        tn.InvalidArgumentError,
        "scan: length must be 0 or more",
        lambda s: tn.scan(keep, X, None, s, length=-1),
    ),
    (
        tn.InvalidArgumentError,
        "scan: reverse must be True or False",
        lambda s: tn.scan(keep, X, X, s, reverse=1),
    ),
]


@pytest.mark.parametrize(("error", "message", "call"), MISTAKES)
def test_a_mistake_is_the_same_error_eager_and_compiled(error, message, call, s):
    for f in (call, tn.compile(call)):
        with pytest.raises(error, match=f"^{message}"):
            f(s)


def test_a_custom_function_cannot_hide_a_traced_tensor(s):
    def f(x, s):
        hiding = ad.custom_vjp(lambda y, s: y.mul(x, s), lambda y, z, dz, s: dz)
        return total(tn.cond(TRUE, hiding, same, X, s), s)

    with pytest.raises(tn.SessionError, match=r"custom_vjp: the function uses .* argument"):
        ad.grad(f)(X, s)


def test_while_loop_refuses_reverse_mode_only_where_it_is_needed(s):
    def halved(x, s):
        return tn.while_loop(lambda x, s: total(x, s).gt(1, s), lambda x, s: x.div(2, s), x, s)

    with pytest.raises(tn.UnsupportedError, match=r"while_loop: .* reverse mode.* scan"):
        ad.grad(lambda x, s: total(halved(x, s), s))(X, s)
    slope = ad.grad(lambda x, s: total(x.mul(halved(x, s).stop_gradient(s), s), s))(X, s)
    assert slope.to_list() == [1 / 8, 2 / 8, 3 / 8]


def test_examples_that_do_not_take_a_body_cannot_fail_in_it(s):
    def quotient(n, s):
        return tn.cond(n.ne(0, s), lambda n, s: n.full_like(12, s).div(n, s), same, n, s)

    def gcd(a, b, s):
        def step(pair, s):
            return pair[1], pair[0].rem(pair[1], s)

        return tn.while_loop(lambda pair, s: pair[1].ne(0, s), step, (a, b), s)[0]

    for values in ([0, 3, 0, 8], [0, 0], []):
        n = TypedTensor.from_numpy(np.array(values, np.int32))
        for wrap in (lambda f: f, tn.compile):
            assert wrap(tn.vmap(quotient))(n, s).to_list() == [v and 12 // v for v in values]
            found = wrap(tn.vmap(gcd, (None, 0)))(TypedTensor.scalar(12, int32), n, s)
            assert found.to_list() == np.gcd(12, np.array(values, int)).tolist()


def test_a_taken_body_raises_as_its_op_does(s):
    def divide(xs, s):
        return tn.scan(lambda c, x, s: (c.div(x, s), None), total(xs, s), xs, s)

    for f in (divide, tn.compile(divide)):
        with pytest.raises(tn.NumericalError, match=r"^div"):
            f(TypedTensor.from_list([1, 0], int32), s)


def test_nested_vmaps_of_a_loop(s):
    def steps(n, s):
        def step(state, s):
            return state[0].div(2, s), state[1].add(1, s)

        return tn.while_loop(lambda state, s: state[0].gt(0, s), step, (n, n.zeros_like(s)), s)[1]

    n = TypedTensor.from_list([[0, 1, 9], [4, 100, 2]], int32)
    assert tn.vmap(tn.vmap(steps))(n, s).to_list() == [[0, 1, 4], [3, 7, 2]]


def test_no_steps_no_tensors_and_fixed_operands(s):
    def f(x, s):
        return tn.scan(lambda c, _, s: (c.exp(s), c), x, None, s, length=0)

    for run in (f, tn.compile(f)):
        last, ys = run(X, s)
        assert (last.to_list(), ys.shape) == ([1, 2, 3], (3, 0))
    assert ad.grad(lambda x, s: total(f(x, s)[0], s))(X, s).to_list() == [1, 1, 1]
    assert tn.scan(keep, None, None, s, length=2) == (None, None)
    assert tn.cond(TRUE, same, same, None, s) is None
    scaled = tn.cond(False, lambda p, s: p[0], lambda p, s: p[0].mul(p[1], s), (X, 2), s)
    assert scaled.to_list() == [2, 4, 6]


def test_a_later_call_sees_what_its_bodies_capture_then(s):
    for value in (0.0, -0.0, 2.0):
        for factor in (value, X.full_like(value, s)):
            y = tn.cond(TRUE, lambda x, s, factor=factor: x.mul(factor, s), same, X, s)
            assert y.to_bytes() == X.mul(value, s).to_bytes()


def test_a_body_that_is_reused_keeps_the_scalar_that_it_was_traced_with(s):
    array = np.array(7.0)
    lent = TypedTensor.from_numpy(array, copy=False)
    tn.cond(TRUE, lambda x, s: x.sub(lent, s), same, X, s)
    array[()] = 0
    assert tn.cond(TRUE, lambda x, s: x.sub(7, s), same, X, s).to_list() == [-6, -5, -4]


def test_bodies_print_below_their_line():
    def f(x, s):
        def step(c, entry, s):
            return tn.cond(entry.gt(c, s), lambda c, s: entry, same, c, s), None

        return tn.scan(step, total(x, s), x, s)[0]

    assert str(tn.make_program(f, X)).replace("float64", "f").splitlines() == [
        "program f(x0: f[3]):",
        "    v0: f[] = reduce_sum(x0, axes=(0,))",
        "    v1: f[] = scan(v0, x0, carries=1, scanned=1, length=3, reverse=False):",
        "        body(x1: f[], x2: f[]):",
        f"            v2: {TRUE.spec} = gt(x2, x1)",
        "            v3: f[] = cond(v2, x1, x2):",
        "                on_true(x3: f[], x4: f[]):",
        "                    return x4",
        "                on_false(x5: f[], x6: f[]):",
        "                    return x5",
        "            return v3",
        "    return v1",
    ]


def test_the_gradient_of_a_scan_takes_linear_memory_and_plans_once():
    class Counting(tn.CpuBackend):
        planned = 0

        def kernel(self, call):
            self.planned += 1
            return super().kernel(call)

    def f(xs, s):
        def step(c, x, s):
            return c.mul(x, s).sin(s), c

        return total(tn.scan(step, tn.ones((64,), float64, s), xs, s)[1], s)

    backend, xs = Counting(kernels="numpy"), TypedTensor.from_numpy(np.ones((64, 1000)))
    ad.grad(f)(xs, backend.session())
    planned = backend.planned
    tracemalloc.start()
    ad.grad(f)(xs, backend.session())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert backend.planned == planned < 50
    assert peak < 4 * xs.nbytes


def test_no_cache_keeps_a_captured_tensor(s):
    def use():
        w = TypedTensor.from_numpy(np.ones(3))
        times = ad.checkpoint(lambda x, w, s: x.mul(w, s))
        tn.cond(TRUE, lambda x, s: x.mul(w, s), same, X, s)
        ad.grad(lambda x, s: total(tn.cond(TRUE, lambda x, s: times(x, w, s), same, x, s), s))(X, s)
        return weakref.ref(tn.storage_of(w))

    storage = use()
    gc.collect()
    assert storage() is None


@on_posix
@pytest.mark.parametrize("wrap", [lambda f: f, tn.compile])
def test_ctrl_c_ends_an_endless_loop(wrap, s):
    f = wrap(lambda x, s: tn.while_loop(lambda x, s: total(x, s).gt(0, s), same, x, s))
    f(X.neg(s), s)
    earlier = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.03)
            f(X, s)
    finally:
        signal.signal(signal.SIGVTALRM, earlier)


def test_small_eager_control_flow_does_not_load_llvm():
    script = """
import sys, tenferro as tn
s = tn.CpuBackend().session()
def step(c, x, s):
    return tn.cond(x.gt(0, s), lambda c, s: c.mul(x, s), lambda c, s: c, c, s), None
f = lambda x, s: tn.scan(step, x.reduce_sum(0, s), x, s)[0]
tn.ad.grad(f)(tn.ones((3,), tn.float64, s), s)
assert "llvmlite" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("wrap", [lambda f: f, tn.compile])
@pytest.mark.parametrize("transform", [ad.grad, ad.value_and_grad])
def test_a_gradient_runs_the_forward_scan_once(transform, wrap, s):
    steps = []

    def tick(i):
        steps.append(int(i))
        return i + 1

    def step(carry, _, s):
        x, i = carry
        return (x.sin(s), tn.host_call(tick, i.spec, [i], s)), None

    def f(x, s):
        (x, i), _ = tn.scan(step, (x, tn.zeros((), tn.int32, s)), None, s, length=3)
        return x.square(s).mul(i.cast(x.dtype, s), s)

    def loss(x, s):
        return inner(x, s)

    inner = wrap(f)
    with tn.profile(s) as p:
        found = transform(loss)(tn.ones((), tn.float64, s), p)
    a, b = np.sin(1), np.sin(np.sin(1))
    slope = 6 * np.sin(b) * np.cos(b) * np.cos(a) * np.cos(1)
    assert tn.tree.leaves(found)[-1].item() == pytest.approx(slope)
    assert steps == [0, 1, 2]
    assert wrap is tn.compile or p.ops["scan"].calls == 2


def test_a_recorded_backward_pass_differentiates_the_stacked_carries(s):
    x = tn.EagerTensor(tn.full((), 1.5, tn.float64, s), s, requires_grad=True)
    tn.scan(lambda x, _, s: (x * x, None), x, None, s, length=2)[0].backward(create_graph=True)
    slope, x.grad = x.grad, None
    slope.backward()
    assert (slope.item(), x.grad.item()) == (4 * 1.5**3, 12 * 1.5**2)
