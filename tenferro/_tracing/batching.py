"""`vmap`: a session whose tensors each stand for a batch, held along a hidden last axis."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

from tenferro_typed.custom_calls import CustomCall, custom_call
from tenferro_typed.errors import (
    AxisOutOfBoundsError,
    InvalidArgumentError,
    SessionError,
    ShapeMismatchError,
    UnsupportedError,
)
from tenferro_typed.keys import Key
from tenferro_typed.primitive import Call, Primitive, call_of
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec, as_int, broadcast_shapes
from tenferro_typed.tensor import Tensor, TypedTensor, wrap_storage
from tenferro_typed.tensor_base import T, Trace
from tenferro_typed.trees import over_trees

from . import trees
from .arguments import Argument
from .batch_rules.generic import whole_operands, with_batch
from .boundary import check_callable, check_operands, finished, split_session, users_line
from .layers import keeps_history
from .rules import RULES, Batch, move_axis, repeated

_P = ParamSpec("_P")
_R = TypeVar("_R")


class _Batching(BackendSession):
    """Applies a primitive to a batch by applying others to its `parent`."""

    def __init__(self, parent: BackendSession, size: int) -> None:
        self._parent = parent
        self._size = size
        self._ended = False
        self._trace = Trace()
        self._trace.device, self._trace.session = parent.device, weakref.ref(self)

    @property
    def device(self) -> str:
        return self._trace.device

    @property
    def _beneath(self) -> BackendSession:
        return self._parent

    def example(self, whole: Tensor) -> Tensor:
        """The traced tensor that stands for one slice across the last axis."""
        # In a tuple, or `strides` would read the batch's.
        return wrap_storage((whole,), TensorSpec(whole.shape[:-1], whole.dtype), self._trace)

    def is_mapped(self, x: object) -> bool:
        return getattr(x, "_owner", None) is self._trace

    def unwrapped(self, x: Tensor) -> Tensor:
        """The batch behind a traced tensor. Any other is the same for every example."""
        whole: Tensor = x._data[0] if x._owner is self._trace else x
        return whole

    def whole(self, x: Tensor) -> Tensor:
        """Every example's value of `x`, along a last axis."""
        return self.unwrapped(x) if self.is_mapped(x) else repeated(x, self._size, self._parent)

    def apply_many(
        self, primitive: Primitive, /, *operands: Tensor, **params: object
    ) -> tuple[Tensor, ...]:
        if primitive is custom_call:
            return self.apply_custom_call(params["function"], *operands)  # type: ignore[arg-type]
        check_operands(self, primitive, operands)
        batch = Batch(self._size, tuple(map(self.is_mapped, operands)))
        if not any(batch.mapped):
            return self._parent.apply_many(primitive, *operands, **params)
        call = call_of(primitive, *(x._spec for x in operands), **params)
        held = [self.unwrapped(x) for x in operands]
        if (rule := RULES.get(primitive)) is not None:
            results = self._checked(call, rule(self._parent, batch, *held, **params))
        elif (whole := whole_operands(call, batch, held, self._parent)) is not None:
            results = self._parent.apply_many(primitive, *whole, **params)
        elif primitive.decomposition is not None:
            pieces = primitive.decomposition(self, *operands, **params)
            return tuple(pieces) if primitive.multiple_results else (pieces,)
        else:
            raise UnsupportedError(
                f"{primitive}: vmap has no rule for this primitive; "
                "give it one with tn.register_batching"
            )
        return tuple(map(self.example, results))

    def apply_custom_call(self, function: CustomCall, /, *operands: Tensor) -> tuple[Tensor, ...]:
        self._check_open(function.name)
        batch = Batch(self._size, tuple(map(self.is_mapped, operands)))
        if not any(batch.mapped):
            return self._parent.apply_custom_call(function, *operands)
        batched, mapped = function._batched(batch)
        results = self._parent.apply_custom_call(batched, *map(self.unwrapped, operands))
        pairs = zip(results, mapped or [True] * len(results), strict=True)
        return tuple(self.example(y) if has_axis else y for y, has_axis in pairs)

    def _checked(self, call: Call, returned: Any) -> tuple[Tensor, ...]:
        results = tuple(returned) if isinstance(returned, tuple | list) else (returned,)
        found = [getattr(result, "spec", type(result).__name__) for result in results]
        wanted = [with_batch(spec, self._size) for spec in call.results]
        if found != wanted:
            raise ShapeMismatchError(
                f"{call.primitive}: its batching rule gave {found}, not {wanted}; "
                "each result needs the batch axis last"
            )
        return results

    def _broadcasting(self, primitive: Primitive, *operands: Tensor) -> Tensor:
        # Last axes are aligned, so the parent can do the broadcasting, and keep a number a number.
        check_operands(self, primitive, operands)
        if not any(map(self.is_mapped, operands)):
            return self._parent._broadcasting(primitive, *operands)
        if primitive in RULES:
            return super()._broadcasting(primitive, *operands)
        shape = broadcast_shapes(primitive.name, *(x.shape for x in operands))
        primitive.result_specs(*(TensorSpec(shape, x.dtype) for x in operands))
        aligned = [
            repeated(x, 1, self._parent) if x.ndim and not self.is_mapped(x) else self.unwrapped(x)
            for x in operands
        ]
        return self.example(self._parent._broadcasting(primitive, *aligned))

    def _scalar(self, op: str, value: object, dtype: Any) -> Tensor:
        self._check_open(op)
        return self._parent._scalar(op, value, dtype)

    @over_trees
    def upload(self, x: TypedTensor[T]) -> TypedTensor[T]:
        self._check_open("upload")
        if self.is_mapped(x):
            return self.example(self._parent.upload(self.unwrapped(x)))
        return self._parent.upload(x)

    @over_trees
    def download(self, x: TypedTensor[T]) -> TypedTensor[T]:
        self._check_readable("download", x)
        return self._parent.download(x)

    def item(self, x: Any) -> Any:
        self._check_readable("item", x)
        return self._parent.item(x)

    def synchronize(self) -> None:
        self._parent.synchronize()

    def close(self) -> None:
        self._ended = True

    def _check_open(self, op: str) -> None:
        if self._ended:
            raise finished(op, "vmap")
        self._parent._check_open(op)

    def _check_readable(self, op: str, x: Tensor) -> None:
        self._check_open(op)
        if self.is_mapped(x):
            raise SessionError(
                f"{op}: {users_line()} needs a value, for a branch or a shape, but under vmap that "
                f"value differs among the {self._size} examples; keep shapes fixed and choose with "
                "where_select or masked_fill"
            )


