"""`SymmetricTensor`: one flat tensor, and the space that gives it meaning."""

# Overloads on dtypes overlap only where a dtype is `Any`.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NoReturn, TypeVar, final, overload

from tenferro_typed.bounded_cache import BoundedCache
from tenferro_typed.dtypes import (
    Inexact,
    MadeOf,
    complex64,
    complex128,
    float32,
    float64,
    require_kind,
)
from tenferro_typed.errors import InvalidArgumentError, RankMismatchError, ShapeMismatchError
from tenferro_typed.operators import refuse_operators
from tenferro_typed.ops.dispatch import check_session, named, tensor_argument
from tenferro_typed.primitives.blocks import parted
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import Shape, as_axis, as_ints, check_axes, checked_spec
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import U

from .. import tree
from .._signatures import E, F
from .._tracing.layers import Layer
from . import _tables
from ._groups import Charge, Group
from ._layouts import Space, checked_space, space_from_data, space_of
from ._legs import Leg
from ._patterns import Grading
from ._tables import copied

_Entry = TypeVar("_Entry", bound=Inexact)
_Made = TypeVar("_Made")

_plans: BoundedCache[Hashable, Any] = BoundedCache(1024)


def planned(make: Callable[..., _Made], *arguments: Hashable) -> _Made:
    """`make(*arguments)`, kept so that backends find their kernels for its tables again."""
    key = make, *arguments
    found: tuple[_Made] = _plans.get(key) or _plans.put(key, (make(*arguments),))
    return found[0]


