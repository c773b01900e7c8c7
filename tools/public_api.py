"""Every public name: those in each public module's `__all__`, and the members of those classes."""

from __future__ import annotations

import ast
import enum
import functools
import importlib
import inspect
import itertools
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

import tenferro as tn
from tenferro.symmetric import _groups
from tenferro_typed import backend, dtypes, operators, spec, tensor

SUBMODULES = (
    "ad",
    "tree",
    "linalg",
    "factorize",
    "symmetric",
    "named",
    "array_api",
    "krylov",
    "fft",
    "random",
    "io",
    "distributed",
    "conformance",
    "primitives",
)
MODULES = ("tenferro", *(f"tenferro.{name}" for name in SUBMODULES))
# Functions make these, so their constructors are private.
_MADE_BY_FUNCTIONS = (
    "BackendSession Case Compiled CustomCall Profile EinsumPlan Key Program "
    "Array Namespace "
    "Along Axes Axis Cut Indexed Named Onto Pair Replacing Structure TensorFile TypedTensor"
)
# These are no class or function, so their docstrings are found only in the source.
_ASSIGNED_IN = {
    "tenferro.Tensor": tensor,
    "tenferro.Kernel": backend,
    "tenferro.Shape": spec,
    "tenferro.DType": dtypes,
    "tenferro.__version__": tn,
    "tenferro.symmetric.Charge": _groups,
    "tenferro.symmetric.U1": _groups,
}
_MACHINERY = "init new post_init init_subclass get repr str reduce copy deepcopy"


class Entry(NamedTuple):
    """A public name."""

    path: str
    value: Any
    parameters: str | None
    """The parameter list with its brackets, if the name can be called."""
    doc: str
    definer: type | None = None
    """For a member, the class whose body has it."""

    @property
    def name(self) -> str:
        """The last part of the path."""
        return self.path.rpartition(".")[2]


class _Shown(str):
    __repr__ = str.__str__


def shown_default(value: object) -> object:
    """A default as it is printed: itself if it is plain data, and otherwise `...`."""
    plain = isinstance(value, int | float | str | tuple | type | None)
    return value if plain else _Shown("...")


def _listed(parameters: list[inspect.Parameter]) -> str:
    bare = [p.replace(annotation=p.empty, default=shown_default(p.default)) for p in parameters]
    return str(inspect.Signature(bare))


def _parameters(value: Any, *, is_member: bool = False) -> str | None:
    if isinstance(value, tn.Primitive):
        found = inspect.signature(value.rule).parameters.values()
        bound = getattr(value.rule, "keywords", ())
        return _listed([p for p in found if p.kind is p.KEYWORD_ONLY and p.name not in bound])
    if isinstance(value, type):
        hidden = issubclass(value, BaseException | enum.Enum | tn.Scalar)
        if hidden or value.__name__ in _MADE_BY_FUNCTIONS.split():
            return None
    elif not inspect.isfunction(getattr(value, "__func__", value)):
        return None
    takes_self = is_member and not isinstance(value, staticmethod)
    signature = inspect.signature(getattr(value, "__func__", value))
    return _listed(list(signature.parameters.values())[takes_self:])


@functools.cache
def _attribute_docs(owner: Any) -> dict[str, str]:
    """The strings that follow assignments in a module or class. Python keeps none of them."""
    body = ast.parse(textwrap.dedent(inspect.getsource(owner))).body
    if isinstance(owner, type):
        body = body[0].body  # type: ignore[attr-defined]
    docs = {}
    for pair in itertools.pairwise(body):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                docs[name] = inspect.cleandoc(text)
    return docs


def is_ours(value: object) -> bool:
    """Whether a class or function is defined in one of tenferro's packages."""
    return (getattr(value, "__module__", None) or "").startswith("tenferro")


def _is_public(name: str, value: Any) -> bool:
    if not (name.startswith("__") and name.endswith("__")):
        return not name.startswith("_")
    return (
        inspect.isfunction(value)
        and is_ours(value)
        and name.strip("_") not in _MACHINERY.split()
        and value.__module__ != operators.__name__
        and value.__code__.co_filename.endswith(".py")
    )


def has_body(value: object) -> bool:
    """Whether a member is a method or property, and so can have a docstring."""
    kinds = property, functools.cached_property, staticmethod, classmethod
    return inspect.isfunction(value) or isinstance(value, kinds)


def members(entry: Entry) -> list[Entry]:
    """The public members of a class, inherited ones included, in the order they are written."""
    if not isinstance(entry.value, type):
        return []
    found: dict[str, Entry] = {}
    for definer in filter(is_ours, entry.value.__mro__):
        declared = dict.fromkeys(inspect.get_annotations(definer))
        for name, value in (declared | vars(definer)).items():
            if name not in found and _is_public(name, value):
                body = has_body(value)
                doc = inspect.getdoc(value) if body else _attribute_docs(definer).get(name)
                parameters = _parameters(value, is_member=True) if body else None
                found[name] = Entry(f"{entry.path}.{name}", value, parameters, doc or "", definer)
    return list(found.values())


def entries(module_name: str) -> Iterator[Entry]:
    """The names that a module exports."""
    module = importlib.import_module(module_name)
    for name in module.__all__:
        value = getattr(module, name)
        if (path := f"{module_name}.{name}") in _ASSIGNED_IN:
            doc = _attribute_docs(_ASSIGNED_IN[path])[name]
        else:
            # A class does not inherit __doc__, whereas inspect.getdoc would find its base's.
            doc = inspect.cleandoc(value.__doc__ or "")
        yield Entry(path, value, _parameters(value), doc)


def extensions() -> Iterator[Entry]:
    """`linalg` and `fft` of an Array API namespace, each as the class that has its functions."""
    owner = tn.array_api.Namespace
    for name, kind in inspect.get_annotations(owner, eval_str=True).items():
        if is_ours(kind):
            path = f"tenferro.array_api.Namespace.{name}"
            yield Entry(path, kind, None, _attribute_docs(owner)[name])


def everything() -> Iterator[Entry]:
    """Every public name, each class followed by its members."""
    for module_name in MODULES:
        for entry in entries(module_name):
            yield entry
            yield from members(entry)
    for extension in extensions():
        yield from members(extension)
