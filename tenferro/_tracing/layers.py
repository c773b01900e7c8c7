"""Thin layers: classes that hold a `TypedTensor` and some structure, and have no kernels.

A layer is a node of trees, so the transforms take it, and a `Layer`, so that contraction, linear
algebra and FFTs do.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar, cast

from tenferro_typed.ops.dispatch import name_spread
from tenferro_typed.session import BackendSession
from tenferro_typed.tensor import TypedTensor
from tenferro_typed.tensor_base import T_co

from . import trees

_Place = TypeVar("_Place")
_Function = TypeVar("_Function", bound=Callable[..., object])


class Layer(Generic[T_co]):
    """The base of a thin layer over a tensor of dtype `T_co`."""

    __slots__ = ()

    def _run_function(
        self, function: Callable[..., Any], arguments: Sequence[Any], options: Mapping[str, Any]
    ) -> Any:
        """Answer a call of a function of plain tensors, in which this is the first layer."""
        raise NotImplementedError

    @property
    def _is_recorded(self) -> bool:
        """Whether a transform must run on a session of the layer's, to keep a history."""
        return False

    def _run_transform(
        self,
        transform: Callable[..., Any],
        recorded: Sequence[Any],
        arguments: Sequence[Any],
        options: Mapping[str, Any],
    ) -> Any:
        """Answer a call of a transform, whose arguments hold the layers `recorded`."""
        raise NotImplementedError


class Home(Generic[_Place]):
    """The session or tape that a layer was on. It does not count as structure."""

    __slots__ = ("place",)

    def __init__(self, place: _Place) -> None:
        self.place = place

    def __eq__(self, other: object) -> bool:
        return type(other) is Home

    def __hash__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return ""


def parted(
    arguments: Sequence[Any], options: Mapping[str, Any]
) -> tuple[Sequence[Any], BackendSession | None, Mapping[str, Any]]:
    """The positional arguments, the session if there is one, and the other options."""
    if arguments and isinstance(arguments[-1], BackendSession):
        return arguments[:-1], arguments[-1], options
    if "session" in options:
        session = options["session"]
        return arguments, session, {k: value for k, value in options.items() if k != "session"}
    return arguments, None, options


def first_layer(operands: Sequence[object]) -> Layer[Any] | None:
    """The layer that answers for a list of operands, if there is one."""
    for x in operands:
        if isinstance(x, Layer):
            return x
    return None


def takes_layers(function: _Function) -> _Function:
    """Let a layer among a function's arguments, or in a list of operands, answer the call."""

    @functools.wraps(function)
    def op(*arguments: Any, **options: Any) -> object:
        for given in (*arguments, *options.values()) if options else arguments:
            if type(given) is list or type(given) is tuple:
                if (layer := first_layer(given)) is not None:
                    return layer._run_function(function, arguments, options)
            elif isinstance(given, Layer):
                return given._run_function(function, arguments, options)
        try:
            return function(*arguments, **options)
        except TypeError as error:
            name_spread(error, function, arguments)
            raise

    return cast("_Function", op)


def keeps_history(transform: _Function) -> _Function:
    """Let `backward()` pass through a function that takes trees, and a session last."""

    @functools.wraps(transform, updated=())
    def call(*arguments: Any, **options: Any) -> object:
        # Layers are imported on first use, so most programs have no trees to search.
        if Layer.__subclasses__() and (recorded := _recorded((*arguments, *options.values()))):
            return recorded[0]._run_transform(transform, recorded, arguments, options)
        return transform(*arguments, **options)

    return cast("_Function", call)


def _recorded(arguments: Sequence[object]) -> list[Layer[Any]]:
    nodes: list[Any] = []
    trees.flatten_any([x for x in arguments if type(x) is not TypedTensor], nodes.append)
    return [x for x in nodes if isinstance(x, Layer) and x._is_recorded]
