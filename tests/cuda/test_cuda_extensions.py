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


def test_an_eager_tensor_keeps_its_history_through_transfers_and_a_compiled_call(s, tmp_path):
    cpu = tn.CpuBackend().session()
    w = tn.EagerTensor(tn.TypedTensor.from_list([1, 2], tn.float32), cpu, requires_grad=True)
    x = s.upload(w)
    y, z = s.download([tn.compile(lambda x, s: x * x)(x, s), x])
    assert (x.device, y.device) == (s.device, "cpu")
    (y + z).reduce_sum(None).backward()
    assert w.grad.to_list() == [3, 5]
    tn.io.save(tmp_path / "y.npz", y)
    assert tn.io.load(tmp_path / "y.npz").tree(like=x).device == s.device
