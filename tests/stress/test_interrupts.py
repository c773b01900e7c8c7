"""Ctrl-C arrives soon, is never lost, and leaves the session usable."""

import contextlib
import gc
import signal
import sys
import threading
import time
import weakref

import numpy as np
import pytest

import tenferro as tn
from platforms import on_posix
from stress.harness import JOBS, SCALE, do, do_all, isolated
from tenferro_cpu.native import addresses, compiler

pytestmark = on_posix


def interrupt(seconds, function, *arguments):
    """The function must run until a SIGINT stops it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    with contextlib.suppress(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, seconds)
        function(*arguments)
        raise AssertionError("the interrupt was lost")


def _powers(x, s):
    y = x
    for _ in range(100):
        y = y.matmul(x, s)
    return y


def long_ops(s):
    """Each takes many seconds, and little memory."""
    one = tn.ones((), tn.float64, s)
    wide, square = one.broadcast_to((12_000, 10_000), s), tn.eye(1500, tn.float64, s)
    huge = tn.ones((1 << 19,), tn.float64, s).broadcast_to((1 << 19, 1 << 19), s)
    powers = tn.compile(_powers)
    forever = tn.compile(
        lambda x, s: tn.while_loop(lambda x, s: x.eq(x, s), tn.TypedTensor.neg, x, s)
    )
    recurrence = tn.compile(
        lambda x, s: tn.scan(lambda x, _, s: (x.cos(s), None), x, None, s, length=10**11)
    )
    return {
        "product": lambda: wide.matmul(wide.transpose((1, 0), s), s),
        "sum": lambda: huge.reduce_sum(None, s),
        "compiled": lambda: powers(square, s),
        "loop": lambda: tn.while_loop(lambda x, s: x.eq(x, s), lambda x, s: x.neg(s), one, s),
        "compiled loop": lambda: forever(one, s),
        "compiled scan": lambda: recurrence(one, s),
    }


def interrupt_long_ops(threads):
    backend = tn.CpuBackend(threads=threads)
    s = backend.session()
    for name, op in long_ops(s).items():
        # The first round may stop in the planner, and the second is in the kernel.
        for _ in range(2):
            began = time.thread_time()
            interrupt(0.15, op)
            assert time.thread_time() - began < 2, name
    del op
    do(JOBS[2], 200, s)
    gc.collect()
    assert backend.memory_stats().in_use == 0


def test_a_long_op_stops_soon():
    for threads in (2, 1)[: 1 + (SCALE > 1)]:
        isolated(interrupt_long_ops, threads)


def interrupt_at_random():
    backend, rng = tn.CpuBackend(threads=2), np.random.default_rng(0)
    s = backend.session()
    do_all(130, s)

    def adds(x):
        for _ in range(100_000):
            x.add(x, s)

    def jobs(first):
        for step in range(first, first + 300):
            do(JOBS[step % len(JOBS)], int(rng.integers(130, 160)), s)

    for _ in range(100 * SCALE):
        interrupt(rng.uniform(1e-5, 0.002), adds, tn.ones((1 << 15,), tn.float32, s))
    for number in range(30 * SCALE):
        interrupt(rng.uniform(1e-5, 0.02), jobs, number)
    # Another thread would wait for any lock that an interrupt had left held.
    other = threading.Thread(target=do_all, args=(170, s))
    other.start()
    other.join()
    gc.collect()
    backend.release_memory()
    assert backend.memory_stats() == (0, 0, 0)


def test_interrupts_at_random_moments():
    isolated(interrupt_at_random)


def interrupt_the_compiler():
    s, values = tn.CpuBackend(threads=2).session(), np.linspace(0.1, 0.9, 64)
    x = tn.TypedTensor.from_numpy(values)

    def chains(x, count, s):
        """Each has a shape and a formula of its own, and so a kernel."""
        results = [x.slice((0,), (64 - n,), s) for n in range(count)]
        for n in range(count):
            for digit in f"{n + 2:b}":
                results[n] = results[n].sqrt(s) if digit == "1" else results[n].square(s)
        return results

    compiled, load_all = tn.compile(chains), addresses.load_all

    def load_and_interrupt(*arguments):
        addresses.load_all = load_all
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        return load_all(*arguments)

    addresses.load_all, addresses._BATCH_PER_THREAD = load_and_interrupt, 2
    interrupt(100, compiled, x, 12, s)
    assert threading.active_count() == 1 and len(compiler._loaded) < 12
    np.testing.assert_allclose(compiled(x, 12, s)[5].to_numpy(), values[:59] ** 0.125, 1e-14)


@pytest.mark.skipif(not compiler.target(), reason="no generated kernels on this CPU")
def test_compiling_many_kernels_stops_after_a_batch(tmp_path):
    isolated(interrupt_the_compiler, TENFERRO_CACHE_DIR=str(tmp_path))


def handle_without_raising():
    s, seen = tn.CpuBackend(threads=2).session(), []
    x, small = tn.ones((2000, 2000), tn.float64, s), tn.ones((300, 300), tn.float64, s)
    small.matmul(small, s)
    x.matmul(x, s)
    signal.signal(signal.SIGALRM, lambda *_: seen.append(small.matmul(small, s).get((5, 7))))
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.05)
    product = x.matmul(x, s)
    signal.setitimer(signal.ITIMER_REAL, 0)
    assert (product.to_numpy() == 2000).all()
    assert set(seen) == {300}


def test_a_handler_may_compute_in_the_middle_of_a_kernel():
    isolated(handle_without_raising)


def test_no_python_runs_when_a_backend_dies():
    """An interrupt that arrived there would be lost."""
    backend, called = tn.CpuBackend(), []
    tn.ones((2,), tn.float64, backend.session())
    watched = weakref.ref(backend)
    gc.collect()
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code))
    try:
        del backend
        gc.collect()
    finally:
        sys.setprofile(None)
    assert watched() is None and not [code for code in called if "weakref" in code.co_filename]
