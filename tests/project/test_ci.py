"""What keeps a fresh install working: ceilings, and the two runs of the tests in CI."""

import itertools
import subprocess
import sys
import tomllib

from packaging.requirements import Requirement

from .wheel_install import ROOT


def test_every_dependency_has_a_ceiling():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project = settings["project"]
    groups = project["optional-dependencies"].values()
    for text in itertools.chain(
        settings["build-system"]["requires"], project["dependencies"], *groups
    ):
        assert {"<", "=="} & {bound.operator for bound in Requirement(text).specifier}, text


def test_a_second_run_does_only_what_the_first_skipped(tmp_path):
    (tmp_path / "conftest.py").write_text(
        f"import sys\nsys.path.append({str(ROOT / 'tests')!r})\n"
        + (ROOT / "tests" / "conftest.py").read_text()
    )
    need = "__import__('pytest').importorskip('peer')"
    (tmp_path / "test_some.py").write_text(f"def test_a(): pass\ndef test_b(): {need}")
    (tmp_path / "test_whole.py").write_text(f"{need}\ndef test_c(): pass")

    def summary(*options):
        command = [sys.executable, "-m", "pytest", "-q", "--passed=list", *options]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    assert "1 passed, 2 skipped" in summary("-n", "1")
    (tmp_path / "peer.py").touch()
    assert "2 passed, 1 deselected" in summary()
