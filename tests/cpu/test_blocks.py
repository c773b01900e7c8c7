"""The kernels of the ops on blocks, against loops of NumPy calls."""

import weakref

import numpy as np
import pytest

import tenferro as tn
from cpu import random_tables
from cpu.guarded import guarded_empty, random_view
from cpu.random_tables import small_integers
from tenferro_cpu.jit.builder import Machine
from tenferro_cpu.jit.linking import linked_kernel
from tenferro_cpu.jit.table import plan_of
from tenferro_cpu.native import addresses
from tenferro_cpu.native.compiler import target
from tenferro_typed.dtypes import dtype_from_numpy
from tenferro_typed.primitive import call_of
from tenferro_typed.primitives.blocks import (
    CopyTable,
    MatrixBlocks,
    ProductTable,
    StridedBlocks,
    block_copy,
    block_eigh,
    block_qr,
    block_svd,
    grouped_matmul,
)
from tenferro_typed.spec import TensorSpec

pytestmark = pytest.mark.skipif(target() is None, reason="no generated kernels on this CPU")
DTYPES = (np.float32, np.float64, np.complex64, np.complex128)
FACTORIZATIONS = (block_svd, block_qr, block_eigh)
PRODUCT_LIMITS = [(9, 9, 9), (60, 60, 60), (3000, 9, 9), (9, 3000, 9), (9, 9, 3000), (40, 500, 600)]


def generated(primitive, operands, rng, threads, **params):
    """The kernel's result, with each operand and result against a guard page."""

    def allocator(spec):
        def allocate():
            x = guarded_empty(spec.shape, spec.dtype.numpy, rng.random() < 0.7)
            x.view(np.uint8)[...] = 0x7F
            return x

        return allocate

    specs = (TensorSpec(x.shape, dtype_from_numpy("test", x.dtype)) for x in operands)
    call, machine = call_of(primitive, *specs, **params), Machine(target(), threads)
    kernel = linked_kernel(call, plan_of(call, machine), machine, allocator)
    return kernel(*(random_view(x, rng) for x in operands))


def check_copies(dtype, rounds=12):
    rng = np.random.default_rng(0)
    for entries, elements in [(1, 4), (40, 30), (20, 3000), (2, 200_000)] * rounds:
        table = random_tables.copy_table(rng, entries, elements)
        x = small_integers(rng, table.source.size, dtype)
        found = generated(block_copy, [x], rng, rng.choice([1, 2, 7]), table=table)
        np.testing.assert_array_equal(found, random_tables.copied(table, x))


def check_products(dtype, rounds=12):
    rng = np.random.default_rng(1)
    for limits in PRODUCT_LIMITS * rounds:
        table = random_tables.product_table(rng, rng.integers(1, 9), limits)
        a, b = (small_integers(rng, side.size, dtype) for side in (table.left, table.right))
        conj = tuple(map(bool, rng.integers(2, size=2)))
        found = generated(
            grouped_matmul, [a, b], rng, rng.choice([1, 2, 7]), table=table, conj=conj
        )
        np.testing.assert_array_equal(found, random_tables.multiplied(table, a, b, conj))


def flat(matrices):
    return np.concatenate([a.ravel("F") for a in matrices])


def assert_factors(primitive, matrices, factors):
    def taken(number, m, n):
        part, factors[number] = np.split(factors[number], [m * n])
        return part.reshape((m, n), order="F")

    def assert_close(found, expected):
        assert abs(found - expected).max() <= 30 * np.finfo(a.dtype).eps * max(1, np.linalg.norm(a))

    factors = list(factors)
    for a in matrices:
        (m, n), k = a.shape, min(a.shape)
        if primitive is block_svd:
            u, values, vh = taken(0, m, k), taken(1, 1, k), taken(2, k, n)
            assert_close(values, np.linalg.svd(a, compute_uv=False))
            assert_close(u * values @ vh, a)
            assert_close(vh @ vh.conj().T, np.eye(k))
        elif primitive is block_qr:
            u, r = taken(0, m, k), taken(1, k, n)
            assert_close(u @ r, a)
            assert not np.tril(r, -1).any()
        else:
            values, u, hermitian = taken(0, 1, k), taken(1, k, k), (a + a.conj().T) / 2
            assert_close(values, np.linalg.eigvalsh(hermitian))
            assert_close(u * values @ u.conj().T, hermitian)
        assert_close(u.conj().T @ u, np.eye(k))
    assert not any(map(len, factors))


