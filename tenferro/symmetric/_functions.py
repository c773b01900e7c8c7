"""What `einsum`, `ncon` and the functions of `factorize` do with symmetric tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tenferro_typed.errors import InvalidArgumentError, TenferroError, UnsupportedError
from tenferro_typed.ops.dispatch import check_session, named, rename
from tenferro_typed.primitives.linalg import check_precision
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import as_flag

from .. import factorize
from .._contraction import functions
from .._contraction.notation import Equation, hashable_equation
from .._contraction.plan import EinsumPlan, common_dtype
from .._contraction.tree import Path, hashable_path
from ..factorize._dense import Absorb, absorption
from ..factorize._notation import Split, split_of
from ..linalg._truncation import truncation
from . import _truncated, _whole
from ._contraction import contracted
from ._legs import Leg
from ._tensor import SymmetricTensor, symmetric_argument


def _contract(
    op: str, equation: Equation, operands: Any, s: Any, path: Path | None, memory_limit: int | None
) -> SymmetricTensor[Any]:
    check_session(op, s)
    if not isinstance(operands, list | tuple):
        raise InvalidArgumentError(f"{op}: operands must be a list of tensors, got a single one")
    if memory_limit is not None:
        raise UnsupportedError(f"{op}: symmetric tensors are not sliced, so take no memory_limit")
    for x in operands:
        symmetric_argument(op, "an operand", x)
    common_dtype(op, [x._data._spec for x in operands])
    try:
        return contracted(op, equation, operands, hashable_path(op, path), s)
    except TenferroError as error:
        rename(error, op)
        raise


def einsum(
    equation: Equation,
    operands: Sequence[Any],
    session: Any = None,
    *,
    path: Path | None = None,
    memory_limit: int | None = None,
) -> SymmetricTensor[Any]:
    """`tenferro.einsum`."""
    op = "einsum"
    return _contract(op, hashable_equation(op, equation), operands, session, path, memory_limit)


def ncon(
    operands: Sequence[Any],
    labels: Sequence[Sequence[int]],
    session: Any = None,
    *,
    path: Path | None = None,
    memory_limit: int | None = None,
) -> SymmetricTensor[Any]:
    """`tenferro.ncon`."""
    return _contract("ncon", functions.ncon_equation(labels), operands, session, path, memory_limit)


def _split(op: str, equation: Any, a: Any, s: BackendSession, needs_bond: bool = True) -> Split:
    check_session(op, s)
    check_precision(op, symmetric_argument(op, "the tensor", a).dtype)
    return split_of(op, equation, a.shape, needs_bond)


@named
def svd(
    equation: Any,
    a: Any,
    session: BackendSession,
    *,
    bond: Leg | None = None,
    absorb: Absorb = None,
    fix_gauge: bool = False,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
) -> object:
    """`factorize.svd`."""
    split = _split("svd", equation, a, session)
    rule = truncation("svd", max_rank, atol, rtol, max_discarded, keep_degenerate)
    fix_gauge = as_flag("svd", "fix_gauge", fix_gauge)
    return _truncated.svd(split, a, rule, absorption(absorb), fix_gauge, bond, session)


@named
def eigh(
    equation: Any,
    a: Any,
    session: BackendSession,
    *,
    bond: Leg | None = None,
    fix_gauge: bool = False,
    max_rank: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    max_discarded: float | None = None,
    keep_degenerate: bool = False,
) -> object:
    """`factorize.eigh`."""
    split = _split("eigh", equation, a, session)
    rule = truncation("eigh", max_rank, atol, rtol, max_discarded, keep_degenerate)
    return _truncated.eigh(split, a, rule, as_flag("eigh", "fix_gauge", fix_gauge), bond, session)


@named
def qr(equation: Any, a: Any, session: BackendSession, *, fix_gauge: bool = False) -> object:
    """`factorize.qr`."""
    split = _split("qr", equation, a, session)
    return _whole.qr(split, a, as_flag("qr", "fix_gauge", fix_gauge), session)


@named
def polar(equation: Any, a: Any, session: BackendSession) -> object:
    """`factorize.polar`."""
    return _whole.polar(_split("polar", equation, a, session), a, session)


@named
def expm(equation: Any, a: Any, session: BackendSession) -> object:
    """`factorize.expm`."""
    return _whole.expm(_split("expm", equation, a, session, needs_bond=False), a, session)


_IMPLEMENTATIONS: dict[object, Callable[..., object]] = {
    vars(getattr(home, ours.__name__))["__wrapped__"]: ours
    for home, each in ((functions, (einsum, ncon)), (factorize, (svd, eigh, qr, polar, expm)))
    for ours in each
}


def implementation(function: Callable[..., object]) -> Callable[..., object]:
    """What stands for a function of dense tensors."""
    if (found := _IMPLEMENTATIONS.get(function)) is None:
        if isinstance(getattr(function, "__self__", None), EinsumPlan):
            raise InvalidArgumentError(
                "einsum: a plan is for dense tensors; for its order, give einsum path=plan.path"
            )
        raise InvalidArgumentError(
            f"{function.__name__.strip('_')}: takes no SymmetricTensor; use einsum, ncon, "
            "tenferro.factorize or tenferro.krylov, or call `to_dense` first"
        )
    return found
