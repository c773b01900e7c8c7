"""`Primitive`: the unit of work that a session applies."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from .errors import InvalidArgumentError, TenferroError
from .spec import TensorSpec

Params: TypeAlias = tuple[tuple[str, object], ...]
"""A primitive's parameters as pairs of name and value, which can key a cache as they are."""


class Preset(tuple[tuple[str, object], ...]):
    """`Params` that are made once and reused, and so are hashed by identity, which is quicker."""

    __slots__ = ()
    __hash__ = object.__hash__


class Primitive:
    """A name and a pure rule from operand specs and parameters to result specs.

    `rule(*specs, **params)` is the only validation, so every session raises the same errors. It
    returns one `TensorSpec`, or a tuple of them if `multiple_results` is set. Parameters must be
    hashable; pass numbers that vary as rank-0 operands.

    A primitive with a `decomposition(session, *operands, **params)` is a composite: a backend
    with no kernel for it runs the decomposition instead. An `elementwise` primitive takes
    operands of one shape, and each result element depends on the elements at its own index.

    A `rowwise` composite has a parameter `axis` or `axes`, and treats each row along it alone,
    with elementwise ops, reductions of the row and broadcasts back. Each operand has the shape of
    the first, rank 0, or just that axis. Backends fuse both kinds of composite into one kernel.
    """

    __slots__ = ("decomposition", "elementwise", "multiple_results", "name", "rowwise", "rule")

    def __init__(
        self,
        name: str,
        rule: Callable[..., TensorSpec | tuple[TensorSpec, ...]],
        *,
        decomposition: Callable[..., Any] | None = None,
        elementwise: bool = False,
        rowwise: bool = False,
        multiple_results: bool = False,
    ) -> None:
        self.name = name
        self.rule = rule
        self.decomposition = decomposition
        self.elementwise = elementwise
        self.rowwise = rowwise
        self.multiple_results = multiple_results

    def result_specs(self, *operands: TensorSpec, **params: object) -> tuple[TensorSpec, ...]:
        """Validate a call and give the spec of each result."""
        try:
            results = self.rule(*operands, **params)
        except TenferroError:
            raise
        except (TypeError, AttributeError) as error:
            raise InvalidArgumentError(
                f"{self}: cannot take operands {operands} with parameters {params}: {error}"
            ) from error
        return (results,) if isinstance(results, TensorSpec) else results

    def __repr__(self) -> str:
        return self.name


class Call(NamedTuple):
    """A validated application of a primitive: what a backend is asked to make a kernel for."""

    primitive: Primitive
    operands: tuple[TensorSpec, ...]
    params: Mapping[str, Any]
    results: tuple[TensorSpec, ...]

    @property
    def result(self) -> TensorSpec:
        """The spec of the first result, which for most primitives is the only one."""
        return self.results[0]


def call_of(primitive: Primitive, *operands: TensorSpec, **params: object) -> Call:
    """Validate an application of `primitive`."""
    return Call(primitive, operands, params, primitive.result_specs(*operands, **params))
