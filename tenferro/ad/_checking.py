"""`check_grads`: derivatives against finite differences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from tenferro_typed.dtypes import Complex, float32, float64, real_dtype
from tenferro_typed.errors import InvalidArgumentError, NumericalError, UnsupportedDTypeError
from tenferro_typed.ops.dispatch import check_session
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import as_int, check_choice
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.values import Array, as_finite, quiet

from ._custom_call import filled
from ._rule import INEXACT
from ._transforms import FlatFunction, Flattened, TapedCall, differentiable, flat_jvp

_X = TypeVar("_X")
_OP = "check_grads"
# For each precision, the step and the tolerance.
_DEFAULTS = {float64: (1e-6, 1e-5), float32: (1e-3, 2e-2)}


class _Checker:
    def __init__(
        self, modes: Sequence[str], step: float, rtol: float, seed: int, s: BackendSession
    ) -> None:
        self._modes, self._step, self._rtol, self._s = modes, step, rtol, s
        self._rng = np.random.default_rng(seed)

    def _random(self, likes: Sequence[Tensor]) -> list[Tensor]:
        def draw(x: Tensor) -> Tensor:
            re, im = (self._rng.uniform(-1, 1, x.shape) for _ in range(2))
            values = np.asarray(re + 1j * im if issubclass(x.dtype, Complex) else re, x.dtype.numpy)
            tensor: Tensor = TypedTensor.from_numpy(values)
            return self._s.upload(tensor)

        return list(map(draw, likes))

    def _flat(self, tensors: Sequence[Tensor]) -> Array:
        arrays = [self._s.download(x).to_numpy().ravel() for x in tensors]
        return np.concatenate([np.empty(0, np.complex128), *arrays])

    def check(self, function: FlatFunction, xs: Sequence[Tensor], order: int, path: str) -> None:
        s, step = self._s, self._step
        ys, dxs = function(s, *xs), self._random(xs)
        dys = self._random(ys)
        ahead, behind = (
            self._flat(
                function(s, *(x.add(dx.mul(h, s), s) for x, dx in zip(xs, dxs, strict=True)))
            )
            for h in (step, -step)
        )
        if np.isnan(ahead).any() or np.isnan(behind).any():
            raise NumericalError(f"{_OP}: f or a derivative of it is NaN within {step:.3g} of x")
        # A result such as a masked logarithm is infinite, and stays so.
        finite = np.isfinite(ahead) | (ahead != behind)
        differences = np.where(finite, ahead - behind, 0) / (2 * step)
        # What rounding alone does to a difference, which decides where a derivative is nearly zero.
        eps = max(np.finfo(real_dtype(t.dtype).numpy.char).eps for t in (*xs, *ys))
        largest = np.abs(np.where(finite, ahead, 0)).max(initial=1)
        allowed = self._rtol * np.abs(differences).max(initial=0) + 32 * eps * largest / step

        def forward(session: BackendSession, *at: Tensor) -> Sequence[Tensor]:
            return filled(flat_jvp(function, at, dxs, session)[1], ys, session)

        def reverse(session: BackendSession, *at: Tensor) -> Sequence[Tensor]:
            recorded = TapedCall(function, at, [True] * len(at), session)
            return filled(recorded.vjp(dys, session), xs, session)

        for mode in self._modes:
            derivative = forward if mode == "forward" else reverse
            found = self._flat(derivative(s, *xs))
            if mode == "forward":
                error, bound = (
                    np.abs(np.where(finite, found - differences, 0)).max(initial=0),
                    allowed,
                )
            else:
                weights = self._flat(dys)
                error = abs(
                    np.vdot(found, self._flat(dxs)).real - np.vdot(weights, differences).real
                )
                bound = allowed * np.linalg.norm(weights)
            if not error <= bound:
                raise NumericalError(
                    f"{_OP}: {mode} mode{path} differs from finite differences by {error:.3g}, "
                    f"where {bound:.3g} is allowed; a rule is wrong, or f is not smooth within "
                    f"{step:.3g} of x"
                )
            if order > 1:
                self.check(derivative, xs, order - 1, f" over {mode} mode{path}")


def check_grads(
    f: Callable[[_X, BackendSession], object],
    x: _X,
    session: BackendSession,
    *,
    order: int = 2,
    modes: Sequence[str] = ("forward", "reverse"),
    step: float | None = None,
    rtol: float | None = None,
    seed: int = 0,
) -> None:
    """Raise `NumericalError` unless the derivatives of `f(x, session)` match central differences.

    Every nesting of `modes` up to `order` is tried along random directions. `rtol` is relative to
    the largest derivative. In double precision `step` is 1e-6 and `rtol` 1e-5 by default; single
    precision can show only gross errors.
    """
    check_session(_OP, session)
    xs, structure = differentiable(_OP, x)
    if as_int(_OP, "order", order) < 1 or not xs or not modes:
        raise InvalidArgumentError(
            f"{_OP}: there is nothing to check with {len(xs)} tensors, order {order}, modes {modes}"
        )
    modes = [modes] if isinstance(modes, str) else modes
    for mode in modes:
        check_choice(_OP, "each mode", mode, ("forward", "reverse"))
    flat = Flattened(_OP, f, structure)

    def function(s: BackendSession, *at: Tensor) -> list[Tensor]:
        return [y for y in flat(s, *at) if y.dtype in INEXACT]

    precisions: set[Any] = {real_dtype(t.dtype) for t in (*xs, *function(session, *xs))}
    if not precisions <= _DEFAULTS.keys():
        raise UnsupportedDTypeError(f"{_OP}: half precision is too coarse; `cast` to float64")
    usual_step, usual_rtol = max(_DEFAULTS[dtype] for dtype in precisions)
    step = as_finite(_OP, "step", usual_step if step is None else step, 0)
    rtol = as_finite(_OP, "rtol", usual_rtol if rtol is None else rtol, 0)
    checker = _Checker(modes, step, rtol, as_int(_OP, "seed", seed), session)
    quiet().run(checker.check, function, xs, order, "")
