"""A tree of tensors as one flat vector, and the checks of a solver's arguments."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from tenferro_typed.dtypes import DType
from tenferro_typed.errors import (
    DTypeMismatchError,
    InvalidArgumentError,
    SessionError,
    ShapeMismatchError,
    TenferroError,
)
from tenferro_typed.ops.dispatch import check_session
from tenferro_typed.ops.movement import concatenate
from tenferro_typed.primitives.linalg import check_precision
from tenferro_typed.primitives.matrices import in_shape
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec, as_flag, as_int
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.values import as_finite

from .._gaps import epsilon
from .._tracing import trees

Operator: TypeAlias = Callable[[Tensor, BackendSession], Tensor]
"""A linear map of flat vectors, which are tensors of rank 1."""


class Space(NamedTuple):
    """The trees that are nested and shaped alike. Errors open with `op`."""

    op: str
    structure: trees.Structure
    specs: list[TensorSpec]

    @property
    def dtype(self) -> DType:
        """The dtype of every leaf."""
        return self.specs[0].dtype

    @property
    def size(self) -> int:
        """The length of a flat vector."""
        return sum(spec.size for spec in self.specs)

    def flatten(self, what: str, tree: object, s: BackendSession) -> Tensor:
        """A tree as a flat vector. It is refused, as `what`, unless it is of this space."""
        if self.structure is None and type(tree) is TypedTensor and tree._spec == self.specs[0]:
            return in_shape(tree, (tree.size,), s)
        leaves = trees.flatten_like(self.op, what, tree, self.structure)
        for position, (x, spec) in enumerate(zip(leaves, self.specs, strict=True)):
            if x._spec != spec:
                raise ShapeMismatchError(
                    f"{self.op}: {what} is {x.spec}{trees.place(self.structure, position)}, but "
                    f"the vectors are {spec} there; reshape or cast one to match the other"
                )
        return _joined(leaves, s)

    def unflatten(self, vector: Tensor, s: BackendSession) -> Any:
        """The inverse of `flatten`, for a vector of any dtype."""
        if self.structure is None:
            return in_shape(vector, self.specs[0].shape, s)
        pieces = [vector]
        if len(self.specs) > 1:
            bounds = itertools.accumulate((spec.size for spec in self.specs), initial=0)
            pieces = [vector.slice((a,), (b,), s) for a, b in itertools.pairwise(bounds)]
        leaves = [in_shape(x, spec.shape, s) for x, spec in zip(pieces, self.specs, strict=True)]
        return trees.unflatten(self.structure, leaves, s)

    def operator(
        self, function: Callable[..., object], what: str = "operator", into: Space | None = None
    ) -> Operator:
        """A user's function on flat vectors. Its results must be of `into`, or of this space."""
        check_function(self.op, function, what)
        target, result = self if into is None else into, f"the {what}'s result"
        is_flat = self.structure is None and len(self.specs[0].shape) == 1
        flat_spec = (
            target.specs[0]
            if target.structure is None and len(target.specs[0].shape) == 1
            else None
        )

        def on_flat(x: Tensor, s: BackendSession) -> Tensor:
            y = applied(self.op, function, x if is_flat else self.unflatten(x, s), s, what)
            if type(y) is TypedTensor and y._spec == flat_spec:
                return y
            return target.flatten(result, y, s)

        return on_flat


def applied(
    op: str, function: Callable[..., object], x: object, s: BackendSession, what: str = "operator"
) -> object:
    """Call a user's function. An error keeps the name of its op, behind that of the solver."""
    try:
        return function(x, s)
    except TenferroError as error:
        error.args = (f"{op}: in the {what}, {error}",)
        raise


def check_function(op: str, function: object, what: str = "operator") -> None:
    """Refuse a matrix, or anything else that cannot be called."""
    if not callable(function):
        raise InvalidArgumentError(
            f"{op}: the {what} must be a function of a vector and a session, got "
            f"{type(function).__name__}; for a matrix, pass `a.batch_matmul`"
        )


def flattened(op: str, what: str, tree: object, s: BackendSession) -> tuple[Tensor, Space]:
    """A tree as a flat vector, and its space."""
    check_session(op, s)
    leaves, structure = trees.flatten(op, tree)
    if not leaves:
        raise InvalidArgumentError(f"{op}: {what} holds no tensor")
    check_precision(op, leaves[0].dtype)
    for position, x in enumerate(leaves):
        if x.dtype is not leaves[0].dtype:
            raise DTypeMismatchError(
                f"{op}: {what} is {x.dtype}{trees.place(structure, position)}, but "
                f"{leaves[0].dtype}{trees.place(structure, 0)}; `cast` its tensors to one dtype"
            )
    return _joined(leaves, s), Space(op, structure, [x.spec for x in leaves])


def _joined(leaves: list[Tensor], s: BackendSession) -> Tensor:
    flat = [in_shape(x, (x.size,), s) for x in leaves]
    return flat[0] if len(flat) == 1 else concatenate(flat, 0, s)


def constant(x: Tensor, s: BackendSession) -> Tensor:
    """`stop_gradient`, which applies nothing to a plain tensor of the session's device."""
    return x if x._owner == s.device else x.stop_gradient(s)


def with_values(op: str, x: Tensor, s: BackendSession) -> Tensor:
    """`x` as a constant, refused if a transform hides its values."""
    x = constant(x, s)
    if not isinstance(x._owner, str):
        raise SessionError(
            f"{op}: the number of steps depends on values, which compile, vmap and the bodies of "
            "control flow do not have; call it outside them, and compile the operator alone"
        )
    return x


class Limits(NamedTuple):
    """When a solver stops."""

    tol: float
    max_steps: int
    must_converge: bool


def limits(
    op: str, dtype: DType, tol: float | None, max_steps: int, must_converge: bool, name: str = "tol"
) -> Limits:
    """Check the options that every solver takes. `tol` defaults to epsilon to the power 2/3."""
    eps = epsilon(dtype)
    tol = math.pow(eps, 2 / 3) if tol is None else as_finite(op, name, tol)
    if tol < 0:
        raise InvalidArgumentError(f"{op}: {name} must not be negative, got {tol}")
    if (max_steps := as_int(op, "max_steps", max_steps)) < 1:
        raise InvalidArgumentError(f"{op}: needs max_steps of 1 or more, got {max_steps}")
    return Limits(max(tol, eps), max_steps, as_flag(op, "must_converge", must_converge))
