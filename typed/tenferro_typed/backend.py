"""`Backend`: a source of kernels for one device, and how a call finds its kernel."""

from __future__ import annotations

import functools
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, TypeAlias

from .control_kernels import CONTROL_KERNELS
from .errors import (
    BackendError,
    InvalidArgumentError,
    OutOfMemoryError,
    TenferroError,
    UnsupportedError,
)
from .kernel_results import BuiltinKernel, checked_kernel
from .primitive import Call, Primitive, call_of
from .primitives.control import Body
from .primitives.host import is_from_host_function
from .program import Program, Routine, decompose
from .session import BackendSession
from .spec import TensorSpec
from .tensor import Tensor
from .tensor_base import HOST, misplaced
from .values import Array

Kernel: TypeAlias = Callable[..., Any]
"""Takes the storage of each operand; gives the result's, or a tuple for multiple results."""

# By id, since a backend need not be hashable.
WITH_PLANS: dict[int, weakref.ref[Backend]] = {}


class MemoryStats(NamedTuple):
    """The bytes in the buffers that a backend pools."""

    in_use: int = 0
    """Held by live tensors, views or exported arrays."""
    cached: int = 0
    """Free, and kept for reuse until `release_memory`."""
    peak: int = 0
    """The most that was in use since the backend was made or last released memory."""


class Backend(ABC):
    """Runs primitives on one device. A subclass provides `kernel`.

    By default the device is the host and storage is a NumPy array. A backend with storage of its
    own also sets `device` and provides `to_device` and `to_host`.
    """

    device: str = HOST
    """The name that this backend's tensors report."""

    broadcasts: ClassVar[bool] = False
    """Whether kernels of elementwise primitives accept operands that are not yet broadcast."""

    _registrations: ClassVar[int] = 0
    """Counts calls of `register_kernel`. A kernel made at another count may be out of date."""

    @abstractmethod
    def kernel(self, call: Call) -> Kernel | None:
        """The function that runs a validated call, or `None` if this backend has none.

        The answer is cached. A composite with no kernel runs as its decomposition, and control
        flow on the kernels of its bodies; any other primitive with none is an `UnsupportedError`.
        """

    @classmethod
    def register_kernel(cls, primitive: Primitive, make: Callable[[Call], Kernel | None]) -> None:
        """Have this class's `kernel` answer with `make(call)` for a primitive, unless that is None.

        Subclasses inherit it, and backends and compiled functions that exist already use it. It
        replaces any that was registered for the primitive on the same class.
        """
        if not isinstance(primitive, Primitive) or not callable(make):
            raise InvalidArgumentError(
                "register_kernel: expected a Primitive and a function from a Call to its kernel, "
                f"got {type(primitive).__name__} and {type(make).__name__}"
            )
        if getattr(cls.kernel, "__isabstractmethod__", False):
            raise InvalidArgumentError(
                f"register_kernel: {cls.__name__} is abstract, and a kernel fits one kind of "
                "storage; call it on a class such as CpuBackend, or use host_call on any backend"
            )
        _makers_of(cls)[primitive] = make
        Backend._registrations += 1
        for alive in WITH_PLANS.copy().values():
            if isinstance(backend := alive(), cls):
                vars(backend)["_plans"].clear()

    def to_device(self, array: Array) -> object:
        """Storage that holds the values of a host array. The array must not be written."""
        return array

    def to_host(self, storage: Any, spec: TensorSpec) -> Array:
        """A host array with the values in `storage`, which nothing will write again."""
        array: Array = storage
        return array

    def synchronize(self) -> None:  # noqa: B027 - optional for subclasses
        """Wait for every kernel started so far."""

    def memory_stats(self) -> MemoryStats:
        """How much memory this backend's pool holds."""
        return MemoryStats()

    def release_memory(self) -> None:  # noqa: B027 - optional for subclasses
        """Give free pooled buffers back to the system."""

    def session(self) -> BackendSession:
        """Open a session, best in a `with` block. Sessions are cheap and share cached kernels."""
        from .kernel_session import KernelSession  # It is built on this class.

        return KernelSession(self)


