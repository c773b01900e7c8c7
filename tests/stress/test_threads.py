"""Threads that share a backend, and threads that outlive the program."""

import atexit
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenferro as tn
from stress.harness import JOBS, SCALE, do, isolated
from tenferro_cpu.pool import BufferPool
from tenferro_typed.bounded_cache import BoundedCache


def race_from_the_first_call():
    sys.setswitchinterval(1e-5)
    backend, gate = tn.CpuBackend(threads=3), threading.Barrier(8)
    shared = backend.session()

    def work(number):
        s = shared if number % 2 else backend.session()
        gate.wait()
        for step in range(12 * SCALE):
            do(JOBS[(step + number // 2) % len(JOBS)], 130 + step // 3 % 50, s)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert backend.memory_stats().in_use == 0


def test_eight_threads_race_through_every_first_call():
    isolated(race_from_the_first_call)


def test_the_pool_never_lends_a_buffer_twice():
    pool, interval = BufferPool(), sys.getswitchinterval()
    allocators = [pool.allocator(tn.TensorSpec((n << 17,), tn.uint8)) for n in (1, 2, 3, 2000)]

    def work(number):
        held = []
        for choice in np.random.default_rng(number).choice(4, 2000 * SCALE, p=[0.33] * 3 + [0.01]):
            held.append(allocators[choice]())
            held[-1][0] = number
            if len(held) > 3:
                assert held.pop(0)[0] == number

    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(work, range(8)))
    finally:
        sys.setswitchinterval(interval)
    pool.release()
    assert pool.stats() == (0, 0, 0)


def test_a_cache_that_threads_share_keeps_its_bound():
    cache = BoundedCache(8)

    def work(number):
        for key in range(20_000):
            cache.put((number, key), key)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))
    assert len(cache) <= 8


def _product(s):
    # QEMU does each multiplication in software, and would take a minute over the larger one.
    side = 300 if "QEMU_CPU" in os.environ else 1500
    x = tn.ones((), tn.float64, s).broadcast_to((side, side), s)
    return lambda step: x.matmul(x, s)


def _add(s):
    x = tn.ones((300, 300), tn.float64, s)
    return lambda step: x.add(x, s)


def _llvm(s):
    x = tn.ones((300, 300), tn.float64, s)

    def chain(x, step, s):
        for digit in f"{step:b}":
            x = x.sin(s) if digit == "1" else x.tanh(s)
        return x

    def chains(x, step, s):
        """Two kernels, so that a helper thread is inside LLVM too."""
        return chain(x, step, s), chain(x.reshape((-1,), s).exp(s), step, s)

    return lambda step: tn.compile(chains)(x, step, s)


def _cholesky(s):
    x = tn.eye(700, tn.float64, s)
    return lambda step: tn.linalg.cholesky(x, s)


def _lapack(s):
    return _cholesky(tn.CpuBackend(threads=2, kernels="numpy").session())


def _trees(s):
    x, scaled = tn.ones((2,), tn.float64, s), tn.compile(lambda x, by, s: x.mul(by, s))
    return lambda step: scaled(x, 2, s)


BUSY = {
    "trees": _trees,
    "product": _product,
    "add": _add,
    "llvm": _llvm,
    "lapack": _lapack,
    "cholesky": _cholesky,
}


def keep_busy(name, s):
    """Start a daemon thread that stays in one kind of native code. Each step sets the event."""
    step, stepped = BUSY[name](s), threading.Event()

    def loop():
        for number in range(1, 1 << 60):
            step(number)
            stepped.set()

    threading.Thread(target=loop, daemon=True).start()
    stepped.wait()
    return stepped


def exit_while_busy(names, delay):
    s = tn.CpuBackend(threads=2).session()
    for name in names:
        keep_busy(name, s)
    time.sleep(delay)


@pytest.mark.parametrize("names", [("lapack", "product"), ("add", "llvm"), ("trees",) * 6])
def test_the_interpreter_exits_while_daemon_threads_compute(names, tmp_path):
    cold = {"TENFERRO_CACHE_DIR": str(tmp_path)} if "llvm" in names else {}
    for attempt in range(SCALE):
        isolated(exit_while_busy, names, 0.013 * (attempt + 1), **cold)


def compute_in_a_thread_at_exit():
    s, exiting = tn.CpuBackend().session(), threading.Event()
    thread = threading.Thread(target=lambda: exiting.wait() and print(_trees(s)(0)), daemon=True)
    thread.start()
    atexit.register(lambda: (exiting.set(), thread.join()))
    _trees(s)(0)


def test_an_exit_handler_may_wait_for_a_thread_that_computes():
    assert "float64" in isolated(compute_in_a_thread_at_exit)
