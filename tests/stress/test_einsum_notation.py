"""Equations with random damage get NumPy's answer or a typed error."""

import numpy as np

import tenferro as tn
from contraction.networks import assert_close, draw, random_equation, tensors
from stress.harness import SCALE

MARKS = [*"uvwxyzUa,,,.->  \t0_(é", "...", "...", "->", "..", "\ud800"]
ODD_LABELS = [0, 1, 2, -1, 2**70, "u", "uv", "", ..., None, 1.5, True, (0,), [1], b"u", np.int8(1)]


def damaged(equation, rng):
    marks = list(equation if rng.random() < 0.7 else equation.partition("->")[0])
    for _ in range(rng.integers(4)):
        at = rng.integers(len(marks) + 1)
        marks[at : at + rng.integers(2)] = [MARKS[rng.integers(len(MARKS))]][: rng.integers(4)]
    return "".join(marks)


def outcome(equation, arrays, s, **options):
    try:
        return tn.einsum(equation, tensors(arrays), s, **options)
    except tn.ValidationError as error:
        assert str(error).startswith("einsum: "), (equation, options)
        return None


def test_damaged_strings():
    rng, s, answered = np.random.default_rng(0), tn.CpuBackend().session(), 0
    for _ in range(1500 * SCALE):
        equation, shapes = random_equation(rng, rng.integers(1, 4), 4, [0, 1, 2, 2, 3, 3])
        equation, arrays = damaged(equation, rng), [draw(rng, shape) for shape in shapes]
        found = outcome(equation, arrays, s)
        try:
            expected = np.einsum(equation, *arrays)
        except ValueError:
            continue
        assert found is not None, (equation, shapes)
        assert_close(found, expected)
        answered += 1
    assert answered > 300


def test_odd_labels_and_paths():
    rng, s, answered = np.random.default_rng(1), tn.CpuBackend().session(), 0

    def labels(count):
        return [ODD_LABELS[rng.integers(16 if rng.random() < 0.2 else 3)] for _ in range(count)]

    for _ in range(1000 * SCALE):
        ranks = rng.integers(3, size=rng.integers(1, 4))
        arrays = [np.ones((2,) * rank) for rank in ranks]
        terms, output = [labels(rank) for rank in ranks], labels(rng.integers(3))
        path = [labels(rng.integers(4)) for _ in ranks[1:]] if rng.random() < 0.3 else None
        found = outcome((terms, output), arrays, s, path=path)
        if found is not None and not any(x is ... for term in (*terms, output) for x in term):
            summed = {x for term in terms for x in term} - set(output)
            assert found.to_numpy().max() == 2 ** len(summed), (terms, output, path)
            answered += 1
    assert answered > 100
