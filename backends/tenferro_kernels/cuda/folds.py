"""The state of a fold, in a form that lets threads and blocks merge their shares in any order."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from tenferro_typed.dtypes import Floating, int64

from ..expr import Expr, Fold, constant, fold_results
from ..functions.complex_arithmetic import binade, product, scaled
from ..functions.floats import format_of
from ..nests import add_exactly, combine, corrected, identity, is_compensated
from ..online import OnlineFold
from ..values import Value, signed_like

_COMPLEX_PRODUCT = "complex_mul"


def complex_products(z: Value, *, running: bool) -> Value:
    """A complex number multiplied along the row, which is the one fold that mixes two parts."""
    op, fold = ("running", (_COMPLEX_PRODUCT, False)) if running else ("reduced", _COMPLEX_PRODUCT)
    return fold_results(Expr(op, z[0].dtype, *z, value=fold), [z[1].dtype])


def _normalized(parts: Value, exponent: Expr) -> Value:
    """The number parts 2^exponent as parts near 1, followed by their exponent."""
    own = binade((parts[0], parts[-1]))
    return *scaled(parts, -own), exponent + own.convert(int64)


def _denormalized(parts: Value, exponent: Expr) -> Value:
    """parts 2^exponent. The larger step comes last, so that a subnormal is rounded once."""
    limit = format_of(parts[0]).bias - 1
    last = exponent.at_least(-limit).at_most(limit)
    for step in ((exponent - last).at_least(-limit).at_most(limit), last):
        parts = scaled(parts, step.convert(signed_like(parts[0].dtype)))
    return parts


class _Plain(NamedTuple):
    """A sum, a product, an extreme or a fold of bits.

    A product of floats keeps its exponent apart, so that no share of it overflows or underflows.
    """

    node: Expr

    def start(self) -> Value:
        """The state before any element."""
        dtype = self.node.dtype
        if self._has_exponent():
            one = (constant(1, dtype), constant(0, dtype))[: len(self.node.args)]
            return *one, constant(0, int64)
        return (identity(self._fold(), dtype),) * (1 + is_compensated(self.node))

    def step(self, state: Value) -> Value:
        """The state with the current element in it."""
        if is_compensated(self.node):
            return add_exactly(state[0], state[1], self.node.args[0])
        if self._has_exponent():
            return self.merged(state, _normalized(self.node.args, constant(0, int64)))
        return self.merged(state, self.node.args)

    def merged(self, x: Value, y: Value) -> Value:
        """Two states as one, with the same bits in either order."""
        if self._has_exponent():
            parts = product(x[:2], y[:2]) if self._is_complex() else (x[0] * y[0],)
            return _normalized(parts, x[-1] + y[-1])
        if is_compensated(self.node):
            return add_exactly(x[0], x[1] + y[1], y[0])
        return (combine(self._fold(), x[0], y[0]),)

    def result(self, state: Value) -> Value:
        """The value of the node, then the imaginary part if it has one."""
        if self._has_exponent():
            return _denormalized(state[:-1], state[-1])
        return (corrected(*state),) if is_compensated(self.node) else state

    def _fold(self) -> Fold:
        fold: Fold = self.node.value if self.node.op == "reduced" else self.node.value[0]
        return fold

    def _has_exponent(self) -> bool:
        return self._is_complex() or (
            self._fold() == "mul" and issubclass(self.node.dtype, Floating)
        )

    def _is_complex(self) -> bool:
        return len(self.node.args) == 2


Accumulator: TypeAlias = _Plain | OnlineFold


def accumulator(node: Expr) -> Accumulator:
    """How a `reduced` or `running` node is folded."""
    fold: Accumulator = node.value(node) if isinstance(node.value, type) else _Plain(node)
    return fold
