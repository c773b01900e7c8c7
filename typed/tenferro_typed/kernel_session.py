"""`KernelSession`: the session of a backend, which keeps a kernel for each kind of call."""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Hashable, Sequence
from typing import Any, Final, NamedTuple, TypeAlias

from .backend import WITH_PLANS, Backend, Kernel, as_failure, kernel_for
from .bounded_cache import BoundedCache
from .custom_calls import CustomCall, captured, custom_call
from .dtypes import DTYPES, DType
from .errors import (
    InvalidArgumentError,
    SessionError,
)
from .kernel_results import checked_array
from .ops.dispatch import tensor_argument
from .preparation import planning
from .primitive import Params, Primitive, call_of
from .primitives.blocks import CopyTable, ProductTable
from .program import Routine
from .session import BackendSession
from .spec import TensorSpec, broadcast_shapes, checked_spec
from .tensor import Tensor, TypedTensor, wrap_storage
from .tensor_base import HOST, T, Trace, misplaced, next_trace_number
from .trees import over_trees
from .values import Array, quiet, scalar_array

_Plan: TypeAlias = tuple[tuple[TensorSpec, ...], Kernel]

# Tensor-network shapes never stop changing, so the plans must be bounded.
_MAX_PLANS = 4096
_MAX_SCALARS = 256
_TABLES = CopyTable, ProductTable
_SCALAR_SPECS = {dtype: TensorSpec((), dtype) for dtype in DTYPES}
# Stands for the parameters in the key of a plan whose operands are not yet broadcast.
_BROADCAST: Final = None
_new = object.__new__


def _plans_of(backend: Backend) -> BoundedCache[Hashable, _Plan]:
    """Kept on the backend without its help, so that a subclass need not call `__init__`."""
    if "_plans" not in vars(backend):
        vars(backend)["_plans"] = BoundedCache(_MAX_PLANS)
    # Python drops a Ctrl-C that arrives in a callback written in Python, as a weak dictionary's is.
    WITH_PLANS[id(backend)] = weakref.ref(backend, functools.partial(WITH_PLANS.pop, id(backend)))
    return vars(backend)["_plans"]  # type: ignore[no-any-return]


def session_holding(op: str, x: Tensor) -> BackendSession:
    """A session that can make a view of `x`, for the function `op`, which is given none."""
    if isinstance(x._owner, Trace):
        session: BackendSession | None = x._owner.session()
    else:
        backends = (alive() for alive in WITH_PLANS.copy().values())
        holders = (each for each in backends if each is not None and each.device == x._owner)
        session = next((backend.session() for backend in holders), None)
    if session is None:
        raise SessionError(
            f"{op}: this {x._spec} tensor has outlived its transform or backend; return tensors "
            "from a transformed function, and keep a backend as long as its tensors"
        )
    return session


class Prepared(NamedTuple):
    """A routine as one kernel of a backend."""

    name: str
    backend: Backend
    kernel: Kernel
    results: tuple[TensorSpec, ...]

    def run(self, operands: Sequence[Tensor]) -> list[Tensor]:
        """The results for tensors that have the right specs."""
        device, storages = self.backend.device, []
        for x in operands:
            if x._owner != device:
                raise misplaced(self.name, x, device)
            storages.append(x._data)
        try:
            results = quiet().run(self.kernel, *storages)
        except Exception as error:
            raise as_failure(self.name, error)  # noqa: B904
        return list(map(wrap_storage, results, self.results, itertools.repeat(device)))


def _refuse_traced(op: str, tensors: Sequence[Tensor], device: str) -> None:
    for x in tensors:
        if isinstance(x._owner, Trace):
            raise misplaced(op, x, device)


