"""Which values a truncation keeps, and which signs a fixed gauge chooses."""

import numpy as np
import pytest

import tenferro as tn
from ad.helpers import assert_close, normal, tensor
from tenferro import linalg

from .helpers import BOTH, adjoint, with_eigenvalues, with_singular_values

VALUES = np.array([8, 4, 4, 4, 1, 1e-3])


@pytest.mark.parametrize(
    ("options", "rank"),
    [
        ({}, 6),
        ({"max_rank": 99}, 6),
        ({"max_rank": 0}, 0),
        ({"max_rank": 4}, 4),
        ({"atol": 0.5}, 5),
        ({"rtol": 0.25}, 4),
        ({"atol": 0.5, "rtol": 0.25, "max_rank": 5}, 4),
        ({"atol": 100}, 1),
        ({"max_rank": 3, "keep_degenerate": True}, 1),
        ({"max_rank": 4, "keep_degenerate": True}, 4),
    ],
)
def test_rank_and_discarded_weight(options, rank, s):
    a, weight = with_singular_values(VALUES, 7, 6, np.complex128), np.sum(VALUES[rank:] ** 2)
    cut = linalg.truncated_svd(a, s, **options)
    assert_close(cut.s, VALUES[:rank])
    assert_close(cut.discarded, weight)
    assert_close(linalg.low_rank(a, s, **options).sub(a, s).norm(None, s).square(s), weight)
    signed = VALUES * [-1, 1, 1, 1, -1, 1]
    values, vectors, discarded = linalg.truncated_eigh(with_eigenvalues(signed), s, **options)
    assert_close(values, signed[:rank])
    assert_close(discarded, weight)
    assert vectors.shape == (6, rank)


def test_the_largest_multiplet_is_cut_rather_than_lost(s):
    assert linalg.truncated_svd(tensor(np.eye(4)), s, max_rank=2, keep_degenerate=True).s.size == 2


def test_a_batch_keeps_what_its_neediest_entry_does(s):
    a = tensor(np.stack([np.diag([1, 1e-9, 0]), np.diag([1e-9, 1e-9, 0])], -1))
    assert linalg.truncated_svd(a, s, rtol=1e-3).s.shape == (2, 2)


def test_a_cutoff_is_refused_where_shapes_are_fixed(s):
    def f(a, s):
        return linalg.truncated_svd(a, s, rtol=0.1).s

    for transformed in (tn.vmap(f), tn.compile(f)):
        with pytest.raises(tn.SessionError, match=r"^truncated_svd: .*max_rank alone"):
            transformed(normal(0, 3, 3, 2), s)


def test_pseudoinverse_and_least_squares_at_low_rank(s):
    a, b = with_singular_values([3, 2, 1e-3], 6, 5, np.complex128), normal(0, 6, dtype=complex)
    assert_close(linalg.pinv(a, s), np.linalg.pinv(a), 1e-9)
    assert_close(linalg.pinv(a, s, atol=0.1), np.linalg.pinv(a, 0.01))
    assert_close(linalg.lstsq(a, b, s, rtol=0.01), np.linalg.lstsq(a, b, 0.01)[0])
    assert_close(linalg.pinv(a.zeros_like(s), s), np.zeros((5, 6)))


@pytest.mark.parametrize("dtype", BOTH)
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("shape", [(5, 3), (3, 5), (0, 2)])
def test_a_fixed_gauge(shape, full, dtype, s):
    a, k = normal(0, *shape, dtype=dtype), min(shape)
    u, values, vh = map(np.asarray, linalg.svd(a, s, full=full, fix_gauge=True))
    assert_close(u[:, :k] * values @ vh[:k], a)
    assert_close(vh @ adjoint(vh), np.eye(len(vh)))
    for column in u.T:
        assert_close(column[np.abs(column).argmax()], np.abs(column).max())
    q, r = map(np.asarray, linalg.qr(a, s, full=full, fix_gauge=True))
    assert_close(q @ r, a)
    assert_close(r.diagonal(), np.abs(r.diagonal()))


def test_rounding_does_not_choose_among_equal_entries(s):
    for nudge in (1e-15, -1e-15):
        vectors = linalg.eigh(tensor([[nudge, 1], [1, 0]]), s, fix_gauge=True).vectors
        assert_close(vectors, np.array([[1, 1], [-1, 1]]) / np.sqrt(2))
