"""`Writer`: a session that writes each primitive as StableHLO ops."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeAlias

from tenferro_typed.dtypes import DType, bool_, compute_dtype, uint8
from tenferro_typed.errors import UnsupportedError
from tenferro_typed.primitive import Primitive, call_of
from tenferro_typed.program import Recorder, Var
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import HOST

from .syntax import dense, quoted, tensor_type

Rule: TypeAlias = Callable[..., Tensor | Sequence[Tensor]]
"""`rule(writer, call, *operands)`. It may apply other primitives, as a decomposition does."""

Rules: TypeAlias = Mapping[Primitive, Rule]
Body: TypeAlias = Callable[..., Sequence[Tensor]]


class Writer(Recorder):
    """Its tensors stand for the values of a module, and are indexed as those are."""

    def __init__(self, rules: Rules) -> None:
        super().__init__()
        self._rules = rules
        self._numbers = itertools.count()
        self._names: dict[Var, str] = {}
        self._lines: list[str] = []
        # Each region writes its own, since that of a reduction may use no value from outside.
        self._literals: dict[Hashable, tuple[Tensor, Tensor]] = {}
        self._composites: list[Primitive] = []

    def apply_many(
        self, primitive: Primitive, /, *operands: Tensor, **params: object
    ) -> tuple[Tensor, ...]:
        """Write a primitive by its rule, or else by its decomposition."""
        call = call_of(primitive, *(x.spec for x in operands), **params)
        if not any(spec.size for spec in call.results):
            return tuple(self.op("constant", [], spec, value=_empty(spec)) for spec in call.results)
        if primitive in self._rules:
            results = self._rules[primitive](self, call, *operands)
        elif primitive.decomposition is not None:
            self._composites.append(primitive)
            results = primitive.decomposition(self, *operands, **params)
            self._composites.pop()
        else:
            within = "".join(f", in {outer}" for outer in reversed(self._composites))
            raise UnsupportedError(
                f"to_stablehlo: StableHLO has no op for {primitive}{within}; "
                "compute it outside the function and pass the result in"
            )
        return (results,) if isinstance(results, TypedTensor) else tuple(results)

    def op(
        self,
        name: str,
        operands: Sequence[Tensor],
        result: TensorSpec,
        *regions: list[str],
        **attributes: object,
    ) -> Tensor:
        """Write an op that has one result."""
        return self.op_many(name, operands, [result], *regions, **attributes)[0]

    def op_many(
        self,
        name: str,
        operands: Sequence[Tensor],
        results: Sequence[TensorSpec],
        *regions: list[str],
        **attributes: object,
    ) -> list[Tensor]:
        """Write an op, in MLIR's generic form. A name with no dialect is StableHLO's."""
        arguments = ", ".join(map(self._name, operands))
        values = list(map(self._value, results))
        line = f"{', '.join(map(self._name, values))} = " if values else ""
        line += f'"{name if "." in name else f"stablehlo.{name}"}"({arguments})'
        for number, region in enumerate(regions):
            self._lines += [line + (", {" if number else " ({"), *region]
            line = "})" if number == len(regions) - 1 else "}"
        if attributes:
            line += f" {{{', '.join(f'{key} = {value}' for key, value in attributes.items())}}}"
        self._lines.append(f"{line} : ({_types(operands)}) -> ({_types(values)})")
        return values

    def region(self, specs: Sequence[TensorSpec], body: Body) -> list[str]:
        """The lines of a region that returns `body(*arguments)`."""
        arguments, lines, _ = self._block(specs, body, "stablehlo.return")
        return [f"^bb0({arguments}):", *lines]

    def combiner(self, primitive: Primitive, dtype: DType) -> list[str]:
        """The region that applies a primitive to two scalars."""
        return self.region([TensorSpec((), dtype)] * 2, lambda *xs: [self.apply(primitive, *xs)])

    def loop(self, state: Sequence[Tensor], keep_going: Body, step: Body) -> list[Tensor]:
        """The state after `step(*state)` has replaced it for as long as `keep_going(*state)`."""
        specs = [x.spec for x in state]
        regions = self.region(specs, keep_going), self.region(specs, step)
        return self.op_many("while", state, specs, *regions)

    def module(self, name: str, specs: Sequence[TensorSpec], body: Body) -> str:
        """The text of a module whose `main` returns `body(*arguments)`."""
        arguments, lines, results = self._block(specs, body, "func.return")
        opening = f"func.func public @main({arguments}) -> ({_types(results)}) {{"
        return "\n  ".join([f"module @{quoted(name)} {{", opening, *lines, "}"]) + "\n}\n"

    def wide(self, x: Tensor) -> Tensor:
        """A tensor in the dtype that its arithmetic runs in."""
        return x.cast(compute_dtype(x.dtype), self)

    def _block(
        self, specs: Sequence[TensorSpec], body: Body, terminator: str
    ) -> tuple[str, list[str], Sequence[Tensor]]:
        outer = self._lines, self._literals
        self._lines, self._literals = [], {}
        arguments = list(map(self._value, specs))
        results = body(*arguments)
        self.op_many(terminator, results, [])
        lines = [f"  {line}" for line in self._lines]
        self._lines, self._literals = outer
        declared = ", ".join(f"{self._name(x)}: {tensor_type(x.spec)}" for x in arguments)
        return declared, lines, results

    def _value(self, spec: TensorSpec) -> Tensor:
        var = Var(spec)
        self._names[var] = f"%{next(self._numbers)}"
        return self.tensor(var)

    def _name(self, x: Tensor) -> str:
        if x._owner is not self.trace:
            if x._owner != HOST:
                raise UnsupportedError(
                    f"to_stablehlo: the function captured a {x.spec} tensor whose values are not "
                    "on the host; pass it as an argument, or capture s.download(x)"
                )
            key = id(x) if x.ndim else (x.spec, x.name, x.to_bytes())
            if key not in self._literals:
                self._literals[key] = x, self._literal(x)
            x = self._literals[key][1]
        return self._names[x._data]

    def _literal(self, x: Tensor) -> Tensor:
        packed = x.dtype is bool_ and x.ndim > 0
        spec = TensorSpec(x.shape, uint8 if packed else x.dtype)
        value = self.op("constant", [], spec, value=f"{dense(x._data)} : {tensor_type(spec)}")
        if x.name is not None:
            self._lines[-1] += f" loc({quoted(x.name)})"
        return value.cast(x.dtype, self)


def _types(tensors: Sequence[Tensor]) -> str:
    return ", ".join(tensor_type(x.spec) for x in tensors)


def _empty(spec: TensorSpec) -> str:
    return f"dense<> : {tensor_type(spec)}"
