"""The ops on blocks at sizes that the kit does not reach, and what their calls cost."""

import numpy as np
import pytest

import tenferro as tn
from tenferro import primitives
from tests.cuda.emulation import collecting
from tests.cuda.stand_in import State


def put(array, s):
    return s.upload(tn.TypedTensor.from_numpy(array))


def get(x, s):
    return s.download(x).to_numpy()


def starts(sizes):
    return np.cumsum(sizes) - sizes


def matrices(x, rows, columns, order="F"):
    pieces = zip(np.split(x, np.cumsum(rows * columns)[:-1]), rows, columns, strict=True)
    return [piece.reshape((m, n), order=order) for piece, m, n in pieces]


def transposing(m, n):
    ones, offsets, size = np.ones_like(m), starts(m * n), int(m @ n)
    sides = (tn.StridedBlocks(size, offsets, np.stack(x), True) for x in ((ones, m), (n, ones)))
    return tn.CopyTable(np.stack([m, n]), None, *sides)


def tracing(orders):
    """The sum over square blocks of their traces, with the blocks' numbers as weights."""
    source = tn.StridedBlocks(int(orders @ orders), starts(orders**2), orders[None] + 1, False)
    target = tn.StridedBlocks(2, np.ones_like(orders), 0 * orders[None], False)
    return tn.CopyTable(orders[None], np.arange(len(orders), dtype=float), source, target)


def multiplying(m, n, k, flags=(False, False, False)):
    pairs = zip((m * k, k * n, m * n), flags, strict=True)
    return tn.ProductTable(
        m, n, k, *(tn.MatrixBlocks(int(x.sum()), starts(x), f) for x, f in pairs)
    )


def test_blocks_of_every_size_share_a_grid(s):
    rng = np.random.default_rng(0)
    m, n = np.insert(rng.integers(1, 3, (2, 700)), [0, 300, 700], [[200, 1, 16], [199, 300, 16]], 1)
    x = rng.normal(size=m @ n)
    y = s.apply(primitives.block_copy, put(x, s), table=transposing(m, n))
    assert np.array_equal(get(y, s), np.concatenate([a.ravel("C") for a in matrices(x, m, n)]))


@pytest.mark.parametrize("flags", [(False, False, False), (True, True, False), (True, False, True)])
def test_tiles_thin_products_and_long_sums_share_a_grid(s, flags):
    rng = np.random.default_rng(0)
    m, n, k = np.array([(65, 130, 33), (1001, 3, 5), (2, 300, 8), (2, 3, 9001), (5, 9, 130)]).T
    a, b = (rng.normal(size=2 * size).view(complex) for size in (m @ k, k @ n))
    orders = ["C" if flag else "F" for flag in flags]
    pairs = zip(matrices(a.conj(), m, k, orders[0]), matrices(b, k, n, orders[1]), strict=True)
    expected = np.concatenate([(x @ y).ravel(orders[2]) for x, y in pairs])
    table = multiplying(m, n, k, flags)
    c = s.apply(primitives.grouped_matmul, put(a, s), put(b, s), table=table, conj=(True, False))
    np.testing.assert_allclose(get(c, s), expected, rtol=1e-13, atol=1e-12)


def test_entries_with_one_target_accumulate(s):
    orders = np.array([3, 1, 40, 7])
    x = np.arange(orders @ orders, dtype=float)
    expected = sum(weight * np.trace(a) for weight, a in enumerate(matrices(x, orders, orders)))
    y = s.apply(primitives.block_copy, put(x, s), table=tracing(orders))
    assert get(y, s).tolist() == [0, expected]


def calls_on(extents, s):
    x = put(np.ones(extents @ extents), s)
    copies = transposing(extents, extents), tracing(extents), tracing(extents).transposed()
    product = {"table": multiplying(extents, extents, extents), "conj": (False, False)}
    return [
        lambda: s.apply(primitives.block_copy, x, table=copies[0]),
        lambda: s.apply(primitives.block_copy, x, table=copies[1]),
        lambda: s.apply(primitives.block_copy, x.slice((0,), (2,), s), table=copies[2]),
        lambda: s.apply(primitives.grouped_matmul, x, x, **product),
    ]


def test_a_warm_call_is_one_launch_and_no_wait(stand_in_backend):
    with stand_in_backend.session() as s:
        for call in calls_on(np.array([3, 1, 20, 7]), s):
            call()
            launches, waits = State.launches, State.waits
            call()
            assert (State.launches, State.waits) == (launches + 1, waits)


def test_a_new_table_needs_no_new_kernel(stand_in_backend):
    with collecting() as texts, stand_in_backend.session() as s:
        for extents in ([3, 4], [200, 1, 1, 70], [5] * 100):
            for call in calls_on(np.array(extents), s):
                call()
        assert len(texts) == 3
