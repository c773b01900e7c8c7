import importlib

import pytest

from tenferro import CpuBackend


def test_the_example_learns_the_digits_alike_with_grad_and_backward():
    pytest.importorskip("sklearn")
    example, s = importlib.import_module("train"), CpuBackend().session()
    history = list(example.train(example.step_with_grad, 20, s))
    assert history[-1][1] > 0.95
    assert list(example.train(example.step_with_backward, 20, s)) == history
