"""The factorizations that are generated code, for batches of matrices and for blocks."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tenferro_kernels.llvm.factoring import elimination, qr, spectral
from tenferro_kernels.llvm.factoring.bands import ITERATED
from tenferro_kernels.llvm.factoring.kernels import print_factorization
from tenferro_kernels.llvm.factoring.procedures import Team
from tenferro_kernels.llvm.workers import WORK_PER_TURN, LaunchHeader
from tenferro_typed.dtypes import uint8
from tenferro_typed.primitive import Call, Primitive
from tenferro_typed.primitives import blocks, linalg
from tenferro_typed.spec import TensorSpec
from tenferro_typed.values import Array

from ..native.workers import shared_workers
from .builder import Builder, Machine, Plan
from .schedule import Launch
from .sole_launch import SoleLaunch

_Extent: TypeAlias = int | Array

_PADDING = 48
# Below this, moving one matrix between the cores' caches can cost more than they save.
_LEAST_SHARED_WORK = 8_000_000
# A workspace this large comes from the pool, since malloc would fault its pages in at each call.
_POOLED_BYTES = 1 << 23
# The pool would not keep a larger one, so the kernel takes just what it needs.
_MOST_POOLED_BYTES = 1 << 30


class _Method(NamedTuple):
    """What writes a kernel, and rough costs for an m by n matrix whose shorter side is k."""

    write: Callable[..., None]
    work_per_volume: float
    work_per_element: float
    copies: float = 1
    """The workspace holds this many of the matrix, and then squares of order k."""
    squares: float = 0
    squares_of_doubles: int = 0

    def work(self, m: _Extent, n: _Extent, k: _Extent) -> Any:
        return 10_000 + m * n * (self.work_per_element + self.work_per_volume * k)

    def workspace(self, m: int, n: int, itemsize: int) -> int:
        """Bytes that are usually enough. The kernel allocates for itself if they are not."""
        m, n = m + min(_PADDING, 2 * m), n + min(_PADDING, 2 * n)
        squares = min(m, n) ** 2 * (self.squares * itemsize + self.squares_of_doubles * 8)
        return int(self.copies * m * n * itemsize + squares)


_METHODS: dict[Primitive, _Method] = {
    **dict.fromkeys((linalg.qr, blocks.block_qr), _Method(qr.qr, 3, 200, 3.5)),
    **dict.fromkeys((linalg.eigh, blocks.block_eigh), _Method(spectral.eigh, 5, 800, 3.5, 0, 3)),
    **dict.fromkeys((linalg.svd, blocks.block_svd), _Method(spectral.svd, 10, 1200, 3.5, 6, 4)),
    linalg.eigvalsh: _Method(spectral.eigvalsh, 2, 600, 3.5),
    linalg.svdvals: _Method(spectral.svdvals, 4, 800, 3.5, 6),
    linalg.lu: _Method(elimination.lu, 1, 150),
    linalg.pivots: _Method(elimination.pivots, 1, 100),
    linalg.cholesky: _Method(elimination.cholesky, 0.5, 100),
    linalg.solve: _Method(elimination.solve, 1.5, 100),
    linalg.triangular_solve: _Method(elimination.triangular_solve, 0.5, 50),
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
    if most < _LEAST_SHARED_WORK or most * machine.threads <= 1.25 * total:
        return header, 1
    # As one claim, the launch leaves the workers to the kernel.
    return header._replace(grain=tasks, helpers=machine.threads - 1), machine.threads


def _table(call: Call, method: _Method) -> tuple[Array, Array]:
    """The kernel's row for each block, and its work. Threads take the largest first."""
    m, n = np.array(call.params["shapes"], np.int64).T
    k = np.minimum(m, n)
    sizes = np.array([m * n, *blocks.FACTORIZATIONS[call.primitive].sizes(m, n, k)])
    sizes *= [[spec.dtype.itemsize] for spec in (*call.operands, *call.results)]
    works = method.work(m, n, k)
    return np.array([m, n, *(sizes.cumsum(1) - sizes)]).T.take((-works).argsort(), 0), works


def factoring_plan(call: Call, machine: Machine) -> Plan | None:
    """The plan for a call that `is_generated`, or `None` if SciPy's LAPACK cannot be called."""
    method, specs = _METHODS[call.primitive], (*call.operands, *call.results)
    tables: tuple[Array, ...] = ()
    if call.primitive in blocks.FACTORIZATIONS:
        table, works = _table(call, method)
        header, threads = _header(machine, len(table), works.sum(), works.max())
        if threads == 1:
            header = header._replace(grain=1, work=int(min(works.mean(), 2 * WORK_PER_TURN)))
        (m, n), least = table[0, :2].tolist(), table[:, :2].min()
        tables, row = (table,), []
    else:
        # Right-hand sides count as further columns.
        (m, _, *batch), widths = specs[0].shape, [spec.shape[1] for spec in call.operands]
        count, n, least = math.prod(batch), sum(widths), min(m, widths[0])
        work = method.work(m, n, least)
        header, threads = _header(machine, count, count * work, work)
        row = [m, widths[-1], *(spec.size // count * spec.dtype.itemsize for spec in specs)]
    iterates = method.write in _VALUES_ALONE or (method.write in _REDUCING and least <= ITERATED)
    if (routines := _band_routines() if iterates else (0, 0, 0)) is None:
        return None
    size = method.workspace(m, n, specs[0].dtype.itemsize)
    if not _POOLED_BYTES <= size <= _MOST_POOLED_BYTES or (header.helpers > 0 and threads == 1):
        size = 0
    team = Team(0, 0, size, 0, shared_workers().dispatch, threads, *routines)
    dtypes = tuple([spec.dtype for spec in specs])
    code = (
        print_factorization,
        method.write,
        () if tables else tuple(call.params.items()),
        dtypes,
        machine.target,
    )
    launch = Launch(code, header, [*team, len(tables), *row], (), may_fault=True, tables=tables)
    sole = SoleLaunch(launch, call.results)
    return functools.partial(sole, scratch=[TensorSpec((size,), uint8)]) if size else sole
