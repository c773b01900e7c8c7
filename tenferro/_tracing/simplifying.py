"""Rewrites that leave a program's values as they are, and give a backend less to do."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from tenferro_cpu.numpy_backend import NumpyBackend
from tenferro_typed.dtypes import Complex
from tenferro_typed.errors import TenferroError
from tenferro_typed.primitive import Call, Primitive, call_of
from tenferro_typed.primitives import elementwise, shape
from tenferro_typed.primitives.products import DotGeneralConfig, dot_general, free_axes
from tenferro_typed.program import Equation, Program, Var
from tenferro_typed.tensor import Tensor
from tenferro_typed.tensor_base import HOST

_FOLDER = NumpyBackend().session()


def simplified(program: Program, folds: bool) -> Program:
    """Without dead code, repeats and identities, and if `folds`, with scalar constants folded.

    Transposes and conjugates of a product's operands become part of the product.
    """
    rewriter = _Rewriter(folds)
    names = {var: rewriter.constant(x) for var, x in program.constants.items()}
    for call, inputs, outputs in program.pruned().equations:
        results = rewriter.add(call, tuple([names.get(var, var) for var in inputs]))
        names.update(zip(outputs, results, strict=True))
    results = tuple(names.get(var, var) for var in program.outputs)
    return Program(program.inputs, rewriter.constants, tuple(rewriter.equations), results).pruned()


def _is_host_scalar(x: Tensor | None) -> bool:
    return x is not None and x._owner == HOST and not x.shape


class _Rewriter:
    def __init__(self, folds: bool) -> None:
        self._folds = folds
        self.constants: dict[Var, Tensor] = {}
        self.equations: list[Equation] = []
        self._known: dict[Hashable, Sequence[Var]] = {}
        self._makers: dict[Var, Equation] = {}

    def constant(self, x: Tensor) -> Var:
        key: Hashable = (x.spec, x._data.tobytes()) if _is_host_scalar(x) else id(x)
        (var,) = self._known.setdefault(key, (Var(x.spec),))
        self.constants.setdefault(var, x)
        return var

    def add(self, call: Call, inputs: tuple[Var, ...]) -> Sequence[Var]:
        key = (call.primitive, inputs, *call.params.items())
        if key not in self._known:
            self._known[key] = self._rewritten(call, inputs) or self._residual_flags(call, inputs)
        return self._known[key]

    def _residual_flags(self, call: Call, inputs: tuple[Var, ...]) -> Sequence[Var]:
        equation = Equation(call, inputs, tuple(map(Var, call.results)))
        self.equations.append(equation)
        self._makers.update(dict.fromkeys(equation.outputs, equation))
        return equation.outputs

    def _apply(self, primitive: Primitive, *inputs: Var, **params: object) -> Sequence[Var]:
        return self.add(call_of(primitive, *(var.spec for var in inputs), **params), inputs)

    def _made_by(self, primitive: Primitive, var: Var) -> Equation | None:
        maker = self._makers.get(var)
        return maker if maker is not None and maker.call.primitive is primitive else None

    def _rewritten(self, call: Call, inputs: tuple[Var, ...]) -> Sequence[Var] | None:
        primitive, params = call.primitive, call.params
        if _is_identity(call):
            return inputs
        folds = self._folds and primitive.elementwise
        if folds and all(_is_host_scalar(self.constants.get(var)) for var in inputs):
            return self._folded(call, inputs)
        if primitive is dot_general:
            return self._product(call, inputs)
        inner = self._made_by(primitive, inputs[0]) if inputs else None
        if inner is None:
            return None
        if primitive is shape.transpose:
            perm = tuple(inner.call.params["perm"][axis] for axis in params["perm"])
            return self._apply(primitive, *inner.inputs, perm=perm)
        if primitive is shape.broadcast_in_dim:
            dims = tuple(params["dims"][dim] for dim in inner.call.params["dims"])
            return self._apply(primitive, *inner.inputs, shape=params["shape"], dims=dims)
        if primitive in (shape.reshape, shape.contiguous):
            return self._apply(primitive, *inner.inputs, **params)
        return None

    def _folded(self, call: Call, inputs: tuple[Var, ...]) -> Sequence[Var] | None:
        operands = [self.constants[var] for var in inputs]
        try:
            results = _FOLDER.apply_many(call.primitive, *operands, **call.params)
        except TenferroError:
            return None  # The session that runs the program raises it, or has the kernel.
        return list(map(self.constant, results))

    def _product(self, call: Call, inputs: tuple[Var, ...]) -> Sequence[Var] | None:
        config: list[Any] = list(call.params["config"])
        operands, conj = list(inputs), list(call.params["conj"])
        free = free_axes(call.params["config"], *(spec.ndim for spec in call.operands))
        for side, var in enumerate(inputs):
            if (maker := self._made_by(elementwise.conj, var)) is not None:
                operands[side], conj[side] = maker.inputs[0], not conj[side]
            elif (maker := self._made_by(shape.transpose, var)) is not None:
                perm = maker.call.params["perm"]
                # The result lists free axes in their operand's order, which must not change.
                if (moved := [perm[axis] for axis in free[side]]) == sorted(moved):
                    operands[side] = maker.inputs[0]
                    for place in (side, side + 2):
                        config[place] = tuple(perm[axis] for axis in config[place])
        if tuple(operands) == inputs:
            return None
        return self._apply(
            dot_general, *operands, config=DotGeneralConfig(*config), conj=tuple(conj)
        )


def _is_identity(call: Call) -> bool:
    primitive = call.primitive
    if primitive is shape.stop_gradient:
        return True
    if call.operands != call.results:
        return False
    if primitive is elementwise.conj:
        return not issubclass(call.result.dtype, Complex)
    if primitive in (shape.transpose, shape.broadcast_in_dim):
        order = call.params["perm" if primitive is shape.transpose else "dims"]
        return bool(order == tuple(range(len(order))))
    return primitive in (shape.reshape, shape.slice, elementwise.cast)