def random_matrices(rng, primitive, count, dtype):
    extents = np.maximum(80 * rng.random((count, 2)) ** 3, 1).astype(int).tolist()
    shapes = tuple((m, m if primitive is block_eigh else n) for m, n in extents)
    return shapes, [small_integers(rng, m * n, dtype).reshape(m, n) for m, n in shapes]


def check_factors(dtype):
    rng = np.random.default_rng(5)
    for primitive in FACTORIZATIONS:
        for count, threads in (1, 1), (9, 1), (20, 2):
            shapes, matrices = random_matrices(rng, primitive, count, dtype)
            factors = generated(primitive, [flat(matrices)], rng, threads, shapes=shapes)
            assert_factors(primitive, matrices, factors)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("check", [check_copies, check_products, check_factors])
def test_random_tables(check, dtype):
    check(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_large_products_of_transposes(dtype):
    rng, (m, n, k) = np.random.default_rng(7), np.array([[401], [767], [256]])
    sides = (m * k, True), (k * n, True), (m * n, False)
    table = ProductTable(m, n, k, *(MatrixBlocks(x.item(), x * 0, flag) for x, flag in sides))
    a, b = (small_integers(rng, side.size, dtype) for side in (table.left, table.right))
    found = generated(grouped_matmul, [a, b], rng, 1, table=table, conj=(False, True))
    np.testing.assert_array_equal(found, random_tables.multiplied(table, a, b, (False, True)))


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_products_have_the_same_bits_on_any_number_of_threads(dtype):
    rng = np.random.default_rng(2)
    for limits in PRODUCT_LIMITS[2:] * 4:
        table = random_tables.product_table(rng, 3, limits)
        operands = [small_integers(rng, side.size, dtype) / 7 for side in (table.left, table.right)]
        alone, *shared = (
            generated(grouped_matmul, operands, rng, threads, table=table, conj=(True, False))
            for threads in (1, 2, 7)
        )
        assert all(x.tobytes() == alone.tobytes() for x in shared)


@pytest.mark.parametrize("kernels", ["auto", "numpy"])
@pytest.mark.parametrize("threads", [1, 2])
def test_eager_and_compiled(kernels, threads):
    rng, s = np.random.default_rng(3), tn.CpuBackend(threads=threads, kernels=kernels).session()
    for limits in PRODUCT_LIMITS:
        copy = random_tables.copy_table(rng, 9, max(limits) * 9)
        product = random_tables.product_table(rng, 4, limits)
        sizes = copy.source.size, product.left.size, product.right.size
        x, a, b = arrays = [small_integers(rng, size, np.complex128) for size in sizes]

        def both(x, a, b, s, copy=copy, product=product):
            y = s.apply(block_copy, x.neg(s), table=copy)
            c = s.apply(grouped_matmul, a, b.neg(s), table=product, conj=(False, True))
            return y.neg(s), c.neg(s)

        for function in both, tn.compile(both):
            y, c = function(*map(tn.TypedTensor.from_numpy, arrays), s)
            assert np.array_equal(y.to_numpy(), random_tables.copied(copy, x))
            assert np.array_equal(
                c.to_numpy(), random_tables.multiplied(product, a, b, (False, True))
            )


@pytest.mark.parametrize("kernels", ["auto", "numpy"])
@pytest.mark.parametrize("primitive", FACTORIZATIONS, ids=str)
def test_factors_and_their_faults_eager_and_compiled(primitive, kernels):
    rng, s = np.random.default_rng(6), tn.CpuBackend(threads=2, kernels=kernels).session()
    shapes, matrices = random_matrices(rng, primitive, 12, np.float64)
    negated, spoilt = -flat(matrices), flat(matrices)
    spoilt[-1] = np.inf

    def factor(x, s):
        return s.apply_many(primitive, x.neg(s), shapes=shapes)

    for function in factor, tn.compile(factor):
        with pytest.raises(tn.NumericalError, match="holds inf or NaN"):
            function(tn.TypedTensor.from_numpy(spoilt), s)
        factors = function(tn.TypedTensor.from_numpy(negated), s)
        assert_factors(primitive, matrices, [x.to_numpy() for x in factors])


@pytest.mark.parametrize(
    ("primitive", "shapes"), [(block_svd, ((4, 3), (-2, 3))), (block_eigh, ((3, 2),))]
)
def test_shapes_that_would_leave_the_vector_are_refused(primitive, shapes):
    x = tn.TypedTensor.from_numpy(np.ones(6))
    with pytest.raises(tn.ShapeMismatchError, match=f"{primitive}: a matrix of shape"):
        tn.CpuBackend().session().apply_many(primitive, x, shapes=shapes)


def test_one_large_matrix_has_all_the_threads():
    rng, s = np.random.default_rng(8), tn.CpuBackend(threads=2).session()
    shapes = (3, 2), (410, 400)
    matrices = [rng.standard_normal(shape) for shape in shapes]
    x = tn.TypedTensor.from_numpy(-flat(matrices))
    header = plan_of(call_of(block_qr, x.spec, shapes=shapes), Machine(target(), 2)).launch.header
    assert (header.grain, header.helpers) == (2, 1)
    factors = tn.compile(lambda x, s: s.apply_many(block_qr, x.neg(s), shapes=shapes))(x, s)
    assert_factors(block_qr, matrices, [y.to_numpy() for y in factors])


def test_a_matrix_too_large_for_the_cache_has_no_plan():
    for n, fits in (2000, True), (30_000, False):
        call = call_of(block_svd, TensorSpec((n * n + 1,), tn.float64), shapes=((1, 1), (n, n)))
        assert (plan_of(call, Machine(target(), 1)) is not None) == fits


def test_cached_plans_keep_few_large_tables_alive():
    s, count = tn.CpuBackend().session(), 50_000
    x, ones = tn.TypedTensor.from_numpy(np.ones(count)), np.ones((1, count), np.int64)
    side, alive = StridedBlocks(count, np.arange(count), ones, True), weakref.WeakSet()
    for _ in range(100):
        alive.add(table := CopyTable(ones, None, side, side))
        s.apply(block_copy, x, table=table)
    assert 0 < len(alive) * table.nbytes <= 1 << 26


def test_a_new_table_needs_no_new_code():
    rng, s = np.random.default_rng(4), tn.CpuBackend().session()

    def run():
        for limits in PRODUCT_LIMITS * 2:
            copy = random_tables.copy_table(rng, 5, max(limits))
            s.apply(block_copy, tn.TypedTensor.from_numpy(np.ones(copy.source.size)), table=copy)
            table = random_tables.product_table(rng, 3, limits)
            a, b = (tn.TypedTensor.from_numpy(np.ones(x.size)) for x in (table.left, table.right))
            s.apply(grouped_matmul, a, b, table=table, conj=(False, False))
        return {*addresses._addresses}

    assert run() == run()


@pytest.mark.parametrize(
    ("offset", "stride", "extent"), [(3, 1, 2), (0, -1, 2), (0, 2**62, 5), (0, 1, 0)]
)
def test_a_table_that_leaves_its_vectors_is_refused(offset, stride, extent):
    extents, offsets = np.array([[extent]]), np.array([offset])
    side = tn.StridedBlocks(4, offsets, np.array([[stride]]), False)
    with pytest.raises(tn.InvalidArgumentError, match=r"^CopyTable: "):
        CopyTable(extents, None, side, side)
    with pytest.raises(tn.InvalidArgumentError, match=r"^ProductTable: "):
        ProductTable(*[extents[0]] * 3, *[MatrixBlocks(3, offsets)] * 3)
