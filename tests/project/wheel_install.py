"""Builds the wheel and installs it as a user would, with no network."""

import importlib.metadata
import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    """Run a command that cannot see the checkout."""
    environment = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "MYPYPATH")}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def succeed(*command, cwd):
    done = run(*command, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr


def build(target, source, folder):
    """The one file that building `target`, a wheel or an sdist, leaves in `folder`."""
    succeed(sys.executable, "-m", "hatchling", "build", "-t", target, "-d", folder, cwd=source)
    (built,) = folder.iterdir()
    return built


def _installed_for(requirements):
    """The top-level files and folders of these requirements and of theirs, as installed here."""
    for requirement in map(Requirement, requirements):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            found = importlib.metadata.distribution(requirement.name)
            names = {file.parts[0] for file in found.files} - {"..", "__pycache__"}
            yield from map(found.locate_file, names)
            yield from _installed_for(found.requires or [])


def install(wheel, folder):
    """The interpreter of a new environment that has the wheel and its declared needs alone."""
    venv.create(folder, symlinks=True)
    python = folder / "bin" / "python"
    (packages,) = folder.glob("lib/python*/site-packages")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for path in set(_installed_for(project["dependencies"])):
        (packages / path.name).symlink_to(path)
    # With no dependencies to resolve, pip cannot replace a package through its link.
    options = ["--no-index", "--no-deps", "--no-compile"]
    succeed(sys.executable, "-m", "pip", "--python", python, "install", *options, wheel, cwd=folder)
    return python
