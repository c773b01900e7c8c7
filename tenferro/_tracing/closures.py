"""Closure conversion: the tensors that a function reads from elsewhere become its operands.

A custom call runs beneath every transform, and its rule may run after they have ended, so it can
use neither a traced tensor that it was not given nor a closure whose variables may have changed.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tenferro_typed.custom_calls import CustomCall, custom_call
from tenferro_typed.dtypes import DType
from tenferro_typed.errors import SessionError
from tenferro_typed.primitive import Call, Primitive
from tenferro_typed.program import Equation, Program, Routine, Var
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor, wrap_storage
from tenferro_typed.tensor_base import T, Trace
from tenferro_typed.trees import over_trees

from .boundary import check_operands, finished, users_line


class _Converting(BackendSession):
    """Passes every op to `inner`, and notes those that depend on the function's argument.

    Unlike a trace it has values, so the function may branch, or call a solver of its own.
    """

    def __init__(self, op: str, inner: BackendSession) -> None:
        self._op, self._inner, self._ended = op, inner, False
        self._trace = Trace()
        self._trace.device, self._trace.session = inner.device, weakref.ref(self)
        self.equations: list[Equation] = []
        self.captured: dict[int, tuple[Var, Tensor]] = {}

    @property
    def device(self) -> str:
        return self._trace.device

    @property
    def _beneath(self) -> BackendSession:
        return self._inner

    def traced(self, value: Tensor) -> Tensor:
        return wrap_storage((Var(value._spec), value), value._spec, self._trace)

    def _depends(self, x: object) -> bool:
        return getattr(x, "_owner", None) is self._trace

    def _value(self, x: Tensor) -> Tensor:
        value: Tensor = x._data[1] if self._depends(x) else x
        return value

    def var(self, x: Tensor) -> Var:
        pair = x._data if self._depends(x) else self.captured.setdefault(id(x), (Var(x._spec), x))
        var: Var = pair[0]
        return var

    def apply_many(
        self, primitive: Primitive, /, *operands: Tensor, **params: object
    ) -> tuple[Tensor, ...]:
        if primitive is custom_call:
            return self.apply_custom_call(params["function"], *operands)  # type: ignore[arg-type]
        check_operands(self, primitive, operands)
        values = self._inner.apply_many(primitive, *map(self._value, operands), **params)
        return self._noted(primitive, operands, params, values)

    def apply_custom_call(self, function: CustomCall, /, *operands: Tensor) -> tuple[Tensor, ...]:
        check_operands(self, custom_call, operands)
        values = self._inner.apply_custom_call(function, *map(self._value, operands))
        return self._noted(custom_call, operands, {"function": function}, values)

    def _noted(
        self,
        primitive: Primitive,
        operands: Sequence[Tensor],
        params: Mapping[str, object],
        values: tuple[Tensor, ...],
    ) -> tuple[Tensor, ...]:
        if not any(map(self._depends, operands)):
            return values
        results = tuple(map(self.traced, values))
        inputs, outputs = tuple(map(self.var, operands)), tuple(map(self.var, results))
        call = Call(
            primitive, tuple(x.spec for x in inputs), params, tuple(y.spec for y in outputs)
        )
        self.equations.append(Equation(call, inputs, outputs))
        return results

    @over_trees
    def upload(self, x: TypedTensor[T]) -> TypedTensor[T]:
        return x if self._depends(x) else self._inner.upload(x)

    @over_trees
    def download(self, x: TypedTensor[T]) -> TypedTensor[T]:
        if self._depends(x):
            raise SessionError(
                f"{self._op}: {users_line()} downloads a tensor that depends on the vector, which "
                "a transform cannot follow; wrap the NumPy code in tn.host_call"
            )
        return self._inner.download(x)

    def item(self, x: Any) -> Any:
        return self._inner.item(self._value(x))

    def synchronize(self) -> None:
        self._inner.synchronize()

    def close(self) -> None:
        self._ended = True

    def _check_open(self, op: str) -> None:
        if self._ended:
            raise finished(op, self._op)
        self._inner._check_open(op)

    def _scalar(self, op: str, value: object, dtype: DType) -> Tensor:
        return self._inner._scalar(op, value, dtype)


def closure_converted(
    op: str, function: Callable[[Tensor, BackendSession], Tensor], x: Tensor, s: BackendSession
) -> tuple[Routine, list[Tensor]]:
    """What `function(x, s)` applies, as a routine of x and further tensors, and those tensors.

    Whatever does not depend on x is computed here, once, and only its results are among them.
    """
    with _Converting(op, s) as session:
        argument = session.traced(x)
        output = session.var(function(argument, session))
    tensors = dict(session.captured.values())
    inputs = (session.var(argument),)
    program = Program(inputs, tensors, tuple(session.equations), (output,)).pruned()
    closed = program._replace(inputs=(*inputs, *program.constants), constants={})
    return Routine(op, closed), list(program.constants.values())
