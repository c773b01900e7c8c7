"""A sliced contraction on one Dask worker and on two, each with one thread."""

import statistics
import time

from distributed import Client, LocalCluster

import tenferro as tn
from tenferro.distributed import contract

from .report import duration, print_header, print_row

NAME = "six 440x440 on a tetrahedron, in 64 MiB"


def _seconds(plan, operands, workers):
    """The median time of a whole call, sending the operands included."""
    local = LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    times = []
    with local, Client(local) as client:
        for _ in range(4):
            start = time.perf_counter()
            contract(plan, operands, client, progress=None)
            times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def run(options):
    if options.only not in NAME:
        return
    with tn.CpuBackend().session() as s:
        operands = [tn.random.normal(tn.random.key(n), (440, 440), tn.float64, s) for n in range(6)]
    plan = tn.einsum_plan("ab,ac,ad,bc,bd,cd->", [(440, 440)] * 6, memory_limit=64 << 20)
    one, two = (_seconds(plan, operands, workers) for workers in (1, 2))
    print_header("Dask", "Case", "Slices", "1 worker", "2 workers", "Speed-up")
    print_row(NAME, plan.slices, duration(one), duration(two), f"{one / two:.2f}")
