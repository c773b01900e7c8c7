"""`host_call`: a function of NumPy arrays as an op."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, overload

from ..errors import InvalidArgumentError
from ..primitives import host
from ..spec import TensorSpec, as_flag
from .creation import requested_spec
from .dispatch import check_session, tensor_argument

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor


@overload
def host_call(
    function: Callable[..., object],
    results: TensorSpec,
    operands: Sequence[Tensor],
    session: BackendSession,
    *,
    vectorized: bool = False,
) -> Tensor: ...
@overload
def host_call(
    function: Callable[..., object],
    results: tuple[TensorSpec, ...],
    operands: Sequence[Tensor],
    session: BackendSession,
    *,
    vectorized: bool = False,
) -> tuple[Tensor, ...]: ...
def host_call(
    function: Callable[..., object],
    results: TensorSpec | tuple[TensorSpec, ...],
    operands: Sequence[Tensor],
    session: BackendSession,
    *,
    vectorized: bool = False,
) -> Tensor | tuple[Tensor, ...]:
    """`function(*arrays)`, a pure function of NumPy arrays, as an op on any backend.

    It gets a copy of each operand, and must return an array of the spec `results`, or a tuple for
    a tuple of specs. `vmap` calls it for each example, or if `vectorized` once, with the batch as
    a last axis of every operand and result. `ad.custom_jvp` gives it a derivative.
    """
    op = "host_call"
    check_session(op, session)
    if not callable(function):
        raise InvalidArgumentError(
            f"{op}: expected a function of NumPy arrays, got {type(function).__name__}"
        )
    specs = (results,) if isinstance(results, TensorSpec) else results
    listed = isinstance(specs, tuple | list) and all(isinstance(x, TensorSpec) for x in specs)
    if not (listed and specs):
        raise InvalidArgumentError(
            f"{op}: results must be a TensorSpec, such as x.spec or TensorSpec(shape, dtype), or a "
            f"tuple of one or more; got {type(results).__name__}"
        )
    if not isinstance(operands, Sequence):
        raise InvalidArgumentError(
            f"{op}: operands must be a sequence of tensors, as in [x]; "
            f"got {type(operands).__name__}"
        )
    name = getattr(function, "__name__", type(function).__name__)
    found = session.apply_many(
        host.host_call,
        *[tensor_argument(op, x) for x in operands],
        function=host.HostFunction(name, function, as_flag(op, "vectorized", vectorized)),
        results=tuple([requested_spec(op, *spec) for spec in specs]),
    )
    return found[0] if isinstance(results, TensorSpec) else tuple(found)