@final
class SymmetricTensor(Layer[_Entry]):
    """A tensor that holds only its allowed blocks. `from_dense`, `zeros` and their kin make one.

    A block is allowed if the charges of its plain legs, less those of its dual legs, add up to the
    tensor's `charge`.
    """

    __slots__ = ("_data", "_space")
    _data: TypedTensor[_Entry]
    _space: Space

    def __init__(self) -> None:
        raise InvalidArgumentError(
            "SymmetricTensor: make one with from_dense, from_blocks, zeros, normal or eye"
        )

    @property
    def data(self) -> TypedTensor[_Entry]:
        """Every allowed entry once, in one vector. Its order follows from `legs` and `charge`."""
        return self._data

    @property
    def legs(self) -> tuple[Leg, ...]:
        """The leg of each axis."""
        return self._space.legs

    @property
    def group(self) -> Group:
        """The group of the charges."""
        return self._space.group

    @property
    def charge(self) -> Charge:
        """What the charges of each allowed block add up to."""
        return self.group._public(self._space.charge)

    @property
    def shape(self) -> Shape:
        """The shape of the dense tensor."""
        return self._space.shape

    @property
    def ndim(self) -> int:
        """The number of legs."""
        return len(self._space.legs)

    @property
    def dtype(self) -> type[_Entry]:
        """The dtype of the entries."""
        return self._data.dtype

    @property
    def device(self) -> str:
        """Where the entries are."""
        return self._data.device

    @property
    def is_diagonal(self) -> bool:
        """Whether `data` holds only the diagonal, as in the values of a factorization."""
        return self._space.is_diagonal

    def with_data(self, data: TypedTensor[E]) -> SymmetricTensor[E]:
        """The same structure with other entries, as in `values.with_data(values.data.sqrt(s))`."""
        return checked_tensor("with_data", data, self._space)

    @named
    def to_dense(self, session: BackendSession) -> TypedTensor[_Entry]:
        """The dense tensor, with zeros in the forbidden blocks."""
        checked_spec("to_dense", self.shape, self.dtype)
        x = self._full(session)
        flat = copied(x._data, planned(_tables.to_dense, x._space), session)
        return flat.reshape(self.shape, session)

    @named
    def item(self) -> complex:
        """The Python number in a host tensor with no legs. It is 0 unless the charge is."""
        if self.legs:
            raise RankMismatchError(f"item: needs a tensor with no legs, got shape {self.shape}")
        value: complex = self._data.to_numpy().sum().item()
        return value

    @named
    def blocks(self, session: BackendSession) -> dict[tuple[Charge, ...], TypedTensor[_Entry]]:
        """Every allowed block, by the charge of each leg."""
        x = self._full(session)
        shapes = block_shapes(x._space)
        packed = copied(x._data, planned(_tables.to_blocks, x._space), session)
        return dict(zip(shapes, parted(packed, list(shapes.values()), session), strict=True))

    @named
    def add(
        self: SymmetricTensor[E], other: SymmetricTensor[E], session: BackendSession
    ) -> SymmetricTensor[E]:
        """The sum of two tensors with the same legs and charge."""
        x, y = _alike("add", self, other, session)
        return wrapped(x._data.add(y._data, session), x._space)

    @named
    def sub(
        self: SymmetricTensor[E], other: SymmetricTensor[E], session: BackendSession
    ) -> SymmetricTensor[E]:
        """The difference of two tensors with the same legs and charge."""
        x, y = _alike("sub", self, other, session)
        return wrapped(x._data.sub(y._data, session), x._space)

    def neg(self, session: BackendSession) -> SymmetricTensor[_Entry]:
        """Every entry negated."""
        return wrapped(self._data.neg(session), self._space)

    def mul(
        self: SymmetricTensor[E], factor: TypedTensor[E] | complex, session: BackendSession
    ) -> SymmetricTensor[E]:
        """The product with a number or a tensor of rank 0."""
        return wrapped(self._data.mul(_scalar("mul", factor), session), self._space)

    def div(
        self: SymmetricTensor[E], divisor: TypedTensor[E] | complex, session: BackendSession
    ) -> SymmetricTensor[E]:
        """The quotient by a number or a tensor of rank 0."""
        return wrapped(self._data.div(_scalar("div", divisor), session), self._space)

    @overload
    def mul_real(
        self: SymmetricTensor[complex64],
        factor: TypedTensor[float32] | float,
        session: BackendSession,
    ) -> SymmetricTensor[complex64]: ...
    @overload
    def mul_real(
        self: SymmetricTensor[complex128],
        factor: TypedTensor[float64] | float,
        session: BackendSession,
    ) -> SymmetricTensor[complex128]: ...
    @overload
    def mul_real(
        self: SymmetricTensor[F], factor: TypedTensor[F] | float, session: BackendSession
    ) -> SymmetricTensor[F]: ...
    def mul_real(self: Any, factor: Any, session: BackendSession) -> Any:
        """The product with a real scalar of the same precision."""
        return wrapped(self._data.mul_real(_scalar("mul_real", factor), session), self._space)

    @overload
    def div_real(
        self: SymmetricTensor[complex64],
        divisor: TypedTensor[float32] | float,
        session: BackendSession,
    ) -> SymmetricTensor[complex64]: ...
    @overload
    def div_real(
        self: SymmetricTensor[complex128],
        divisor: TypedTensor[float64] | float,
        session: BackendSession,
    ) -> SymmetricTensor[complex128]: ...
    @overload
    def div_real(
        self: SymmetricTensor[F], divisor: TypedTensor[F] | float, session: BackendSession
    ) -> SymmetricTensor[F]: ...
    def div_real(self: Any, divisor: Any, session: BackendSession) -> Any:
        """The quotient by a real scalar of the same precision, such as a norm."""
        return wrapped(self._data.div_real(_scalar("div_real", divisor), session), self._space)

    def cast(self, dtype: type[E], session: BackendSession) -> SymmetricTensor[E]:
        """The same entries in another float or complex dtype."""
        return checked_tensor("cast", self._data.cast(dtype, session), self._space)

    def stop_gradient(self, session: BackendSession) -> SymmetricTensor[_Entry]:
        """The same tensor, as a constant to differentiation."""
        return wrapped(self._data.stop_gradient(session), self._space)

    @overload
    def norm(self: SymmetricTensor[MadeOf[U]], session: BackendSession) -> TypedTensor[U]: ...
    @overload
    def norm(self: SymmetricTensor[F], session: BackendSession) -> TypedTensor[F]: ...
    @overload
    def norm(self, session: BackendSession) -> Tensor: ...
    def norm(self: Any, session: BackendSession) -> Any:
        """The square root of the sum of the squared magnitudes."""
        return self._data.norm(None, session)

    @named
    def vdot(
        self: SymmetricTensor[E], other: SymmetricTensor[E], session: BackendSession
    ) -> TypedTensor[E]:
        """The sum of conj(self) times other over all entries, with no fermionic sign."""
        x, y = _alike("vdot", self, other, session)
        return x._data.vdot(y._data, session)

    @named
    def conj(self, session: BackendSession) -> SymmetricTensor[_Entry]:
        """The conjugate, with every leg dual and the charge negated.

        For fermions it is the adjoint, which reverses the legs, transposed back to their order.
        """
        x = self._full(session)
        space, table = planned(_conjugation, x._space)
        return wrapped(copied(x._data.conj(session), table, session), space)

    @named
    def transpose(self, perm: Sequence[int], session: BackendSession) -> SymmetricTensor[_Entry]:
        """The tensor whose leg i is leg `perm[i]`. Two fermions that pass each other give -1."""
        order = _axes("transpose", perm, self.ndim)
        if len(order) != self.ndim:
            raise RankMismatchError(f"transpose: {perm} does not order all {self.ndim} legs")
        return self._regraded(Grading(order), session)

    @named
    def twist(self, axes: int | Sequence[int], session: BackendSession) -> SymmetricTensor[_Entry]:
        """The tensor times -1 for each of these legs on which it has a fermion."""
        twisted = _axes("twist", axes, self.ndim)
        return self._regraded(Grading(tuple(range(self.ndim)), twisted), session)

    @named
    def fuse(self, axes: Sequence[int], session: BackendSession) -> SymmetricTensor[_Entry]:
        """One leg for these, in the place of the foremost. It is dual if the first listed is.

        Legs that are dual to each other fuse to legs that are, with the same contraction.
        """
        chosen = _axes("fuse", axes, self.ndim)
        if not chosen:
            raise InvalidArgumentError("fuse: needs at least one axis")
        first, others = min(chosen), [axis for axis in range(self.ndim) if axis not in chosen]
        x = self._regraded(Grading((*others[:first], *chosen, *others[first:])), session)
        space, table = planned(_fusion, x._space, first, len(chosen))
        return wrapped(copied(x._data, table, session), space)

    @named
    def split(
        self, axis: int, legs: Sequence[Leg], session: BackendSession
    ) -> SymmetricTensor[_Entry]:
        """The inverse of `fuse`: these legs in place of the one that they fuse to."""
        op, x = "split", self._full(session)
        first = as_axis(op, axis, self.ndim)
        if not isinstance(legs, Sequence) or not legs:
            raise InvalidArgumentError(f"{op}: expected a sequence of one or more legs, got {legs}")
        every = (*self.legs[:first], *legs, *self.legs[first + 1 :])
        space = checked_space(op, every, self.charge, self.group)
        fused, table = planned(_fusion, space, first, len(legs))
        if fused != x._space:
            raise ShapeMismatchError(
                f"{op}: leg {axis} is {self.legs[first]!r}, but those fuse to {fused.legs[first]!r}"
            )
        return wrapped(copied(x._data, table.transposed(), session), space)

    def _full(self, session: BackendSession) -> SymmetricTensor[_Entry]:
        """The same tensor with all of each block."""
        check_session("symmetric", session)
        if not self._space.is_diagonal:
            return self
        table = planned(_tables.from_diagonal, self._space)
        return wrapped(copied(self._data, table, session), space_of(*self._space.key[:3]))

    def _regraded(self, grading: Grading, session: BackendSession) -> SymmetricTensor[_Entry]:
        x = self._full(session)
        space, table = planned(_permutation, x._space, grading)
        return wrapped(copied(x._data, table, session), space)

    def _run_function(
        self, function: Callable[..., Any], arguments: Sequence[Any], options: Mapping[str, Any]
    ) -> Any:
        # Imported here, since they are built on this class.
        from ._functions import implementation

        return implementation(function)(*arguments, **options)

    def __array__(self, *arguments: object, **options: object) -> NoReturn:
        raise InvalidArgumentError(
            "asarray: a symmetric tensor holds only its blocks; pass x.to_dense(s), or x.data"
        )

    def __reduce__(self) -> tuple[object, ...]:
        return _from_data, (self._space.as_data(), [self._data])

    def __repr__(self) -> str:
        pattern, dense = self._space.layout.pattern, math.prod(self.shape)
        title = (
            f"SymmetricTensor[{self.dtype}] of {self.group}, charge {self.charge}"
            f"{', diagonal' * self.is_diagonal}, on {self.device}"
        )
        fill = (
            f"  {int(pattern.rows.counts @ pattern.columns.counts)} blocks hold {self._space.size} "
            f"of {dense} entries ({self._space.size / max(dense, 1):.1%})"
        )
        legs = [f"  leg {axis}: {leg}" for axis, leg in enumerate(self.legs)]
        return "\n".join((title, *legs, fill))


