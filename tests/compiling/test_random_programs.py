"""Seeded programs and their gradients, compiled, against NumPy running them op by op."""

import pytest

import tenferro as tn

from .random_programs import RandomProgram, assert_agree, gradient_of, inputs_for

NUMPY = tn.CpuBackend(kernels="numpy").session()
AUTO = tn.CpuBackend().session()
# From less than a vector to enough for threads.
EXTENTS = [[1, 2, 3, 5], [1, 3, 17, 33], [2, 19, 70, 131], [4, 16, 300, 20_000]]


def check_values(seed, steps, s):
    inputs, program = inputs_for(seed, NUMPY, EXTENTS[seed % 4]), RandomProgram(seed, steps)
    expected = program(inputs, NUMPY)
    assert_agree(tn.compile(program)(inputs, s), expected, program.noise)


def check_gradients(seed, steps, s):
    inputs = inputs_for(seed, NUMPY, EXTENTS[seed % 4])
    program = RandomProgram(seed, steps, halves=False)
    expected = gradient_of(program)(inputs, NUMPY)
    # Odd seeds differentiate the compiled function, and even ones compile the derivative.
    compiled = gradient_of(tn.compile(program)) if seed % 2 else tn.compile(gradient_of(program))
    assert_agree(compiled(inputs, s), expected, [program.worst_noise] * len(expected))


@pytest.mark.parametrize("seed", range(16))
def test_values(seed):
    check_values(seed, 14, AUTO)


@pytest.mark.parametrize("seed", range(16, 22))
def test_gradients(seed):
    check_gradients(seed, 8, AUTO)


@pytest.mark.parametrize("seed", range(100, 220, 4))
def test_long_programs_survive_simplifying_and_fusing(seed):
    """NumPy runs each fused group by its decomposition, so there is no code to wait for."""
    check_values(seed, 80, NUMPY)
    check_gradients(seed + seed // 4 % 2, 20, NUMPY)
