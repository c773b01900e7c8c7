"""Host calls and registered kernels on the GPU."""

import pytest

import tenferro as tn
from tests.typed import test_host_call as host
from tests.typed.test_register_kernel import check_existing_functions_use_it, fresh


@pytest.mark.parametrize("nesting", [host.NESTINGS[0], *host.NESTINGS[-2:]], ids=host.named)
def test_a_host_call(nesting, s):
    host.check_bessel(nesting, s)


def test_a_host_functions_exception_reaches_the_caller(s):
    host.check_exception((tn.compile,), host.DivergedError, s)


def test_a_registered_kernel_reaches_every_stream(backend):
    mine = fresh(tn.CudaBackend)()
    with mine.session(), mine.session() as second:
        check_existing_functions_use_it(mine, second)
