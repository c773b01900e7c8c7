"""The generated kernels of `dot_general`, against `np.einsum`."""

import math

import numpy as np
import pytest

import tenferro as tn
from tenferro_cpu.generated.machine import Machine
from tenferro_cpu.generated.products import dot_general_kernel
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
    machine = Machine(threads, target().vector_bytes, BufferPool())
    return dot_general_kernel(machine, call)(x, y)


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
    operands = [v.astype(wide).conj() if c else v.astype(wide) for v, c in zip((x, y), conj)]
    expected = np.asarray(np.einsum(equation, *operands, optimize=True)).astype(x.dtype)
    found = generated(equation, x, y, conj, threads)
    context = equation, x.shape, x.strides, y.shape, y.strides, conj
    assert found.dtype == x.dtype and found.flags.f_contiguous, context
    assert np.array_equal(found, expected), context


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_random_products(dtype):
    rng = np.random.default_rng(DTYPES.index(dtype))
    for _ in range(120):
        equation, extents = random_product(rng)
        terms = equation.split("->")[0].split(",")
        x, y = (any_layout(rng, [extents[x] for x in term], dtype.numpy) for term in terms)
        conj = tuple(bool(rng.integers(2)) and issubclass(dtype, Complex) for _ in terms)
        check(equation, x, y, conj, int(rng.integers(1, 4)))
