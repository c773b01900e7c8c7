"""Running the slices of a contraction on a Dask cluster. It needs the extra `dask`."""

from __future__ import annotations

import functools
import itertools
import sys
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, overload

try:
    from distributed import Client, WorkerPlugin, get_worker
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "tenferro.distributed: cannot import Dask; install tenferro[dask]", name=error.name
    ) from error

from tenferro_cpu import CpuBackend
from tenferro_typed.backend import Backend
from tenferro_typed.dtypes import Inexact, require_kind
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.ops.dispatch import operand
from tenferro_typed.ops.shape import fitted
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import check_same_dtype
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import HOST, misplaced

from ._contraction.execution import added
from ._contraction.gradients import sum_and_gradients
from ._contraction.plan import EinsumPlan, N

__all__ = ["ValueAndGradients", "contract"]

_OP = "contract"
# Bounds the tasks that the scheduler knows of, and the results that wait on workers.
_TASKS_AHEAD = 512
# A worker with several threads runs as many tasks at once.
_ONE_THREAD = functools.partial(CpuBackend, threads=1)


class ValueAndGradients(NamedTuple, Generic[N]):
    """The result of a contraction, and a gradient for each operand."""

    value: TypedTensor[N]
    gradients: list[TypedTensor[N]]


class _Job(WorkerPlugin):
    """What each worker needs. The scheduler keeps it, and hands it to workers that join later."""

    def __init__(
        self,
        plan: EinsumPlan,
        operands: Sequence[Tensor],
        cotangent: Tensor | None,
        backend: Callable[[], Backend],
    ) -> None:
        self._plan, self._operands, self._cotangent = plan, operands, cotangent
        self._backend = backend

    # Made by the first task: in `setup` it would hold up the worker's event loop.
    @functools.cached_property
    def _placed(self) -> tuple[BackendSession, list[Tensor], Tensor | None]:
        s = self._backend().session()
        cotangent = None if self._cotangent is None else s.upload(self._cotangent)
        return s, [s.upload(x) for x in self._operands], cotangent

    @functools.cached_property
    def _shared(self) -> dict[int, Tensor]:
        s, operands, _ = self._placed
        return self._plan._execution.shared(operands, s)

    def compute(self, run: range) -> list[Tensor]:
        """The sum of a run of slices, then its gradients if they are wanted."""
        (s, operands, cotangent), execution = self._placed, self._plan._execution
        found = (
            [execution.sum_of(run, self._shared, s)]
            if cotangent is None
            else (sum_and_gradients(execution, run, operands, cotangent, s))
        )
        return [s.download(x) for x in found]


def _task(job: str, run: range) -> list[Tensor]:
    plugin = get_worker().plugins[job]
    assert isinstance(plugin, _Job)
    return plugin.compute(run)


def _results(client: Any, job: _Job, runs: Iterator[range]) -> Iterator[tuple[range, list[Tensor]]]:
    """Each run with what it gave, in order."""
    name = f"tenferro-{uuid.uuid4().hex}"
    submitted = (
        (run, client.submit(_task, name, run, key=f"{name}-{run.start}", priority=-number))
        for number, run in enumerate(runs)
    )
    waiting: deque[tuple[range, Any]] = deque()
    client.register_plugin(job, name=name)
    try:
        waiting.extend(itertools.islice(submitted, _TASKS_AHEAD))
        while waiting:
            run, future = waiting.popleft()
            waiting.extend(itertools.islice(submitted, 1))
            yield run, future.result()
    finally:
        client.cancel([future for _, future in waiting])
        client.unregister_worker_plugin(name)


def _show_progress(done: int, total: int) -> None:
    end = "\n" if done == total else ""
    print(f"\r{_OP}: {done:,} of {total:,} slices", end=end, file=sys.stderr, flush=True)


@overload
def contract(
    plan: EinsumPlan,
    operands: Sequence[TypedTensor[N]],
    client: Client,
    *,
    cotangent: None = None,
    backend: Callable[[], Backend] = ...,
    progress: Callable[[int, int], object] | None = ...,
) -> TypedTensor[N]: ...
@overload
def contract(
    plan: EinsumPlan,
    operands: Sequence[TypedTensor[N]],
    client: Client,
    *,
    cotangent: TypedTensor[N] | complex,
    backend: Callable[[], Backend] = ...,
    progress: Callable[[int, int], object] | None = ...,
) -> ValueAndGradients[N]: ...
def contract(
    plan: EinsumPlan,
    operands: Sequence[TypedTensor[N]],
    client: Client,
    *,
    cotangent: TypedTensor[N] | complex | None = None,
    backend: Callable[[], Backend] = _ONE_THREAD,
    progress: Callable[[int, int], object] | None = _show_progress,
) -> TypedTensor[N] | ValueAndGradients[N]:
    """`plan(operands, session)` for host tensors, with the slices shared among Dask's workers.

    Each worker gets the operands once, and calls `backend()` to make its own, such as a
    `CudaBackend`. Slices are added in a fixed order, so the result does not depend on how many
    workers there are, or on one being lost. `progress(done, total)` counts slices.

    With a `cotangent`, which is a number or broadcasts to the result, the gradients of
    Re⟨cotangent, result⟩ come back too. For a real scalar result, pass 1.
    """
    _check_arguments(plan, client, backend, progress)
    plan = plan._suited(_OP, operands)
    execution, dtype, s = plan._execution, operands[0].dtype, CpuBackend().session()
    weights = None if cotangent is None else operand(_OP, cotangent, dtype, s)
    for x in (*operands, *([] if weights is None else [weights])):
        if x._owner != HOST:
            raise misplaced(_OP, x, HOST)
    if weights is not None:
        require_kind(_OP, dtype, Inexact)
        check_same_dtype(_OP, dtype, weights.dtype)
        weights = fitted(_OP, "the cotangent", weights, plan.shape, s)
    gradients = [] if weights is None else [x.zeros_like(s) for x in operands]

    def sums() -> Iterator[Tensor]:
        job = _Job(plan, operands, weights, backend)
        for run, (total, *parts) in _results(client, job, execution.runs()):
            gradients[:] = [added(pair, s) for pair in zip(gradients, parts, strict=True)]
            if progress is not None:
                progress(run.stop, plan.slices)
            yield total

    if all(x.size for x in operands):
        value = execution.assembled(sums(), dtype, s)
    else:
        value = plan(operands, s)
    return value if weights is None else ValueAndGradients(value, gradients)


def _check_arguments(plan: object, client: object, backend: object, progress: object) -> None:
    for name, given, fits, wanted in (
        ("plan", plan, isinstance(plan, EinsumPlan), "come from tn.einsum_plan"),
        ("client", client, isinstance(client, Client), "be a distributed.Client"),
        ("backend", backend, callable(backend), "be a function that makes a backend"),
        ("progress", progress, progress is None or callable(progress), "be None or a function"),
    ):
        if not fits:
            raise InvalidArgumentError(f"{_OP}: {name} must {wanted}, got {type(given).__name__}")
