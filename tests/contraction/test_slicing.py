"""Slices give the same result, within the memory that was allowed."""

import re
import tracemalloc

import numpy as np
import pytest

import tenferro as tn

from .networks import assert_close, draw, random_equation, tensors


def test_random_equations_in_slices(s):
    rng = np.random.default_rng(4)
    for _ in range(80):
        equation, shapes = random_equation(rng, rng.integers(1, 8), rng.integers(1, 7), [2, 3, 7])
        arrays = [draw(rng, shape) for shape in shapes]
        plan = tn.einsum_plan(equation, shapes, min_slices=int(rng.integers(2, 20)))
        assert_close(plan(tensors(arrays), s), np.einsum(equation, *arrays))


def test_more_slices_than_runs(s):
    x = np.arange(601)
    plan = tn.einsum_plan("i,i", [x.shape] * 2, min_slices=600)
    assert (plan.slices, plan(tensors([x, x]), s).item()) == (601, x @ x)


def measured(function):
    """The result, and the most bytes that NumPy held, cached buffers included."""
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("dtype", [np.float64, np.complex128, np.int32])
@pytest.mark.parametrize(
    ("equation", "extent"),
    [("ab,ac,ad,bc,bd,cd->", 90), ("abx,cdx,acy,bdy->xy", 20), ("abc,cd,db->adb", 42)],
)
def test_measured_memory_is_within_the_limit(equation, extent, dtype, backend):
    shapes = [(extent,) * len(term) for term in equation.partition("->")[0].split(",")]
    arrays = [draw(np.random.default_rng(5), shape, dtype) for shape in shapes]
    operands, limit = tensors(arrays), 3 << 20
    plan = tn.einsum_plan(equation, shapes, memory_limit=limit, dtype=operands[0].dtype)
    with backend.session() as s:
        # The first call compiles kernels, whose memory is not that of tensors.
        tn.einsum(equation, operands, s, memory_limit=limit)
        backend.release_memory()
        found, peak = measured(lambda: tn.einsum(equation, operands, s, memory_limit=limit))
    assert peak <= plan.peak_memory <= limit
    assert_close(found, np.einsum(equation, *arrays, optimize=("greedy", 10**8)))


def test_a_wider_dtype_is_sliced_to_the_same_limit(backend):
    plan = tn.einsum_plan(
        "ab,ac,ad,bc,bd,cd", [(64, 64)] * 6, memory_limit=1 << 21, dtype=tn.float32
    )
    with backend.session() as s:
        operands = [tn.ones((64, 64), tn.complex128, s)] * 6
        plan(operands, s)
        found, peak = measured(lambda: plan(operands, s))
    assert found.item() == 64**4
    assert peak <= 1 << 21


def test_a_refusal_names_the_size_that_would_do():
    problem = "ab,bc,cd->ad", [(100, 100)] * 3
    with pytest.raises(
        tn.OutOfMemoryError, match=r"^einsum_plan: .*memory_limit is 1,000"
    ) as caught:
        tn.einsum_plan(*problem, memory_limit=1000)
    needed = int(re.search(r"needs ([\d,]+) bytes", str(caught.value))[1].replace(",", ""))
    assert tn.einsum_plan(*problem, memory_limit=needed).peak_memory == needed
    with pytest.raises(tn.OutOfMemoryError):
        tn.einsum_plan(*problem, memory_limit=needed - 1)
