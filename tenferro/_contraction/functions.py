"""`einsum`, `einsum_plan` and `ncon`."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, overload

from tenferro_typed.bounded_cache import BoundedCache
from tenferro_typed.dtypes import DType, check_dtype, float64
from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.preparation import planning
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape, TensorSpec, as_int, as_ints, checked_spec
from tenferro_typed.tensor import TypedTensor

from .._signatures import E
from .._tracing.layers import takes_layers
from .notation import Equation, hashable_equation, network_of
from .plan import EinsumPlan, N, specs_of
from .search import found_path
from .tree import Path, hashable_path, tree_of

if TYPE_CHECKING:
    from .._eager.tensor import EagerTensor
    from ..symmetric import SymmetricTensor

_plans: BoundedCache[Hashable, EinsumPlan] = BoundedCache(1024)


def _plan(
    op: str,
    equation: Equation,
    specs: tuple[TensorSpec, ...],
    path: Path | None,
    memory_limit: int | None,
    min_slices: int = 1,
) -> EinsumPlan:
    key = op, equation, specs, path, memory_limit, min_slices
    if (plan := _plans.get(key)) is not None:
        return plan
    with planning:
        network = network_of(op, equation, [spec[0] for spec in specs], stretches=op != "ncon")
        tree = tree_of(op, network, found_path(network) if path is None else path)
        return _plans.put(key, EinsumPlan(op, tree, specs, memory_limit, min_slices))


def _positive(op: str, what: str, value: object) -> int:
    number = as_int(op, what, value)
    if number < 1:
        raise InvalidArgumentError(f"{op}: {what} must be 1 or more, got {number}")
    return number


def _limit(op: str, memory_limit: object) -> int | None:
    return None if memory_limit is None else _positive(op, "memory_limit, in bytes,", memory_limit)


def _integer_lists(op: str, what: str, lists: Any) -> tuple[Shape, ...]:
    if not isinstance(lists, Iterable):
        raise InvalidArgumentError(f"{op}: expected {what} for each operand, got {lists!r}")
    return tuple([as_ints(op, what, entries) for entries in lists])


@overload
def einsum(
    equation: Equation,
    operands: Sequence[TypedTensor[N]],
    session: BackendSession,
    *,
    path: Path | None = None,
    memory_limit: int | None = None,
) -> TypedTensor[N]: ...
@overload
def einsum(
    equation: Equation,
    operands: Sequence[EagerTensor[N]],
    session: BackendSession = ...,
    *,
    path: Path | None = None,
    memory_limit: int | None = None,
) -> EagerTensor[N]: ...
@overload
def einsum(
    equation: Equation,
    operands: Sequence[SymmetricTensor[E]],
    session: BackendSession,
    *,
    path: Path | None = None,
) -> SymmetricTensor[E]: ...
@takes_layers
def einsum(
    equation: Equation,
    operands: Sequence[Any],
    session: Any = None,
    *,
    path: Path | None = None,
    memory_limit: int | None = None,
) -> Any:
    """Multiply the operands, and sum over each label that the output lacks.

    `equation` is in NumPy's notation, as in `"ij,jk->ik"`, with any characters as labels. It may
    also be a pair of integer labels, as in `([(0, 1), (1, 2)], (0, 2))`. A label that the output
    repeats makes a diagonal. The options are those of `einsum_plan`, and plans are cached.

    For "ij,jk->ik", y[i, k] = Σ a[i, j] b[j, k].

    >>> x = tn.TypedTensor.from_list([[1, 2], [3, 4]], tn.int64)
    >>> tn.einsum("ij,jk->ik", [x, x], s).to_list()
    [[7, 10], [15, 22]]
    """
    op = "einsum"
    plan = _plan(
        op,
        hashable_equation(op, equation),
        specs_of(op, operands),
        hashable_path(op, path),
        _limit(op, memory_limit),
    )
    return plan._run(op, operands, session)


def einsum_plan(
    equation: Equation,
    shapes: Sequence[Sequence[int]],
    *,
    path: Path | None = None,
    memory_limit: int | None = None,
    min_slices: int = 1,
    dtype: DType = float64,
) -> EinsumPlan:
    """Plan `einsum` for operands of these shapes, to run as `plan(operands, session)`.

    `path` is opt_einsum's list of pairs; without one, a search finds the order. `memory_limit` is
    in bytes, and covers the intermediates and the result. The contraction is sliced to fit it, or
    refused with an `OutOfMemoryError`. `min_slices` asks for slices to share among workers. The
    plan's figures are for `dtype`; operands of another are sliced afresh to the same limit.
    """
    op = "einsum_plan"
    check_dtype(op, dtype)
    return _plan(
        op,
        hashable_equation(op, equation),
        tuple(checked_spec(op, shape, dtype) for shape in _integer_lists(op, "a shape", shapes)),
        hashable_path(op, path),
        _limit(op, memory_limit),
        _positive(op, "min_slices", min_slices),
    )


@overload
def ncon(
    operands: Sequence[TypedTensor[N]],
    labels: Sequence[Sequence[int]],
    session: BackendSession,
    *,
    path: Path | None = None,
    memory_limit: int | None = None,
) -> TypedTensor[N]: ...
@overload
def ncon(
    operands: Sequence[EagerTensor[N]],
    labels: Sequence[Sequence[int]],
    session: BackendSession = ...,
    *,
    path: Path | None = None,
    memory_limit: int | None = None,
) -> EagerTensor[N]: ...
@overload
def ncon(
    operands: Sequence[SymmetricTensor[E]],
    labels: Sequence[Sequence[int]],
    session: BackendSession,
    *,
    path: Path | None = None,
) -> SymmetricTensor[E]: ...
@takes_layers
def ncon(
    operands: Sequence[Any],
    labels: Sequence[Sequence[int]],
    session: Any = None,
    *,
    path: Path | None = None,
    memory_limit: int | None = None,
) -> Any:
    """Contract a network in which each positive label joins two axes and is summed over.

    The labels -1, -2, ... mark the result's axes, in that order. Joined axes have equal extents:
    one of 1 does not stretch. The order of the steps comes from `path` or from a search, as in
    `einsum`, and not from the labels' values.

    Below, y[k, i] = Σ a[i, j] b[j, k].

    >>> a = tn.zeros((2, 3), tn.float64, s)
    >>> b = tn.zeros((3, 4), tn.float64, s)
    >>> tn.ncon([a, b], [(-2, 1), (1, -1)], s).shape
    (4, 2)
    """
    op = "ncon"
    plan = _plan(
        op,
        ncon_equation(labels),
        specs_of(op, operands),
        hashable_path(op, path),
        _limit(op, memory_limit),
    )
    return plan._run(op, operands, session)


def ncon_equation(labels: Sequence[Sequence[int]]) -> Equation:
    """The hashable equation that `ncon`'s labels stand for."""
    return _ncon_equation(_integer_lists("ncon", "labels", labels))


@functools.lru_cache(maxsize=1024)
def _ncon_equation(terms: tuple[Shape, ...]) -> Equation:
    counts = Counter(label for term in terms for label in term)
    for label, count in counts.items():
        if label == 0 or count != (2 if label > 0 else 1):
            holders = [number for number, term in enumerate(terms) if label in term]
            raise InvalidArgumentError(
                f"ncon: label {label} is on {count} axes, of operands {holders}; a positive label "
                "needs two, a negative one needs one, and 0 is no label"
            )
    return terms, tuple(sorted((label for label in counts if label < 0), reverse=True))
