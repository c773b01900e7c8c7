"""Nested loops and branches around every kind of step, compiled, against NumPy op by op."""

import pytest

from stress.harness import SCALE

from .random_schedules import check


@pytest.mark.parametrize("seed", range(50, 50 + 20 * SCALE))
def test_a_random_schedule(seed):
    check(seed)
