"""The kit as a product: what it catches, its command line and its pytest helper."""

import ast
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import tenferro as tn
import tiny_backend
from conformance import broken_backends
from tenferro.conformance import cases, pytest_cases, run_case
from tenferro.conformance.__main__ import main

TESTS = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("backend", "pattern", "complaint"),
    [
        ("RowMajorReshape", "reshape-float32", "values are wrong"),
        ("LeadingBatchAxes", "dot_general-float64", "values are wrong"),
        ("FloorDivision", "div-int32", "values are wrong"),
        ("DroppedConjugation", "dot_general_with_conj-complex64", "values are wrong"),
        ("NanSkippingMax", "reduce_max-float32", "expected nan"),
        ("NaiveFloat32Sum", "reduce_sum-float32", "values are wrong"),
        ("MutatedInput", "neg-float32", "an input changed"),
        ("WrappedIndices", "take-float32", "expected IndexOutOfBoundsError, actual no error"),
        ("RowMajorResult", "exp-float32", "expected a compact column-major result"),
        ("PromotedResult", "sqrt-float32", "kernel must give float32[4, 3, 5], got float64"),
        ("IgnoredStrides", "floor-float32", "values are wrong"),
        ("LostSignOfZero", "sin-float32", "expected -0.0, actual 0.0"),
        ("NanAtComplexPole", "log-complex64", "actual (nan+0j)"),
        ("FlippedComplexInfinity", "log-complex64", "actual (inf+0j)"),
        ("ShortMantissaProduct", "matmul-float32", "values are wrong"),
        ("DroppedLastTerm", "dot-float32", "values are wrong"),
        ("ReusedBuffer", "cos-float32", "values are wrong"),
        ("Crashing", "tanh-float32", "no such register"),
    ],
)
def test_broken_backend_is_caught(backend, pattern, complaint):
    broken, sound = getattr(broken_backends, backend)(), broken_backends.Decomposing()
    outcomes = (run_case(case, broken) for case in cases([pattern]))
    failure = next(outcome for outcome in outcomes if outcome.status == "fail")
    assert complaint in failure.detail
    assert run_case(failure.case, sound).status == "pass"


def test_table_keeps_pass_fail_and_unsupported_apart(capsys):
    dtypes = ["--dtype", "bool_", "--dtype", "int32", "--dtype", "float16"]
    assert main(["tiny_backend:TinyBackend", "add", *dtypes, "cast-*-values"]) == 0
    assert main(["conformance.broken_backends:FloorDivision", "div", *dtypes, "--show", "0"]) == 1
    output = capsys.readouterr()
    rows = [line.split() for line in output.out.splitlines()]
    assert ["op", "bool", "i32", "f16"] in rows
    assert ["add", ".", "ok", "--"] in rows
    assert ["cast", "part", "part", "--"] in rows
    assert ["div", ".", "FAIL", "ok"] in rows
    assert "cases, 0 failed" in output.err


class Unplugged(broken_backends.Decomposing):
    device = "far"

    def to_device(self, array):
        raise tn.BackendError("\nthe driver said:\n  no such device")


@pytest.mark.parametrize(
    ("backend", "summary"),
    [
        ("conformance.broken_backends:Crashing", "no such register"),
        (f"{__name__}:Unplugged", "BackendError: the driver said: no such device"),
    ],
)
def test_a_failure_in_one_line_says_what_was_raised(backend, summary, capsys):
    assert main([backend, "tanh-float32-values-small", "--show", "0"]) == 1
    (line,) = [x for x in capsys.readouterr().out.splitlines() if x.startswith("FAIL tanh")]
    assert summary in line and "Traceback" not in line


def test_json_holds_every_outcome(tmp_path):
    path = tmp_path / "outcomes.json"
    assert main(["conformance.broken_backends:FloorDivision", "div-int8", "--json", str(path)]) == 1
    written = json.loads(path.read_text())
    assert [entry["id"] for entry in written["cases"]] == [c.id for c in cases(["div-int8"])]
    assert written["totals"] == {"pass": 0, "fail": 2, "unsupported": 0}
    assert "expected" in written["cases"][0]["detail"]


def test_printed_command_repeats_the_failure(capsys):
    assert main(["conformance.broken_backends:FloorDivision", "div-int32-edges-medium"]) == 1
    first = capsys.readouterr().out
    failure = first[first.index("FAIL div-") : first.index("\n\n", first.index("repeat with"))]
    assert "input 0: int32[19, 7, 5]" in failure
    assert "expected 0, actual -1 (input there: -1, 2)" in failure
    command = shlex.split(failure.split("repeat with: python ")[1])
    again = subprocess.run([sys.executable, *command], cwd=TESTS, capture_output=True, text=True)
    assert again.returncode == 1
    assert failure in again.stdout


def test_backend_that_supports_nothing_does_not_pass(capsys):
    assert main(["conformance.broken_backends:Empty", "--dtype", "float32"]) == 2
    assert "nothing ran" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["numpy", "add", "ad"], "no case fits 'ad'"),
        (["numpy", "--dtype", "float"], "invalid choice"),
        (["gpu", "add"], "use cpu, numpy, cuda or module:factory"),
        (["no_such_module:make", "add"], "cannot load no_such_module:make"),
        (["tiny_backend:Missing", "add"], "cannot load tiny_backend:Missing"),
        (["builtins:dict", "add"], "gives a Backend"),
        (["numpy", "add", "--json", os.path.join("no", "such", "folder")], "folder"),
    ],
)
def test_bad_command_line_says_why_and_exits_with_2(arguments, complaint, capsys):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == 2
    assert complaint in capsys.readouterr().err


def test_cuda_target_calls_the_cuda_backend(monkeypatch):
    monkeypatch.setattr(tn, "CudaBackend", tiny_backend.TinyBackend)
    assert main(["cuda", "neg-float32-session"]) == 0


AUTHORS_TEST = """
import pytest
from conformance.broken_backends import Empty, FloorDivision
from tenferro.conformance import assert_conforms, cases, pytest_cases

KNOWN = {"div-int8": "floors", "div-uint8-values": "was fixed long ago"}
CHOSEN = cases(["div-*int8", "div-int16-values"])

@pytest.mark.parametrize("case", pytest_cases(CHOSEN, expected_failures=KNOWN))
def test_conforms(case):
    assert_conforms(case, FloorDivision())

@pytest.mark.parametrize("case", pytest_cases(cases(["div-int8-values"])))
def test_lacking(case):
    assert_conforms(case, Empty())
"""


def test_pytest_helper_keeps_expected_failures_strict(tmp_path):
    (tmp_path / "test_author.py").write_text(AUTHORS_TEST)
    path = os.pathsep.join([str(TESTS), os.environ.get("PYTHONPATH", "")])
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert "2 failed, 1 passed, 1 skipped, 2 xfailed" in run.stdout
    assert "[XPASS(strict)] was fixed long ago" in run.stdout
    assert (
        "conformance conformance.broken_backends:FloorDivision --full div-int16-values"
        in run.stdout
    )


def test_expected_failure_that_fits_no_case_is_refused():
    with pytest.raises(tn.InvalidArgumentError, match="no case fits 'dvi'"):
        pytest_cases(cases(["div"]), expected_failures={"dvi": "a typing slip"})


def test_example_backend_uses_public_names_only():
    for node in ast.walk(ast.parse(Path(tiny_backend.__file__).read_text())):
        if isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_")
            assert getattr(node.value, "id", None) != "tn" or node.attr in tn.__all__
        elif isinstance(node, ast.Import | ast.ImportFrom):
            assert "tenferro_" not in ast.unparse(node)
