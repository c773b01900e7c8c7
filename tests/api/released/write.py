"""Write files that later versions must open: `python write.py FOLDER`, with a release installed."""

import pickle
import sys
from pathlib import Path

import numpy as np

import tenferro as tn
from tenferro import TypedTensor, linalg

DTYPES = """bool_ int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64
complex64 complex128"""


def main(folder):
    s = tn.CpuBackend().session()
    rows = TypedTensor.from_list([[0, 1, 2], [3, 4, 5]], tn.int32)
    tensors = {name: rows.cast(getattr(tn, name), s) for name in DTYPES.split()}
    tensors["complex64"] = tensors["complex64"].mul(1 - 2j, s)
    a, key = TypedTensor.from_list([[2, 1], [1, 2]], tn.float64), tn.random.key(7)
    shapes = (4, 6), (6, 5), (5, 3)
    objects = {
        "tensors": tensors,
        "views": [rows.transpose((1, 0), s).with_name("rows"), tn.zeros((0, 2), tn.float32, s)],
        "key": (key, tn.random.integers(key, (4,), tn.int64, s, high=2**40).to_list()),
        "plans": [
            tn.einsum_plan("ij,jk,kl->li", shapes, path=[(0, 1), (0, 1)]),
            tn.einsum_plan("ij,jk,kl->li", shapes, min_slices=4, memory_limit=10**5),
        ],
        "results": {
            **{
                name: getattr(linalg, name)(a, s)
                for name in ("svd", "eigh", "eig", "qr", "lq", "lu", "polar", "slogdet")
            },
            "truncated_svd": linalg.truncated_svd(a, s, max_rank=1),
            "truncated_eigh": linalg.truncated_eigh(a, s, max_rank=1),
            "lanczos": linalg.lanczos(
                lambda x, s: a.batch_matmul(x, s), TypedTensor.from_list([1, 0], tn.float64), s
            ),
            "topk": rows.topk(1, 1, s),
            "nonfinite_report": TypedTensor.from_numpy(np.array([1, np.nan])).nonfinite_report(s),
        },
        "options": [
            rows.spec,
            tn.CompareDir.LT,
            tn.DotGeneralConfig((1,), (0,)),
            tn.GatherConfig((1,), (0,), (0,), 1, (1, 2)),
            tn.ScatterConfig((1,), (0,), (0,), 1),
            tn.MemoryStats(1, 2, 3),
        ],
        "backends": [tn.CpuBackend(threads=3), tn.CpuBackend(threads=1, kernels="numpy")],
    }
    for name, value in objects.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(value))
    tn.io.save(
        folder / "tensors.safetensors", {k: v for k, v in tensors.items() if k != "complex128"}
    )
    tn.io.save(folder / "tensors.npz", {k: v for k, v in tensors.items() if k != "bfloat16"})
    tn.io.save(folder / "float32.npy", tensors["float32"])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
