"""Making symmetric tensors. Each function's `charge` is zero by default, and its `group` is needed
only where there are no legs.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tenferro_typed.dtypes import Inexact, require_kind
from tenferro_typed.errors import (
    DTypeMismatchError,
    InvalidArgumentError,
    SessionError,
    ShapeMismatchError,
)
from tenferro_typed.ops import creation
from tenferro_typed.ops.dispatch import named, tensor_argument
from tenferro_typed.primitives.blocks import joined
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor

from .. import random
from .._signatures import E
from ..linalg._truncation import cutoff_option
from . import _tables
from ._groups import Charge, Group
from ._layouts import Space, checked_space, diagonal_space
from ._legs import Leg
from ._tables import copied
from ._tensor import SymmetricTensor, block_shapes, checked_tensor, planned


@named
def zeros(
    legs: Sequence[Leg],
    dtype: type[E],
    session: BackendSession,
    *,
    charge: Charge | None = None,
    group: Group | None = None,
) -> SymmetricTensor[E]:
    """A tensor whose allowed blocks are all zero."""
    space = checked_space("zeros", legs, charge, group)
    return checked_tensor("zeros", creation.zeros((space.size,), dtype, session), space)


@named
def normal(
    key: random.Key,
    legs: Sequence[Leg],
    dtype: type[E],
    session: BackendSession,
    *,
    charge: Charge | None = None,
    group: Group | None = None,
    std: float = 1.0,
) -> SymmetricTensor[E]:
    """A tensor whose allowed entries are drawn as by `random.normal`."""
    space = checked_space("normal", legs, charge, group)
    return checked_tensor("normal", random.normal(key, space.size, dtype, session, std=std), space)


@named
def eye(leg: Leg, dtype: type[E], session: BackendSession) -> SymmetricTensor[E]:
    """The tensor on `(leg, leg.dual)` that changes nothing that it is joined to."""
    checked_space("eye", [leg], None, None)
    space = diagonal_space(leg.dual if leg.is_dual else leg)
    identity = checked_tensor("eye", creation.ones((leg.size,), dtype, session), space)
    return identity.transpose((1, 0) if leg.is_dual else (0, 1), session)


@named
def from_dense(
    x: TypedTensor[E],
    legs: Sequence[Leg],
    session: BackendSession,
    *,
    charge: Charge | None = None,
    group: Group | None = None,
    atol: float | None = 0.0,
) -> SymmetricTensor[E]:
    """The allowed blocks of a dense tensor.

    A forbidden entry of magnitude above `atol` is an error. `atol=None` drops them all unread, as
    `compile` and `vmap` need.
    """
    op, space = "from_dense", checked_space("from_dense", legs, charge, group)
    require_kind(op, tensor_argument(op, x).dtype, Inexact)
    if x.shape != space.shape:
        raise ShapeMismatchError(f"{op}: the legs have sizes {space.shape}, got shape {x.shape}")
    if (atol := cutoff_option(op, "atol", atol)) is not None:
        _check_forbidden(op, x, space, atol, session)
    table = planned(_tables.to_dense, space).transposed()
    return checked_tensor(op, copied(x.reshape((x.size,), session), table, session), space)


def _check_forbidden(op: str, x: Tensor, space: Space, atol: float, s: BackendSession) -> None:
    try:
        values = s.download(x).to_numpy()
    except SessionError as error:
        raise SessionError(
            f"{op}: the entries have no values here, so the forbidden ones cannot be checked; "
            "pass atol=None to drop them"
        ) from error
    # Written so that NaN counts.
    indices = np.argwhere(~(np.abs(values) <= atol))
    codes = np.zeros(len(indices), np.int64)
    for leg, index in zip(space.legs, indices.T, strict=True):
        codes += leg._charges.codes.repeat(leg._sizes)[index]
    group, codes = space.group, space.group._reduced(codes)
    for wrong in np.flatnonzero(codes != space.layout.total)[:1]:
        at, found = tuple(indices[wrong].tolist()), group._parts(int(codes[wrong]))
        raise InvalidArgumentError(
            f"{op}: the entry at {at} is {values[at]}, but has charge {group._public(found)} "
            f"in a tensor of charge {group._public(space.charge)}; check `charge` and which legs "
            "are dual, or raise atol"
        )


@named
def from_blocks(
    blocks: Mapping[Any, TypedTensor[E]],
    legs: Sequence[Leg],
    session: BackendSession,
    *,
    charge: Charge | None = None,
    group: Group | None = None,
) -> SymmetricTensor[E]:
    """The inverse of `SymmetricTensor.blocks`. Allowed blocks that are not given are zero."""
    op, space = "from_blocks", checked_space("from_blocks", legs, charge, group)
    if not isinstance(blocks, Mapping) or not blocks:
        raise InvalidArgumentError(
            f"{op}: expected a dict of one or more tensors by their charges; for none, use zeros"
        )
    group, shapes, given = space.group, block_shapes(space), {}
    dtype = tensor_argument(op, next(iter(blocks.values()))).dtype
    for charges, block in blocks.items():
        if not isinstance(charges, tuple) or len(charges) != len(legs):
            raise InvalidArgumentError(
                f"{op}: a key is a tuple of {len(legs)} charges, one a leg; got {charges!r}"
            )
        key = tuple([group._public(group._checked(op, each)) for each in charges])
        if key not in shapes or key in given:
            why = "is given twice" if key in given else "is not allowed by the legs and the charge"
            raise InvalidArgumentError(f"{op}: the block {charges} {why}")
        if tensor_argument(op, block).shape != shapes[key] or block.dtype is not dtype:
            error = ShapeMismatchError if block.dtype is dtype else DTypeMismatchError
            raise error(
                f"{op}: block {charges} must be {dtype}{list(shapes[key])}, got {block.spec}"
            )
        given[key] = block
    pieces = [
        given[key] if key in given else creation.zeros(shape, dtype, session)
        for key, shape in shapes.items()
    ]
    table = planned(_tables.to_blocks, space).transposed()
    return checked_tensor(op, copied(joined(pieces, dtype, session), table, session), space)
