"""`host_call`: a function of NumPy arrays as an op."""

# The first form that fits is meant: with no eager operand, the results are plain.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, overload

from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.ops.creation import requested_spec
from tenferro_typed.ops.dispatch import check_session, names_left_out, tensor_argument
from tenferro_typed.primitives import host
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec, as_flag
from tenferro_typed.tensor import Tensor

from .._tracing.layers import first_layer

if TYPE_CHECKING:
    from .._eager.tensor import EagerTensor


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
@overload
def host_call(
    function: Callable[..., object],
    results: TensorSpec,
    operands: Sequence[EagerTensor[Any] | Tensor],
    session: BackendSession,
    *,
    vectorized: bool = False,
) -> EagerTensor[Any]: ...
@overload
def host_call(
    function: Callable[..., object],
    results: tuple[TensorSpec, ...],
    operands: Sequence[EagerTensor[Any] | Tensor],
    session: BackendSession,
    *,
    vectorized: bool = False,
) -> tuple[EagerTensor[Any], ...]: ...
@names_left_out
def host_call(
    function: Callable[..., object],
    results: TensorSpec | tuple[TensorSpec, ...],
    operands: Sequence[object],
    session: BackendSession,
    *,
    vectorized: bool = False,
) -> object:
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
    called = host.HostFunction(name, function, as_flag(op, "vectorized", vectorized))
    wanted = tuple([requested_spec(op, *spec) for spec in specs])

    def apply(tensors: Sequence[object], s: BackendSession) -> object:
        plain = [tensor_argument(op, x) for x in tensors]
        found = s.apply_many(host.host_call, *plain, function=called, results=wanted)
        return found[0] if isinstance(results, TensorSpec) else tuple(found)

    if (layer := first_layer(operands)) is None:
        return apply(operands, session)
    apply.__name__ = op
    return layer._run_function(apply, (list(operands), session), {})
