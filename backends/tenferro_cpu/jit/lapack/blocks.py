"""Factorizations of many matrices of different shapes, which the workers take largest first."""

from __future__ import annotations

import functools

import numpy as np

from tenferro_kernels.llvm.blocks.factors import EIGH, QR, SVD, Driver, print_factors
from tenferro_kernels.llvm.lapack_helpers import HELPERS
from tenferro_kernels.llvm.workers import WORK_PER_TURN
from tenferro_typed.dtypes import Complex, DType
from tenferro_typed.primitive import Call
from tenferro_typed.primitives.blocks import FACTORIZATIONS, block_eigh, block_qr, block_svd

from ... import lapack
from ...lapack_limits import blocks_fit_lapack, is_threaded
from ...memory_check import BLAS_BYTES, check_memory
from ..builder import Builder, Machine, Plan
from ..schedule import Launch
from ..sole_launch import SoleLaunch
from .calls import PREFIXES, helpers

_DRIVERS = {block_svd: SVD, block_qr: QR, block_eigh: EIGH}
_COMPLEX_NAMES = {"orgqr": "ungqr", "syevd": "heevd"}


@functools.cache
def _routines(driver: Driver, dtype: DType) -> list[int]:
    names = _COMPLEX_NAMES if issubclass(dtype, Complex) else {}
    return [
        helpers(dtype)[name]
        if name in HELPERS
        else lapack.address(PREFIXES[dtype] + names.get(name, name))
        for name in driver.routines
    ]


def factors_plan(call: Call, machine: Machine) -> Plan | None:
    """The plan for a call, or `None` to leave it to SciPy's own functions."""
    suits = blocks_fit_lapack(call) and not is_threaded(call, machine.threads)
    if not suits or not lapack.has_32_bit_integers():
        return None
    check_memory("LAPACK", BLAS_BYTES)
    driver, dtype = _DRIVERS[call.primitive], call.operands[0].dtype
    m, n = np.array(call.params["shapes"], np.int64).T
    k = np.minimum(m, n)
    sizes = np.array([m * n, *FACTORIZATIONS[call.primitive].sizes(m, n, k)])
    sizes *= [[spec.dtype.itemsize] for spec in (*call.operands, *call.results)]
    works = 100_000 + m * n * (2000 + 20.0 * k)
    table = np.array([m, n, *(sizes.cumsum(1) - sizes)]).T.take((-works).argsort(), 0)
    header = Builder(machine).header(len(table), works.sum())
    header = header._replace(grain=1, work=int(min(works.mean(), 2 * WORK_PER_TURN)))
    code, words = (print_factors, driver, dtype, machine.target), _routines(driver, dtype)
    launch = Launch(code, header, words, (), may_fault=True, tables=(table,), blas_threads=1)
    return SoleLaunch(launch, call.results)