def run_batched(
    function: Callable[..., Sequence[Tensor]],
    operands: Sequence[Tensor],
    mapped: Sequence[bool],
    size: int,
    session: BackendSession,
) -> list[Tensor]:
    """`function(session, *operands)` for each example. Batch axes are last, in every result too."""
    with _Batching(session, size) as inner:
        examples = [inner.example(x) if has else x for x, has in zip(operands, mapped, strict=True)]
        return [inner.whole(y) for y in function(inner, *examples)]


def vmap(f: Callable[_P, _R], in_axes: object = -1, out_axes: object = -1) -> Callable[_P, _R]:
    """`f` applied to every slice across an axis at once, with no loop. It is called as `f` is.

    `in_axes` is the axis to map in every tensor argument, or a tuple with an entry for each
    argument before the session. An entry is an axis, `None` for an argument that all examples
    share, or these nested as the argument is; a plain tuple serves for a named tuple or dataclass.
    `out_axes` places the batch axis in the results, in the same way. Keyword arguments, a single
    random key, and other arguments that are not tensors are shared; a batch of keys is mapped.

    >>> x = tn.TypedTensor.from_list([[1, 2, 3], [4, 5, 6]], tn.int64)
    >>> tn.vmap(lambda column, s: column.reduce_sum(0, s))(x, s).to_list()
    [5, 7, 9]
    """
    check_callable("vmap", f)

    @functools.wraps(f, updated=())
    @keeps_history
    def mapped(*arguments: Any, **options: Any) -> Any:
        given, session = split_session("vmap", arguments)
        parted = [Argument("vmap", argument) for argument in given]
        inputs = _input_axes(in_axes, given, parted)
        with _Batching(session, _batch_size(inputs)) as inner:
            examples = (
                x if axis is None else inner.example(move_axis(x, axis, -1, session))
                for x, axis in inputs
            )
            traced = [argument.with_tensors(examples, inner) for argument in parted]
            returned = f(*traced, inner, **options)  # type: ignore[arg-type]
            results, structure = trees.flatten("vmap", returned)
            axes = trees.per_leaf("vmap", "out_axes", out_axes, structure)
            pairs = zip(results, axes, strict=True)
            return trees.unflatten(
                structure, [_place_batch_axis(y, axis, inner) for y, axis in pairs], session
            )

    return mapped


def _input_axes(
    in_axes: object, given: Sequence[object], parted: Sequence[Argument]
) -> list[tuple[Tensor, int | None]]:
    """Each tensor among the arguments, with the axis that is mapped."""
    entries = in_axes if isinstance(in_axes, tuple | list) else [in_axes] * len(given)
    if len(entries) != len(given):
        raise InvalidArgumentError(
            f"vmap: in_axes {in_axes} needs one entry for each of the {len(given)} arguments "
            "before the session"
        )
    found = []
    for entry, parts in zip(entries, parted, strict=True):
        axes = trees.per_leaf("vmap", "in_axes", entry, parts.structure)
        for x, axis in zip(parts.leaves, axes, strict=True):
            if type(x) is TypedTensor:
                found.append((x, None if axis is None else _axis("in_axes", axis, x, x.ndim)))
            elif type(x) is Key:
                shared, word = axis is None or not x.shape, x._words[0]
                mapped = None if shared else _axis("in_axes", axis, word, word.ndim)
                found += [(word, mapped) for word in x._words]
    return found


def _axis(what: str, given: object, x: Tensor, rank: int) -> int:
    axis = as_int("vmap", f"an entry of {what}, unless None,", given)
    if not -rank <= axis < rank:
        raise AxisOutOfBoundsError(
            f"vmap: {what} names axis {axis}, which is out of bounds for a {x.spec} tensor; "
            "None marks a tensor that all examples share"
        )
    return axis


def _batch_size(inputs: Sequence[tuple[Tensor, int | None]]) -> int:
    mapped = [(x, axis) for x, axis in inputs if axis is not None]
    sizes = {x.shape[axis] for x, axis in mapped}
    if not sizes:
        raise InvalidArgumentError("vmap: no tensor is mapped; in_axes must name an axis of one")
    if len(sizes) > 1:
        listed = ", ".join(f"axis {axis} of {x.shape}" for x, axis in mapped)
        raise ShapeMismatchError(
            f"vmap: the mapped axes differ in extent: {listed}; "
            "None in in_axes marks an argument that all examples share"
        )
    return sizes.pop()


def _place_batch_axis(y: Tensor, axis: object, inner: _Batching) -> Tensor:
    if axis is not None:
        return move_axis(inner.whole(y), -1, _axis("out_axes", axis, y, y.ndim + 1), inner._parent)
    if inner.is_mapped(y):
        raise InvalidArgumentError(
            f"vmap: out_axes is None for a {y.spec} result that depends on a mapped argument"
        )
    return y
