"""Differentiation. A function takes its tensors first and its session last: `f(x, *more, s)`."""

from . import _rules as _rules
from ._registering import register_jvp, register_transpose
from ._transforms import grad, hvp, jvp, value_and_grad, vjp

__all__ = ["grad", "hvp", "jvp", "register_jvp", "register_transpose", "value_and_grad", "vjp"]
