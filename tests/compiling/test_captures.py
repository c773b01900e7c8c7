"""A function that reads a tensor from outside its arguments gives what it would give eagerly."""

import copy
import dataclasses
import functools
import gc
import types
import weakref

import numpy as np
import pytest

import tenferro as tn
from tenferro import EagerTensor, TypedTensor, ad


def scalar(value):
    return TypedTensor.scalar(value, tn.float64)


WEIGHT = None


class Layer:
    def __init__(self):
        self.w, self.bias, self.runs = scalar(1), None, 0

    def __call__(self, x, s):
        self.runs += 1
        y = x.mul(self.w, s)
        return y if self.bias is None else y.add(self.bias, s)

    @tn.compile
    def compiled(self, x, s):
        return self(x, s)


class Slotted:
    __slots__ = ("_w", "empty")

    def __getattr__(self, name):
        raise RuntimeError(f"the search for tensors ran code, to find {name}")

    @property
    def w(self):
        return self._w


class Derived(Layer):
    def __call__(self, x, s):
        return super().__call__(x, s)


def times_global(x, s):
    return x.mul(WEIGHT, s)


def setter(holder, name):
    return functools.partial(setattr, holder, name)


# Each gives a compiled x * w, and the way to set w.


def method():
    return (layer := Layer()).compiled, setter(layer, "w")


def inherited():
    return tn.compile(layer := Derived()), setter(layer, "w")


def closure():
    w = None

    def replace(new):
        nonlocal w
        w = new

    return tn.compile(lambda x, s: x.mul(w, s)), replace


def global_of_a_helper():
    return tn.compile(lambda x, s: times_global(x, s)), lambda w: globals().update(WEIGHT=w)


def containers():
    state = types.SimpleNamespace(layers=[{"w": None}])
    compiled = tn.compile(lambda x, s: x.mul(state.layers[0]["w"], s))
    return compiled, lambda w: state.layers[0].update(w=w)


def property_of_a_slot():
    held = Slotted()
    return tn.compile(functools.partial(lambda m, x, s: x.mul(m.w, s), held)), setter(held, "_w")


def computed_name():
    layer, name = Layer(), "w"
    return tn.compile(lambda x, s: x.mul(getattr(layer, name), s)), setter(layer, "w")


def class_of_an_argument():
    @dataclasses.dataclass
    class Input:
        x: object

    compiled = tn.compile(lambda given, s: given.x.mul(given.w, s))
    return lambda x, s: compiled(Input(x), s), setter(Input, "w")


def inner_compile():
    layer = Layer()
    return tn.compile(lambda x, s: layer.compiled(x, s)), setter(layer, "w")


def inner_transforms():
    layer = Layer()

    def half_square(x, s):
        return (
            tn.scan(lambda y, _, s: (layer(y, s), None), x, None, s, length=1)[0]
            .mul(x, s)
            .div(2, s)
        )

    return tn.compile(ad.grad(half_square)), setter(layer, "w")


@pytest.mark.parametrize(
    "make",
    [method, inherited, closure, global_of_a_helper, containers, property_of_a_slot,
     computed_name, class_of_an_argument, inner_compile, inner_transforms],
)  # fmt: skip
def test_a_replaced_tensor_is_read_and_differentiated(make, s):
    f, replace = make()

    def by_weight(w, s):
        replace(w)
        return f(scalar(5), s)

    for w in (2, 3):
        replace(scalar(w))
        assert [f(scalar(5), s).item() for _ in range(2)] == [5 * w] * 2
        assert [y.item() for y in ad.value_and_grad(by_weight)(scalar(7), s)] == [35, 5]
    assert ad.jvp(by_weight, scalar(4), scalar(2), s)[1].item() == 10
    assert tn.vmap(by_weight)(TypedTensor.from_list([1, 2], tn.float64), s).to_list() == [5, 10]


