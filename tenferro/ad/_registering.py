"""JVP rules and transpose rules, as the package and its users register them."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, TypeAlias

from tenferro_typed.bounded_cache import BoundedCache
from tenferro_typed.errors import InvalidArgumentError, ShapeMismatchError
from tenferro_typed.kernel_session import KernelSession
from tenferro_typed.primitive import Params, Primitive
from tenferro_typed.primitives.shape import broadcast_in_dim
from tenferro_typed.program import Routine
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape, TensorSpec
from tenferro_typed.tensor import Tensor, TypedTensor

from .._tracing.bodies import Flags, expand_list, traced_body
from .._tracing.simplifying import simplified
from ._rule import BY_PARAMS, RESULT, RULES, ZERO_DERIVATIVE, Active, Rule, Tangents, positions
from ._transposing import transposed

JvpRule: TypeAlias = Callable[..., Any]
TransposeRule: TypeAlias = Callable[..., Tangents]
_Recorded: TypeAlias = tuple[Callable[..., Sequence[Tensor]], Flags]

_SEQUENCES = (tuple, list)
_TRANSPOSES: BoundedCache[Hashable, _Recorded] = BoundedCache(1024)


def spec_of(kept: Any) -> TensorSpec:
    """The spec of a tensor, or of one of which only the spec was kept."""
    spec: TensorSpec = kept._spec if type(kept) is TypedTensor else kept
    return spec


def spread_over(x: Tensor, shape: Shape, dims: Shape, s: BackendSession) -> Tensor:
    """`broadcast_in_dim`, for arguments that need no checking."""
    return s._unary(broadcast_in_dim, x, (("shape", shape), ("dims", dims)))


def zeros(spec: TensorSpec, s: BackendSession) -> Tensor:
    """Zeros that take no memory."""
    return spread_over(s._scalar("zeros", 0, spec[1]), spec[0], (), s)


def total(terms: Tangents, s: BackendSession) -> Tensor | None:
    """The sum of tangents."""
    present = [term for term in terms if term is not None]
    return functools.reduce(lambda x, y: x.add(y, s), present) if present else None


def checked(op: object, what: str, found: Any, like: Sequence[Any]) -> Tangents:
    """What a rule gave, refused unless each entry is `None` or has the spec of its primal."""
    if not isinstance(found, _SEQUENCES) or len(found) != len(like):
        raise InvalidArgumentError(f"{op}: its {what} must give {len(like)} entries, got {found!r}")
    for tangent, primal in zip(found, like):  # noqa: B905 - the lengths are equal
        spec = primal._spec if type(primal) is TypedTensor else primal
        if tangent is not None and getattr(tangent, "_spec", None) != spec:
            got = getattr(tangent, "_spec", type(tangent).__name__)
            raise ShapeMismatchError(f"{op}: its {what} gave {got} for a {spec} tensor")
    return found


@dataclasses.dataclass(eq=False)
class Registered(Rule):
    """A JVP rule, a transpose rule, or both. Either gives both modes."""

    primitive: Primitive
    jvp_rule: JvpRule | None = None
    by: Collection[int] | None = None
    uses_operands: bool = True
    uses_result: bool = True
    transpose_rule: TransposeRule | None = None
    linear_in: Collection[int] | None = None
    multilinear: bool = False
    is_pure: bool = False
    """Whether the JVP rule applies the same ops whenever its specs and parameters are the same."""

    def _transposes(self, active: Active) -> bool:
        if self.linear_in is not None:
            for at, flag in enumerate(active):
                if flag and at not in self.linear_in:
                    return False
        return self.transpose_rule is not None

    def covers(self, active: Active) -> bool:
        return self._transposes(active) or (
            self.jvp_rule is not None and (self.by is None or positions(active).issubset(self.by))
        )

    def is_linear(self, active: Active) -> bool:
        return self._transposes(active) and not (self.multilinear and len(positions(active)) > 1)

    def reads(self, active: Active) -> Collection[int]:
        everything = range(len(active))
        if not self._transposes(active):
            return {*(everything if self.uses_operands else ()), *(RESULT,) * self.uses_result}
        if self.multilinear:
            with_tangent = positions(active)
            return everything if len(with_tangent) > 1 else set(everything) - with_tangent
        return () if self.linear_in is None else set(everything).difference(self.linear_in)

    def jvp(
        self,
        s: BackendSession,
        operands: Sequence[Any],
        result: Any,
        tangents: Tangents,
        params: Params,
    ) -> Any:
        if self._transposes([tangent is not None for tangent in tangents]):
            found = self._linear_jvp(s, operands, tangents, params)
            return found if self.primitive.multiple_results else found[0]
        assert self.jvp_rule is not None
        tangent = self.jvp_rule(s, operands, result, tangents, **dict(params))
        if self.primitive.multiple_results:
            return checked(self.primitive, "JVP rule", tangent, result)
        return checked(self.primitive, "JVP rule", (tangent,), (result,))[0]

    def _linear_jvp(
        self, s: BackendSession, operands: Sequence[Tensor], tangents: Tangents, params: Params
    ) -> Tangents:
        apply = functools.partial(s.apply_many, self.primitive, **dict(params))
        if self.multilinear:
            terms = [
                apply(*operands[:at], tangent, *operands[at + 1 :])
                for at, tangent in enumerate(tangents)
                if tangent is not None
            ]
            return [total(column, s) for column in zip(*terms, strict=True)]
        arguments = list(operands)
        for at, tangent in enumerate(tangents):
            if self.linear_in is None or at in self.linear_in:
                arguments[at] = zeros(operands[at].spec, s) if tangent is None else tangent
        return apply(*arguments)

    def vjp(
        self,
        s: BackendSession,
        cotangent: Any,
        operands: Sequence[Any],
        result: Any,
        active: Active,
        params: Params,
    ) -> Tangents:
        if self.transpose_rule is not None and (self.linear_in is None or self._transposes(active)):
            wanted = tuple(map(bool, active))
            found = self.transpose_rule(s, cotangent, operands, wanted, **dict(params))
            return checked(self.primitive, "transpose rule", found, operands)
        several = self.primitive.multiple_results
        cotangents, results = (cotangent, result) if several else ([cotangent], [result])
        values = [*operands, *results, *cotangents]
        if not (self.is_pure and isinstance(s, KernelSession)):
            return self._transposed_jvp(s, values, active, params)
        # Transposing a rule costs several times as much as running its ops on small tensors.
        kinds = [(x._spec,) if type(x) is TypedTensor else x for x in values]
        if (known := _TRANSPOSES.get(key := (self, params, *map(bool, active), *kinds))) is None:
            known = _TRANSPOSES.put(key, self._recorded_transpose(values, active, params))
        run, present = known
        return expand_list(run(s, *[x for x in values if type(x) is TypedTensor]), present)

    def _transposed_jvp(
        self, s: BackendSession, values: Sequence[Any], active: Active, params: Params
    ) -> Tangents:
        """`values` are the operands, the results and the results' cotangents."""
        several, middle = self.primitive.multiple_results, (len(values) + len(active)) // 2
        operands, results = values[: len(active)], tuple(values[len(active) : middle])

        def linear(session: BackendSession, tangents: Tangents) -> Tangents:
            found = self.jvp(
                session, operands, results if several else results[0], tangents, params
            )
            return list(found) if several else [found]

        specs = [spec_of(x) if flag else None for x, flag in zip(operands, active, strict=True)]
        return transposed(linear, specs, values[middle:], s)

    def _recorded_transpose(
        self, values: Sequence[Any], active: Active, params: Params
    ) -> _Recorded:
        """A function of a session and the tensors among `values`, and which cotangents it gives."""

        def run(s: BackendSession, *tensors: Tensor) -> Tangents:
            traced = iter(tensors)
            given = [next(traced) if type(x) is TypedTensor else x for x in values]
            return self._transposed_jvp(s, given, active, params)

        name = f"vjp({self.primitive})"
        body, present = traced_body(name, run, [x._spec for x in values if type(x) is TypedTensor])
        routine = Routine(name, simplified(body.program, folds=False))
        if len(routine.program.equations) < 2:
            return routine.run, present
        # A backend replays a composite on the kernels that it has, but would compile a routine.
        composite = Primitive(name, routine.rule, decomposition=routine.run, multiple_results=True)
        return lambda s, *tensors: s.apply_many(composite, *tensors), present


