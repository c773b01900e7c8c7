"""The state of a fold, in a form that lets threads and blocks merge their shares in any order."""

from __future__ import annotations

from typing import NamedTuple

from ..expr import Expr, Fold, constant
from ..functions.complex_arithmetic import product
from ..nests import add_exactly, combine, corrected, identity, is_compensated
from ..values import Value

_COMPLEX_PRODUCT = "complex_mul"


def complex_products(z: Value, *, running: bool) -> Value:
    """A complex number multiplied along the row, which is the one fold that mixes two parts."""
    op, fold = ("running", (_COMPLEX_PRODUCT, False)) if running else ("reduced", _COMPLEX_PRODUCT)
    real = Expr(op, z[0].dtype, *z, value=fold)
    return real, Expr("imaginary", real.dtype, real)


class Accumulator(NamedTuple):
    """How a `reduced` or `running` node is folded."""

    node: Expr

    def start(self) -> Value:
        """The state before any element."""
        dtype = self.node.dtype
        if self._is_complex():
            return constant(1, dtype), constant(0, dtype)
        return (identity(self._fold(), dtype),) * (1 + is_compensated(self.node))

    def step(self, state: Value) -> Value:
        """The state with the current element in it."""
        if is_compensated(self.node):
            return add_exactly(state[0], state[1], self.node.args[0])
        return self.merged(state, self.node.args)

    def merged(self, x: Value, y: Value) -> Value:
        """Two states as one, with the same bits in either order."""
        if self._is_complex():
            return product(x, y)
        if is_compensated(self.node):
            return add_exactly(x[0], x[1] + y[1], y[0])
        return (combine(self._fold(), x[0], y[0]),)

    def result(self, state: Value) -> Value:
        """The value of the node, then the imaginary part if it has one."""
        return (corrected(*state),) if is_compensated(self.node) else state

    def _fold(self) -> Fold:
        fold: Fold = self.node.value if self.node.op == "reduced" else self.node.value[0]
        return fold

    def _is_complex(self) -> bool:
        return len(self.node.args) == 2
