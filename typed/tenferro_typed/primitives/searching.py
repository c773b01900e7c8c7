"""Looking values up in a vector, in time that grows with the log of its length."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..dtypes import Complex, Floating, Real, bool_, int64, require_kind
from ..spec import TensorSpec, check_choice, check_rank, check_same_dtype, checked_spec
from .composing import composite, parts
from .indexing import gather

if TYPE_CHECKING:
    from ..session import BackendSession
    from ..tensor import Tensor


def _at(vector: Tensor, positions: Tensor, s: BackendSession) -> Tensor:
    """The elements at positions of any shape. One past the end reads the last."""
    return s.apply(gather, vector, positions, shape=positions.shape, axes=(0,), dims=(None,))


def _precedes(x: Tensor, y: Tensor, s: BackendSession) -> Tensor:
    """x < y, in the order of `sort`."""
    if not issubclass(x.dtype, Floating):
        return x.lt(y, s)
    return x.ge(y, s).logical_or(x.is_nan(s), s).logical_not(s)


def _searchsorted_rule(op: str, x: TensorSpec, values: TensorSpec, *, side: str) -> TensorSpec:
    check_same_dtype(op, x.dtype, values.dtype)
    require_kind(op, x.dtype, (Real, bool_))
    check_rank(op, x.shape, 1, 1)
    check_choice(op, "side", side, ("left", "right"))
    return checked_spec(op, values.shape, int64)


@composite(_searchsorted_rule)
def searchsorted(s: BackendSession, x: Tensor, values: Tensor, *, side: str) -> Tensor:
    """A bisection for all the values at once, whose steps depend on the length of x alone."""
    passed: Tensor = s._scalar("searchsorted", 0, int64).broadcast_to(values.shape, s)
    # Each answer lies among this many counts, from `passed` upward.
    choices = x.size + 1
    while choices > 1:
        half = choices // 2
        probe, further = _at(x, passed.add(half - 1, s), s), passed.add(half, s)
        if side == "left":
            passed = _precedes(probe, values, s).where_select(further, passed, s)
        else:
            passed = _precedes(values, probe, s).where_select(passed, further, s)
        choices -= half
    return passed.contiguous(s)


def _isin_rule(op: str, x: TensorSpec, members: TensorSpec) -> TensorSpec:
    check_same_dtype(op, x.dtype, members.dtype)
    check_rank(op, members.shape, 1, 1)
    return TensorSpec(x.shape, bool_)


def _ranks(x: Tensor, ordered: Tensor, s: BackendSession) -> tuple[Tensor, Tensor]:
    """Where each element of x belongs in a sorted vector, and whether it is there."""
    ranks = s.apply(searchsorted, ordered, x, side="left")
    return ranks, _at(ordered, ranks, s).eq(x, s)


@composite(_isin_rule)
def isin(s: BackendSession, x: Tensor, members: Tensor) -> Tensor:
    """A search of the sorted members. The ranks of its parts make a complex number one integer."""
    if not members.size:
        return s._scalar("isin", False, bool_).broadcast_to(x.shape, s).contiguous(s)
    if not issubclass(x.dtype, Complex):
        return _ranks(x, members.sort(0, s), s)[1]
    tables = [part.sort(0, s) for part in parts(members, s)]

    def numbered(z: Tensor) -> tuple[Tensor, Tensor]:
        pairs = zip(parts(z, s), tables, strict=True)
        (major, has_real), (minor, has_imag) = (_ranks(part, table, s) for part, table in pairs)
        return major.mul(members.size, s).add(minor, s), has_real.logical_and(has_imag, s)

    numbers, has_parts = numbered(x)
    return s.apply(isin, numbers, numbered(members)[0]).logical_and(has_parts, s)
