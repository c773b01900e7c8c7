"""The buffer pool, and tensors past 2^31 elements."""

import numpy as np
import pytest

import tenferro as tn
from tenferro import CpuBackend, TypedTensor

SHAPE = (500, 400)
BYTES = 500 * 400 * 8


@pytest.fixture
def pooled():
    backend = CpuBackend()
    return backend, backend.session()


@pytest.mark.parametrize(
    "holder",
    [
        lambda x, s: x.transpose((1, 0), s).slice((1, 1), (3, 3), s),
        lambda x, s: x.reshape((-1,), s).reverse(0, s),
        lambda x, s: x.host_data()[5:9],
        lambda x, s: np.asarray(x, copy=False).T[:2],
        lambda x, s: np.from_dlpack(x, copy=False),
    ],
)
def test_a_buffer_returns_only_when_nothing_refers_to_it(pooled, holder):
    backend, s = pooled
    held = holder(tn.full(SHAPE, 7, tn.float64, s), s)
    assert backend.memory_stats().in_use >= BYTES
    tn.zeros(SHAPE, tn.float64, s)
    assert (np.asarray(held) == 7).all()
    del held
    assert backend.memory_stats().in_use == 0


def test_buffers_are_reused_and_released(pooled):
    backend, s = pooled
    x = tn.zeros(SHAPE, tn.float64, s)
    for _ in range(50):
        x = x.add(1, s)
    stats = backend.memory_stats()
    assert 2 * BYTES <= stats.in_use + stats.cached == stats.peak < 2.3 * BYTES
    backend.release_memory()
    assert backend.memory_stats() == (stats.in_use, 0, stats.in_use)
    assert (x.to_numpy() == 50).all()


def test_ever_changing_sizes_do_not_pile_up(pooled):
    backend, s = pooled
    for length in range(40_000, 2_000_000, 19_000):
        tn.zeros((length,), tn.float64, s)
    stats = backend.memory_stats()
    assert stats.cached <= 1.5 * stats.peak


def test_an_impossible_allocation_leaves_the_session_usable(pooled):
    _, s = pooled
    with pytest.raises(tn.BackendError, match="memory"):
        tn.zeros((2**28, 2**28), tn.float64, s)
    assert tn.ones(SHAPE, tn.float64, s).reduce_sum(None, s).item() == 200_000


def test_more_than_2_to_the_31_elements(pooled):
    _, s = pooled
    rows, columns = 2**16, 2**15 + 3
    # Untouched zeros take no memory, so only the results are resident.
    values = np.zeros((rows, columns), np.uint8, "F")
    values[-2, -1] = 5
    x = TypedTensor.from_numpy(values, copy=False)
    flat = x.reshape((-1,), s)
    assert flat.reduce_sum(0, s).item() == 5
    assert flat.argmax(0, s).item() == values.size - 2
    assert x.reduce_max(1, s).get((rows - 2,)) == 5
    last = TypedTensor.from_numpy(np.full(5000, values.size - 2))
    assert flat.take(last, 0, s).to_list() == [5] * 5000
    assert flat.add(1, s).host_data()[-3:].tolist() == [1, 6, 1]
    assert x.transpose((1, 0), s).contiguous(s).get((columns - 1, rows - 2)) == 5
