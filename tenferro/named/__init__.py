"""Axes with names that a type checker follows. A tensor's axes are a union of classes.

An op along axes takes three steps, as in `axes(Seq).of(x).sum(s)`: name the axes, pick them in a
tensor, and compute.
"""

# A checker subtracts from a union reliably only when what it subtracts is already known, and
# exactly only when no expected type is in sight. So `axes(A)` fixes A, `.of(x)` solves `A | X` for
# X, and `.sum(s)` solves nothing. The rule: a method that gives a `Named` has no axis type variable
# of its own, or mypy would solve it from the expected type and accept wrong code.

from ._along import Along, Indexed, Replacing
from ._axes import Axes, Onto, axes
from ._factorizations import Cut, Eigh, Qr, Svd, TruncatedEigh, TruncatedSvd
from ._labels import Axis, AxisError
from ._pair import Pair
from ._tensor import Named

__all__ = [
    "Along",
    "Axes",
    "Axis",
    "AxisError",
    "Cut",
    "Eigh",
    "Indexed",
    "Named",
    "Onto",
    "Pair",
    "Qr",
    "Replacing",
    "Svd",
    "TruncatedEigh",
    "TruncatedSvd",
    "axes",
]
