"""Signatures with their types as the source spells them, and the meanings of the names in those."""

from __future__ import annotations

import ast
import functools
import inspect
import re
import textwrap
import typing
from collections.abc import Iterator
from pathlib import Path

from public_api import Entry, is_ours, shown_default

ROOT = Path(__file__).resolve().parents[1]
_WIDTH = 100


def _definition(function: object) -> ast.FunctionDef:
    source = inspect.getsource(inspect.unwrap(getattr(function, "__func__", function)))  # type: ignore[arg-type]
    return ast.parse(textwrap.dedent(source)).body[0]  # type: ignore[return-value]


def _parameters(node: ast.FunctionDef) -> list[str]:
    """Each parameter's text. A `self` with no type says nothing, and is left out."""
    arguments, texts = node.args, []
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [*[None] * (len(positional) - len(arguments.defaults)), *arguments.defaults]

    def add(parameter: ast.arg, default: ast.expr | None, stars: str = "") -> None:
        texts.append(
            stars + ast.unparse(parameter) + (f" = {ast.unparse(default)}" if default else "")
        )

    for parameter, default in zip(positional, defaults, strict=True):
        if parameter.annotation or parameter.arg not in ("self", "cls"):
            add(parameter, default)
            texts += ["/"] * (arguments.posonlyargs[-1:] == [parameter])
    if arguments.vararg:
        add(arguments.vararg, None, "*")
    elif arguments.kwonlyargs:
        texts.append("*")
    for parameter, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        add(parameter, default)
    if arguments.kwarg:
        add(arguments.kwarg, None, "**")
    return texts


def _head(name: str, parameters: list[str], result: str) -> str:
    if len(line := f"{name}({', '.join(parameters)}){result}") <= _WIDTH:
        return line
    # A parameter is never broken across lines.
    glued = " ".join(text.replace(" ", "\0") + "," for text in parameters)
    lines = textwrap.wrap(glued, _WIDTH - 4, break_long_words=False, break_on_hyphens=False)
    return "\n    ".join([f"{name}(", *lines]).replace("\0", " ") + f"\n){result}"


def _heads(name: str, function: object) -> Iterator[str]:
    """One for each overload. After the first, a long tail that repeats is shown as `...`."""
    first: list[str] = []
    for node in map(_definition, typing.get_overloads(function) or [function]):  # type: ignore[arg-type]
        parameters, shared = _parameters(node), 0
        if parameters and "Unpack[" in parameters[-1]:
            # The implementation lists the options, with their defaults.
            own = _parameters(_definition(function))
            parameters[-1:] = own[own.index("*") :] if "*" in own else parameters[-1:]
        while shared < min(len(first), len(parameters)) and first[~shared] == parameters[~shared]:
            shared += 1
        first = first or parameters
        result = f" -> {ast.unparse(node.returns)}" if node.returns else ""
        yield _head(name, [*parameters[:-shared], "..."] if shared > 2 else parameters, result)


def _field(owner: type, name: str) -> str:
    annotation = inspect.get_annotations(owner).get(name)
    return (
        ""
        if annotation is None
        else f"{name}: {getattr(annotation, '__forward_arg__', annotation)}"
    )


def typed_signature(name: str, entry: Entry) -> str:
    """How a public name is called or typed, or nothing if the source does not say."""
    value = entry.value
    if isinstance(value, property | functools.cached_property):
        getter = value.fget if isinstance(value, property) else value.func
        return f"{name}: {ast.unparse(_definition(getter).returns or ast.Name('Any'))}"
    if entry.parameters is None:
        return _field(entry.definer, name) if entry.definer else ""
    if not isinstance(value, type):
        return "\n".join(_heads(name, value))
    constructor = vars(next(x for x in value.__mro__ if "__init__" in vars(x)))["__init__"]
    if is_ours(constructor) and constructor.__code__.co_filename.endswith(".py"):
        return "\n".join(_heads(name, constructor)).replace(") -> None", ")")
    fields = [
        _field(value, x.name) + ("" if x.default is x.empty else f" = {shown_default(x.default)!r}")
        for x in inspect.signature(value).parameters.values()
    ]
    return _head(name, fields, "")


@functools.cache
def _type_names() -> dict[str, dict[str, str]]:
    """What each alias, type variable and private class means, in each file that defines it."""
    found: dict[str, dict[str, str]] = {}
    for file in sorted([*ROOT.glob("typed/**/*.py"), *ROOT.glob("tenferro/**/*.py")]):
        for node in ast.parse(file.read_bytes()).body:
            match node:
                case ast.AnnAssign(ast.Name(name), ast.Name("TypeAlias"), ast.expr() as value):
                    meaning = f"`{_unquoted(value)}`"
                case ast.Assign([ast.Name(name)], ast.Call(ast.Name("TypeVar"), _, options)):
                    bounds = [_unquoted(x.value) for x in options if x.arg == "bound"]
                    meaning = f"Any one `{bounds[0]}`" if bounds else "Any one type"
                case ast.ClassDef(name) if doc := ast.get_docstring(node):
                    meaning = doc.splitlines()[0].rstrip(".")
                case _:
                    continue
            found.setdefault(name, {})[str(file)] = meaning
    return found


def _unquoted(node: ast.expr) -> str:
    return str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)


def meanings(signature: str, entry: Entry) -> Iterator[tuple[str, str]]:
    """The names of ours in a signature that are not plain words, each with what it stands for."""
    home = getattr(inspect.getmodule(entry.definer or entry.value), "__file__", None)
    for name in re.findall(r"(?<![\w'])_?[A-Z]\w*", signature):
        if by_file := _type_names().get(name):
            nearest = max(by_file, key=lambda file: (file == home, "tenferro_typed" in file))
            yield name, by_file[nearest]
