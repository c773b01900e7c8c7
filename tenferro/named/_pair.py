"""Contraction of two named tensors."""

from __future__ import annotations

from typing import Any, Generic, final

from tenferro_typed.dtypes import Number
from tenferro_typed.errors import TenferroError
from tenferro_typed.ops.dispatch import check_session, rename
from tenferro_typed.primitive import Params, Preset
from tenferro_typed.primitives.products import DotGeneralConfig, dot_general
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor_base import T, T_co

from ._base import check_same_extents, named_argument
from ._labels import Labels, X, distinct, memoized, others, places
from ._tensor import Named

_new = object.__new__


class _PairOf(Generic[T_co]):
    __slots__ = ("_summed", "_x", "_y")

    _summed: Labels
    _x: Named[Any, Any]
    _y: Named[Any, Any]


@final
class Pair(_PairOf[T], Generic[T, X]):
    """What `Axes.between` gives: two tensors whose contraction has the axes `X`."""

    __slots__ = ()

    def contract(self: _PairOf[Number], session: BackendSession) -> Named[T, X]:
        """Sum products over the picked axes. Any other axis that both tensors have is a batch."""
        x, y = self._x, self._y
        result: Named[T, X] = _new(Named)
        # Small products are all overhead, so the arguments are examined only after a failure.
        try:
            params, result._labels = _product(self._summed, x._labels, y._labels)
            result._tensor = session._binary(dot_general, x._tensor, y._tensor, params)
        except (TenferroError, AttributeError) as error:
            try:
                check_same_extents("contract", *[named_argument("contract", z) for z in (x, y)])
                check_session("contract", session)
            except TenferroError as cause:
                raise cause from None
            if isinstance(error, TenferroError):
                rename(error, "contract")
            raise
        return result


@memoized
def _product(summed: Labels, x: Labels, y: Labels) -> tuple[Params, Labels]:
    """The parameters of `dot_general`, and the labels of its result."""
    batch = tuple([axis for axis in others(x, summed) if axis in y])
    config = DotGeneralConfig(*[places("contract", p, z) for p in (summed, batch) for z in (x, y)])
    params = Preset([("config", config), ("conj", (False, False))])
    return params, distinct("contract", others(x, y) + others(y, x) + batch)