def test_only_a_change_that_it_could_read_traces_again(s):
    layer = Layer()
    for step in range(3):
        layer.loss = layer.compiled(scalar(step), s)
    assert layer.runs == 1
    layer.bias = scalar(10)
    assert [layer.compiled(scalar(1), s).item() for _ in range(2)] == [11, 11]
    assert layer.runs == 2


def test_tied_weights_may_be_parted_and_a_list_may_grow(s):
    weights = [scalar(2)] * 2
    f = tn.compile(lambda x, s: functools.reduce(lambda y, w: y.mul(w, s), weights, x))
    assert f(scalar(1), s).item() == 4
    weights[1] = scalar(3)
    assert f(scalar(1), s).item() == 6
    weights.append(scalar(5))
    assert f(scalar(1), s).item() == 30


def test_a_tensor_read_as_a_number_or_written_in_place(s):
    state = {"rate": scalar(2), "w": EagerTensor(scalar(3), s, requires_grad=True)}
    f = tn.compile(lambda x, s: x.mul(state["rate"].item(), s).mul(state["w"].value, s))
    assert f(scalar(1), s).item() == 6
    state["rate"] = scalar(4)
    assert f(scalar(1), s).item() == 12
    with tn.no_grad(s):
        state["w"] += 1
    assert f(scalar(1), s).item() == 16


def test_a_log_of_traced_tensors_causes_no_trace(s):
    log = []
    f = tn.compile(lambda x, s: log.append(x) or x.neg(s))
    for length in (1, 2, 1, 2):
        f(tn.ones((length,), tn.float64, s), s)
    assert len(log) == 2


def test_traces_let_go_of_a_replaced_tensor(s):
    layer, array = Layer(), np.ones(())
    layer.w, watched = TypedTensor.from_numpy(array, copy=False), weakref.ref(array)
    for length in (1, 2):
        layer.compiled(tn.ones((length,), tn.float64, s), s)
    layer.w, array = scalar(2), None
    layer.compiled(tn.ones((1,), tn.float64, s), s)
    gc.collect()
    assert watched() is None


@pytest.mark.parametrize(
    "wrap",
    [ad.checkpoint, lambda f: lambda x, s: ad.fixed_point(lambda z, x, s: f(x, s), x, x, s)],
)
def test_a_function_that_runs_again_refuses_a_replaced_tensor(wrap, s):
    layer = Layer()
    _, pullback = ad.vjp(wrap(layer), scalar(5), s)
    assert pullback(scalar(1), s).item() == 1
    layer.w = scalar(2)
    with pytest.raises(tn.SessionError, match="through 'w', which has been replaced"):
        pullback(scalar(1), s)


def test_a_closure_over_a_loop_variable_is_not_misread(s):
    def f(x, s):
        for w in (scalar(2), scalar(3)):
            x = ad.custom_jvp(lambda x, s: x.mul(w, s), lambda x, y, dx, s: dx)(x, s)  # noqa: B023
        return x

    assert f(scalar(1), s).item() == 6
    assert tn.compile(f)(scalar(1), s).item() == 6


def test_a_checkpoint_may_keep_a_log(s):
    log = {"last": scalar(0)}

    @ad.checkpoint
    def f(x, s):
        log["last"] = x
        return x.mul(x, s)

    assert ad.grad(lambda x, s: f(f(x, s), s))(scalar(2), s).item() == 32


def test_the_collector_is_left_as_it_was_found(s):
    with pytest.raises(ZeroDivisionError):
        tn.compile(lambda s: 1 / 0)(s)
    assert gc.isenabled()
    gc.disable()
    try:
        tn.compile(Layer())(scalar(1), s)
        assert not gc.isenabled()
    finally:
        gc.enable()


def test_a_program_that_read_a_global_can_be_copied(s, monkeypatch):
    monkeypatch.setitem(globals(), "WEIGHT", scalar(3))
    assert copy.deepcopy(tn.make_program(times_global, scalar(0)))(scalar(2), s).item() == 6
