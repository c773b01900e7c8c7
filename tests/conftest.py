import os
from pathlib import Path

import pytest

from project.passed import Passed
from project.wheel_install import ROOT, build, install
from tenferro import CpuBackend


def pytest_addoption(parser):
    parser.addoption("--passed", type=Path, help=Passed.__doc__)


def pytest_configure(config):
    if path := config.getoption("passed"):
        config.pluginmanager.register(Passed(path))


@pytest.fixture(scope="session", params=["auto", "numpy"])
def backend(request):
    return CpuBackend(kernels=request.param)


@pytest.fixture
def s(backend):
    """An open session, once on each CPU path."""
    with backend.session() as session:
        yield session


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    return build("wheel", ROOT, tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="session")
def wheel_python(wheel, tmp_path_factory):
    """The interpreter of an environment that has the wheel and its dependencies alone."""
    if os.name != "posix":
        pytest.skip("the environment is made of symbolic links")
    return install(wheel, tmp_path_factory.mktemp("environment"))
