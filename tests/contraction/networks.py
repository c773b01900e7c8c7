"""Random contractions, and NumPy's answers to them."""

import string

import numpy as np

from tenferro import TypedTensor


def tensors(arrays):
    return [TypedTensor.from_numpy(np.asarray(x)) for x in arrays]


def draw(rng, shape, dtype=np.float64):
    values = rng.standard_normal((2, *shape))
    if np.dtype(dtype).kind in "iu":
        return np.asarray(rng.integers(0, 9, shape), dtype)
    return np.asarray(
        values[0] + 1j * values[1] if np.dtype(dtype).kind == "c" else values[0], dtype
    )


def random_equation(rng, operands, labels, extents, rank=4):
    """One with repeated, private, shared and stretched labels, and the shapes that go with it."""
    sizes = {label: int(rng.choice(extents)) for label in string.ascii_letters[20 : 20 + labels]}
    terms = ["".join(rng.choice([*sizes], rng.integers(rank + 1))) for _ in range(operands)]
    shapes = []
    for term in terms:
        own = {label: 1 if rng.random() < 0.1 else sizes[label] for label in term}
        shapes.append(tuple(own[label] for label in term))
    used = sorted(set("".join(terms)))
    output = "".join(rng.permutation(used)[: rng.integers(len(used) + 1)])
    return f"{','.join(terms)}->{output}", shapes


def assert_close(ours, expected, tolerance=1e-12):
    expected = np.asarray(expected)
    assert ours.shape == expected.shape
    assert ours.is_contiguous
    scale = np.abs(expected).max(initial=1)
    np.testing.assert_allclose(ours.to_numpy(), expected, rtol=0, atol=tolerance * scale)
