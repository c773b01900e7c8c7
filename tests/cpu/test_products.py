"""The generated kernels of `dot_general`, against `np.einsum`."""

import math
import mmap
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenferro as tn
from cpu.guarded import guarded_empty
from platforms import on_posix, on_x86
from tenferro_cpu.jit.builder import Machine
from tenferro_cpu.jit.linking import linked_kernel
from tenferro_cpu.jit.products import dot_general_plan
from tenferro_cpu.native.compiler import target
from tenferro_cpu.pool import BufferPool
from tenferro_typed.dtypes import DTYPES, Complex, dtype_from_numpy
from tenferro_typed.primitive import call_of
from tenferro_typed.primitives.products import dot_general
from tenferro_typed.spec import TensorSpec

pytestmark = pytest.mark.skipif(target() is None, reason="no generated kernels on this CPU")


def generated(equation, x, y, conj=(False, False), threads=2):
    """The generated kernel's result at any size. The output lists free labels, then batch ones."""
    left, right, output = equation.replace("->", ",").split(",")
    summed = [label for label in left if label not in output]
    batch = [label for label in output if label in left and label in right]
    config = tn.DotGeneralConfig(
        *(tuple(map(term.index, labels)) for labels in (summed, batch) for term in (left, right))
    )
    specs = (TensorSpec(v.shape, dtype_from_numpy("test", v.dtype)) for v in (x, y))
    call = call_of(dot_general, *specs, config=config, conj=conj)
    # A Mac would leave the larger ones to BLAS.
    system = target().system._replace(blas_volume=math.inf)
    machine = Machine(target()._replace(system=system), threads)
    return linked_kernel(call, dot_general_plan(call, machine), machine, BufferPool().allocator)(
        x, y
    )


