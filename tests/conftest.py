import pytest

from tenferro import CpuBackend


@pytest.fixture(scope="session", params=["auto", "numpy"])
def backend(request):
    return CpuBackend(kernels=request.param)


@pytest.fixture
def s(backend):
    """An open session, once on each CPU path."""
    with backend.session() as session:
        yield session
