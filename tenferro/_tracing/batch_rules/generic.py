"""Rules that follow from a primitive's being elementwise or rowwise, and keep it in one piece."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

from tenferro_typed.errors import TenferroError
from tenferro_typed.primitive import Call, Params, Primitive, call_of
from tenferro_typed.program import decompose
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor

from ..rules import Batch, repeated


def with_batch(spec: TensorSpec, size: int) -> TensorSpec:
    """The spec of a batch of tensors."""
    return TensorSpec((*spec.shape, size), spec.dtype)


def whole_operands(
    call: Call, batch: Batch, operands: Sequence[Tensor], s: BackendSession
) -> list[Tensor] | None:
    """Operands on which the same call treats the whole batch, or `None` if there are none."""
    if call.primitive.elementwise:
        return batch.spread(operands, s)
    if not call.primitive.rowwise:
        return None
    full = _full_operands(call.primitive, call.operands, tuple(call.params.items()))
    if full is None:
        return None
    roles = list(zip(operands, batch.mapped, full, strict=True))
    # Every row shares a weight or an eps, so one that differs between examples cannot be passed.
    if any(mapped and not is_full for _, mapped, is_full in roles):
        return None
    return [
        repeated(x, batch.size, s) if is_full and not mapped else x for x, mapped, is_full in roles
    ]


@functools.lru_cache(maxsize=1024)
def _full_operands(
    primitive: Primitive, specs: tuple[TensorSpec, ...], params: Params
) -> tuple[bool, ...] | None:
    """Which operands of a rowwise call have the shape of the first by their nature."""
    first, *others = specs
    # Beside a vector, a mask and a weight have one shape. Only one reading survives a batch axis.
    alike = (True, False) if first.ndim < 2 else (True,)
    choices = [alike if other.shape == first.shape else (False,) for other in others]
    call = call_of(primitive, *specs, **dict(params))
    fitting = [full for full in itertools.product((True,), *choices) if _fits(call, full)]
    return fitting[0] if len(fitting) == 1 else None


def _fits(call: Call, full: Sequence[bool]) -> bool:
    # An extent that no axis has, so that nothing broadcasts against it by chance.
    size = max(call.operands[0].shape, default=0) + 2
    pairs = zip(call.operands, full, strict=True)
    specs = [with_batch(spec, size) if is_full else spec for spec, is_full in pairs]
    try:
        batched = call_of(call.primitive, *specs, **call.params)
        if call.primitive.decomposition is not None:
            decompose(batched)
    except TenferroError:
        return False
    return batched.results == tuple(with_batch(spec, size) for spec in call.results)
