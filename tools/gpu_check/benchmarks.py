"""The `gpu` suite's rows, each checked and timed apart so that one cannot stop the others."""

from functools import partial

import tenferro as tn
from benchmarks import gpu
from benchmarks.timing import QUICK, Options

from .log import Log

_ROWS = {
    f"{table.title}: {row.name}": table._replace(rows=[row])
    for table in gpu.TABLES
    for row in gpu.comparable(table.rows)
}


def names(log: Log) -> list[str]:
    """Each row, after its table's title."""
    return ["copy", *_ROWS]


def run(names: list[str], log: Log) -> None:
    """On the stand-in, the peers run on the CPU and the times mean nothing."""
    options = Options(tn.CudaBackend(), "", QUICK)
    peers = gpu.HOST_PEERS if log.stand_in else gpu.device_peers()
    bandwidth = gpu.copy_bandwidth(peers["CuPy"], options)
    for name in names:
        if name == "copy":
            log.attempt(name, partial(gpu.print_bandwidth, bandwidth))
        else:
            log.attempt(name, partial(gpu.print_tables, [_ROWS[name]], options, peers, bandwidth))
