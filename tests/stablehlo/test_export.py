"""What an export must translate, and what it must refuse."""

import itertools

import numpy as np
import pytest

import tenferro as tn
from compiling.random_programs import RandomProgram, assert_agree, inputs_for
from tenferro import TypedTensor
from tenferro import primitives as p
from tenferro_typed.dtypes import DTYPES
from tiny_backend import TinyBackend
from tracing.record_calls import tensors_of

from .xla import run_exported, run_text, run_together, verify

NUMPY = tn.CpuBackend(kernels="numpy").session()
RNG = np.random.default_rng(0)


def assert_as_ours(calls, tolerance=0):
    for (function, arrays), results in zip(calls, run_together(calls), strict=True):
        for actual, expected in zip(results, function(*tensors_of(arrays), NUMPY), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def test_reshapes_are_column_major_and_batch_axes_trail():
    def f(x, y, s):
        return [x.reshape((4, 6), s), x.batch_matmul(y, s)]

    x, y = RNG.integers(0, 9, (2, 3, 4)), RNG.integers(0, 9, (3, 5, 4))
    reshaped, product = run_exported(f, x, y)
    np.testing.assert_array_equal(reshaped, x.reshape((4, 6), order="F"))
    np.testing.assert_array_equal(product, np.einsum("ikb,kjb->ijb", x, y))
    text = tn.make_program(f, *tensors_of([x, y])).to_stablehlo()
    assert text.count("precision HIGHEST") == 2


def test_captured_tensors_keep_every_bit():
    arrays = []
    for dtype in DTYPES:
        data = RNG.integers(0, 2 if dtype is tn.bool_ else 256, 6 * dtype.itemsize, np.uint8)
        array = data.view(dtype.numpy).reshape(2, 3)
        arrays += [array, array.T, array[:0], array[0, 0, ...]]
        if issubclass(dtype, tn.Inexact):
            arrays += [np.array(x, dtype.numpy) for x in (-0.0, 0.1, 6e-8, -np.inf, np.nan)]
        elif dtype is not tn.bool_:
            arrays += [
                np.array(getattr(np.iinfo(dtype.numpy), e), dtype.numpy) for e in ("min", "max")
            ]
    captured = [TypedTensor.from_numpy(array, copy=False) for array in arrays]
    for actual, array in zip(run_exported(lambda s: captured), arrays, strict=True):
        assert actual.tobytes() == array.tobytes()


def random_walk(rng):
    """The operand's shape, the domain, and the primitives' `axes`, `dims` and indices."""
    shape, domain = (tuple(rng.integers(1, top, rng.integers(4)).tolist()) for top in (7, 4))
    choices = [[None, *(d for d, n in enumerate(domain) if n <= extent)] for extent in shape]
    dims = tuple(options[rng.integers(len(options))] for options in choices)
    axes = tuple(rng.permutation(len(shape))[: rng.integers(len(shape) + 1)].tolist())
    indices = [
        rng.integers(-1, shape[axis] + 1, [rng.choice([1, n]) for n in domain]).astype(
            rng.choice(["i8", "i1", "u1", "u8"])
        )
        for axis in axes
    ]
    return shape, domain, axes, dims, [np.asarray(index) for index in indices]


def walk_call(seed):
    rng = np.random.default_rng(seed)
    shape, domain, axes, dims, indices = random_walk(rng)

    def walks(x, updates, *rest):
        *indices, s = rest
        combine = ["set", "add", "set", "mul", "set", "min", "max"][seed % 7]
        return [
            s.apply(p.gather, x, *indices, shape=domain, axes=axes, dims=dims),
            s.apply(p.scatter, x, updates, *indices, axes=axes, dims=dims, combine=combine),
        ]

    return walks, [np.asarray(rng.integers(-99, 99, own)) for own in (shape, domain)] + indices


def test_gathers_clamp_scatters_drop_and_the_last_write_wins():
    assert_as_ours([walk_call(seed) for seed in range(40)])


def test_a_scatter_without_indices():
    def f(x, updates, s):
        return [s.apply(p.scatter, x, updates, axes=(), dims=(None, 1), combine="add")]

    (result,) = run_exported(f, np.zeros((3, 3), int), np.arange(9).reshape(3, 3))
    assert result.tolist() == [[9, 12, 15], [0, 0, 0], [0, 0, 0]]


def test_integer_edges():
    def f(x, y, s):
        count = y.bitwise_and(127, s)
        return [op(y, s) for op in (x.div, x.rem, x.shift_left, x.shift_right)] + [x.pow(count, s)]

    values = [-128, -127, -7, -1, 1, 3, 8, 64, 127]
    x, y = np.array(list(itertools.product(values, repeat=2))).T
    assert_as_ours([(f, [x.astype(dtype), y.astype(dtype)]) for dtype in ("i1", "u1", "i8")])


def test_sorts_are_stable_and_rank_nan_highest():
    def f(x, s):
        return [x.argsort(0, s), x.argsort(0, s, descending=True), x.argmax(0, s), x.sort(0, s)]

    x = RNG.choice([np.nan, -np.nan, 0.0, -0.0, 1, np.inf, -np.inf], (50, 2))
    assert_as_ours([(f, [x])])


def test_half_types_accumulate_in_float32():
    def f(x, s):
        places = tn.zeros(x.shape, tn.int64, s)
        summed = x.zeros_like(s).scatter_add(places, x, 0, s)
        return [x.reduce_sum(0, s), x.cumsum(0, s), x.dot(x, s), summed]

    assert_as_ours([(f, [np.ones(4096, np.float16)])])


def test_value_checks_are_left_out():
    (taken,) = run_exported(lambda x, i, s: [x.take(i, 0, s)], np.arange(4), np.array([-1, 9]))
    assert taken.tolist() == [3, 3]


def program_call(seed):
    program = RandomProgram(seed, 12, halves=False)
    arrays = [x.to_numpy() for x in inputs_for(seed, NUMPY, [1, 2, 3, 5])]
    return program, (lambda *given: program(given[:-1], given[-1]), arrays)


def test_random_programs():
    programs, calls = zip(*map(program_call, range(12)), strict=True)
    for program, (f, arrays), results in zip(programs, calls, run_together(calls), strict=True):
        expected = f(*tensors_of(arrays), NUMPY)
        # XLA may round a product and a sum as one.
        noise = [program.worst_noise * issubclass(x.dtype, tn.Inexact) for x in expected]
        assert_agree(tensors_of(results), expected, noise)


def test_transforms_and_contractions_are_opened():
    def energy(x, s):
        inner = tn.ad.checkpoint(tn.compile(lambda x, s: x.gelu(s).softmax(0, s)))
        return tn.einsum("ij,jk,ki->", [inner(x, s), x, x], s)

    def f(x, s):
        return [tn.vmap(tn.ad.grad(energy))(x, s)]

    assert_as_ours([(f, [RNG.normal(size=(3, 3, 2))])], 1e-12)


def test_control_flow_nests_and_has_derivatives():
    def recurrence(pair, s):
        w, xs = pair

        def step(h, x, s):
            h = tn.cond(x.reduce_sum(None, s).gt(0, s), lambda h, s: h.mul(w, s), tanh, h, s)
            return h.add(x, s), h.softmax(0, s)

        last, ys = tn.scan(step, w.ones_like(s), xs, s, reverse=True)
        return last.add(ys.square(s).reduce_sum(1, s), s).reduce_sum(None, s)

    def tanh(h, s):
        return h.tanh(s)

    def halved(x, s):
        return tn.while_loop(
            lambda y, s: y.norm(None, s).gt(0.1, s), lambda y, s: y.mul(x.cos(s), s).div(2, s), x, s
        )

    def f(w, xs, s):
        gradients = tn.ad.grad(recurrence)((w, xs), s)
        return [*gradients, *tn.ad.jvp(halved, w, w, s), tn.vmap(halved)(xs, s)]

    assert_as_ours([(f, [RNG.normal(size=3), RNG.normal(size=(3, 5))])], 1e-12)


@pytest.mark.parametrize("name", ['a"} // \\22\n%0 = }', "模型 <lambda>", "", "\0\ud800"])
def test_names_stay_text(name):
    ones = TypedTensor.from_list([1, 1], tn.int32).with_name(name)

    def f(x, s):
        return x.add(ones, s)

    f.__name__ = name.replace("\0\ud800", "\t")
    text = tn.make_program(f, ones).to_stablehlo()
    module = verify(text)
    assert text.isascii()
    assert module.operation.attributes["sym_name"].value == (f.__name__ or "program")
    assert run_text(text, [np.array([1, 2], np.int32)])[0].tolist() == [2, 3]


def test_an_op_that_cannot_be_exported_is_named():
    mystery = tn.Primitive("mystery", lambda x: x)
    wrapper = tn.Primitive("wrapper", lambda x: x, decomposition=lambda s, x: s.apply(mystery, x))
    x = TypedTensor.scalar(1, tn.int32)
    with pytest.raises(tn.UnsupportedError, match=r"^to_stablehlo: .* mystery, in wrapper;"):
        tn.make_program(lambda x, s: s.apply(wrapper, x), x).to_stablehlo()
    unused = tn.make_program(lambda x, s: (s.apply(mystery, x), x)[1], x)
    assert run_text(unused.to_stablehlo(), [np.int32(5)]) == [5]


def test_a_captured_device_tensor_is_refused():
    with TinyBackend().session() as s:
        held = tn.ones((2,), tn.float32, s)
        program = tn.make_program(lambda x, s: x.add(held, s), held, s)
    with pytest.raises(tn.UnsupportedError, match=r"^to_stablehlo: .*s\.download"):
        program.to_stablehlo()
