"""The files beside this one, under `mypy --strict` and pyright, against the built wheel.

Those on named axes are under pyrefly and ty too.
"""

import ast
import importlib.metadata
import json
import re
import sys
from pathlib import Path

import from_records
import named_chains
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
CASES["named_chains.py"] = named_chains.source()
CASES |= {n: (ROOT / "examples" / n).read_text() for n in ("named_attention.py", "devices.py")}
NAMED_PAGE = ROOT / "docs" / "named.md"
CASES["named_page.py"] = program_of(NAMED_PAGE)
NAMED = [name for name in CASES if "named" in name]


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


def line_errors(tool, options, folder):
    """The errors of a checker that is one executable, and prints each as `file:line:column`."""
    (program,) = [f.locate() for f in importlib.metadata.files(tool) if f.parent.name == "bin"]
    done = run(program, "check", *options, *NAMED, cwd=folder)
    assert done.returncode == 1, done.stdout + done.stderr
    found = re.findall(r"(\w+\.py):(\d+):(.*)", done.stdout)
    return [(name, int(line), message) for name, line, message in found]


def pyrefly_errors(folder, python):
    options = ["--preset=default", "--output-format=min-text", "--python-interpreter-path", python]
    return line_errors("pyrefly", options, folder)


def ty_errors(folder, python):
    return line_errors("ty", ["--output-format=concise", "--python", python], folder)


def mistakes_in(name):
    """The numbers of the lines that must be refused: those marked, or all in a `reject` file."""
    if name.startswith("reject"):
        functions = [n for n in ast.parse(CASES[name]).body if isinstance(n, ast.FunctionDef)]
        return [line.lineno for function in functions for line in function.body]
    lines = enumerate(CASES[name].splitlines(), 1)
    return [number for number, line in lines if line.endswith(named_chains.MISTAKE)]


@pytest.mark.parametrize(
    ("checker", "names"),
    [(mypy_errors, CASES), (pyright_errors, CASES), (pyrefly_errors, NAMED), (ty_errors, NAMED)],
    ids=["mypy", "pyright", "pyrefly", "ty"],
)
def test_every_mistake_is_an_error_and_nothing_else_is(checker, names, project):
    mistakes = {
        (name, number): CASES[name].splitlines()[number - 1].strip()
        for name in names
        for number in mistakes_in(name)
    }
    errors = checker(*project)
    flagged = {error[:2] for error in errors}
    unexpected = [":".join(map(str, error)) for error in errors if error[:2] not in mistakes]
    missed = [f"accepted: {line}" for at, line in mistakes.items() if at not in flagged]
    assert not unexpected + missed, "\n".join(unexpected + missed)
    if checker is mypy_errors:
        # The manual quotes this message.
        message = next(message for name, _, message in errors if name == "named_page.py")
        assert " ".join(message.split()) in " ".join(NAMED_PAGE.read_text().split())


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
