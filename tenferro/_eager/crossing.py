"""How eager tensors enter and leave the transforms, and functions of plain tensors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from tenferro_typed.errors import InvalidArgumentError
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import Tensor, TypedTensor
from tenferro_typed.tensor_base import T_co

from .._tracing import trees
from .._tracing.layers import Home, parted
from .base import EagerBase
from .recording import EagerTape


class Crossing(EagerBase[T_co]):
    """`EagerTensor` as a thin layer, and as a node of trees whose one child is its tensor."""

    __slots__ = ()

    @classmethod
    def _on(cls, tape: EagerTape, tensor: Tensor) -> Self:
        made = object.__new__(cls)
        made._tensor, made._tape = tensor, tape
        return made

    def _take_apart(self) -> tuple[tuple[Tensor], Home[EagerTape]]:
        # A tensor with a history is of use only on a session that has the tape beneath it.
        tape = self._tape
        keeps = tape.transforms and not tape.paused
        return (self._current() if keeps else self._plain(),), Home(tape)

    @classmethod
    def _put_together(cls, home: Home[EagerTape], children: Sequence[Any]) -> object:
        (child,) = children
        # A Jacobian nests one tree in another, and `tree.map` may give anything.
        if type(child) is not TypedTensor:
            return child
        session = trees.unflattening_for.get()
        return cls._on(
            home.place if session is None else EagerTape.of("EagerTensor", session), child
        )

    @property
    def _is_recorded(self) -> bool:
        return self._tape.has_histories

    def _run_transform(
        self,
        transform: Callable[..., Any],
        recorded: Sequence[Any],
        arguments: Sequence[Any],
        options: Mapping[str, Any],
    ) -> Any:
        given, session, options = parted(arguments, options)
        # Histories on other tapes are refused, unless a transform has those beneath it already.
        first = self._joined(op := getattr(transform, "__name__", "transform"), *recorded)
        for x in recorded:
            if x.requires_grad:
                first._operand(op, x)
        tape = first._tape
        if session is None:
            return transform(*arguments, **options)
        if tape.transforms and session._serial > tape.parent._serial:
            return transform(*given, session, **options)
        with tape.beneath_transform(session) as view:
            return transform(*given, view, **options)

    def _run_function(
        self, function: Callable[..., Any], arguments: Sequence[Any], options: Mapping[str, Any]
    ) -> Any:
        op = function.__name__.strip("_")
        given, session, options = parted(arguments, options)
        first = self
        if session is not None and (tape := EagerTape.of(op, session)) is not self._tape:
            first = self if self._tape.depth > tape.depth else self._captured_by(op, tape)

        def plain(value: Any) -> Any:
            return first._on_plain(op, value) if callable(value) else value

        keywords = {name: plain(value) for name, value in options.items()}
        return call(op, function, list(map(plain, given)), keywords, first)

    def _on_plain(self, op: str, callback: Callable[..., Any]) -> Callable[..., Any]:
        """A function `(x, session)` of an eager tensor, as one of a plain tensor."""

        def run(x: Tensor, session: BackendSession) -> Any:
            tape = session if isinstance(session, EagerTape) else EagerTape.of(op, session)
            given = self._on(tape, x)
            return given._operand(op, callback(given, tape.parent))

        return run


def call(
    op: str,
    function: Callable[..., object],
    arguments: Sequence[object],
    options: Mapping[str, object],
    first: EagerBase[Any] | None = None,
) -> Any:
    """A function of plain tensors and a session, run on the innermost session of eager ones."""
    given = [(value, *_flattened(value)) for value in (*arguments, *options.values())]
    eager = [x for _, leaves, _ in given for x in leaves if isinstance(x, EagerBase)]
    if not eager:
        raise InvalidArgumentError(f"{op}: needs at least one EagerTensor, for its session")
    first = (eager[0] if first is None else first)._joined(op, *eager)
    plain = [
        trees.unflatten(structure, [first._operand(op, x) for x in leaves])
        if any(isinstance(x, EagerBase) for x in leaves)
        else value
        for value, leaves, structure in given
    ]
    keywords = dict(zip(options, plain[len(arguments) :], strict=True))
    tape = first._tape
    tape.transforms += 1
    try:
        returned = function(*plain[: len(arguments)], tape, **keywords)
    finally:
        tape.transforms -= 1
    results, structure = _flattened(returned)
    return trees.unflatten(
        structure, [first._like(y) if type(y) is TypedTensor else y for y in results]
    )


def _flattened(tree: object) -> tuple[list[Any], trees.Structure]:
    return trees.flatten_any(tree, lambda node: isinstance(node, EagerBase))
