"""What the sessions of forward and reverse mode share."""

from __future__ import annotations

import weakref
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

from tenferro_typed.custom_calls import CustomCall, custom_call
from tenferro_typed.dtypes import DType
from tenferro_typed.errors import SessionError, UnsupportedError
from tenferro_typed.ops.dispatch import broadcast_together
from tenferro_typed.primitive import Params, Primitive
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor, wrap_storage
from tenferro_typed.tensor_base import T, Trace
from tenferro_typed.trees import over_trees

from ._rule import BY_PARAMS, INEXACT, RULES, ZERO_DERIVATIVE, Active, Rule


class _Finished(BackendSession):
    """Takes the place of the wrapped session once a transform has returned."""

    def __init__(self, device: str) -> None:
        self._device = device

    @property
    def device(self) -> str:
        return self._device

    def _check_open(self, op: str) -> Any:
        raise SessionError(
            f"{op}: this session belongs to a transform that has returned; "
            "return tensors from the function instead of keeping them or the session"
        )

    def apply_many(self, primitive: Primitive, /, *operands: Tensor, **params: object) -> Any:
        self._check_open(str(primitive))

    @over_trees
    def upload(self, x: TypedTensor[T]) -> Any:
        self._check_open("upload")

    @over_trees
    def download(self, x: TypedTensor[T]) -> Any:
        self._check_open("download")


def new_trace(device: str) -> Trace:
    """An owner for tensors that no other session will take for its own."""
    trace = Trace()
    trace.device = device
    return trace


