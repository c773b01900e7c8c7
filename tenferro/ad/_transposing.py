"""The transpose of a linear function, which is how a JVP rule gives reverse mode."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from tenferro_typed.custom_calls import CustomCall
from tenferro_typed.errors import SessionError, UnsupportedError
from tenferro_typed.primitive import Params, Primitive
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec, broadcast_shapes
from tenferro_typed.tensor import Tensor, wrap_storage

from ._graph import backward_pass, leaf
from ._rule import Active, Rule, Tangents
from ._session import Differentiating
from ._tape import Tape

LinearMap: TypeAlias = Callable[[BackendSession, Tangents], Tangents]


class LinearTape(Tape):
    """Records linear ops on tangents that have no values. All other ops run at once."""

    def unknown(self, spec: TensorSpec) -> Tensor:
        """Stands for the value of a tangent."""
        return wrap_storage(None, spec, "nowhere")

    def _evaluate(
        self, primitive: Primitive, values: Sequence[Any], params: Params, stretch: bool
    ) -> tuple[Tensor, ...]:
        specs = [x._spec for x in values]
        if stretch and any(spec[0] != specs[0][0] for spec in specs):
            shape = broadcast_shapes(primitive.name, *(spec[0] for spec in specs))
            specs = [TensorSpec(shape, spec[1]) for spec in specs]
        return tuple(map(self.unknown, primitive.result_specs(*specs, **dict(params))))

    # An op on tangents has no values to keep.
    _linked_results = Differentiating._linked_results

    def _dropping(
        self, primitive: Primitive, values: Sequence[Any], params: Params, stretch: bool
    ) -> tuple[Tensor, ...]:
        raise self._no_rule(primitive, ())

    def _can_use(self, rule: Rule, active: Active) -> bool:
        return rule.covers(active) and rule.is_linear(active)

    def _no_rule(self, primitive: Primitive, active: Active) -> Exception:
        return UnsupportedError(
            f"{primitive}: a derivative rule applied it to a tangent, but it has no transpose "
            "there; keep the rule linear in its tangents, or use tenferro.ad.register_transpose"
        )

    # A tape's shortcuts would compute on the values.
    _unary, _binary = Differentiating._unary, Differentiating._binary

    def apply_custom_call(self, function: CustomCall, /, *operands: Tensor) -> tuple[Tensor, ...]:
        values, links = self.split(operands)
        if all(link is None for link in links):
            return self.inner.apply_custom_call(function, *operands)
        if (specs := function._rule.linear_results(values, links)) is not None:
            unknowns = tuple(map(self.unknown, specs))
            return tuple(self.attach(function._rule, values, unknowns, links, ()))
        # A function of tangents is linear, and what is wanted is its own transpose.
        return tuple(function.run(self, *operands))

    def item(self, x: Any) -> Any:
        if self.unwrap(x)[1] is not None:
            raise SessionError("item: a derivative rule cannot read the value of a tangent")
        return self.inner.item(x)


def transposed(
    function: LinearMap, specs: Sequence[TensorSpec | None], cotangents: Tangents, s: BackendSession
) -> Tangents:
    """The transpose of `function` at `cotangents`. Its inputs have `specs`, or are `None`."""
    tape = LinearTape(s)
    leaves = [None if spec is None else leaf() for spec in specs]
    inputs = [
        None if spec is None else tape.wrap(tape.unknown(spec), node)
        for spec, node in zip(specs, leaves, strict=True)
    ]
    seeds = list(zip(tape.split(function(tape, inputs))[1], cotangents, strict=True))
    reached = backward_pass(s, seeds, retain=False)
    return [None if node is None else reached.get(node) for node in leaves]
