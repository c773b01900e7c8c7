"""From a call of a linalg primitive to a kernel."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from tenferro_kernels.error_messages import NOT_CONVERGED, refusal
from tenferro_kernels.llvm.scripts import HELPERS, plan_words, print_scripts
from tenferro_typed.backend import Kernel
from tenferro_typed.dtypes import DType
from tenferro_typed.primitive import Call
from tenferro_typed.primitives import linalg
from tenferro_typed.values import Array

from ..room import BLAS_BYTES, check_room
from . import drivers, library
from .exponential import expm
from .interpreter import interpreter
from .script import Script

if TYPE_CHECKING:
    from ..generated.machine import Launch, Machine

# BLAS starts no threads of its own for arrays with fewer elements than this.
_UNTHREADED = 1000
# The m n min(m, n) from which BLAS's threads repay their spinning afterwards, beside ours.
_THREADED_VOLUME = 400**3


def linalg_kernel(call: Call, threads: int, machine: Machine | None) -> Kernel | None:
    """The kernel for a call, or `None` for a composite that its decomposition serves well."""
    if call.primitive is not linalg.expm and call.primitive not in drivers.DRIVERS:
        return None
    m, n, *batch = call.operands[0].shape
    if any(spec.size == 0 for spec in call.operands):
        return functools.partial(_of_nothing, call)
    check_room("LAPACK", BLAS_BYTES)
    width = call.operands[-1].shape[1]
    # A right-hand side costs three times the flops of a column of the factorisation.
    volume = m * n * min(m, n) + 3 * m * n * width * (len(call.operands) - 1)
    # A batch that can keep every worker busy is shared among them instead.
    alone = volume < _THREADED_VOLUME or (machine is not None and math.prod(batch) >= 4 * threads)
    blas_threads = 1 if alone else threads
    if call.primitive is linalg.expm:
        return library.on_threads(blas_threads, functools.partial(expm, call))
    kernel = _scripted(call, machine, volume, shared=blas_threads == 1)
    if max(spec.size for spec in (*call.operands, *call.results)) < _UNTHREADED and not batch:
        return kernel
    return library.on_threads(blas_threads, kernel)


def _of_nothing(call: Call, *operands: Array) -> object:
    """The results for empty operands. One that has elements all the same is an identity."""
    results = [np.zeros(spec.shape, spec.dtype.numpy, "F") for spec in call.results]
    for result in results:
        if result.size:
            np.einsum("ii...->i...", result)[...] = 1
    return tuple(results) if call.primitive.multiple_results else results[0]


def _script(call: Call, driver: Callable[..., None]) -> Script:
    (m, n, *batch), dtype = call.operands[0]
    script = Script(dtype, (*call.operands, *call.results), math.prod(batch))
    driver(script, m, n, **call.params)
    return script


def _interpret(call: Call, script: Script, arrays: Sequence[Array]) -> None:
    run = interpreter(script, arrays)
    for entry in range(math.prod(call.operands[0].shape[2:])):
        complaint = run(entry)
        if complaint == NOT_CONVERGED and drivers.DRIVERS[call.primitive] is drivers.svd:
            careful = _script(call, functools.partial(drivers.svd, careful=True))
            complaint = interpreter(careful, arrays)(entry)
        if complaint is not None:
            raise refusal(call, entry, complaint)


@functools.cache
def _generated(dtype: DType) -> dict[str, int]:
    from ..native.compiler import load

    names = ("kernel", *HELPERS)
    return dict(zip(names, load(print_scripts(dtype), *names), strict=True))


def _launcher(machine: Machine, script: Script, count: int, volume: int, shared: bool) -> Launch:
    own = _generated(script.dtype)
    steps = [
        (own[step.name] if step.is_helper else library.address(step.name), step.places)
        for step in script.steps
    ]
    words = plan_words(steps, script.constants, script.scratch_bytes)
    work = count * (10_000 + 20 * volume)
    return machine.launcher(own["kernel"], words, count, work, 1 if shared else count)


def _scripted(call: Call, machine: Machine | None, volume: int, shared: bool) -> Kernel:
    script = _script(call, drivers.DRIVERS[call.primitive])
    launch: Launch | None = None
    allocators: list[Callable[[], Array]]
    if machine is None:
        allocators = [
            functools.partial(np.empty, spec.shape, spec.dtype.numpy, "F") for spec in call.results
        ]
    else:
        allocators = [machine.allocator(spec) for spec in call.results]
        launch = _launcher(machine, script, math.prod(call.operands[0].shape[2:]), volume, shared)
    several = call.primitive.multiple_results

    def run(*operands: Array) -> object:
        # The operands are only read by helpers, which need no alignment.
        arrays = [*map(np.asfortranarray, operands)]
        results = [allocate() for allocate in allocators]
        if launch is None or launch(*arrays, *results):
            _interpret(call, script, (*arrays, *results))
        return tuple(results) if several else results[0]

    return run
