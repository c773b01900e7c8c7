"""Differentiation. A function takes its tensors first and its session last: `f(x, *more, s)`."""

from . import _rules as _rules
from ._checking import check_grads
from ._custom import checkpoint, custom_jvp, custom_vjp
from ._fixed_point import fixed_point
from ._jacobians import hessian, jacobian
from ._registering import register_jvp, register_transpose
from ._transforms import grad, hvp, jvp, value_and_grad, vjp

__all__ = [
    "check_grads",
    "checkpoint",
    "custom_jvp",
    "custom_vjp",
    "fixed_point",
    "grad",
    "hessian",
    "hvp",
    "jacobian",
    "jvp",
    "register_jvp",
    "register_transpose",
    "value_and_grad",
    "vjp",
]