def small_integers(rng, shape, dtype):
    """Values whose products add up exactly in every dtype's sums, so that equality is the test."""
    values = rng.integers(-3, 4, shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.integers(-3, 4, shape)
    return np.asarray(values).astype(dtype, order="F")


def any_layout(rng, shape, dtype):
    """An array that may be permuted, stepped, reversed, broadcast or misaligned."""
    style = rng.integers(5)
    order = rng.permutation(len(shape)) if style > 2 else np.arange(len(shape))
    order = order[::-1] if style == 2 else order
    odd = rng.random(len(shape)) < (0.3 if style == 4 else 0)
    steps = np.where(odd, rng.choice([-1, 0, 2], len(shape)), 1)
    stored = small_integers(rng, [shape[i] * abs(steps[i]) or 1 for i in order], dtype)
    shift = rng.integers(3)
    memory = np.empty(stored.nbytes + shift, np.uint8)
    moved = np.ndarray(stored.shape, dtype, memory, shift, order="F")
    moved[...] = stored
    picks = (slice(None, None, step or 1) for step in steps)
    return np.broadcast_to(moved.transpose(np.argsort(order))[(*picks, ...)], shape)


def random_product(rng):
    """An equation, and its labels' extents."""
    while True:
        labels = iter("abcdefghijklmnopqrstuvwxyz")
        most = rng.choice([2, 2, 3, 6])
        groups = [[next(labels) for _ in range(rng.integers(most))] for _ in range(4)]
        top = {2: 9, 3: 6, 6: 2.2}[most]
        extents = {label: int(2 ** rng.uniform(0.5, top)) for group in groups for label in group}
        if extents and rng.random() < 0.2:
            extents[rng.choice(list(extents))] = int(rng.integers(500, 40_000))
        rows, columns, terms, batch = groups
        left, right = rows + terms + batch, terms + columns + batch
        for term in (left, right):
            if rng.random() < 0.6:
                rng.shuffle(term)
        output = [x for x in left if x in rows] + [x for x in right if x in columns] + batch
        sizes = [math.prod(extents[x] for x in term) for term in (left, right, output)]
        if math.prod(extents.values()) < 3e6 and max(sizes) < 2e5:
            return f"{''.join(left)},{''.join(right)}->{''.join(output)}", extents


def check(equation, x, y, conj=(False, False), threads=2):
    wide = np.complex128 if x.dtype.kind == "c" else np.int64 if x.dtype.kind in "iu" else float
    operands = [
        v.astype(wide).conj() if c else v.astype(wide) for v, c in zip((x, y), conj, strict=True)
    ]
    expected = np.asarray(np.einsum(equation, *operands, optimize=True)).astype(x.dtype)
    found = generated(equation, x, y, conj, threads)
    context = equation, x.shape, x.strides, y.shape, y.strides, conj
    assert found.dtype == x.dtype and found.flags.f_contiguous, context
    assert np.array_equal(found, expected), context


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_random_products(dtype):
    rng = np.random.default_rng(DTYPES.index(dtype))
    for _ in range(80):
        equation, extents = random_product(rng)
        terms = equation.split("->")[0].split(",")
        x, y = (any_layout(rng, [extents[x] for x in term], dtype.numpy) for term in terms)
        conj = tuple(bool(rng.integers(2)) and issubclass(dtype, Complex) for _ in terms)
        check(equation, x, y, conj, int(rng.integers(1, 4)))


# One for each method, and for each way in which it reads, divides and writes.
LARGE = [
    ("ik,kj->ij", (301, 530), (530, 77)),
    ("ki,jk->ij", (530, 301), (277, 530)),
    ("ik,k->i", (5003, 37), (37,)),
    ("ki,kj->ij", (5003, 37), (5003, 3)),
    ("k,kj->j", (301,), (301, 1001)),
    ("k,k->", (300_001,), (300_001,)),
    ("ik,jk->ij", (9, 40_001), (7, 40_001)),
    ("kil,kjl->ij", (301, 5, 70), (301, 2, 70)),
    ("kl,lk->", (611, 603), (603, 611)),
    ("ikb,kjb->ijb", (3, 2, 9001), (2, 3, 9001)),
    ("bik,bkj->ijb", (2003, 9, 10), (2003, 10, 7)),
    ("bk,bk->b", (2003, 21), (2003, 21)),
    ("ab,ba->ab", (611, 603), (603, 611)),
    ("ibkl,kjb->iljb", (27, 3, 9, 729), (9, 5, 3)),
    ("ikl,kj->ilj", (67, 70, 61), (70, 3)),
    ("ilk,kjl->ij", (19, 61, 17), (17, 13, 61)),
]


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_a_column_that_a_tile_repeats_is_added_once(dtype):
    rng = np.random.default_rng(4)
    for columns in range(1, 21):
        check("ik,kj->ij", *draw(rng, ((13, 600), (600, columns)), dtype))


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_blocks_that_fill_the_scratch_memory(dtype):
    check("ki,jk->ij", *draw(np.random.default_rng(5), ((512, 512), (260, 512)), dtype), threads=1)


def draw(rng, shapes, dtype):
    return [small_integers(rng, shape, dtype) for shape in shapes]


def fenced(values, at_end):
    """A copy that touches a page that cannot be read, so that a stray load ends the process."""
    copy = guarded_empty(values.shape, values.dtype, at_end)
    copy[...] = values
    return copy


@pytest.fixture
def fenced_results(monkeypatch):
    def allocator(pool, spec):
        return lambda: fenced(np.full(spec.shape, 99, spec.dtype.numpy), True)

    monkeypatch.setattr(BufferPool, "allocator", allocator)


@pytest.mark.usefixtures("fenced_results")
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.complex128])
def test_no_memory_is_touched_outside_the_arrays(dtype):
    rng = np.random.default_rng(1)
    cases = list(LARGE)
    for _ in range(40):
        equation, extents = random_product(rng)
        terms = equation.split("->")[0].split(",")
        cases.append((equation, *([extents[x] for x in term] for term in terms)))
    for number, (equation, *shapes) in enumerate(cases):
        at_end = number < len(LARGE) or number % 2
        check(equation, *(fenced(x, at_end) for x in draw(rng, shapes, dtype)))


@pytest.mark.parametrize(("equation", "left", "right"), LARGE)
def test_same_bits_on_any_number_of_threads(equation, left, right):
    rng = np.random.default_rng(2)
    x, y = (rng.standard_normal(shape[::-1]).T for shape in (left, right))
    alone = generated(equation, x, y, threads=1)
    np.testing.assert_allclose(alone, np.einsum(equation, x, y, optimize=True), 1e-11, 1e-11)
    for threads in (2, 3, 7):
        np.testing.assert_array_equal(generated(equation, x, y, threads=threads), alone)


