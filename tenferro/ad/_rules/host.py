"""A host call has no derivative but one that its user wraps around it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tenferro_typed.errors import UnsupportedError
from tenferro_typed.primitives.host import host_call

from .._rule import BY_PARAMS, INEXACT


def _refuse(params: Mapping[str, Any]) -> None:
    if any(spec.dtype in INEXACT for spec in params["results"]):
        raise UnsupportedError(
            f"host_call: the host function {params['function']} has no derivative; wrap the call "
            "in ad.custom_jvp, or apply `stop_gradient` to its operands. A rule that passes it a "
            "tangent cannot be transposed, and needs ad.custom_vjp"
        )


BY_PARAMS[host_call] = _refuse
