"""A transformed function sees its nested arguments as the plain function would."""

import dataclasses
import functools

import pytest

import tenferro as tn
from tenferro import TypedTensor, ad


def scalar(value):
    return TypedTensor.scalar(value, tn.float64)


def batched(f):
    def first(x, s):
        return tn.vmap(lambda _, x, s: f(x, s), (0, None))(tn.ones((1,), tn.int32, s), x, s)

    return first


def looped(f):
    def run(x, s):
        state = x, scalar(0), scalar(0)
        return tn.while_loop(
            lambda c, s: c[2].lt(1, s), lambda c, s: (c[0], f(c[0], s), c[2].add(1, s)), state, s
        )[1]

    return run


TRANSFORMS = {
    "compile": tn.compile,
    "make_program": lambda f: lambda x, s: tn.make_program(f, x)(x, s),
    "grad": lambda f: lambda x, s: ad.value_and_grad(f)(x, s)[0],
    "jvp": lambda f: lambda x, s: ad.jvp(f, x, x, s)[0],
    "vjp": lambda f: lambda x, s: ad.vjp(f, x, s)[0],
    "vmap": batched,
    "checkpoint": ad.checkpoint,
    "custom_jvp": lambda f: ad.custom_jvp(f, lambda x, y, dx, s: y),
    "custom_vjp": lambda f: ad.custom_vjp(f, lambda x, y, dy, s: x),
    "fixed_point": lambda f: lambda x, s: ad.fixed_point(lambda z, x, s: f(x, s), scalar(0), x, s),
    "cond": lambda f: lambda x, s: tn.cond(True, f, f, x, s),
    "scan": lambda f: lambda x, s: tn.scan(lambda c, _, s: (c, f(c, s)), x, None, s, length=1)[1],
    "while_loop": looped,
}


@pytest.fixture(params=TRANSFORMS)
def transform(request):
    """Gives a function under a transform, and that compiled too if it can be."""

    def versions(f):
        transformed = TRANSFORMS[request.param](f)
        return [transformed] + [tn.compile(transformed)] * (request.param != "fixed_point")

    return versions


def difference(x, s):
    first, second = x.values()
    return first.sub(second, s)


def keyword_difference(s, **x):
    return difference(x, s)


FORWARD, BACKWARD = {"a": scalar(1), "b": scalar(10)}, {"b": scalar(10), "a": scalar(1)}


@dataclasses.dataclass
class Model:
    w: object
    scale = 1.0

    @functools.cached_property
    def same(self):
        return self.w


def model(scale=None):
    made = Model(scalar(2))
    if scale is not None:
        made.scale = scale
    return made


def scaled(m, s):
    return m.w.mul(m.scale, s)


def test_a_dict_keeps_its_order(transform, s):
    for f in transform(difference):
        assert [f(x, s).item() for x in (FORWARD, BACKWARD) * 2] == [-9, 9] * 2


def test_keywords_keep_their_order(s):
    program = tn.make_program(keyword_difference, **BACKWARD)
    for f in (tn.compile(keyword_difference), program):
        assert [f(s, **x).item() for x in (FORWARD, BACKWARD) * 2] == [-9, 9] * 2


def test_a_program_takes_either_order_while_its_captures_stand(s):
    shift = scalar(0)
    programs = [
        tn.make_program(lambda x, s: difference(x[0], s).add(shift, s), [FORWARD]) for _ in range(2)
    ]
    assert [programs[0]([x], s).item() for x in (FORWARD, BACKWARD)] == [-9, 9]
    shift = scalar(1)
    assert programs[1]([FORWARD], s).item() == -9
    with pytest.raises(tn.InvalidArgumentError, match="new order"):
        programs[1]([BACKWARD], s)


def test_a_tangent_is_matched_by_key(s):
    assert ad.jvp(difference, FORWARD, BACKWARD, s)[1].item() == -9
    assert ad.jvp(scaled, model(3), Model(scalar(1)), s)[1].item() == 3
    assert list(tn.compile(ad.grad(difference))(BACKWARD, s)) == ["b", "a"]


def test_an_attribute_that_is_not_a_field_is_kept(transform, s):
    scales = [None, 3, 4.0, scalar(5), scalar(6), None]
    for f in transform(scaled):
        assert [f(model(scale), s).item() for scale in scales] == [2, 6, 8, 10, 12, 2]


def test_such_an_attribute_may_be_differentiated(s):
    compiled = tn.compile(scaled)
    for value in (3, 4):
        assert ad.grad(lambda k, s: compiled(model(k), s))(scalar(value), s).item() == 2


