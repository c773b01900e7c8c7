"""Softmax, variances and norms that take one trip for their sums, against wider arithmetic."""

import numpy as np
import pytest
from scipy import special

from tests.cuda.stand_in import State
from tests.cuda.test_cuda_kernels import get, put

EPS = np.finfo(np.float32).eps
# Rows that one thread, a block, and many blocks share, lying along and across memory.
LAYOUTS = [(7, 1), (700, 0), (700, 1), (30_011, 0), (30_011, 1)]


def laid(rows, axis, s):
    """Float32 rows along `axis`, and the same numbers in float64, one row a line."""
    rows = np.array(rows, np.float32)
    return put(rows if axis else rows.T, s), rows.astype(float)


def lines(y, axis, s):
    return get(y, s) if axis else get(y, s).T


@pytest.mark.parametrize(("length", "axis"), LAYOUTS)
def test_softmax_of_ramps_and_of_rows_that_are_not_finite(s, length, axis):
    ramp, at = np.linspace(0, 1, length), np.arange(length)
    rows = [ramp, -ramp, 30 * ramp, 1e4 + 5 * np.sin(at), np.where(at < length - 2, -np.inf, -1e4)]
    x, wide = laid([*rows, np.where(at == 3, 3e38, -3e38)], axis, s)
    logs = special.log_softmax(wide, 1)
    with np.errstate(over="ignore"):
        rounded = logs.astype(np.float32)
    np.testing.assert_allclose(lines(x.log_softmax(axis, s), axis, s), rounded, 2 * EPS, 2 * EPS)
    np.testing.assert_allclose(get(x.logsumexp(axis, s), s), special.logsumexp(wide, 1), 2 * EPS)
    found = lines(x.softmax(axis, s), axis, s)
    # Rounding x less its maximum costs this much in any method.
    assert (abs(found - np.exp(logs)) <= EPS * np.exp(logs) * (4 - logs.clip(-99) / 2)).all()
    assert np.array_equal(found[-1], at == 3)

    spoilt = [
        np.where(at == where, value, -np.inf) for where in (0, 5) for value in (np.nan, np.inf)
    ]
    x, _ = laid([np.full(length, -np.inf), *spoilt], axis, s)
    found = lines(x.softmax(axis, s), axis, s)
    assert not found[0].any() and np.isnan(found[1:]).all()
    np.testing.assert_array_equal(get(x.logsumexp(axis, s), s), [-np.inf, *[np.nan, np.inf] * 2])


@pytest.mark.parametrize(("length", "axis"), LAYOUTS)
def test_moments_of_huge_means_outliers_and_growing_scales(s, length, axis):
    noise, at = np.random.default_rng(0).normal(size=length), np.arange(length)
    rows = [noise, 1e7 + noise, 1e30 * (1 + EPS * (at == 2)), np.where(at, noise, 1e6)]
    rows += [np.geomspace(1e-38, 1e38, length), np.geomspace(1e38, 1e-38, length), 1e-30 * noise]
    x, wide = laid(rows, axis, s)
    deviations = wide - wide[:, 1:2]
    deviations -= deviations.mean(1, keepdims=True)
    unit = deviations / deviations.std(1, keepdims=True)
    np.testing.assert_allclose(get(x.reduce_std(axis, s), s), deviations.std(1), 3 * EPS)
    found = lines(x.layer_norm(axis, None, None, 0, s), axis, s)
    np.testing.assert_allclose(found, unit, 4 * EPS, 2 * EPS)
    with np.errstate(over="ignore"):
        norms = np.linalg.norm(wide, axis=1).astype(np.float32)
    np.testing.assert_allclose(get(x.norm(axis, s), s), norms, 2 * EPS)

    spoilt = [np.where(at == 5, value, 1) for value in (np.nan, np.inf)]
    x, _ = laid([np.full(length, 0.1), np.full(length, -3e38), *spoilt], axis, s)
    np.testing.assert_array_equal(get(x.reduce_std(axis, s), s), [0, 0, np.nan, np.nan])
    np.testing.assert_array_equal(get(x.norm(axis, s), s)[1:], [np.inf, np.nan, np.inf])


def test_sums_take_one_read_and_results_one_more(stand_in_backend):
    with stand_in_backend.session() as s:
        x = put(np.ones((64, 50), np.float32), s)
        for op, reads in [
            (x.softmax, 2),
            (x.log_softmax, 2),
            (lambda axis, s: x.layer_norm(axis, None, None, 1e-5, s), 2),
            (lambda axis, s: x.rms_norm(axis, None, None, 1e-5, s), 2),
            (x.logsumexp, 1),
            (x.reduce_std, 1),
            (x.norm, 1),
        ]:
            before = State.bytes_read
            op(1, s)
            # Each thread also reads eps.
            assert (State.bytes_read - before) // x.nbytes == reads