@pytest.mark.parametrize(("equation", "left", "right"), LARGE)
def test_zeros_do_not_absorb_nan_or_inf(equation, left, right):
    x, y = np.zeros(left, order="F"), np.zeros(right, order="F")
    x.flat[-1], y.flat[0] = np.inf, np.nan
    marks = [(v != 0) * 1.0 for v in (x, y)]
    touched = np.einsum(equation, marks[0], np.ones(right), optimize=True)
    touched = touched + np.einsum(equation, np.ones(left), marks[1], optimize=True)
    np.testing.assert_array_equal(generated(equation, x, y), np.where(touched, np.nan, 0))


@pytest.mark.parametrize(
    ("equation", "left", "right"),
    [
        ("ik,kj->ij", (1304, 2), (2, 1301)),
        ("ik,kj->ij", (1301, 2), (2, 1301)),
        ("ikl,kj->ilj", (64, 8, 8201), (8, 3)),
        ("b,b->b", (1_700_001,), (1_700_001,)),
        ("ib,b->ib", (3, 570_001), (570_001,)),
    ],
)
def test_results_too_large_for_the_cache(equation, left, right):
    check(equation, *draw(np.random.default_rng(3), (left, right), np.float64))


@pytest.mark.parametrize("equation", ["ik,kj->ij", "ki,kj->ij", "ik,jk->ij", "ki,jk->ij"])
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_transposes_and_conjugates_copy_no_operand(equation, dtype):
    x, y = draw(np.random.default_rng(4), [(600, 600)] * 2, dtype)
    for operands in ((x, y), (x.T, y.T)):
        generated(equation, *operands, (True, True))
        tracemalloc.start()
        try:
            result = generated(equation, *operands, (True, True))
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert result.nbytes <= peak < result.nbytes + x.nbytes / 4


def test_rank_64():
    rng = np.random.default_rng(5)
    x, y = draw(rng, [(2,) * 16, (2,) * 8], np.float64)
    order = rng.permutation(16)
    view = x.transpose(order)
    config = tn.DotGeneralConfig((1, 5, 6, 11), (7, 0, 2, 3))
    with tn.CpuBackend().session() as s:
        padded = tn.TypedTensor.from_numpy(x.reshape(x.shape + (1,) * 48))
        lhs = padded.transpose((*order.tolist(), *range(16, 64)), s)
        found = lhs.dot_general(tn.TypedTensor.from_numpy(y), config, s).to_numpy()
    assert found.ndim == 64
    np.testing.assert_array_equal(found.squeeze(), np.tensordot(view, y, config[:2]))


def test_offsets_beyond_32_bits():
    # Only the pages that are written take memory.
    memory = np.frombuffer(mmap.mmap(-1, 5 << 30), np.uint8)
    x = np.ndarray((40, 20), np.float64, memory, 0, (8, 1 << 28))
    x[...], y = draw(np.random.default_rng(6), [(40, 20), (20, 30)], np.float64)
    check("ik,kj->ij", x, y)
    check("ki,kj->ij", x[:, ::-1], x)


def test_integers_wrap_exactly():
    rng = np.random.default_rng(7)
    x, y = (rng.integers(-(2**63), 2**63, shape) for shape in ((70, 90), (90, 20)))
    for dtype in (np.int64, np.uint64, np.int32, np.uint16, np.int8):
        a, b = x.astype(dtype), y.astype(dtype)
        np.testing.assert_array_equal(generated("ik,kj->ij", a, b), a @ b)


def test_long_float32_sums_stay_exact():
    ones = np.broadcast_to(np.float32(1), (17_825_792,))
    assert generated("k,k->", ones, ones) == ones.size


def test_several_threads_at_once():
    def work(seed):
        for equation, *shapes in LARGE[:3]:
            check(equation, *draw(np.random.default_rng(seed), shapes, np.float32))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))


FORKING = """
import os, numpy as np, tenferro as tn
s = tn.CpuBackend(threads=2).session()
x = tn.TypedTensor.from_numpy(np.ones((300, 300)))
right = lambda: (x.matmul(x, s).to_numpy() == 300).all()
assert right()
if (child := os.fork()) == 0:
    os._exit(0 if right() else 1)
assert os.waitpid(child, 0)[1] == 0 and right()
"""


@on_posix
def test_after_a_fork():
    subprocess.run([sys.executable, "-c", FORKING], check=True, timeout=120)


@on_x86
def test_on_avx2():
    chosen = "no_memory or too_large"
    command = [sys.executable, "-m", "pytest", "-q", "-x", __file__, "-k", chosen]
    environment = {**os.environ, "TENFERRO_CPU_TARGET": "haswell"}
    subprocess.run(command, check=True, env=environment, timeout=600)