refuse_operators(
    SymmetricTensor,
    "",
    matmul='tn.einsum("ij,jk->ik", [x, y], s)',
    getitem="x.blocks(s) or x.to_dense(s)",
    item="x.item()",
)


def wrapped(data: Tensor, space: Space) -> SymmetricTensor[Any]:
    """A tensor from a vector that is known to fit."""
    x: SymmetricTensor[Any] = object.__new__(SymmetricTensor)
    x._data, x._space = data, space
    return x


def checked_tensor(op: str, data: Tensor, space: Space, batch: Shape = ()) -> SymmetricTensor[Any]:
    """A tensor from a vector that may not fit."""
    require_kind(op, tensor_argument(op, data).dtype, Inexact)
    if data.shape != (space.size, *batch):
        raise ShapeMismatchError(
            f"{op}: the legs and charge allow {space.size} entries, got shape {data.shape}"
        )
    return wrapped(data, space)


def symmetric_argument(op: str, what: str, x: object) -> SymmetricTensor[Any]:
    """`x`, which is refused unless it is a symmetric tensor."""
    if type(x) is not SymmetricTensor:
        raise InvalidArgumentError(
            f"{op}: {what} is a {type(x).__name__}, and does not mix with a SymmetricTensor; "
            "use symmetric.from_dense or to_dense, or `mul` for a scalar factor"
        )
    return x


