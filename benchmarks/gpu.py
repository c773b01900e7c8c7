"""The CUDA backend beside CuPy and PyTorch, and beside a plain copy. It needs `--backend cuda`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from tenferro import TypedTensor

from . import linalg, permutation, products, small, streaming
from .report import duration, print_header, print_row
from .rows import _several
from .timing import OURS, Contender, medians

COPIED_BYTES = 1 << 28


class Peer(NamedTuple):
    field: str
    """The field of a `Row` that it runs. CuPy runs NumPy's."""
    upload: Callable
    download: Callable
    wait: Callable


def _from_torch(x):
    return x.numpy(force=True)


HOST_PEERS = {
    "CuPy": Peer("numpy", np.asarray, np.asarray, lambda: None),
    "PyTorch": Peer("torch", torch.tensor, _from_torch, lambda: None),
}
"""To rehearse with no GPU. The times then mean nothing."""


class Table(NamedTuple):
    title: str
    rows: list
    baseline: str
    """The library that the ratio is taken against."""
    streams: bool = False
    """Whether memory bounds these rows, so that a copy is the measure."""


def _enlarged(row, extent, times):
    """The row with its inputs repeated along each axis of that extent."""

    def inputs():
        return tuple(
            np.tile(x, [times if n == extent else 1 for n in x.shape]) for x in row.inputs()
        )

    return row._replace(name=row.name.replace(str(extent), str(extent * times)), inputs=inputs)


# What is compared with a copy must be several times the L2 cache, which reaches 50 MB.
TABLES = [
    Table("Launch overhead", small.ROWS, "CuPy"),
    Table(
        "Streaming, 1024x32768",
        [_enlarged(row, 4096, 8) for row in streaming.ROWS],
        "PyTorch",
        streams=True,
    ),
    Table(
        "Permutation, float64",
        [
            permutation.row_of("4096x4096 transposed", (4096, 4096), (1, 0)),
            *permutation.ROWS[1:3],
            permutation.row_of("24 axes of 2 reversed", (2,) * 24, tuple(range(24))[::-1]),
            permutation.ROWS[-1],
        ],
        "PyTorch",
        streams=True,
    ),
    Table("Products", [_enlarged(row, 1024, 2) for row in products.ROWS], "PyTorch"),
    # CuPy stands in for NumPy's functions, but not for the SciPy one that `lu` is compared with.
    Table(
        "Linear algebra and FFT",
        [row for row in linalg.ROWS if not row.name.startswith("lu")],
        "PyTorch",
    ),
]


def measure(row, options, peers):
    """Each library's seconds, and the bytes of the operands and the result."""
    arrays = row.inputs()
    with options.backend.session() as s, torch.inference_mode():
        tensors = [s.upload(TypedTensor.from_numpy(x.T, copy=False)) for x in arrays]
        contenders = {OURS: Contender(partial(row.ours, *tensors, s), s.synchronize)}
        ours = [s.download(x).to_numpy().T for x in _several(contenders[OURS].call())]
        for name, peer in peers.items():
            call = partial(getattr(row, peer.field), *map(peer.upload, arrays))
            for mine, theirs in zip(ours, _several(call()), strict=True):
                row.check(mine, peer.download(theirs))
            contenders[name] = Contender(call, peer.wait)
        seconds = medians(contenders, options.effort, list(peers))
    return seconds, sum(x.nbytes for x in (*arrays, *ours))


def comparable(rows):
    return [row for row in rows if row.numpy and row.torch]


def print_tables(tables, options, peers, bandwidth):
    for title, rows, baseline, streams in tables:
        baseline = baseline if baseline in peers else "CuPy"
        if rows := [row for row in comparable(rows) if options.only in row.name]:
            print_header(title, "Case", OURS, *peers, f"/ {baseline}", *["Of a copy"] * streams)
        for row in rows:
            seconds, nbytes = measure(row, options, peers)
            ratios = [seconds[OURS] / seconds[baseline], nbytes / seconds[OURS] / bandwidth]
            times = [duration(seconds[library]) for library in (OURS, *peers)]
            print_row(row.name, *times, *[f"{ratio:.2f}" for ratio in ratios[: 1 + streams]])


def device_peers():
    """CuPy, and PyTorch unless it is a build for the CPU."""
    import cupy

    wait = cupy.cuda.runtime.deviceSynchronize
    peers = {"CuPy": Peer("numpy", cupy.asarray, cupy.asnumpy, wait)}
    if torch.cuda.is_available():
        peers["PyTorch"] = Peer("torch", partial(torch.tensor, device="cuda"), _from_torch, wait)
    return peers


def copy_bandwidth(cupy, options):
    """The bytes a second that a plain copy reads and writes."""
    copy = Contender(cupy.upload(np.zeros(COPIED_BYTES, np.uint8)).copy, cupy.wait)
    return 2 * COPIED_BYTES / medians({OURS: copy}, options.effort, [OURS])[OURS]


def print_bandwidth(bandwidth):
    print(f"A copy reads and writes {bandwidth / 1e9:.0f} GB/s.")


def run(options):
    if options.backend.device != "cuda:0":
        raise SystemExit("the gpu suite needs --backend cuda")
    import cupy

    peers, card = device_peers(), cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    print(f"\n{card}, CuPy {cupy.__version__}.", end=" ")
    print_bandwidth(bandwidth := copy_bandwidth(peers["CuPy"], options))
    print_tables(TABLES, options, peers, bandwidth)
