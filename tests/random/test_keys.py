"""Keys pass through the transforms as data, and give the same draws as on the host."""

import copy
import math
import pickle

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor, ad, float64, random
from tenferro.conformance._records.random import threefry

KEY, OTHER = random.key(2**100 + 7), random.key(8)
ONE = TypedTensor.scalar(1, float64)


def draw(key, s):
    return random.uniform(key, (3,), float64, s)


def derived_draw(key, s):
    """Splits with no session, as a function written for host keys does."""
    return draw(random.fold_in(random.split(key, 3)[2], 5, s), s)


def scaled(x, key, s):
    return derived_draw(key, s).mul(x, s)


def once(key, s):
    def step(state, s):
        return state[0].add(1, s), state[1], derived_draw(state[1], s)

    start = tn.zeros((), tn.int32, s), key, tn.zeros((3,), float64, s)
    return tn.while_loop(lambda state, s: state[0].lt(1, s), step, start, s)[2]


def one(s):
    return s.upload(ONE)


def mapped(key, s):
    return tn.vmap(scaled)(tn.ones((1,), float64, s), key, s).reshape((3,), s)


TRANSFORMS = {
    "plain": derived_draw,
    "make_program": lambda key, s: tn.make_program(derived_draw, OTHER)(key, s),
    "cond": lambda key, s: tn.cond(True, derived_draw, draw, key, s),
    "while_loop": once,
    "scan": lambda key, s: tn.scan(
        lambda key, _, s: (key, derived_draw(key, s)), key, None, s, length=1
    )[1].reshape((3,), s),
    "vmap": mapped,
    "jvp": lambda key, s: ad.jvp(lambda x, s: scaled(*x, s), (one(s), key), (one(s), key), s)[1],
    "jacobian": lambda key, s: ad.jacobian(lambda x, s: scaled(*x, s))((one(s), key), s)[0],
    "checkpoint": lambda key, s: ad.jacobian(ad.checkpoint(scaled))(one(s), key, s),
    "captured by checkpoint": lambda key, s: ad.jacobian(
        ad.checkpoint(lambda x, s: scaled(x, key, s))
    )(one(s), s),
    "grad of compile": lambda key, s: ad.jacobian(tn.compile(scaled))(one(s), key, s),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_key_gives_the_same_draws_under_a_transform(name, s):
    for f in (TRANSFORMS[name], tn.compile(TRANSFORMS[name])):
        for key in (KEY, OTHER):
            assert f(key, s).to_list() == derived_draw(key, s).to_list()


def test_a_fresh_key_does_not_retrace(s):
    traces = []
    compiled = tn.compile(lambda key, s: traces.append(key) or (draw(key, s), random.split(key)))
    for seed in (0, 1, 2**128 - 1):
        drawn, keys = compiled(random.key(seed), s)
        assert drawn.to_list() == ((threefry(seed, (3,))[0] >> 11) / 2**53).tolist()
        assert keys == random.split(random.key(seed))
        assert set(pickle.loads(pickle.dumps(keys))) == set(keys)
    assert len(traces) == 1
    with pytest.raises(tn.SessionError, match=r"^random\.split: "):
        random.split(traces[0])


def test_a_captured_key_that_is_replaced_is_noticed(s):
    compiled = tn.compile(lambda s: draw(key, s))
    for key in (KEY, OTHER):
        assert compiled(s).to_list() == draw(key, s).to_list()


def test_fold_in(s):
    keys = [random.fold_in(KEY, i, s) for i in range(-20, 20)]
    assert len({KEY, *keys, *random.split(KEY, 40)}) == 81
    for dtype in (tn.int8, tn.int64):
        i = TypedTensor.scalar(-3, dtype)
        assert random.fold_in(KEY, i, s) == tn.compile(random.fold_in)(KEY, i, s) == keys[17]
    draws = [random.normal(key, (20_000,), float64, s).host_data() for key in keys[19:23]]
    assert np.abs(np.corrcoef(draws) - np.eye(4)).max() < 4 / math.sqrt(20_000)


def test_a_batch_of_keys(s):
    keys = random.fold_in(KEY, tn.arange(0, 4, 1, tn.int32, s), s)
    assert keys.shape == (4,)
    assert pickle.loads(pickle.dumps(keys)) == copy.deepcopy(keys) != KEY
    expected = [derived_draw(random.fold_in(KEY, i, s), s).to_list() for i in range(4)]
    batched = tn.vmap(derived_draw, out_axes=0)
    assert batched(keys, s).to_list() == tn.compile(batched)(keys, s).to_list() == expected
    scanned = tn.scan(lambda _, key, s: (None, derived_draw(key, s)), None, keys, s)[1]
    assert scanned.to_numpy().T.tolist() == expected
    assert tn.vmap(lambda key, s: random.split(key))(keys, s) == random.split(keys)
    with pytest.raises(tn.RankMismatchError, match=r"^random\.uniform: .*vmap"):
        draw(keys, s)


def test_a_key_has_no_gradient(s):
    loss = ad.grad(lambda x, s: draw(x["key"], s).mul(x["w"], s).reduce_sum(None, s))
    for f in (loss, tn.compile(loss)):
        gradient = f({"w": ONE, "key": KEY}, s)
        assert gradient["key"] == KEY
        assert gradient["w"].item() == pytest.approx(sum(draw(KEY, s).to_list()))


def test_an_exported_program_keeps_its_example_key(s):
    program = tn.make_program(scaled, ONE, KEY)
    assert program.input_specs == (ONE.spec,)
    assert program(ONE, OTHER, s).to_list() == derived_draw(OTHER, s).to_list()


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda s: random.fold_in(KEY, ONE, s), tn.UnsupportedDTypeError),
        (lambda s: random.fold_in(KEY, 1.5, s), tn.InvalidArgumentError),
        (lambda s: random.fold_in(KEY, 2**64, s), tn.IntegerOverflowError),
        (lambda s: random.fold_in(3, 1, s), tn.InvalidArgumentError),
        (lambda s: random.fold_in(KEY, 1, None), tn.SessionError),
    ],
)
def test_bad_arguments(s, call, error):
    with pytest.raises(error, match=r"^random\.fold_in: "):
        call(s)


