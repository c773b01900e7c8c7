"""`backward()`: accumulation, higher orders, `no_grad`, sessions, memory, and PyTorch's results."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenferro as tn
from tenferro import ad

from .making import eager

RNG = np.random.default_rng(0)


def test_gradients_accumulate_on_leaves(s):
    x, unused = eager([1.0, 2.0], s, True), eager(1.0, s, True)
    square = x * x
    loss = square.reduce_sum(None)
    loss.backward(retain_graph=True)
    first = x.grad
    loss.backward()
    assert first.to_list() == [2, 4] and x.grad.to_list() == [4, 8] and not x.grad.requires_grad
    assert square.grad is None and unused.grad is None and x.is_leaf and not square.is_leaf
    with pytest.raises(tn.SessionError, match="retain_graph"):
        (loss + unused).backward()
    assert x.grad.to_list() == [4, 8] and unused.grad is None
    x.grad *= 0.5
    x.backward(eager([1.0, 0.0], s))
    assert x.grad.to_list() == [3, 4]
    x.zero_grad()
    assert x.grad is None


def test_higher_orders(s):
    x = eager(0.5, s, True)
    y = (2 * x).sin()
    for expected in (2 * np.cos(1), -4 * np.sin(1), -8 * np.cos(1)):
        x.zero_grad()
        y.backward(create_graph=True)
        y = x.grad
        assert_allclose(y.item(), expected)


def test_no_grad_belongs_to_one_session(backend):
    s, other = backend.session(), backend.session()
    x, y = eager(3.0, s, True), eager(3.0, other, True)
    loss = x * x
    with pytest.raises(ZeroDivisionError), tn.no_grad(s):
        with tn.no_grad(s):
            x -= 1
        assert x.requires_grad and not (x * x).requires_grad and (y * y).requires_grad
        loss.backward()
        raise ZeroDivisionError
    # The earlier graph kept the value that it was built from.
    assert (x.item(), x.grad.item()) == (2, 6) and x.is_leaf and (x * x).requires_grad


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.add_(1),
        lambda x: x.sub_(1),
        lambda x: x.mul_(2),
        lambda x: x.div_(2),
        lambda x: x.fill_(0),
        lambda x: x.apply_(lambda value: -value),
        lambda x: x.mutable_data().fill(0),
    ],
)
def test_writes_are_refused_while_recording(write, s):
    x = eager([1.0], s, True)
    for recorded in (x, x * 2):
        with pytest.raises(tn.InvalidArgumentError, match="no_grad"):
            write(recorded)
    with tn.no_grad(s):
        write(x)
    (x * x).backward()
    assert x.item() != 1 and x.grad.item() == 2 * x.item()


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda x: x.backward(), tn.ShapeMismatchError, "one element"),
        (lambda x: x.backward(x[0]), tn.ShapeMismatchError, "does not fit"),
        (lambda x: x.backward(x.value), tn.InvalidArgumentError, "must be an EagerTensor"),
        (lambda x: x[0].detach().backward(), tn.InvalidArgumentError, "requires_grad=True"),
        (lambda x: x[0].cast(tn.complex128).backward(), tn.UnsupportedDTypeError, "must be real"),
        (lambda x: x.cast(tn.int32).requires_grad_(), tn.UnsupportedDTypeError, "int32"),
        (lambda x: (-x).requires_grad_(False), tn.InvalidArgumentError, "detach()"),
        (lambda x: x.__iadd__(1), tn.InvalidArgumentError, "+=: "),
        (lambda x: x.__setitem__(0, 1), tn.InvalidArgumentError, "no_grad"),
    ],
)
def test_refusals(mistake, error, message, s):
    with pytest.raises(error) as raised:
        mistake(eager([1.0, 2.0], s, True))
    assert message in str(raised.value)


def test_functions_of_plain_tensors(s):
    x = eager([1.0, 2.0], s, True)
    both = tn.EagerTensor.stack([x, tn.EagerTensor.concatenate([x[1:], x[:1]], 0) * 3], 1)
    norms = tn.EagerTensor.call(tn.vmap(lambda v, s: {"n": v.dot(v, s)}), both)["n"]
    z = tn.EagerTensor.call(tn.complex, norms[0], norms[1])
    (z.real() + z.imag()).backward()
    assert x.grad.to_list() == [20, 40]


def test_inside_vmap(s):
    def slope(x, s):
        leaf = tn.EagerTensor(x, s, requires_grad=True)
        (leaf**3).backward()
        return leaf.grad.value

    assert tn.vmap(slope)(eager([1.0, 2.0], s).value, s).to_list() == [3, 12]


class Elsewhere(tn.CpuBackend):
    device = "elsewhere"


def test_the_gradient_follows_a_tensor_to_other_sessions(backend):
    with backend.session() as first:
        x = eager(2.0, first, True)
    s, far = backend.session(), Elsewhere(kernels="numpy").session()
    square = x.to(s) ** 2
    away = square.to(far)
    assert away.device == "elsewhere" and away.item() == 4
    ((away * away).to(s) * square).backward(create_graph=True)
    slope = x.grad
    assert slope.item() == 6 * 2**5 and slope.session is first
    x.zero_grad()
    slope.to(s).backward()
    assert x.grad.item() == 30 * 2**4


@pytest.mark.parametrize("differentiated", [True, False])
def test_a_long_chain_needs_no_recursion(differentiated):
    x = y = eager(1.0, tn.CpuBackend().session(), True)
    for _ in range(50_000):
        y = -(y * 1.00001)
    if differentiated:
        y.backward()
        assert_allclose(x.grad.item(), 1.00001**50_000, rtol=1e-10)
    first = weakref.ref(x._leaf)
    del x, y
    assert first() is None


def test_the_graph_keeps_only_what_it_needs_and_no_longer(s):
    x = eager(np.ones(3), s, True)
    gc.disable()
    try:
        shifted = x + 1
        powers = shifted.exp()
        loss = powers.reduce_sum(None)
        unneeded, needed = weakref.ref(shifted.value), weakref.ref(powers.value)
        del shifted, powers
        assert unneeded() is None and needed() is not None
        loss.backward()
        assert needed() is None
    finally:
        gc.enable()


def network(x, w, b):
    hidden = (w @ x + b[:, None]).tanh()
    scores = (hidden.T @ hidden / 2).log_softmax(0)
    return -scores[[0, 2, 2], [1, 0, 0]] * abs(b[1:4]) ** 1.5


def writes(x, w, b):
    y = x.clone()
    y[1:, ::2] = w[:2, :2].exp()
    y[y < 0] = 0.25
    y[0] *= 3 - b[:4]
    total = b.detach()[:4] * 0
    for row in y:
        total += row.sin() / (2 + row**2)
    return total


def complex_parts(x, w, b):
    return abs((w @ x).conj() * b[:, None] + 1j)[1:, -1] ** 2


@pytest.mark.parametrize("function", [network, writes, complex_parts])
def test_against_pytorch(function, s):
    torch = pytest.importorskip("torch")
    arrays = [RNG.normal(size=shape) for shape in ((3, 4), (5, 3), (5,))]
    if function is complex_parts:
        arrays = [a + 1j * RNG.normal(size=a.shape) for a in arrays]
    ours = [eager(a, s, True) for a in arrays]
    theirs = [torch.tensor(a, requires_grad=True) for a in arrays]
    loss, reference = function(*ours).reduce_sum(None), function(*theirs).sum()
    assert_allclose(loss.item(), reference.item(), rtol=1e-12)
    loss.backward(create_graph=True)
    slopes = torch.autograd.grad(reference, theirs, create_graph=True)
    for x, slope in zip(ours, slopes, strict=True):
        assert_allclose(x.grad.to_numpy(), slope.detach().resolve_conj(), rtol=1e-10, atol=1e-13)
    # A penalty on the gradient, whose own gradient adds to the first.
    sum((x.grad * x.grad.conj()).real().reduce_sum(None) for x in ours).backward()
    sum((slope * slope.conj()).real.sum() for slope in slopes).backward()
    for x, slope, y in zip(ours, slopes, theirs, strict=True):
        assert_allclose(x.grad.to_numpy(), (slope + y.grad).detach(), rtol=1e-10, atol=1e-12)


def test_a_custom_rule_is_kept_and_may_branch(s):
    def doubled_if_positive(x, s):
        return x.mul(2, s) if s.item(x) > 0 else x

    f = ad.custom_vjp(doubled_if_positive, lambda x, y, dy, s: dy.mul(7, s))
    x = eager(1.0, s, True)
    tn.EagerTensor.call(f, x).backward()
    with tn.no_grad(s):
        y = tn.EagerTensor.call(f, x)
    assert (x.grad.item(), y.item(), y.requires_grad) == (7, 2, False)