class Differentiating(BackendSession):
    """Wraps a session. Each tensor of its own holds a value of that session, and a link.

    The link is a tangent in forward mode and a node in reverse mode. A tensor on which no
    derivative depends is not wrapped at all.
    """

    def __init__(self, inner: BackendSession, trace: Trace | None = None) -> None:
        self.inner = inner
        self.trace = trace or new_trace(inner.device)
        self.trace.session = weakref.ref(self)

    @property
    def device(self) -> str:
        return self.trace.device

    @property
    def _beneath(self) -> BackendSession:
        return self.inner

    def wrap(self, value: Tensor, link: object) -> Tensor:
        """A value with its link. One with no link, or of an exact dtype, is a constant."""
        if link is None or value._spec[1] not in INEXACT:
            return value
        return wrap_storage((value, link), value._spec, self.trace)

    def unwrap(self, x: Any) -> tuple[Any, Any]:
        """The value and link of a tensor. Anything not of this session is itself, with no link."""
        pair: tuple[Any, Any] = x._data if getattr(x, "_owner", None) is self.trace else (x, None)
        return pair

    def split(self, tensors: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        """The values of tensors, and their links."""
        pairs = [self.unwrap(x) for x in tensors]
        return [value for value, _ in pairs], [link for _, link in pairs]

    @abstractmethod
    def attach(
        self, rule: Rule, values: Sequence[Any], result: Any, links: Sequence[Any], params: Params
    ) -> Any:
        """Link a result, or a tuple of them, to its operands by a rule."""

    def apply_many(
        self, primitive: Primitive, /, *operands: Tensor, **params: object
    ) -> tuple[Tensor, ...]:
        if primitive is custom_call:
            return self.apply_custom_call(params["function"], *operands)  # type: ignore[arg-type]
        return self._apply(primitive, operands, tuple(params.items()), stretch=False)

    def apply_custom_call(self, function: CustomCall, /, *operands: Tensor) -> tuple[Tensor, ...]:
        values, links = self.split(operands)
        if all(link is None for link in links):
            return self.inner.apply_custom_call(function, *values)
        function._rule.check([link is not None for link in links])
        return tuple(self._linked_call(function, values, links))

    @abstractmethod
    def _linked_call(
        self, function: CustomCall, values: Sequence[Tensor], links: Sequence[Any]
    ) -> Iterable[Tensor]:
        """The results of a custom call that has an active operand."""

    def apply(self, primitive: Primitive, /, *operands: Tensor, **params: object) -> Tensor:
        results = self._apply(primitive, operands, tuple(params.items()), stretch=False)
        if primitive.multiple_results:
            raise SessionError(f"{primitive}: has several results; use session.apply_many")
        return results[0]

    def _broadcasting(self, primitive: Primitive, *operands: Tensor) -> Tensor:
        return self._apply(primitive, operands, (), stretch=True)[0]

    def _unary(self, primitive: Primitive, x: Tensor, params: Params = ()) -> Tensor:
        if x._owner is not self.trace:
            return self.inner._unary(primitive, x, params)
        return self._apply(primitive, (x,), params, stretch=False)[0]

    def _binary(self, primitive: Primitive, x: Tensor, y: Tensor, params: Params = ()) -> Tensor:
        if x._owner is not self.trace and y._owner is not self.trace:
            return self.inner._binary(primitive, x, y, params)
        stretch = primitive.elementwise and not params
        return self._apply(primitive, (x, y), params, stretch=stretch)[0]

    def _apply(
        self, primitive: Primitive, operands: Sequence[Tensor], params: Params, *, stretch: bool
    ) -> tuple[Tensor, ...]:
        values, links = self.split(operands)
        active = [link is not None for link in links]
        if not any(active) or not isinstance(primitive, Primitive):
            return self._on_constants(primitive, values, params, stretch)
        rule = RULES.get(primitive)
        if rule is None and primitive in BY_PARAMS:
            rule = BY_PARAMS[primitive](dict(params))
        if rule is not None and not self._can_use(rule, active):
            rule = None
        if rule is None and primitive in ZERO_DERIVATIVE:
            return self._dropping(primitive, values, params, stretch)
        if stretch and (rule is None or not rule.broadcasts):
            operands = broadcast_together(primitive.name, operands, self)
            (values, links), stretch = self.split(operands), False
        if rule is not None:
            if primitive.multiple_results:
                return tuple(self._linked_results(primitive, rule, values, links, params))
            results = self._evaluate(primitive, values, params, stretch)
            if results[0].dtype not in INEXACT:
                return results
            return (self.attach(rule, values, results[0], links, params),)
        specs = primitive.result_specs(*(x.spec for x in operands), **dict(params))
        if not any(spec.dtype in INEXACT for spec in specs):
            return self._dropping(primitive, values, params, stretch)
        if primitive.decomposition is None:
            raise self._no_rule(primitive, active)
        parts = primitive.decomposition(self, *operands, **dict(params))
        return tuple(parts) if primitive.multiple_results else (parts,)

    def _linked_results(
        self,
        primitive: Primitive,
        rule: Rule,
        values: Sequence[Any],
        links: Sequence[Any],
        params: Params,
    ) -> Iterable[Tensor]:
        results = self._evaluate(primitive, values, params, False)
        linked: list[Tensor] = self.attach(rule, values, results, links, params)
        return linked

    def _on_constants(
        self, primitive: Primitive, values: Sequence[Any], params: Params, stretch: bool
    ) -> tuple[Tensor, ...]:
        if stretch:
            return (self.inner._broadcasting(primitive, *values),)
        return self.inner.apply_many(primitive, *values, **dict(params))

    # The values of active operands are ordinary tensors, unless a subclass says otherwise.
    _evaluate = _dropping = _on_constants

    def _can_use(self, rule: Rule, active: Active) -> bool:
        return rule.covers(active)

    def _no_rule(self, primitive: Primitive, active: Active) -> Exception:
        by = [position for position, flag in enumerate(active) if flag]
        return UnsupportedError(
            f"{primitive}: has no derivative by operands {by}; give it one with "
            "tenferro.ad.register_jvp, or apply `stop_gradient` to them"
        )

    def item(self, x: Any) -> Any:
        return self.inner.item(self.unwrap(x)[0])

    @over_trees
    def upload(self, x: TypedTensor[T]) -> TypedTensor[T]:
        return self.inner.upload(x) if self.unwrap(x)[1] is None else x

    @over_trees
    def download(self, x: TypedTensor[T]) -> TypedTensor[T]:
        if self.unwrap(x)[1] is not None:
            raise SessionError(
                f"download: this {x.spec} tensor is being differentiated, and a copy would lose "
                "its derivative; use s.download(x.stop_gradient(s)), or s.item(x) for a number"
            )
        return self.inner.download(x)

    def synchronize(self) -> None:
        self.inner.synchronize()

    def close(self) -> None:
        # With a new trace every tensor is a constant, so each op reaches the refusal.
        self.inner, self.trace = _Finished(self.device), new_trace(self.device)

    def _check_open(self, op: str) -> None:
        self.inner._check_open(op)

    def _scalar(self, op: str, value: object, dtype: DType) -> Tensor:
        return self.inner._scalar(op, value, dtype)

    def __repr__(self) -> str:
        return f"<differentiating session on {self.device}>"
