"""The files beside this one, under `mypy --strict` and pyright, against the built wheel."""

import ast
import json
import sys
from pathlib import Path

import from_records
import pytest
from as_eager import as_eager

import tenferro as tn
from project.test_docs import ROOT, program_of
from project.wheel_install import run

HERE = Path(__file__).parent
CASES = {
    path.name: path.read_text()
    for pattern in ("accept*.py", "reject*.py", "reveal*.py")
    for path in HERE.glob(pattern)
}
CASES["reveal_records.py"] = from_records.source()
CASES |= {
    f"{kind}_as_eager.py": as_eager(CASES[f"{kind}.py"])
    for kind in ("reject", "reveal", "reveal_records")
}
CASES |= {n: (ROOT / "tests" / "programs" / n).read_text() for n in ("tebd.py", "tensor_train.py")}
CASES["tutorial.py"] = program_of(ROOT / "docs" / "tutorial.md")
CASES["readme.py"] = program_of(ROOT / "README.md")


@pytest.fixture(scope="module")
def project(tmp_path_factory, wheel_python):
    """A user's project, and the interpreter of an environment that has the wheel installed."""
    folder = tmp_path_factory.mktemp("typing")
    for name, source in CASES.items():
        (folder / name).write_text(source)
    return folder, wheel_python


def mypy_errors(folder, python):
    options = ["--strict", "--config-file=", "--output=json", f"--python-executable={python}"]
    done = run(sys.executable, "-m", "mypy", *options, *CASES, cwd=folder)
    assert done.returncode == 1, done.stdout + done.stderr
    found = map(json.loads, done.stdout.splitlines())
    return [(e["file"], e["line"], e["message"]) for e in found if e["severity"] == "error"]


def pyright_errors(folder, python):
    (folder / "pyrightconfig.json").write_text(json.dumps({"typeCheckingMode": "strict"}))
    done = run(sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", python, cwd=folder)
    assert done.returncode == 1, done.stdout + done.stderr
    return [
        (Path(e["file"]).name, e["range"]["start"]["line"] + 1, e["message"])
        for e in json.loads(done.stdout)["generalDiagnostics"]
    ]


@pytest.mark.parametrize("checker", [mypy_errors, pyright_errors])
def test_every_mistake_is_an_error_and_nothing_else_is(checker, project):
    mistakes = {
        (name, line.lineno): line
        for name, source in CASES.items()
        if name.startswith("reject")
        for node in ast.parse(source).body
        if isinstance(node, ast.FunctionDef)
        for line in node.body
    }
    errors = checker(*project)
    flagged = {error[:2] for error in errors}
    unexpected = [":".join(map(str, error)) for error in errors if error[:2] not in mistakes]
    missed = [
        f"accepted: {ast.unparse(line)}" for at, line in mistakes.items() if at not in flagged
    ]
    assert not unexpected + missed, "\n".join(unexpected + missed)


def test_every_public_op_has_its_type_revealed():
    trees = [ast.parse(CASES[name]) for name in CASES if name.startswith("reveal")]
    used = {
        node.attr for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Attribute)
    }
    methods = {name for name in dir(tn.TypedTensor) if not name.startswith("_")}
    functions = {
        name
        for module in (tn, tn.random, tn.io)
        for name in module.__all__
        if type(getattr(module, name)) is type(run)
    }
    # Storage is whatever a backend chooses, so these two have no type to reveal.
    unchecked = (methods | functions) - used - {"storage_of", "wrap_storage"}
    assert not unchecked, "give each a conformance record, or an assert_type in reveal.py"
