"""The paths that the kit's shapes do not reach, against NumPy."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from scipy import special

import tenferro as tn
from tenferro import DotGeneralConfig, Primitive, TypedTensor
from tenferro_kernels.cuda.grids import FULL_GRID, WARP, map_grid, row_grid
from tenferro_kernels.cuda.source import THREADS
from tenferro_kernels.layout import Axis, axes_of
from tenferro_typed.spec import compact_strides
from tests.cuda import stand_in_blas
from tests.cuda.stand_in import State


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def put(array, s):
    return s.upload(TypedTensor.from_numpy(np.asarray(array, order="F")))


def get(x, s):
    return s.download(x).to_numpy()


@pytest.mark.parametrize(("shape", "axis"), [((40001,), 0), ((20011, 3), 0), ((3, 20011), 1)])
def test_long_rows_are_cut(s, rng, shape, axis):
    values = rng.normal(size=shape)
    x = put(values, s)
    turns = np.exp(1j * values)
    for actual, expected in [
        (x.softmax(axis, s), special.softmax(values, axis)),
        (x.reduce_var(axis, s), values.var(axis)),
        (x.argmax(axis, s), values.argmax(axis)),
        (x.cumsum(axis, s), values.astype(np.longdouble).cumsum(axis).astype(float)),
        (x.argsort(axis, s), values.argsort(axis)),
    ]:
        np.testing.assert_allclose(get(actual, s), expected, rtol=1e-14)
    np.testing.assert_allclose(get(put(turns, s).cumprod(axis, s), s), turns.cumprod(axis), 1e-12)


def test_a_large_map_gives_each_thread_several_elements(s):
    for shape in ((1_100_003,), (1031, 1033), (5, 220_003)):
        values = np.arange(np.prod(shape), dtype=np.int32).reshape(shape, order="F")
        column = values[..., :1].copy()
        assert np.array_equal(get(put(values, s).sub(put(column, s), s), s), values - column)


@pytest.mark.parametrize(
    ("shape", "perm", "dtype"),
    [
        ((383, 401), (1, 0), np.uint8),
        ((47, 47, 9), (1, 0, 2), np.complex128),
        ((2,) * 16, tuple(range(16))[::-1], np.float32),
        ((3,) * 10, (0, 9, 2, 7, 4, 5, 6, 3, 8, 1), np.int64),
        ((2080, 2100), (1, 0), np.int16),
        ((2,) * 9, tuple(range(9))[::-1], np.float32),
    ],
)
def test_permutations(s, rng, shape, perm, dtype):
    values = rng.integers(0, 30000, shape).astype(dtype)
    assert np.array_equal(get(put(values, s).transpose(perm, s), s), values.transpose(perm))


def test_offsets_and_counts_past_32_bits(stand_in_backend):
    with stand_in_backend.session() as s:
        x = put(np.arange(4.0), s).broadcast_in_dim((4, 2**40), (0,), s)
        far = x.slice((0, 2**40 - 2), x.shape, s).neg(s)
        assert get(far, s).T.tolist() == [[0, -1, -2, -3]] * 2
        taken = x.take(put(np.array([2**39, -(2**38)]), s), 1, s)
        assert get(taken, s).T.tolist() == [[0, 1, 2, 3]] * 2


@pytest.mark.gpu
def test_an_array_of_more_than_4_gib():
    if not tn.CudaBackend.is_available():
        pytest.skip("there is no NVIDIA GPU with a driver and CuPy")
    with tn.CudaBackend().session() as s:
        try:
            s._backend._queue.run(s._backend._queue.empty, 13 << 30)
        except MemoryError:
            pytest.skip("it needs 13 GiB free on the GPU")
        x = tn.ones((2**32 + 5,), tn.uint8, s).add(1, s)
        x = x.dynamic_update_slice(tn.full((1,), 9, tn.uint8, s), (2**32 + 3,), s)
        assert (s.item(x.argmax(0, s)), s.item(x.reduce_min(0, s))) == (2**32 + 3, 2)


def test_scatter_adds_in_the_order_that_the_cpu_does(s, rng):
    updates, places = rng.normal(size=(7, 3000)).astype(np.float32), rng.integers(0, 11, 3000)
    expected = np.zeros((7, 11), np.float32)
    np.add.at(expected, (slice(None), places), updates)
    actual = tn.zeros((7, 11), tn.float32, s).index_add(put(places, s), put(updates, s), 1, s)
    assert np.array_equal(get(actual, s), expected)


def two_results(s, x, y):
    return x.div(y, s), x.mul(y, s).add(1, s)


def centered_and_range(s, x, *, axis):
    least = x.reduce_min(axis, s)
    spread = least.broadcast_in_dim(x.shape, [a for a in range(x.ndim) if a != axis], s)
    return x.sub(spread, s), x.reduce_max(axis, s).sub(least, s)


PAIR = Primitive(
    "pair", lambda x, y: (x, x), decomposition=two_results, elementwise=True, multiple_results=True
)
RANGE = Primitive(
    "range",
    lambda x, axis: (x, x._replace(shape=x.shape[:axis] + x.shape[axis + 1 :])),
    decomposition=centered_and_range,
    rowwise=True,
    multiple_results=True,
)


def test_an_outsiders_composites_are_one_launch(stand_in_backend, rng):
    values = rng.integers(1, 99, (37, 50))
    with stand_in_backend.session() as s:
        x, y = put(values, s), put(values[::-1], s)
        launches = State.launches
        results = *s.apply_many(PAIR, x, y), *s.apply_many(RANGE, x, axis=1)
        assert State.launches == launches + 2
        expected = [values // values[::-1], values * values[::-1] + 1]
        expected += [values - values.min(1, keepdims=True), np.ptp(values, 1)]
        assert all(map(np.array_equal, (get(result, s) for result in results), expected))
        with pytest.raises(tn.NumericalError, match=r"^div: integer division by zero"):
            s.apply_many(PAIR, x, y.mul(0, s))


def test_transposes_and_adjoints_are_flags(stand_in_backend, rng):
    values = rng.normal(size=(2, 6, 6, 3, 2)).view(complex)[..., 0]
    with stand_in_backend.session() as s:
        a, b = (put(part, s) for part in values)
        for left, right in itertools.product(range(3), repeat=2):
            config = DotGeneralConfig((int(not left),), (int(right > 0),), (2,), (2,))
            launches = State.launches
            product = a.dot_general_with_conj(b, config, left == 2, right == 2, s)
            assert (State.launches, stand_in_blas.calls[-1]) == (
                launches,
                (left, right, 6, 6, 6, 3),
            )
            x, y = np.moveaxis(values, 3, 1)
            expected = (x, x.mT, x.mT.conj())[left] @ (y, y.mT, y.mT.conj())[right]
            np.testing.assert_allclose(get(product, s), np.moveaxis(expected, 0, 2), atol=1e-13)


def test_products_too_long_for_cublas_use_a_generated_kernel(stand_in_backend, rng, monkeypatch):
    from tenferro_cuda import products

    monkeypatch.setattr(products, "MAX_EXTENT", 10)
    x, y = rng.normal(size=(2, 11, 3, 2)).view(complex)[..., 0]
    calls = len(stand_in_blas.calls)
    with stand_in_backend.session() as s:
        config = DotGeneralConfig((0,), (0,))
        product = put(x, s).dot_general_with_conj(put(y, s), config, True, False, s)
        np.testing.assert_allclose(get(product, s), x.conj().T @ y, atol=1e-13)
    assert len(stand_in_blas.calls) == calls


@pytest.mark.parametrize(
    "shape", [(2**26,), (3, 2**24), (2**24, 3), (1024, 2**15), (64, 2**14, 64)]
)
def test_grids_fill_the_device_and_warps_read_in_order(shape):
    axes = axes_of(shape, [compact_strides(shape, 4)])
    grids = [row_grid(axes[n], axes[:n] + axes[n + 1 :]) for n in range(len(axes))]
    unmerged = [Axis(extent, (*strides, n)) for n, (extent, strides) in enumerate(axes)]
    for grid in (*grids, map_grid(unmerged, 2)):
        assert grid.groups * grid.segments >= FULL_GRID // 2
        slots, thread = THREADS // grid.lanes, np.arange(WARP)
        lane, slot = divmod(thread, slots) if grid.across else divmod(thread, grid.lanes)[::-1]
        live = (lane < grid.row.extent) & (slot < grid.rows)
        offsets = lane * grid.row.strides[0]
        for extent, strides in grid.others:
            slot, index = divmod(slot, extent)
            offsets += index * strides[0]
        assert sorted(offsets[live]) == list(range(0, 4 * live.sum(), 4))


def test_casts_to_halves_round_once(s):
    # Each lies just past a tie, which a first rounding to float32 would land on.
    for values, dtype, expected in [
        (np.array([1 + 2.0**-11 + 2.0**-40]), tn.float16, 1 + 2.0**-10),
        (np.array([-(1 + 3 * 2.0**-8 - 2.0**-40)]), tn.bfloat16, -(1 + 2.0**-7)),
        (np.array([2**62 + 2**54 + 1]), tn.bfloat16, 2.0**62 + 2.0**55),
        (np.array([2**30 + 2**22 + 1], np.int32), tn.bfloat16, 2.0**30 + 2.0**23),
        (np.array([1e300]), tn.bfloat16, np.inf),
    ]:
        assert s.item(put(values, s).cast(dtype, s)) == expected
    x, y, tiny = (put(np.array(v, ml_dtypes.bfloat16), s) for v in (1.0625, 1.0625, 2.0**-100))
    assert s.item(x.fma(y, tiny, s)) == 1.125 + 2.0**-7


FUNCTIONS = "exp log sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh abs sign"


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("name", FUNCTIONS.split())
def test_complex_functions_over_the_whole_plane(s, rng, name, dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, 1e-30, info.eps, 0.5, 1 - info.eps, 1, 1 + info.eps, 2]
    sizes += [25, np.log(info.max) + 0.1, 1e10, 1e19, info.max / 2]
    sizes += list(np.exp2(rng.uniform(-8, 5, 30)))
    parts = np.array([sign * size for size in sizes for sign in (1.0, -1.0)], info.dtype)
    z = np.array(list(itertools.product(parts, parts))).view(dtype)[:, 0]
    actual = get(getattr(put(z, s), name)(s), s)
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(z.astype(np.clongdouble))
        rounded = expected.astype(actual.dtype)
        allowed = 8 * np.maximum(info.eps * abs(expected), info.smallest_subnormal)
        right = np.where(np.isfinite(rounded), abs(actual - expected) <= allowed, np.isinf(actual))
    assert right.all(), list(zip(z[~right], actual[~right], rounded[~right], strict=True))[:5]