def block_shapes(space: Space) -> dict[tuple[Charge, ...], Shape]:
    """The shape of every allowed block by its charges, in the pattern's order."""
    blocks = space.layout.pattern.blocks
    sectors = [list(leg.sectors.items()) for leg in space.legs]
    picks = zip(*(digits.tolist() for digits in blocks.digits), strict=True)
    shapes = {}
    for digits in picks if space.legs else [()] * len(blocks.rows):
        chosen = [each[digit] for each, digit in zip(sectors, digits, strict=True)]
        shapes[tuple([charge for charge, _ in chosen])] = tuple([size for _, size in chosen])
    return shapes


def _axes(op: str, axes: Any, rank: int) -> Shape:
    given = tuple([as_axis(op, axis, rank) for axis in as_ints(op, "the axes", axes)])
    check_axes(op, given, rank)
    return given


def _scalar(op: str, value: Any) -> Any:
    if getattr(value, "shape", ()) or isinstance(value, SymmetricTensor):
        raise RankMismatchError(
            f"{op}: needs a number or a dense tensor of rank 0, got a {type(value).__name__} of "
            f"shape {value.shape}; use einsum, or `with_data` for an op on each entry"
        )
    return value


def _alike(
    op: str, x: SymmetricTensor[E], y: SymmetricTensor[E], s: BackendSession
) -> tuple[SymmetricTensor[E], SymmetricTensor[E]]:
    if x._space == symmetric_argument(op, "the other operand", y)._space:
        return x, y
    if x.group != y.group:
        raise InvalidArgumentError(f"{op}: the operands are of the groups {x.group} and {y.group}")
    if x.ndim != y.ndim:
        raise RankMismatchError(f"{op}: the operands have {x.ndim} and {y.ndim} legs")
    for axis, (ours, theirs) in enumerate(zip(x.legs, y.legs, strict=True)):
        if ours != theirs:
            raise ShapeMismatchError(
                f"{op}: leg {axis} must be the same in both, got {ours!r} and {theirs!r}"
            )
    if x.charge != y.charge:
        raise ShapeMismatchError(
            f"{op}: the operands have the charges {x.charge} and {y.charge}, and so share no block"
        )
    return x._full(s), y._full(s)


def _permutation(space: Space, grading: Grading) -> tuple[Space, Any]:
    target = space_of(space.group, tuple([space.legs[a] for a in grading.order]), space.charge)
    return target, _tables.rearrangement(space.layout, target.layout, grading.order, grading)


def _conjugation(space: Space) -> tuple[Space, Any]:
    group, axes = space.group, tuple(range(len(space.legs)))
    charge = group._wrapped([-part for part in space.charge])
    target = space_of(group, tuple([leg.dual for leg in space.legs]), charge)
    return target, _tables.rearrangement(space.layout, space.layout, axes, Grading(axes[::-1]))


def _fusion(space: Space, first: int, count: int) -> tuple[Space, Any]:
    legs, stop = space.legs, first + count
    fused = (*legs[:first], _tables.fused_leg(legs[first:stop]), *legs[stop:])
    target = space_of(space.group, fused, space.charge)
    return target, _tables.fusion(space, target, first, count)


def _from_data(data: Any, children: Sequence[Tensor]) -> SymmetricTensor[Any]:
    """Pickles name this function."""
    (vector,), space = children, space_from_data("load", data)
    # A stack of tensors, as `scan` and `vmap` give, has further axes.
    return checked_tensor("load", vector, space, tensor_argument("load", vector).shape[1:])


tree.register(
    SymmetricTensor,
    lambda x: ((x._data,), x._space),
    lambda space, children: wrapped(children[0], space),
    name="tenferro.SymmetricTensor",
    to_data=Space.as_data,
    from_data=_from_data,
)