class KernelSession(BackendSession):
    """The session of a `Backend`: it validates a call once, then reuses the kernel."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._device = backend.device
        self._closed = False
        self._plans = _plans_of(backend)
        self._scalars: BoundedCache[Hashable, Tensor] = BoundedCache(_MAX_SCALARS)

    @property
    def device(self) -> str:
        """Where this session's operands and results are."""
        return self._device

    def apply(self, primitive: Primitive, /, *operands: Tensor, **params: object) -> Tensor:
        """Apply a primitive that has one result."""
        specs, storage = self._run(primitive, operands, tuple(params.items()))
        if primitive.multiple_results:
            raise SessionError(f"{primitive}: has several results; use session.apply_many")
        return wrap_storage(storage, specs[0], self._device)

    def apply_many(
        self, primitive: Primitive, /, *operands: Tensor, **params: object
    ) -> tuple[Tensor, ...]:
        """Apply a primitive and give all its results."""
        if primitive is custom_call:
            return self.apply_custom_call(params["function"], *operands)  # type: ignore[arg-type]
        specs, storage = self._run(primitive, operands, tuple(params.items()))
        pairs = zip(storage if primitive.multiple_results else (storage,), specs, strict=True)
        return tuple([wrap_storage(data, spec, self._device) for data, spec in pairs])

    def apply_custom_call(self, function: CustomCall, /, *operands: Tensor) -> tuple[Tensor, ...]:
        """Run a compiled function's kernel, or any other function on the operands' values."""
        self._check_open(function.name)
        if (prepared := function._prepared(self)) is not None:
            return tuple(prepared.run(operands))
        _refuse_traced(function.name, operands, self._device)
        started = next_trace_number()
        try:
            results = tuple(function.run(self, *operands))
            _refuse_traced(function.name, results, self._device)
        except SessionError as error:
            if error._traced is not None and error._traced[1] < started:
                raise captured(function, error._traced[0]) from error
            raise
        return results

    @over_trees
    def upload(self, x: TypedTensor[T]) -> TypedTensor[T]:
        """A host tensor on this session's device. One that is there already is returned as is."""
        return self._moved("upload", x, HOST, self._device, self._backend.to_device)

    @over_trees
    def download(self, x: TypedTensor[T]) -> TypedTensor[T]:
        """A tensor of this session's device on the host, once it is computed."""

        def to_host(storage: object) -> Array:
            source = f"download: {type(self._backend).__name__}.to_host"
            return checked_array(source, self._backend.to_host(storage, x._spec), x._spec)

        return self._moved("download", x, self._device, HOST, to_host)

    def synchronize(self) -> None:
        """Wait for every op applied so far."""
        self._check_open("synchronize")
        self._backend.synchronize()

    def close(self) -> None:
        """Refuse further ops. Tensors made here stay valid."""
        self._closed = True
        # With no plans every op misses, so the hot path needs no check of its own.
        self._plans, self._scalars = BoundedCache(1), BoundedCache(1)

    def __enter__(self) -> KernelSession:
        self._check_open("session")
        return self

    def __repr__(self) -> str:
        state = "closed" if self._closed else "open"
        return f"<{state} session of {type(self._backend).__name__} on {self._device}>"

    def _kernel_of(self, function: CustomCall) -> Prepared | None:
        return function._prepared(self)

    def _prepared(self, routine: Routine) -> Prepared:
        """A routine's kernel, for any session of this backend.

        The caller keeps it, so that its constants are freed with the caller.
        """
        call = call_of(routine, *(var.spec for var in routine.program.inputs))
        try:
            kernel = kernel_for(self._backend, call)
        except Exception as error:
            raise as_failure(routine.name, error)  # noqa: B904
        return Prepared(routine.name, self._backend, kernel, call.results)

    def _check_open(self, op: str) -> None:
        if self._closed:
            raise SessionError(f"{op}: the session is closed; open another with backend.session()")

    def _moved(self, op: str, x: Tensor, source: str, target: str, move: Kernel) -> Tensor:
        self._check_open(op)
        if tensor_argument(op, x)._owner == target:
            return x
        if x._owner != source:
            raise misplaced(op, x, source)
        try:
            return wrap_storage(move(x._data), x._spec, target).with_name(x.name)
        except Exception as error:
            raise as_failure(op, error)  # noqa: B904 - as_failure chains the cause

    def _scalar(self, op: str, value: object, dtype: DType) -> Tensor:
        # Equal ints and floats give one tensor, except that 0.0 equals -0.0.
        reusable = type(value) is int or (type(value) is float and value != 0)
        if reusable and (known := self._scalars.get((value, dtype))) is not None:
            return known
        self._check_open(op)
        array = scalar_array(op, value, dtype)
        try:
            storage = self._backend.to_device(array)
        except Exception as error:
            raise as_failure(op, error)  # noqa: B904
        scalar = wrap_storage(storage, _SCALAR_SPECS[dtype], self._device)
        return self._scalars.put((value, dtype), scalar) if reusable else scalar

    def _broadcasting(self, primitive: Primitive, *operands: Tensor) -> Tensor:
        if not self._backend.broadcasts:
            return super()._broadcasting(primitive, *operands)
        specs, storage = self._run(primitive, operands, _BROADCAST)
        return wrap_storage(storage, specs[0], self._device)

    # These two are _run and wrap_storage, unrolled: they are most of the cost of a small op.

    def _unary(self, primitive: Primitive, x: Tensor, params: Params = ()) -> Tensor:
        plan = self._plans.get((primitive, params, x._spec))
        if plan is None or x._owner != self._device:
            specs, storage = self._run(primitive, (x,), params)
            return wrap_storage(storage, specs[0], self._device)
        result: Tensor = _new(TypedTensor)
        try:
            result._data = quiet().run(plan[1], x._data)
        except Exception as error:
            raise as_failure(primitive, error)  # noqa: B904
        result._spec = plan[0][0]
        result._owner = x._owner
        return result

    def _binary(self, primitive: Primitive, x: Tensor, y: Tensor, params: Params = ()) -> Tensor:
        plan = self._plans.get((primitive, params or _BROADCAST, x._spec, y._spec))
        device = self._device
        if plan is None or x._owner != device or y._owner != device:
            if not params:
                return super()._binary(primitive, x, y)
            specs, storage = self._run(primitive, (x, y), params)
            return wrap_storage(storage, specs[0], device)
        result: Tensor = _new(TypedTensor)
        try:
            result._data = quiet().run(plan[1], x._data, y._data)
        except Exception as error:
            raise as_failure(primitive, error)  # noqa: B904
        result._spec = plan[0][0]
        result._owner = device
        return result

    def _run(
        self,
        primitive: Primitive,
        operands: tuple[Tensor, ...],
        params: Params | None,
    ) -> tuple[tuple[TensorSpec, ...], Any]:
        if not isinstance(primitive, Primitive):
            raise InvalidArgumentError(
                f"apply: expected a Primitive, got {primitive!r}; see tenferro.primitives"
            )
        key: list[object] = [primitive, params]
        storages = []
        for x in operands:
            if type(x) is not TypedTensor or x._owner != self._device:
                raise misplaced(primitive.name, tensor_argument(primitive.name, x), self._device)
            key.append(x._spec)
            storages.append(x._data)
        try:
            plan = self._plans.get(tuple(key))
        except TypeError as error:
            raise InvalidArgumentError(
                f"{primitive}: parameters must be hashable; got {dict(params or ())}"
            ) from error
        try:
            if plan is None:
                plan = self._plan(primitive, [x._spec for x in operands], params)
                self._keep(tuple(key), plan, params or ())
            return plan[0], quiet().run(plan[1], *storages)
        except Exception as error:
            raise as_failure(primitive, error)  # noqa: B904

    def _keep(self, key: Hashable, plan: _Plan, params: Params) -> None:
        """Cache a plan, which keeps its parameters alive, unless one of them forbids it."""
        nbytes = 0
        for _, value in params:
            if not getattr(value, "reusable", True):
                return
            nbytes += value.nbytes if isinstance(value, _TABLES) else 0
        self._plans.put(key, plan, nbytes)

    @planning
    def _plan(
        self,
        primitive: Primitive,
        specs: list[TensorSpec],
        params: Params | None,
    ) -> _Plan:
        self._check_open(primitive.name)
        if params is _BROADCAST:
            name = primitive.name
            shape = broadcast_shapes(name, *(spec.shape for spec in specs))
            call = call_of(primitive, *(checked_spec(name, shape, spec.dtype) for spec in specs))
            call = call._replace(operands=tuple(specs))
        else:
            call = call_of(primitive, *specs, **dict(params))
        return call.results, kernel_for(self._backend, call)