SCALES = {KEY: 2.0, OTHER: 3.0}


def looked_up(x, key, s):
    return x.mul(SCALES[key], s)


def compared_after_splitting(x, key, s):
    return x.mul(2.0 if random.split(key)[1] == random.split(KEY)[1] else 3.0, s)


def captured_by_a_custom_rule(x, key, s):
    def f(x, s):
        return x.add(draw(key, s).reduce_sum(None, s).mul(0, s), s)

    return ad.custom_jvp(f, lambda x, y, dx, s: dx)(x, s).mul(2.0 if key == KEY else 3.0, s)


@pytest.mark.parametrize("f", [looked_up, compared_after_splitting, captured_by_a_custom_rule])
@pytest.mark.parametrize(
    "transform",
    [
        tn.compile,
        lambda f: ad.grad(tn.compile(f)),
        lambda f: tn.compile(tn.compile(f)),
        lambda f: tn.compile(ad.checkpoint(f)),
        lambda f: tn.compile(ad.custom_jvp(f, lambda x, y, dx, key, s: dx)),
        lambda f: lambda x, key, s: tn.make_program(f, x, key)(x, key, s),
        lambda f: lambda x, key, s: tn.cond(True, *[lambda a, s: f(*a, s)] * 2, (x, key), s),
    ],
)
def test_a_function_that_needs_the_value_of_a_key_gets_it(f, transform, s):
    g = transform(f)
    assert [g(ONE, key, s).item() for key in (KEY, OTHER, KEY)] == [2, 3, 2]


def test_a_fixed_key_is_traced_once_for_each_value(s):
    seen = []
    compiled = tn.compile(lambda key, s: seen.append(hash(key)) or draw(key, s))
    for seed in (1, 2, 1, 2):
        assert compiled(random.key(seed), s).to_list() == draw(random.key(seed), s).to_list()
    assert len(seen) == 2


def test_a_program_takes_a_new_key_unless_it_needed_the_value(s):
    program = tn.make_program(scaled, ONE, KEY)
    assert program.input_specs == (ONE.spec,)
    assert program(ONE, OTHER, s).to_list() == scaled(ONE, OTHER, s).to_list()
    with pytest.raises(tn.InvalidArgumentError, match=r"is key\(8\), but the program was made"):
        tn.make_program(looked_up, ONE, KEY)(ONE, OTHER, s)
