import shutil

import pytest

from tenferro import CudaBackend
from tests.cuda.emulation import emulated


@pytest.fixture
def stand_in_backend():
    """A backend on a stand-in GPU that nothing has used."""
    if shutil.which("g++") is None:
        pytest.skip("g++ is not installed, and CUDA source needs it to run on the host")
    with emulated():
        yield CudaBackend()


@pytest.fixture(params=["host", pytest.param("gpu", marks=pytest.mark.gpu)])
def backend(request):
    """`CudaBackend`, once on the stand-in and once on a real GPU."""
    if request.param == "host":
        return request.getfixturevalue("stand_in_backend")
    if not CudaBackend.is_available():
        pytest.skip("there is no NVIDIA GPU with a driver and CuPy")
    return CudaBackend()


@pytest.fixture
def nvrtc():
    """The real NVRTC."""
    cupy = pytest.importorskip("cupy", reason="CuPy is not installed: run make nvrtc")
    return cupy.cuda.nvrtc