def _makers_of(owner: Any) -> dict[Primitive, Callable[[Call], Kernel | None]]:
    """What is registered on a backend class itself.

    The table goes in front of the class's `kernel`, so that inheritance, overriding and `super()`
    treat a registered kernel as they treat a written one.
    """
    if "_makers" not in vars(owner):
        written, owner._makers = vars(owner).get("kernel"), {}

        @functools.wraps(owner.kernel)
        def kernel(self: Backend, call: Call) -> Any:
            make = owner._makers.get(call.primitive)
            if make is not None and (made := make(call)) is not None:
                return made
            return written(self, call) if written else super(owner, self).kernel(call)

        owner.kernel = kernel
    return owner._makers  # type: ignore[no-any-return]


def kernel_for(backend: Backend, call: Call) -> Kernel:
    """The backend's kernel for a call, or the call's decomposition run on its other kernels."""
    kernel = backend.kernel(call)
    if isinstance(kernel, BuiltinKernel) and kernel.call is call:
        return kernel.run
    if kernel is not None:
        return checked_kernel(type(backend).__name__, call, kernel, backend.device == HOST)
    primitive = call.primitive
    if primitive in CONTROL_KERNELS:
        return CONTROL_KERNELS[primitive](backend, call, functools.partial(_part_kernel, backend))
    if primitive.decomposition is None:
        # The primitive is named twice, since an op that is made of it puts its own name first.
        name = type(backend).__name__
        operands, results = (", ".join(map(str, side)) for side in (call.operands, call.results))
        raise UnsupportedError(
            f"{primitive}: {name} has no kernel for the primitive {primitive}({operands}) -> "
            f"{results}; give it one with {name}.register_kernel"
        )
    return replay(backend, decompose(call), primitive.multiple_results)


def _part_kernel(backend: Backend, part: Call | Routine) -> Kernel:
    if isinstance(part, Body):
        return replay(backend, part.program)
    if isinstance(part, Routine):
        part = call_of(part, *(var.spec for var in part.program.inputs))
    return kernel_for(backend, part)


def constant_storage(backend: Backend, constant: Tensor) -> Any:
    """The storage on a backend's device of a tensor that a program captured."""
    if constant._owner == HOST:
        return backend.to_device(constant._data)
    if constant._owner != backend.device:
        raise misplaced("a captured tensor", constant, backend.device)
    return constant._data


def replay(backend: Backend, program: Program, multiple_results: bool = True) -> Kernel:
    """A kernel that runs a program on the backend's kernels, one equation at a time."""
    constants = {var: constant_storage(backend, x) for var, x in program.constants.items()}
    steps = [
        (kernel_for(backend, call), inputs, outputs, call.primitive.multiple_results, released)
        for (call, inputs, outputs), released in zip(
            program.equations, program.last_uses(), strict=True
        )
    ]

    def run(*operands: object) -> object:
        values = constants.copy()
        values.update(zip(program.inputs, operands, strict=True))
        for kernel, inputs, outputs, several, released in steps:
            if several:
                values.update(zip(outputs, kernel(*[values[var] for var in inputs]), strict=True))
            else:
                values[outputs[0]] = kernel(*[values[var] for var in inputs])
            for var in released:
                del values[var]
        results = tuple(values[var] for var in program.outputs)
        return results if multiple_results else results[0]

    return run


def as_failure(op: object, error: Exception) -> Exception:
    """What to raise for an exception from a backend."""
    if isinstance(error, TenferroError) or is_from_host_function(error):
        return error
    failure = (
        OutOfMemoryError(f"{op}: out of memory: {error}")
        if isinstance(error, MemoryError)
        else BackendError(f"{op}: the backend failed: {type(error).__name__}: {error}")
    )
    failure.__cause__ = error
    return failure
