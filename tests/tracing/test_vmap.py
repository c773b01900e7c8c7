"""`vmap`'s axes, nesting, rules from outside, and refusals."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenferro as tn
from tenferro import TypedTensor

RNG = np.random.default_rng(0)


def draw(*shape):
    return TypedTensor.from_numpy(RNG.normal(size=shape))


def names(f, *examples):
    return [call.primitive.name for call in tn.make_program(f, *examples).calls]


@dataclasses.dataclass(frozen=True)
class Layer:
    weight: TypedTensor
    bias: TypedTensor
    gain: float = 2.0


class Pair(NamedTuple):
    first: TypedTensor
    second: TypedTensor


@pytest.mark.parametrize("source", [0, 1, -1])
@pytest.mark.parametrize("target", [0, 1, -1])
def test_axes(source, target, s):
    x = draw(2, 3, 4)
    y = tn.vmap(lambda row, s: row.cumsum(0, s), source, target)(x, s)
    assert_allclose(
        y.to_numpy(), np.moveaxis(np.moveaxis(x.to_numpy(), source, -1).cumsum(0), -1, target)
    )


def test_nested_arguments_and_results(s):
    def f(layer, inputs, power, s, *, shift):
        y = layer.weight.dot(inputs["x"], s).add(layer.bias, s).mul(layer.gain, s)
        return Pair(y.pow(power, s).add(shift, s), layer.weight), None

    layer, x, shift = Layer(draw(3), draw(5)), draw(5, 3), draw()
    mapped = tn.vmap(f, (Layer(None, 0, None), {"x": 0}, None), (Pair(0, None), None))
    (y, weight), nothing = mapped(layer, {"x": x}, 2, s, shift=shift)
    expected = (2 * (x.to_numpy() @ layer.weight.to_numpy() + layer.bias.to_numpy())) ** 2
    assert_allclose(y.to_numpy(), expected + shift.item())
    assert weight is layer.weight and nothing is None


def test_vmap_of_vmap(s):
    x, y = draw(3, 4), draw(3, 5)
    table = tn.vmap(tn.vmap(lambda a, b, s: a.dot(b, s), (-1, None)), (None, -1))(x, y, s)
    assert_allclose(table.to_numpy(), x.to_numpy().T @ y.to_numpy())

    def captures(b, s):
        return tn.vmap(lambda a, s: a.sub(b, s).norm(None, s))(x, s)

    distances = np.linalg.norm(x.to_numpy()[:, :, None] - y.to_numpy()[:, None], axis=0)
    assert_allclose(tn.vmap(captures)(y, s).to_numpy(), distances)


@pytest.mark.parametrize("shape", [(6,), (6, 2)])
def test_composites_stay_whole(shape):
    weight, mask = draw(6), TypedTensor.from_numpy(RNG.random(shape) < 0.5)

    def f(x, s):
        x = x.layer_norm(0, weight, weight, 1e-5, s).gelu(s).masked_softmax(mask, 0, s)
        return x.sort(0, s).logsumexp(None, s)

    applied = [name for name in names(tn.vmap(f), draw(*shape, 6)) if name != "broadcast_in_dim"]
    assert applied == ["layer_norm", "gelu", "masked_softmax", "sort", "logsumexp"]


def test_a_shared_matrix_makes_one_product():
    weight = draw(4, 3)
    assert names(tn.vmap(weight.batch_matmul), draw(3, 100)) == ["dot_general"]


def test_large_batches_reach_the_generated_kernels(s):
    x, weight = draw(64, 500), draw(64)
    y = tn.vmap(lambda x, s: x.rms_norm(0, weight, None, 0.0, s).mul(weight, s).softmax(0, s))(x, s)
    a, w = x.to_numpy(), weight.to_numpy()[:, None]
    powers = np.exp(a / np.sqrt((a * a).mean(0)) * w * w)
    assert_allclose(y.to_numpy(), powers / powers.sum(0))


def test_an_empty_batch(s):
    y = tn.vmap(lambda x, s: x.softmax(0, s).take([1, 0], 0, s).reduce_max(0, s))(draw(3, 0), s)
    assert y.shape == (0,)


def test_every_example_gets_the_same_draw(s):
    key = tn.random.key(1)
    x = tn.zeros((4, 3), tn.float64, s)
    y = tn.vmap(lambda x, s: x.add(tn.random.normal(key, x.shape, x.dtype, s), s))(x, s)
    assert_array_equal(y.to_numpy().T, [tn.random.normal(key, (4,), tn.float64, s).to_numpy()] * 3)


def test_a_draw_with_a_mapped_key(s):
    def uniform(word, s):
        high, bounds = word.zeros_like(s), [TypedTensor.scalar(b, tn.float32) for b in (0, 1)]
        return s.apply(
            tn.primitives.random_uniform, word, high, *bounds, length=4, dtype=tn.float32
        )

    y = tn.vmap(uniform, out_axes=0)(TypedTensor.from_list([5, 6], tn.uint64), s)
    draws = [tn.random.uniform(tn.random.key(seed), (4,), tn.float32, s) for seed in (5, 6)]
    assert y.to_list() == [x.to_list() for x in draws]


def test_shared_values_can_be_read(s):
    def f(x, mask, s):
        return x.masked_select(mask, s).mul(s.item(mask.cast(tn.int32, s).reduce_sum(0, s)), s)

    x, mask = draw(3, 4), TypedTensor.from_list([True, False, True], tn.bool_)
    assert_array_equal(tn.vmap(f, (-1, None))(x, mask, s).to_numpy(), 2 * x.to_numpy()[[0, 2]])


def test_a_shape_that_depends_on_values_names_the_line(s):
    def positives(x, s):
        return x.masked_select(x.gt(0, s), s)

    with pytest.raises(
        tn.SessionError, match=r"^masked_select: .*test_vmap.py:\d+ \(`return x.mas"
    ):
        tn.vmap(positives)(draw(3, 4), s)


def test_a_primitive_from_outside():
    flip = tn.Primitive("flip", lambda x, *, axis: x)

    class Flipping(tn.CpuBackend):
        def kernel(self, call):
            if call.primitive is flip:
                return lambda x: np.flip(x, call.params["axis"])
            return super().kernel(call)

    s, x = Flipping().session(), draw(2, 3, 4)

    def run(axis):
        return tn.vmap(lambda x, s: s.apply(flip, x, axis=axis))(x, s).to_numpy()

    with pytest.raises(tn.UnsupportedError, match=r"^flip: .*register_batching"):
        run(0)
    tn.register_batching(flip)
    assert_array_equal(run(0), x.to_numpy()[::-1])
    tn.register_batching(
        flip, lambda s, batch, x, *, axis: s.apply(flip, x, axis=axis - (axis < 0))
    )
    assert_array_equal(run(-1), x.to_numpy()[:, ::-1])
    tn.register_batching(flip, lambda s, batch, x, *, axis: x.moveaxis(-1, 0, s))
    with pytest.raises(tn.ShapeMismatchError, match="batch axis last"):
        run(0)


def add(x, y, s):
    return x.add(y, s)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x, s: tn.vmap(x), tn.InvalidArgumentError, "vmap: expected a function"),
        (lambda x, s: tn.vmap(add)(x, x), tn.SessionError, "vmap: the last positional"),
        (lambda x, s: tn.vmap(add, (0, 1))(x, x, s), tn.ShapeMismatchError, "axis 0 of (2, 3)"),
        (lambda x, s: tn.vmap(add, (0,))(x, x, s), tn.InvalidArgumentError, "each of the 2"),
        (lambda x, s: tn.vmap(add, 2)(x, x, s), tn.AxisOutOfBoundsError, "in_axes names axis 2"),
        (lambda x, s: tn.vmap(add, 0, 2)(x, x, s), tn.AxisOutOfBoundsError, "out_axes names"),
        (lambda x, s: tn.vmap(add, None)(x, x, s), tn.InvalidArgumentError, "no tensor is mapped"),
        (lambda x, s: tn.vmap(add, 0.5)(x, x, s), tn.InvalidArgumentError, "must be an integer"),
        (lambda x, s: tn.vmap(add, 0, None)(x, x, s), tn.InvalidArgumentError, "depends on a"),
        (lambda x, s: tn.vmap(add, ([0], 0))(x, x, s), tn.InvalidArgumentError, "does not fit"),
        (lambda x, s: tn.vmap(add)(x, np.ones(3), s), tn.InvalidArgumentError, "from_numpy"),
        (lambda x, s: tn.vmap(lambda x, s: 1.0)(x, s), tn.InvalidArgumentError, "found float"),
        (lambda x, s: tn.vmap(add, (1, None))(x, x, s), tn.ShapeMismatchError, "(2,) and (2, 3)"),
        (lambda x, s: tn.vmap(lambda x, _: x.neg(s))(x, s), tn.SessionError, "is traced"),
        (lambda x, s: tn.vmap(lambda x, _: x.to_numpy())(x, s), tn.SessionError, "is traced"),
    ],
)
def test_refusals(call, error, message, s):
    with pytest.raises(error) as raised:
        call(draw(2, 3), s)
    assert message in str(raised.value)


def test_nothing_traced_outlives_the_call(s):
    kept = []
    tn.vmap(lambda *arguments: kept.extend(arguments))(draw(2, 3), s)
    x, inner = kept
    assert x.shape == (2,) and x.is_contiguous and "<traced>" in repr(x)
    for use in (lambda: x.neg(inner), lambda: x.neg(s), lambda: tn.vmap(add)(draw(3), x, inner)):
        with pytest.raises(tn.SessionError):
            use()
