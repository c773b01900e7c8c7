"""The kernels of the ops on blocks, against loops of NumPy calls."""

import numpy as np
import pytest

import tenferro as tn
from cpu import random_tables
from cpu.guarded import guarded_empty, random_view
from cpu.random_tables import small_integers
from tenferro_cpu.jit.builder import Machine
from tenferro_cpu.jit.linking import linked_kernel
from tenferro_cpu.jit.table import plan_of
from tenferro_cpu.native.compiler import kernel_address, target
from tenferro_typed.dtypes import dtype_from_numpy
from tenferro_typed.primitive import call_of
from tenferro_typed.primitives.blocks import block_copy, grouped_matmul
from tenferro_typed.spec import TensorSpec

pytestmark = pytest.mark.skipif(target() is None, reason="no generated kernels on this CPU")
DTYPES = (np.float32, np.float64, np.complex64, np.complex128)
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


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("check", [check_copies, check_products])
def test_random_tables(check, dtype):
    check(dtype)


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


def test_a_new_table_needs_no_new_code():
    rng, s = np.random.default_rng(4), tn.CpuBackend().session()

    def run():
        for limits in PRODUCT_LIMITS * 2:
            copy = random_tables.copy_table(rng, 5, max(limits))
            s.apply(block_copy, tn.TypedTensor.from_numpy(np.ones(copy.source.size)), table=copy)
            table = random_tables.product_table(rng, 3, limits)
            a, b = (tn.TypedTensor.from_numpy(np.ones(x.size)) for x in (table.left, table.right))
            s.apply(grouped_matmul, a, b, table=table, conj=(False, False))
        return kernel_address.cache_info().misses

    assert run() == run()
