"""The table of batching rules, which says how a primitive treats a trailing batch axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.primitive import Primitive
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor


class Batch(NamedTuple):
    """What a batching rule is told about its operands."""

    size: int
    """The extent of the batch axis."""
    mapped: tuple[bool, ...]
    """For each operand, whether it has the batch axis, as its last. At least one has."""

    def spread(self, operands: Sequence[Tensor], session: BackendSession) -> list[Tensor]:
        """The operands, each with the batch axis. One that lacked it is broadcast, not copied."""
        pairs = zip(operands, self.mapped, strict=True)
        return [x if mapped else repeated(x, self.size, session) for x, mapped in pairs]


BatchingRule: TypeAlias = Callable[..., Any]

RULES: dict[Primitive, BatchingRule] = {}


def register_batching(primitive: Primitive, rule: BatchingRule | None = None) -> None:
    """Tell `vmap` how to apply a primitive to a whole batch.

    `rule(session, batch, *operands, **params)` gives each result with the batch axis last. Give no
    rule if the primitive itself does that, once every operand has the axis. Elementwise and
    rowwise primitives, and other composites, need no registering.
    """
    if not isinstance(primitive, Primitive) or not (rule is None or callable(rule)):
        raise InvalidArgumentError(
            "register_batching: expected a Primitive and a function, "
            f"got {type(primitive).__name__} and {type(rule).__name__}"
        )
    RULES[primitive] = trailing(primitive) if rule is None else rule


def batches(primitive: Primitive) -> Callable[[BatchingRule], BatchingRule]:
    """`register_batching` as a decorator."""
    return lambda rule: RULES.setdefault(primitive, rule)


def trailing(primitive: Primitive) -> BatchingRule:
    """The rule of a primitive that carries a further last axis through as it is."""

    def rule(s: BackendSession, batch: Batch, /, *operands: Tensor, **params: object) -> object:
        results = s.apply_many(primitive, *batch.spread(operands, s), **params)
        return results if primitive.multiple_results else results[0]

    return rule


def repeated(x: Tensor, size: int, session: BackendSession) -> Tensor:
    """`x` with a new last axis, along which it does not vary."""
    return x.broadcast_in_dim((*x.shape, size), tuple(range(x.ndim)), session)


def move_axis(x: Tensor, source: int, target: int, session: BackendSession) -> Tensor:
    """`moveaxis`, which applies nothing if the axis is in place."""
    return x if source % x.ndim == target % x.ndim else x.moveaxis(source, target, session)
