"""Workers that are forked or spawned, and processes that share a kernel cache."""

import multiprocessing
import os
import time

import pytest

import tenferro as tn
from platforms import on_linux
from stress.harness import JOBS, SCALE, do, do_all, finish, isolated, start
from stress.test_threads import keep_busy


def squared(backend, x):
    with backend.session() as s:
        return backend, x.matmul(x, s).transpose((1, 0), s)


def map_over_workers(method):
    backend = tn.CpuBackend(threads=2)
    s = backend.session()
    x = tn.random.normal(tn.random.key(0), (200, 200), tn.float64, s)
    tensors = [x, x.reverse(0, s), x.cast(tn.bfloat16, s), x.reduce_sum(None, s).reshape((1, 1), s)]
    expected = [squared(backend, y)[1].to_bytes() for y in tensors]
    with multiprocessing.get_context(method).Pool(2) as pool:
        results = pool.starmap(squared, [(backend, y) for y in tensors])
    assert [y.to_bytes() for _, y in results] == expected
    assert {repr(copy) for copy, _ in results} == {repr(backend)}


@pytest.mark.parametrize("method", [pytest.param("fork", marks=on_linux), "spawn"])
def test_tensors_and_backends_travel_to_workers_and_back(method):
    isolated(map_over_workers, method)


def fork_while_busy(name):
    s = tn.CpuBackend(threads=2).session()
    with_lapack = tn.CpuBackend(threads=2, kernels="numpy").session()
    x = tn.eye(410, tn.float64, s).mul(4, s)

    def check():
        root = tn.linalg.cholesky(x, s)
        assert root.allclose(tn.linalg.cholesky(x, with_lapack), s)
        assert tn.compile(lambda y, s: y.mul(y, s).reduce_sum(None, s))(root, s).item() == 1640

    check()
    stepped = keep_busy(name, s)
    for _ in range(2 * SCALE):
        time.sleep(0.002)
        child = multiprocessing.get_context("fork").Process(target=check)
        child.start()
        child.join()
        assert child.exitcode == 0
        stepped.clear()
        stepped.wait()


@on_linux
@pytest.mark.parametrize("name", ["llvm", "lapack", "cholesky"])
def test_a_fork_while_another_thread_is_in_native_code(name, tmp_path):
    cold = {"TENFERRO_CACHE_DIR": str(tmp_path)} if name == "llvm" else {}
    isolated(fork_while_busy, name, **cold)


def fill_the_cache():
    s = tn.CpuBackend().session()
    do_all(200, s) if SCALE > 1 else do(JOBS[0], 200, s)


def test_several_processes_fill_one_cache(tmp_path):
    shared = {"TENFERRO_CACHE_DIR": str(tmp_path)}
    for process in [start(fill_the_cache, **shared) for _ in range(3 if SCALE == 1 else 8)]:
        finish(process)
    written = {entry.name: entry.stat().st_ino for entry in tmp_path.iterdir()}
    assert written and all(len(name) == 64 for name in written)
    # A reader replaces any entry that it finds damaged.
    isolated(fill_the_cache, **shared)
    assert {entry.name: entry.inode() for entry in os.scandir(tmp_path)} == written
