"""The pickles and tensor files that released versions wrote still open, with the right values.

`released/write.py` made them. The private modules and classes that a pickle names must stay.
"""

import math
import pickle
from pathlib import Path

import numpy as np
import pytest

import tenferro as tn

ROWS, MATRIX = np.arange(6).reshape(2, 3), np.array([[2, 1], [1, 2]])


@pytest.fixture(params=["0.1.0"])
def folder(request):
    return Path(__file__).parent / "released" / request.param


def unpickled(folder, name):
    return pickle.loads((folder / f"{name}.pickle").read_bytes())


def check_rows(tensors, count):
    """Each tensor is named after its dtype."""
    assert len(tensors) == count
    for name, x in tensors.items():
        expected = {"bool_": ROWS != 0, "complex64": ROWS * (1 - 2j)}.get(name, ROWS)
        assert (x.dtype, x.to_list()) == (getattr(tn, name), expected.tolist())


@pytest.mark.parametrize(
    ("name", "count"), [("tensors.safetensors", 14), ("tensors.npz", 14), ("float32.npy", 1)]
)
def test_tensor_files(folder, name, count):
    with tn.io.load(folder / name) as file:
        check_rows(file, count)


def test_tensors(folder):
    check_rows(unpickled(folder, "tensors"), 15)
    transposed, empty = unpickled(folder, "views")
    assert (transposed.name, transposed.to_list()) == ("rows", ROWS.T.tolist())
    assert empty.spec == ((0, 2), tn.float32)


def test_a_key_gives_the_same_stream(folder, s):
    key, drawn = unpickled(folder, "key")
    assert key == tn.random.key(7)
    assert tn.random.integers(key, (4,), tn.int64, s, high=2**40).to_list() == drawn


def test_einsum_plans(folder, s):
    ordered, sliced = unpickled(folder, "plans")
    assert (ordered.path, ordered.slices, sliced.slices) == ([(0, 1), (0, 1)], 1, 6)
    arrays = [np.arange(m * n, dtype=float).reshape(m, n) for m, n in ((4, 6), (6, 5), (5, 3))]
    for plan in (ordered, sliced):
        found = plan([tn.TypedTensor.from_numpy(x) for x in arrays], s)
        assert found.to_list() == np.linalg.multi_dot(arrays).T.tolist()


RESULTS = {
    "svd": (tn.linalg.Svd, lambda u, s, vh: u * s @ vh, MATRIX),
    "eigh": (tn.linalg.Eigh, lambda values, vectors: vectors * values @ vectors.T, MATRIX),
    "eig": (tn.linalg.Eig, lambda values, vectors: vectors * values @ vectors.T, MATRIX),
    "qr": (tn.linalg.Qr, lambda q, r: q @ np.triu(r), MATRIX),
    "lq": (tn.linalg.Lq, lambda **parts: np.tril(parts["l"]) @ parts["q"], MATRIX),
    "lu": (tn.linalg.Lu, lambda p, u, **parts: p @ parts["l"] @ u, MATRIX),
    "polar": (tn.linalg.Polar, lambda u, p: [u, p], [np.eye(2), MATRIX]),
    "slogdet": (tn.linalg.Slogdet, lambda sign, logabsdet: [sign, logabsdet], [1, math.log(3)]),
    "truncated_svd": (
        tn.linalg.TruncatedSvd,
        lambda u, s, vh, discarded: [*(u * s @ vh).flat, discarded],
        [1.5] * 4 + [1],
    ),
    "truncated_eigh": (
        tn.linalg.TruncatedEigh,
        lambda values, vectors, discarded: [*(vectors * values @ vectors.T).flat, discarded],
        [1.5] * 4 + [1],
    ),
    "lanczos": (
        tn.linalg.Lanczos,
        lambda value, vector, residual, steps: [value, vector.prod(), residual, steps],
        [1, -0.5, 0, 2],
    ),
    "topk": (tn.TopK, lambda values, indices: [values, indices], [[[2], [5]], [[2], [2]]]),
    "nonfinite_report": (
        tn.NonfiniteReport,
        lambda nan_count, inf_count, nan_indices, inf_indices: [
            *(nan_count, inf_count, nan_indices.item(), inf_indices.size)
        ],
        [1, 0, 1, 0],
    ),
}


@pytest.mark.parametrize("op", RESULTS)
def test_result_tuples(folder, op):
    result, (kind, combined, expected) = unpickled(folder, "results")[op], RESULTS[op]
    assert type(result) is kind
    fields = {name: np.asarray(value) for name, value in result._asdict().items()}
    np.testing.assert_allclose(combined(**fields), expected, rtol=0, atol=1e-14)


def test_options(folder):
    assert unpickled(folder, "options") == [
        tn.TensorSpec((2, 3), tn.int32),
        tn.CompareDir.LT,
        tn.DotGeneralConfig((1,), (0,)),
        tn.GatherConfig((1,), (0,), (0,), 1, (1, 2)),
        tn.ScatterConfig((1,), (0,), (0,), 1),
        tn.MemoryStats(1, 2, 3),
    ]


def test_backends(folder):
    backends = unpickled(folder, "backends")
    assert list(map(repr, backends)) == [
        "CpuBackend(threads=3, kernels='auto')",
        "CpuBackend(threads=1, kernels='numpy')",
    ]
    for backend in backends:
        with backend.session() as s:
            assert tn.ones((3,), tn.int32, s).reduce_sum(0, s).item() == 3
    # It takes a GPU to make one.
    assert pickle.loads(b"ctenferro_cuda.backend\nCudaBackend\n.") is tn.CudaBackend
