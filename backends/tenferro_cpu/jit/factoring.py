"""The factorizations that are generated code, for batches of matrices and for blocks."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from tenferro_kernels.llvm.factoring import elimination, qr, spectral
from tenferro_kernels.llvm.factoring.bands import ITERATED
from tenferro_kernels.llvm.factoring.kernels import print_factorization
from tenferro_kernels.llvm.factoring.procedures import Team
from tenferro_kernels.llvm.workers import WORK_PER_TURN, LaunchHeader
from tenferro_typed.primitive import Call, Primitive
from tenferro_typed.primitives import blocks, linalg
from tenferro_typed.values import Array

from ..native.workers import shared_workers
from .builder import WORK_PER_THREAD, Builder, Machine, Plan
from .schedule import Launch
from .sole_launch import SoleLaunch

# What writes each kernel, and its work for each m n min(m, n) and for each element.
_WRITERS: dict[Primitive, tuple[Callable[..., None], float, float]] = {
    **dict.fromkeys((linalg.qr, blocks.block_qr), (qr.qr, 3, 200)),
    **dict.fromkeys((linalg.eigh, blocks.block_eigh), (spectral.eigh, 5, 800)),
    **dict.fromkeys((linalg.svd, blocks.block_svd), (spectral.svd, 10, 1200)),
    linalg.eigvalsh: (spectral.eigvalsh, 2, 600),
    linalg.svdvals: (spectral.svdvals, 4, 800),
    linalg.lu: (elimination.lu, 1, 150),
    linalg.pivots: (elimination.pivots, 1, 100),
    linalg.cholesky: (elimination.cholesky, 0.5, 100),
    linalg.solve: (elimination.solve, 3, 150),
    linalg.triangular_solve: (elimination.triangular_solve, 1, 100),
}
_VALUES_ALONE = (spectral.eigvalsh, spectral.svdvals)
_REDUCING = (spectral.eigh, spectral.svd, *_VALUES_ALONE)


@functools.cache
def _band_routines() -> tuple[int, ...] | None:
    # Imported here because it loads SciPy.
    from .. import lapack

    names = ("dsteqr", "dsterf", "dbdsqr")
    return tuple(map(lapack.address, names)) if lapack.has_32_bit_integers() else None


def _header(
    machine: Machine, tasks: int, total: float, most: float
) -> tuple[LaunchHeader[int], int]:
    """How matrices are shared, and the threads for each. `most` is the work of the largest."""
    header = Builder(machine).header(tasks, total)
    if most < 4 * WORK_PER_THREAD or most * machine.threads <= 1.25 * total:
        return header, 1
    # As one claim, the launch leaves the workers to the kernel.
    return header._replace(grain=tasks, helpers=machine.threads - 1), machine.threads


def factoring_plan(call: Call, machine: Machine) -> Plan | None:
    """The plan for a call that `is_generated`, or `None` if SciPy's LAPACK cannot be called."""
    (write, per_volume, per_element), specs = (
        _WRITERS[call.primitive],
        (*call.operands, *call.results),
    )
    options = dict(call.params)
    tables: tuple[Array, ...] = ()
    if call.primitive in blocks.FACTORIZATIONS:
        m, n = np.array(options.pop("shapes"), np.int64).T
        k = np.minimum(m, n)
        sizes = np.array([m * n, *blocks.FACTORIZATIONS[call.primitive].sizes(m, n, k)])
        sizes *= [[spec.dtype.itemsize] for spec in specs]
        works = 20_000 + m * n * (per_element + per_volume * k)
        # Threads take a matrix at a time, largest first.
        tables = (np.array([m, n, *(sizes.cumsum(1) - sizes)]).T.take((-works).argsort(), 0),)
        header, threads = _header(machine, len(m), works.sum(), works.max())
        if threads == 1:
            header = header._replace(grain=1, work=int(min(works.mean(), 2 * WORK_PER_TURN)))
        least, row = k.min(), []
    else:
        (m, order, *batch), n = call.operands[0].shape, call.operands[-1].shape[1]
        count, least = math.prod(batch), min(m, order)
        work = 10_000 + m * max(n, order) * (per_element + per_volume * least)
        header, threads = _header(machine, count, count * work, work)
        row = [m, n, *(spec.size // count * spec.dtype.itemsize for spec in specs)]
    iterates = write in _VALUES_ALONE or (write in _REDUCING and least <= ITERATED)
    if (routines := _band_routines() if iterates else (0, 0, 0)) is None:
        return None
    dtypes = tuple([spec.dtype for spec in specs])
    code = print_factorization, write, tuple(options.items()), dtypes, machine.target
    words = [*Team(0, 0, 0, shared_workers().dispatch, threads, *routines), len(tables), *row]
    return SoleLaunch(Launch(code, header, words, (), may_fault=True, tables=tables), call.results)
