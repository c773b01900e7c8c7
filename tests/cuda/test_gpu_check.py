"""`python -m tools.gpu_check`, rehearsed with no GPU."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tools.gpu_check import examples
from tools.gpu_check.log import FAILED, NOT_RUN, PASSED, SKIPPED
from tools.gpu_check.supervising import ROOT, Supervisor

UNRULY = """
import ctypes, time

def run(names, log):
    checks = {
        "passes": lambda: print("fine"),
        "raises": lambda: 1 / 0,
        "crashes": lambda: ctypes.string_at(1),
        "hangs": lambda: time.sleep(600),
        "lacks": lambda: __import__("a_package_that_is_absent"),
        "ours": lambda: __import__("tenferro_misspelt"),
    }
    log.is_usable = lambda: False
    for name in names:
        log.attempt(name, checks[name.split()[0]])
"""


@pytest.fixture
def supervisor(tmp_path, monkeypatch):
    (tmp_path / "made_up").mkdir()
    (tmp_path / "made_up" / "unruly.py").write_text(UNRULY)
    (tmp_path / "made_up" / "needy.py").write_text("import a_package_that_is_absent")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return Supervisor(stand_in=False, download=False, package="made_up")


def test_it_goes_on_after_anything(supervisor):
    names = ["raises", "crashes", "passes", "hangs", "lacks", "ours", "passes again"]
    found = {name: rest for name, *rest in supervisor.run("unruly", names, 2)}
    for name, status, text in [
        ("raises", FAILED, "ZeroDivisionError"),
        ("crashes", FAILED, "crashed: Segmentation fault"),
        ("hangs", FAILED, "hung for 2 s"),
        ("lacks", SKIPPED, "needs the package a_package_that_is_absent"),
        ("ours", FAILED, "tenferro_misspelt"),
        ("passes", PASSED, "fine"),
        ("passes again", PASSED, "fine"),
    ]:
        assert found[name][0] == status and text in found[name][1], found[name]
    assert "unruly.py" in found["crashes"][1]
    assert supervisor.listed("needy", 60) == ([], [("all of needy", *found["lacks"])])


def test_it_names_what_the_time_left_undone(supervisor):
    supervisor.deadline = time.monotonic() + 0.5
    names = ["hangs", "passes"]
    assert supervisor.run("unruly", names, 60) == [(n, NOT_RUN, "the time ran out") for n in names]


def test_every_example_is_run_or_excluded():
    programs = {x.name for x in (ROOT / "examples").glob("*.py") if "__main__" in x.read_text()}
    run = {run.command.split()[0] for run in examples.RUNS}
    assert programs == run | set(examples.EXCLUDED), "see tools/gpu_check/examples.py"
    assert all(examples.EXCLUDED.values()) and not run & set(examples.EXCLUDED)


def gpu_check(*arguments, report, flags=(), **environment):
    command = [sys.executable, *flags, "-m", "tools.gpu_check", *arguments, "--report", report]
    environment = os.environ | environment
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert not done.stderr
    return done.returncode, Path(report).read_text()


def test_a_rehearsal_on_the_stand_in(stand_in_backend, tmp_path):
    chosen = "neg-float32-values-small-compact", "test_open_sessions_share_tensors", "gpt2.py"
    options = ["kit", "tests", "examples", "--stand-in", *(f"--only={name}" for name in chosen)]
    # A home under a file refuses root as well, which permission bits would not.
    home = {"HOME": f"{__file__}/home", "HF_HOME": str(tmp_path)}
    code, report = gpu_check(*options, report=tmp_path / "report.md", **home)
    assert code == 0 and "says nothing of any GPU" in report and "cupy-cuda" in report, report
    for row in ("kit | 1 | 0 | 0 | 0", "tests | 1 | 0 | 0 | 0", "examples | 0 | 0 | 1 | 0"):
        assert f"| {row} |" in report
    assert "needs a download: cannot get" in report or "needs the package" in report


def test_with_no_cupy_the_report_says_so(tmp_path):
    (tmp_path / "cupy.py").write_text("raise ModuleNotFoundError(\"No module named 'cupy'\")")
    # With -S the supervisor itself has no package at all.
    code, report = gpu_check(report=tmp_path / "r.md", flags=["-S"], PYTHONPATH=str(tmp_path))
    assert code == 2 and "needs the package cupy" in report and "tenferro[cuda12]" in report


def test_importing_tenferro_needs_only_numpy_and_ml_dtypes():
    program = """if True:
        import sys
        for name in ("cotengra", "cupy", "llvmlite", "safetensors", "scipy", "threadpoolctl"):
            sys.modules[name] = None
        import tenferro.conformance"""
    subprocess.run([sys.executable, "-c", program], check=True)