def test_what_was_computed_from_the_fields_is_not_carried_stale(s):
    m = model()
    m.copy = m.same
    assert ad.grad(lambda m, s: m.same.mul(3, s))(m, s).w.item() == 3
    with pytest.raises(AttributeError, match="copy"):
        ad.grad(lambda m, s: m.copy)(m, s)


def test_a_fixed_attribute_may_not_change(s):
    with pytest.raises(tn.InvalidArgumentError, match=r"Model\.scale in argument 0"):
        tn.make_program(scaled, model(3))(model(4), s)
    with pytest.raises(tn.InvalidArgumentError, match=r"^scan: Model\.scale differs"):
        tn.scan(lambda m, _, s: (Model(scaled(m, s)), None), model(3), None, s, length=2)
    with pytest.raises(tn.InvalidArgumentError, match=r"^cond: Model\.scale differs"):
        tn.cond(True, lambda _, s: model(3), lambda _, s: model(4), None, s)


@dataclasses.dataclass(frozen=True)
class Layer:
    w: object
    power: object = tn.tree.static(default=1)


class Box:
    def __init__(self, w, power):
        assert type(w) is TypedTensor
        self.w, self.power = w, power


tn.tree.register(
    Box, lambda box: ((box.w,), box.power), lambda power, children: Box(*children, power)
)


def powered(node, s):
    return node.w.pow(node.power, s)


@pytest.mark.parametrize("cls", [Layer, Box])
def test_a_static_part_is_passed_along(transform, cls, s):
    for f in transform(powered):
        assert [f(cls(scalar(2), power), s).item() for power in (1, 3, 1)] == [2, 8, 2]


@pytest.mark.parametrize("cls", [Layer, Box])
def test_a_static_part_is_structure(cls, s):
    gradient = ad.grad(powered)(cls(scalar(2), 3), s)
    assert (type(gradient), gradient.w.item(), gradient.power) == (cls, 12, 3)
    compiled = tn.compile(lambda node, s: node)
    powers = [1, 1.0, True, (0.0,), (-0.0,)]
    assert [repr(compiled(cls(scalar(2), p), s).power) for p in powers] == list(map(repr, powers))
    with pytest.raises(tn.InvalidArgumentError, match=r"^scan: .* nested as .*3.*, but .*2"):
        tn.scan(lambda c, _, s: (cls(c.w, 3), None), cls(scalar(2), 2), None, s, length=2)
    with pytest.raises(tn.InvalidArgumentError, match=f"{cls.__name__}.* must be hashable"):
        compiled(cls(scalar(2), [1]), s)


def test_a_tensor_that_a_static_function_reads_is_guarded(s):
    layer = Layer(scalar(2), lambda s: shift)
    compiled = tn.compile(lambda layer, s: layer.w.add(layer.power(s), s))
    for shift in (scalar(1), scalar(5)):
        assert compiled(layer, s).item() == 2 + shift.item()


def reordering(x, s):
    return {"b": difference(x, s), "a": x["a"].mul(3, s)}


def items(x):
    return [(key, value.item()) for key, value in x.items()]


@pytest.mark.parametrize("length", [0, 1, 4])
def test_a_scan_sees_the_order_that_its_body_returns(length, s):
    def scanned(x, s):
        return tn.scan(lambda x, _, s: (reordering(x, s), None), x, None, s, length=length)[0]

    def unrolled(x, s):
        return functools.reduce(lambda x, _: reordering(x, s), range(length), x)

    for transform in (lambda f: f, tn.compile, lambda f: ad.grad(lambda x, s: f(x, s)["b"])):
        assert items(transform(scanned)(FORWARD, s)) == items(transform(unrolled)(FORWARD, s))


def test_a_while_loop_sees_the_order_that_its_body_returns(s):
    def keep_going(x, s):
        return next(iter(x.values())).gt(-100, s)

    expected = FORWARD
    while keep_going(expected, s).item():
        expected = reordering(expected, s)
    with pytest.warns(UserWarning, match="^while_loop: .* if no step is taken"):
        assert items(tn.while_loop(keep_going, reordering, FORWARD, s)) == items(expected)


def test_an_order_that_cannot_be_known_is_not_silent(s):
    with pytest.warns(UserWarning, match="^cond: .* if pred is false"):
        assert items(tn.cond(False, lambda x, s: x, reordering, FORWARD, s)) == [
            ("a", 3),
            ("b", -9),
        ]
    with pytest.raises(tn.InvalidArgumentError, match=r"^scan: body reorders keys again"):
        tn.scan(lambda x, _, s: (dict(reversed(x.items())), None), FORWARD, None, s, length=3)
