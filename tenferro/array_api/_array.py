"""`Array`, assembled from its operators and conversions, as a thin layer and a node of trees."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, NoReturn, final

from tenferro_typed.errors import InvalidArgumentError, SessionError
from tenferro_typed.node_types import RegisteredType, register
from tenferro_typed.ops.dispatch import check_session
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import check_rank
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import T, Trace

from .._tracing import trees
from .._tracing.layers import Home, Layer, parted
from ._base import standard
from ._operators import Operators
from ._promotion import innermost, tensor_on
from ._reading import Reading
from ._sessions import depth, root_of, unplaced

if TYPE_CHECKING:
    from ._namespace import Namespace

VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
_new = object.__new__


@final
class Array(Operators[T], Reading[T], Generic[T]):
    """The standard's array: a tensor and its session. `xp.asarray` makes one.

    A write gives a new value to this array, and to any that it is a slice of. No tensor changes.
    """

    __slots__ = ("__weakref__",)

    def __init__(self, *arguments: object, **options: object) -> None:
        raise InvalidArgumentError("Array: make one with array_api.namespace(s).asarray")

    @property
    def value(self) -> TypedTensor[T]:
        """The tensor, with the same element at each index. Inside a transform it is traced."""
        return self._value

    @property
    def mT(self) -> Array[T]:
        """With the last two axes exchanged."""
        check_rank("mT", self.shape, 2)
        return self._holding(self._value.swapaxes(-1, -2, self._session))

    @standard
    def to_device(self, device: BackendSession, /, *, stream: None = None) -> Array[T]:
        """This array on another session and its device."""
        if stream is not None:
            raise InvalidArgumentError("to_device: a session has its own stream; pass none")
        check_session("to_device", device)
        target = root_of(device)
        if target is self.device:
            return self._holding(self._value)
        if isinstance(self._value._owner, Trace):
            raise SessionError(
                "to_device: a traced array stays on its device; move it before the transform"
            )
        x = self._value
        return wrap(x if x.device == target.device else target.upload(self._on_host()), target)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Namespace:
        from ._namespace import namespace_of

        if api_version is not None and api_version not in VERSIONS:
            raise InvalidArgumentError(
                f"__array_namespace__: api_version must be one of {', '.join(VERSIONS)}, "
                f"got {api_version!r}"
            )
        return namespace_of(self.device)

    def __copy__(self) -> Array[T]:
        return self._holding(self._value)

    def __deepcopy__(self, memo: object) -> Array[T]:
        return self._holding(self._value)

    def __reduce__(self) -> NoReturn:
        raise SessionError("pickle: an Array holds a session; pickle its .value")

    @property
    def _as_ops_see(self) -> Tensor:
        """What a compiled function that captures this array depends on."""
        return self._value

    def _on_host(self) -> Tensor:
        return self._session.download(self._value)

    def _plain(self) -> Tensor:
        return self._value

    def _moved(self, session: BackendSession | None) -> Array[T]:
        if session is not None:
            return self.to_device(session)
        x = self._value
        return self if x._owner == unplaced().device else wrap(self._on_host(), unplaced())

    def _restored(self, x: Tensor) -> Array[T]:
        return self._holding(self._session.upload(x))

    def _run_function(
        self, function: Callable[..., Any], arguments: Sequence[Any], options: Mapping[str, Any]
    ) -> Any:
        op = function.__name__.strip("_")
        given, session, options = parted(arguments, options)
        leaves, structure = _flattened((given, dict(options)))
        s = innermost(op, leaves)._session
        if session is not None and depth(session) > depth(s):
            s = session
        plain = [tensor_on(op, x, s) if type(x) is Array else x for x in leaves]
        given, options = trees.unflatten(structure, plain)
        return as_arrays(function(*given, s, **options), s)

    # Last, since from here on its name hides the type variable.
    @property
    def T(self) -> Array[T]:
        """The transpose of a matrix."""
        check_rank("T", self.shape, 2, 2)
        return self._holding(self._value.transpose((1, 0), self._session))


def wrap(value: Tensor, session: BackendSession) -> Array[Any]:
    """A tensor as an array on a session that takes it."""
    made: Array[Any] = _new(Array)
    made._value, made._session, made._origin = value, session, None
    return made


def as_arrays(tree: object, session: BackendSession) -> Any:
    """A tree with an array in place of each tensor."""
    if type(tree) is TypedTensor:
        return wrap(tree, session)
    leaves, structure = _flattened(tree)
    arrays = [wrap(x, session) if type(x) is TypedTensor else x for x in leaves]
    return trees.unflatten(structure, arrays, session)


def as_tensors(op: str, tree: object, session: BackendSession) -> Any:
    """A tree with a tensor in place of each array."""
    if type(tree) is Array:
        return tensor_on(op, tree, session)
    leaves, structure = _flattened(tree)
    tensors = [tensor_on(op, x, session) if type(x) is Array else x for x in leaves]
    return trees.unflatten(structure, tensors, session)


def _flattened(tree: object) -> tuple[list[Any], trees.Structure]:
    # Other thin layers are registered nodes, and what they hold must stay a tensor.
    return trees.flatten_any(tree, lambda node: isinstance(node, Layer))


def _take_apart(x: Array[Any]) -> tuple[tuple[Tensor], Home[BackendSession]]:
    return (x._value,), Home(x._session)


def _put_together(home: Home[BackendSession], children: Sequence[Any]) -> object:
    (child,) = children
    # A Jacobian nests one tree in another.
    if type(child) is not TypedTensor:
        return child
    return wrap(child, trees.unflattening_for.get() or home.place)


register(RegisteredType(Array, "tenferro.array_api.Array", _take_apart, _put_together))