def mark_pure(*primitives: Primitive) -> None:
    """Let reverse mode record the transposes of these primitives' JVP rules, and replay them."""
    for primitive in primitives:
        if isinstance(rule := RULES[primitive], Registered):
            rule.is_pure = True


def _entry(op: str, primitive: Primitive, rule: object, slot: str) -> Registered:
    """A new table entry, with the other kind of rule if the primitive has that already."""
    if not isinstance(primitive, Primitive) or not callable(rule):
        raise InvalidArgumentError(
            f"{op}: expected a Primitive and a function, got {primitive!r} and {rule!r}"
        )
    earlier = RULES.get(primitive) or Registered(primitive)
    built_in = primitive in ZERO_DERIVATIVE or primitive in BY_PARAMS
    if built_in or type(earlier) is not Registered or getattr(earlier, slot) is not None:
        raise InvalidArgumentError(
            f"{op}: {primitive} has such a rule already; to change the derivative of one use of "
            "it, wrap that in custom_jvp"
        )
    return dataclasses.replace(earlier)


def register_jvp(
    primitive: Primitive,
    rule: JvpRule,
    *,
    by: Collection[int] | None = None,
    uses_operands: bool = True,
    uses_result: bool = True,
) -> None:
    """Give a primitive its derivative: `rule(s, operands, result, tangents, **params)`.

    The rule returns the result's tangent, and must be linear in `tangents`; reverse mode is its
    transpose. A tangent that is zero is `None`, both ways. With multiple results, `result` and
    what the rule returns are sequences.

    `by` lists the operands that the rule handles, if not all. Where `uses_operands` or
    `uses_result` is false, reverse mode keeps and passes only their `TensorSpec`s.
    """
    entry = _entry("register_jvp", primitive, rule, "jvp_rule")
    entry.jvp_rule, entry.by, entry.is_pure = rule, by, False
    entry.uses_operands, entry.uses_result = uses_operands, uses_result
    RULES[primitive] = entry


def register_transpose(
    primitive: Primitive,
    rule: TransposeRule,
    *,
    linear_in: Collection[int] | None = None,
    multilinear: bool = False,
) -> None:
    """Give a linear primitive its transpose: `rule(s, cotangent, operands, wanted, **params)`.

    The primitive is linear in the operands `linear_in` together, which by default are all, or if
    `multilinear` in each of them alone. It then needs no JVP rule for those.

    The rule returns one cotangent or `None` for each operand, and may skip those whose flag in
    `wanted` is false. It conjugates complex coefficients. Of an operand that the transpose does
    not depend on it may get only the `TensorSpec`.
    """
    entry = _entry("register_transpose", primitive, rule, "transpose_rule")
    entry.transpose_rule, entry.linear_in, entry.multilinear = rule, linear_in, multilinear
    RULES[primitive] = entry
