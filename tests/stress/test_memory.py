"""Memory stays flat as shapes change, and running out of it is an error like any other."""

import contextlib
import functools
import gc
import sys
import weakref

import numpy as np
import pytest

import tenferro as tn
from platforms import on_linux
from stress.harness import SCALE, do_all, isolated, memory
from tenferro._compiling import function as compiling
from tenferro_typed import kernel_session
from tenferro_typed.bounded_cache import BoundedCache

resource = pytest.importorskip("resource")
pytestmark = on_linux

MIB = 1 << 20


@contextlib.contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (memory("VmSize") + size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def _outer(x, s):
    return x.reshape((-1, 1), s).matmul(x.reshape((1, -1), s), s)


def _size(x, s):
    return _outer(x, s).tanh(s).reduce_sum(None, s)


def _square(x, s):
    return x.broadcast_to((x.size, x.size), s)


TOO_LARGE = (
    _outer,
    _size,
    tn.ad.grad(_size),
    tn.compile(_size),
    lambda x, s: _square(x, s).exp(s),
    lambda x, s: _square(x, s).sort(0, s),
    lambda x, s: _square(x, s).reshape((-1,), s),
    lambda x, s: _square(x, s).to_numpy(),
    lambda x, s: _square(x, s).to_bytes(),
    lambda x, s: _square(x, s).host_data(),
    lambda x, s: tn.TypedTensor.from_numpy(np.broadcast_to(1.0, (x.size, x.size))),
    lambda x, s: tn.einsum("i,j->ij", [x, x], s),
    lambda x, s: tn.linalg.svd(_square(x, s), s),
    lambda x, s: tn.fft.fft(_square(x, s), s),
    lambda x, s: tn.random.normal(tn.random.key(0), (x.size, x.size), tn.float64, s),
    lambda x, s: tn.scan(lambda c, _, s: (c, c.neg(s)), x, x, s),
)


def run_out(kernels):
    backend = tn.CpuBackend(threads=2, kernels=kernels)
    s = backend.session()
    do_all(150, s)
    tn.linalg.cholesky(tn.eye(2, tn.float64, s), s)  # Loads SciPy, which takes much of the room.
    x = tn.ones((20_000,), tn.float64, s)
    with room_for(400 * MIB):
        for op in TOO_LARGE:
            with pytest.raises(tn.OutOfMemoryError):
                op(x, s)
        do_all(150, s)
        # What the pool has cached must make way for NumPy's own results too.
        tn.ones((300 * MIB,), tn.uint8, s)
        assert x.broadcast_to((1200, 20_000), s).pow(2.5, s).get((3, 4)) == 1


@pytest.mark.parametrize("kernels", ["auto", "numpy"])
def test_a_result_that_does_not_fit(kernels):
    isolated(run_out, kernels)


def work_with_little_room(kernels):
    s = tn.CpuBackend(threads=4, kernels=kernels).session()
    tn.linalg.cholesky(tn.eye(2, tn.float64, s), s)
    x = tn.TypedTensor.from_numpy(2 * np.eye(420))
    ops = {2 * 2**0.5: lambda: x.sqrt(s).mul(2, s), 4: lambda: x.matmul(x, s)}
    ops[1] = lambda: tn.linalg.solve(x, x, s)
    answered = []
    for room in (0, 2, 8, 24, 48, 100, 200):
        for expected, op in ops.items():
            with contextlib.suppress(tn.OutOfMemoryError), room_for(room * MIB):
                assert op().get((7, 7)) == expected
                answered.append(room)
    assert answered.count(0) < answered.count(200) == len(ops)


@pytest.mark.parametrize("kernels", ["auto", "numpy"])
def test_no_room_for_code_threads_or_blas(kernels):
    isolated(work_with_little_room, kernels)


def work_beside_full_pools():
    backend, other = tn.CpuBackend(threads=1), tn.CpuBackend(threads=1)
    s, plain = backend.session(), tn.CpuBackend(kernels="numpy").session()
    tn.linalg.cholesky(tn.eye(2, tn.float64, s), s)
    x = tn.TypedTensor.from_numpy(4 * np.eye(420))
    ops = [
        (2, lambda: x.sqrt(s)),
        (16, lambda: x.matmul(x, plain)),
        (1, lambda: tn.linalg.solve(x, x, s)),
        (1, lambda: tn.ones((8 * MIB, 8), tn.uint8, s)),
    ]
    for (expected, op), full in zip(ops, (backend, backend, other, other), strict=True):
        tn.ones((200 * MIB,), tn.uint8, full.session())
        assert full.memory_stats().cached >= 200 * MIB
        with room_for(4 * MIB):
            assert op().get((7, 7)) == expected


def test_free_blocks_of_any_pool_make_way_for_code_blas_and_results():
    isolated(work_beside_full_pools)


def _mixed(x, s):
    gram = x.batch_matmul(x.transpose((1, 0, 2), s), s)
    return gram.softmax(0, s).transpose((2, 0, 1), s).contiguous(s).exp(s).reduce_sum(None, s)


WAYS = {
    "eager": _mixed,
    "grad": tn.ad.grad(_mixed),
    "compile": tn.compile(_mixed),
    "einsum": lambda x, s: tn.einsum("abc,dbc,dec->ea", [x, x, x], s),
}


def change_shapes(rounds):
    """Filling every cache takes minutes. So those with a bound are emptied before each count."""
    kernel_session._MAX_PLANS, compiling._MAX_TRACES = 64, 2
    s, rng, counts = tn.CpuBackend().session(), np.random.default_rng(0), []
    for _ in range(3):
        for way in WAYS.values():
            for _ in range(rounds):
                way(tn.ones(rng.integers(17, 40, 3).tolist(), tn.float64, s), s)
        assert len(s._plans) <= 64
        s._plans.clear()
        for cache in gc.get_objects():
            if isinstance(cache, functools._lru_cache_wrapper) and cache.cache_info().maxsize:
                cache.cache_clear()
            elif isinstance(cache, BoundedCache):
                cache.clear()
        gc.collect()
        counts.append(sys.getallocatedblocks())
    assert counts[2] - counts[1] < rounds * len(WAYS), counts


def test_ever_changing_shapes_leave_nothing_behind():
    isolated(change_shapes, 100 * SCALE)


def _steps(body, x, s):
    return tn.scan(lambda c, _, s: (body(c, s), None), x, None, s, length=2)[0]


USES = {
    "compile": lambda f, x, s: tn.compile(f)(x, s),
    "vmap": lambda f, x, s: tn.vmap(tn.compile(f))(tn.stack([x, x], -1, s), s),
    "scan": _steps,
    "checkpoint": lambda f, x, s: _steps(tn.ad.checkpoint(f), x, s),
    "einsum": lambda f, x, s: tn.einsum("i,i,i->i", [x, f(x, s), x], s),
}


@pytest.mark.parametrize("use", USES)
def test_no_plan_keeps_a_captured_tensor_alive(use, s):
    def run(weight):
        def loss(x, s):
            return USES[use](lambda y, s: y.mul(weight, s), x, s).reduce_sum(None, s)

        loss(weight, s)
        tn.ad.grad(loss)(weight, s)

    values = np.ones(50_000)
    alive = weakref.ref(values)
    run(tn.TypedTensor.from_numpy(values, copy=False))
    del values
    gc.collect()
    assert alive() is None
