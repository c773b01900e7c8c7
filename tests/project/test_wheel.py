"""What the wheel holds, and that it works outside the checkout."""

import shutil
import zipfile

import tenferro as tn
from project.test_docs import ROOT, program_of
from project.wheel_install import build, succeed

IMPORT_EVERYTHING = """
import importlib, pkgutil, sys
for package in map(importlib.import_module, sys.argv[1:]):
    assert package.__file__.startswith(sys.prefix), package
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        extra = module.name.startswith(("tenferro_cuda.", "tenferro.distributed"))
        if not extra and not module.name.endswith(".for_einops"):
            importlib.import_module(module.name)
"""
PACKAGES = [ROOT / "tenferro", *ROOT.glob("typed/tenferro_*"), *ROOT.glob("backends/tenferro_*")]


def names_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if ".dist-info/" not in name}


def test_the_wheel_holds_the_typed_packages_and_nothing_else(wheel):
    assert names_in(wheel) == {
        file.relative_to(package.parent).as_posix()
        for package in PACKAGES
        for file in (package / "py.typed", *package.rglob("*.py"), *package.rglob("*.pyi"))
    }


def test_the_wheel_has_the_version_of_the_package(wheel):
    assert wheel.name.startswith(f"tenferro-{tn.__version__}-")


def test_the_sdist_builds_the_same_wheel(wheel, tmp_path):
    shutil.unpack_archive(build("sdist", ROOT, tmp_path / "sdist"), tmp_path / "source")
    (source,) = (tmp_path / "source").iterdir()
    assert names_in(build("wheel", source, tmp_path / "wheel")) == names_in(wheel)


def test_the_readme_runs_on_the_wheel(wheel_python, tmp_path):
    succeed(wheel_python, "-W", "error", "-c", program_of(ROOT / "README.md"), cwd=tmp_path)


def test_every_module_imports_with_the_declared_dependencies(wheel_python, tmp_path):
    succeed(wheel_python, "-c", IMPORT_EVERYTHING, *(p.name for p in PACKAGES), cwd=tmp_path)
