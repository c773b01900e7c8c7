"""Write the stubs of `linalg`, `factorize` and `fft`, which add overloads for thin layers.

Python cannot spell "the class of this tensor, with its real dtype", so each signature is listed
again for `EagerTensor`, with its session optional, and in `factorize` for `SymmetricTensor`.
"""

from __future__ import annotations

import ast
import inspect
import re
from pathlib import Path
from types import ModuleType

from formatting import lay_out
from generate_eager import NOTICE
from tenferro import _signatures, factorize, fft, linalg

PROTOCOLS = {"gives_real": _signatures.GivesReal, "gives_complex": _signatures.GivesComplex}
RESULTS = [name for name in linalg.__all__ if isinstance(getattr(linalg, name), type)]
HOMES = {
    "collections.abc": "Callable Sequence",
    "typing": "Any Generic Literal NamedTuple Unpack overload",
    "tenferro_typed.dtypes": "Inexact MadeOf complex64 complex128 float32 float64 int64",
    "tenferro_typed.session": "BackendSession",
    "tenferro_typed.spec": "Axes",
    "tenferro_typed.tensor": "Tensor TypedTensor",
    "tenferro_typed.tensor_base": "TensorBase U",
    ".._eager.base": "EagerBase",
    ".._eager.tensor": "EagerTensor",
    "..symmetric": "Leg SymmetricTensor",
    ".._signatures": "E F",
    "._functions": "_Ints _Norm EighOptions SvdOptions",
    "._notation": "Equation",
}


def _definitions(value: object, name: str) -> list[ast.FunctionDef]:
    body = ast.parse(inspect.getsource(value)).body  # type: ignore[arg-type]
    body = body[0].body if isinstance(value, type) else body  # type: ignore[attr-defined]
    return [node for node in body if isinstance(node, ast.FunctionDef) and node.name == name]


def signatures(function: object, name: str) -> list[str]:
    """The heads that a type checker sees for a function of plain tensors."""
    *overloads, last = _definitions(inspect.getmodule(function), name)
    marks = [PROTOCOLS[text] for d in last.decorator_list if (text := ast.unparse(d)) in PROTOCOLS]
    heads = []
    for case in _definitions(marks[0], "__call__") if marks else overloads or [last]:
        arguments = last.args if marks else case.args
        if marks:
            arguments.args[0].annotation = case.args.posonlyargs[1].annotation
        assert case.returns is not None
        heads.append(f"def {name}({ast.unparse(arguments)}) -> {ast.unparse(case.returns)}")
    return heads


def for_eager(text: str) -> str:
    """A head or a result class in terms of `EagerTensor`."""
    renamed = {
        "TypedTensor": "EagerTensor",
        "Tensor": "EagerTensor[Any]",
        "TensorBase": "EagerBase",
    }
    renamed |= {name: f"_Eager{name}" for name in RESULTS}
    text = re.sub(r"\w+", lambda name: renamed.get(name[0], name[0]), text)
    return text.replace("session: BackendSession", "session: BackendSession = ...")


def for_symmetric(text: str) -> str:
    """A head or a result class in terms of `SymmetricTensor`. A weight stays a plain number."""
    renamed = {"TypedTensor": "SymmetricTensor"} | {name: f"_Symmetric{name}" for name in RESULTS}
    text = re.sub(r"\w+", lambda name: renamed.get(name[0], name[0]), text)
    text = text.replace("discarded: SymmetricTensor", "discarded: TypedTensor")
    return text.replace("**options", "*, bond: Leg | None = None, **options")


def _result_class(name: str) -> str:
    (node,) = ast.parse(inspect.getsource(getattr(linalg, name))).body
    assert isinstance(node, ast.ClassDef)
    node.body = [field for field in node.body if isinstance(field, ast.AnnAssign)]
    return ast.unparse(node)


def stub(package: ModuleType) -> str:
    """The text of a package's stub, before ruff lays it out."""
    public = {name: getattr(package, name) for name in package.__all__}
    imports, body = [], [f"__all__ = {package.__all__}"]
    for name, value in public.items():
        if name in RESULTS:
            imports.append(f"from .{value.__module__.rpartition('.')[2]} import {name}")
            body.append(for_eager(_result_class(name)))
        else:
            heads = signatures(value, name)
            layers = (for_eager, for_symmetric) if package is factorize else (for_eager,)
            if "Tensor" not in heads[0].partition("->")[0]:
                body.append(f"{heads[0]}: ...")
                continue
            heads += [for_layer(head) for for_layer in layers for head in heads]
            body += [f"@overload\n{head}: ..." for head in heads]
    mentioned = set(re.findall(r"_Symmetric(\w+)", "\n".join(body)))
    body[1:1] = [for_symmetric(_result_class(name)) for name in sorted(mentioned)]
    used = set(re.findall(r"\w+", "\n".join(body)))
    borrowed = " ".join(f"{name} _Eager{name}" for name in RESULTS if name not in public)
    for home, names in (HOMES | {"..linalg": borrowed}).items():
        if wanted := [name for name in names.split() if name in used]:
            imports.append(f"from {home} import {', '.join(wanted)}")
    checks = '# mypy: disable-error-code="overload-overlap"'
    return "\n".join([NOTICE, checks, "", *imports, "", *body, ""])


def sources() -> dict[Path, str]:
    """The text of each stub."""
    return {Path(f"{package.__file__}i"): stub(package) for package in (factorize, fft, linalg)}


def main() -> None:
    """Replace the files."""
    for path, text in sources().items():
        path.write_text(text, encoding="utf-8")
        lay_out(path)
