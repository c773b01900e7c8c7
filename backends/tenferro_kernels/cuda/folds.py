"""The state of a fold, in a form that lets threads and blocks merge their shares in any order."""

from __future__ import annotations

from typing import NamedTuple

from tenferro_typed.dtypes import Floating, int64

from ..expr import Expr, Fold, constant
from ..functions.complex_arithmetic import product
from ..functions.floats import bits, format_of
from ..nests import add_exactly, combine, corrected, identity, is_compensated
from ..values import Value

_COMPLEX_PRODUCT = "complex_mul"


def complex_products(z: Value, *, running: bool) -> Value:
    """A complex number multiplied along the row, which is the one fold that mixes two parts."""
    op, fold = ("running", (_COMPLEX_PRODUCT, False)) if running else ("reduced", _COMPLEX_PRODUCT)
    real = Expr(op, z[0].dtype, *z, value=fold)
    return real, Expr("imaginary", real.dtype, real)


def _bounded(exponent: Expr, x: Expr) -> Expr:
    """The nearest exponent e for which 2^e and 2^-e are normal in the dtype of x."""
    limit = format_of(x).bias - 1
    return exponent.at_least(-limit).at_most(limit)


def _scaled(parts: Value, exponent: Expr) -> Value:
    """The parts times 2^exponent, for a bounded exponent."""
    layout = format_of(parts[0])
    power = (exponent + layout.bias).convert(layout.unsigned) << layout.fraction
    return tuple(part * power.bitcast(part.dtype) for part in parts)


def _normalized(parts: Value, exponent: Expr) -> Value:
    """The number parts 2^exponent as parts near 1, followed by their exponent."""
    size, layout = abs(parts[0]).at_least(abs(parts[-1])), format_of(parts[0])
    own = _bounded((bits(size) >> layout.fraction).convert(int64) - layout.bias, size)
    return *_scaled(parts, -own), exponent + own


class Accumulator(NamedTuple):
    """How a `reduced` or `running` node is folded.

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
            # The larger step comes last, so that a subnormal result is rounded once.
            last = _bounded(state[-1], state[0])
            return _scaled(_scaled(state[:-1], _bounded(state[-1] - last, state[0])), last)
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
