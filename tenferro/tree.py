"""Trees: the nestings of tensors that every transform takes.

Tuples, lists, dicts, named tuples, dataclasses and registered classes are nodes, and `None` is a
node with no children. Anything else is a leaf, and so is an eager tensor.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar, overload

from tenferro_typed import node_types, trees
from tenferro_typed.errors import DTypeMismatchError, InvalidArgumentError, ShapeMismatchError
from tenferro_typed.ops.dispatch import check_session, named, tensor_argument
from tenferro_typed.ops.movement import concatenate
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor
from tenferro_typed.trees import Structure

from ._tracing.trees import flatten_values, place
from ._tracing.trees import unflatten as _rebuilt

__all__ = ["Structure", "flatten", "leaves", "map", "ravel", "register", "static", "unflatten"]

_Tree = TypeVar("_Tree")
_Node = TypeVar("_Node")
_Static = TypeVar("_Static", bound=Hashable)
_IsLeaf = Callable[[Any], bool] | None


def flatten(tree: object, *, is_leaf: _IsLeaf = None) -> tuple[list[Any], Structure]:
    """The leaves, those of a dict in the order of its sorted keys, and how they are nested.

    A node for which `is_leaf` is true is not opened.
    """
    if is_leaf is None:
        return trees.flatten(tree, None, trees.is_session_bound)
    return trees.flatten(tree, None, lambda node: trees.is_session_bound(node) or is_leaf(node))


def unflatten(structure: Structure, leaves: Iterable[object]) -> Any:
    """The inverse of `flatten`."""
    if not isinstance(structure, Structure):
        raise InvalidArgumentError(
            f"tree.unflatten: expected a structure from tree.flatten and then the leaves, "
            f"got {type(structure).__name__} first"
        )
    return structure.unflatten(leaves)


def leaves(tree: object, *, is_leaf: _IsLeaf = None) -> list[Any]:
    """The leaves, in the order of `flatten`."""
    return flatten(tree, is_leaf=is_leaf)[0]


@overload
def map(
    f: Callable[..., Tensor | node_types.SessionBound[Any]],
    tree: _Tree,
    *more: object,
    is_leaf: None = None,
) -> _Tree: ...
@overload
def map(f: Callable[..., object], tree: object, *more: object, is_leaf: _IsLeaf = None) -> Any: ...
def map(f: Callable[..., object], tree: object, *more: object, is_leaf: _IsLeaf = None) -> Any:
    """The tree of `f(leaf, *others)`, with the others at the same place in each of `more`.

    If `f` is declared to give tensors, the result has the static type of `tree`, dtypes included.
    """
    _check_functions("tree.map", f=f)
    first, structure = flatten(tree, is_leaf=is_leaf)
    columns = [first]
    for number, other in enumerate(more, 2):
        column, found = flatten(other, is_leaf=is_leaf)
        if found != structure:
            raise InvalidArgumentError(
                f"tree.map: tree {number} is nested as {found}, but the first as {structure}; "
                "they must be alike"
            )
        columns.append(column)
    return structure.unflatten([f(*row) for row in zip(*columns, strict=True)])


@named
def ravel(
    tree: _Tree, session: BackendSession
) -> tuple[Tensor, Callable[[Tensor, BackendSession], _Tree]]:
    """A tree's tensors end to end in one vector, and the inverse, `unravel(vector, session)`.

    The tensors must have one dtype, and each is read with axis 0 fastest. Random keys stay out of
    the vector, and `unravel` puts them back.
    """
    op = "ravel"
    check_session(op, session)
    tensors, structure = flatten_values(op, tree)
    if not tensors:
        raise InvalidArgumentError(f"{op}: the tree holds no tensor")
    for position, x in enumerate(tensors):
        if x.dtype is not tensors[0].dtype:
            raise DTypeMismatchError(
                f"{op}: the tensor{place(structure, position)} is {x.dtype}, but that"
                f"{place(structure, 0)} is {tensors[0].dtype}; `cast` them to one dtype"
            )
    shapes = [x.shape for x in tensors]
    bounds = list(itertools.accumulate((x.size for x in tensors), initial=0))
    spec = TensorSpec((bounds[-1],), tensors[0].dtype)

    @named
    def unravel(vector: Tensor, session: BackendSession) -> _Tree:
        if tensor_argument("unravel", vector).spec != spec:
            error = DTypeMismatchError if vector.shape == spec.shape else ShapeMismatchError
            raise error(f"unravel: expected a {spec} vector, got {vector.spec}")
        pieces = [
            vector.slice((start,), (stop,), session).reshape(shape, session)
            for shape, (start, stop) in zip(shapes, itertools.pairwise(bounds), strict=True)
        ]
        rebuilt: _Tree = _rebuilt(structure, pieces, session)
        return rebuilt

    return concatenate([x.reshape((x.size,), session) for x in tensors], 0, session), unravel


def register(
    cls: type[_Node],
    flatten: Callable[[_Node], tuple[Sequence[object], _Static]],
    unflatten: Callable[[_Static, Sequence[Any]], _Node],
    *,
    name: str | None = None,
    to_data: Callable[[_Static], object] | None = None,
    from_data: Callable[[Any, Sequence[Any]], _Node] | None = None,
) -> None:
    """Make the instances of a class, but not of its subclasses, nodes of trees.

    `flatten(node)` gives `(children, static)`, and `unflatten(static, children)` gives the node
    back. `static` must be hashable: two nodes are nested alike only if theirs are equal.

    A file knows the class by `name`, by default its module and name. It holds `to_data(static)`,
    which is plain data, and `from_data(data, children)` makes the node from that, and may check
    it. By default they are `static` itself and `unflatten`.
    """
    op = "tree.register"
    if not isinstance(cls, type):
        raise InvalidArgumentError(f"{op}: expected a class, got {cls!r}")
    _check_functions(op, flatten=flatten, unflatten=unflatten)
    if to_data is not None:
        _check_functions(op, to_data=to_data, from_data=from_data)
    if not isinstance(name, str | None):
        raise InvalidArgumentError(f"{op}: name must be a string, got {name!r}")
    name = name or f"{cls.__module__}.{cls.__qualname__}"
    node_types.register(
        node_types.RegisteredType(cls, name, flatten, unflatten, to_data, from_data)
    )


@overload
def static(*, default: _Static) -> _Static: ...
@overload
def static() -> Any: ...
def static(*, default: object = dataclasses.MISSING) -> Any:
    """A field of a dataclass that is structure and not data, as in `heads: int = static()`.

    Its value must be hashable. Transforms pass it along, and a new value makes a new trace.
    """
    return dataclasses.field(default=default, metadata={"static": True})


def _check_functions(op: str, **functions: object) -> None:
    for name, function in functions.items():
        if not callable(function):
            raise InvalidArgumentError(
                f"{op}: {name} must be a function, got {type(function).__name__}"
            )
