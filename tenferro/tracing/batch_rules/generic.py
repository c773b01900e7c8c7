"""Rules that follow from a primitive's being elementwise or rowwise, and keep it in one piece."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from tenferro_typed.errors import TenferroError
from tenferro_typed.primitive import Call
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
    full = _full_operands(call, batch.size) if call.primitive.rowwise else None
    if full is None:
        return None
    roles = list(zip(operands, batch.mapped, full, strict=True))
    # Every row shares a weight or an eps, so one that differs between examples cannot be passed.
    if any(mapped and not is_full for _, mapped, is_full in roles):
        return None
    return [
        repeated(x, batch.size, s) if is_full and not mapped else x for x, mapped, is_full in roles
    ]


def _full_operands(call: Call, size: int) -> tuple[bool, ...] | None:
    """Which operands of a rowwise call have the shape of the first by their nature."""
    first, *others = call.operands
    # Beside a vector, a mask and a weight have one shape. The shape rule tells them apart.
    alike = (True, False) if first.ndim < 2 else (True,)
    choices = [alike if other.shape == first.shape else (False,) for other in others]
    fitting = [full for full in itertools.product((True,), *choices) if _fits(call, full, size)]
    return fitting[0] if len(fitting) == 1 else None


def _fits(call: Call, full: Sequence[bool], size: int) -> bool:
    pairs = zip(call.operands, full, strict=True)
    specs = [with_batch(spec, size) if is_full else spec for spec, is_full in pairs]
    try:
        results = call.primitive.result_specs(*specs, **call.params)
    except TenferroError:
        return False
    return results == tuple(with_batch(spec, size) for spec in call.results)
