"""Generated kernels under threads, forks and a bad cache."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from platforms import on_linux
from tenferro import CpuBackend, TypedTensor

PRELUDE = """
import os, sys
import tenferro as tn
s = tn.CpuBackend(threads=2).session()
def work():
    return tn.ones((1000, 700), tn.float64, s).mul(2, s).reduce_sum(None, s).item()
"""


def run_python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(code)],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def results(x, s):
    ops = (x.reduce_sum, x.softmax, x.cumsum, x.reduce_var)
    found = [op(axis, s) for op in ops for axis in (0, 1)]
    return [y.to_bytes() for y in (*found, x.reduce_sum(None, s), x.gelu(s))]


@pytest.fixture(scope="module")
def x():
    return TypedTensor.from_numpy(np.random.default_rng(0).standard_normal((700, 900), np.float32))


@pytest.mark.parametrize("threads", [2, 3, 7])
def test_bits_do_not_depend_on_the_thread_count(x, threads):
    alone = results(x, CpuBackend(threads=1).session())
    assert results(x, CpuBackend(threads=threads).session()) == alone


def test_eight_threads_share_one_backend(x):
    backend = CpuBackend(threads=3)
    expected = results(x, CpuBackend(threads=1).session())
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda _: results(x, backend.session()) == expected, range(24)))
    assert backend.memory_stats().in_use == 0


@on_linux
def test_the_child_of_a_fork_computes_with_workers_of_its_own():
    printed = run_python("""
        import threading
        work()
        threading.Thread(target=lambda: [work() for _ in range(300)]).start()
        for _ in range(5):
            if (child := os.fork()) == 0:
                before = len(os.listdir("/proc/self/task"))
                value = work() + tn.ones((90000,), tn.int16, s).neg(s).reduce_max(0, s).item()
                print(value, len(os.listdir("/proc/self/task")) - before, flush=True)
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
    """)
    assert printed == ["1399999.0", "1"] * 5


def test_a_damaged_cache_is_rebuilt(tmp_path):
    assert run_python("print(work())", TENFERRO_CACHE_DIR=str(tmp_path)) == ["1400000.0"]
    entries = sorted(tmp_path.iterdir())
    sound = [entry.read_bytes() for entry in entries]
    entries[0].write_bytes(sound[0][:-100])
    entries[1].write_bytes(b"")
    entries[2].write_bytes(sound[3])
    entries[3].write_bytes(sound[3][:200] + bytes(50) + sound[3][250:-1] + b"?")
    assert run_python("print(work())", TENFERRO_CACHE_DIR=str(tmp_path)) == ["1400000.0"]
    assert [entry.read_bytes() for entry in sorted(tmp_path.iterdir())] == sound


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path):
    # A path under a file refuses root as well, which permission bits would not.
    (tmp_path / "file").touch()
    blocked = str(tmp_path / "file" / "cache")
    assert run_python("print(work())", TENFERRO_CACHE_DIR=blocked) == ["1400000.0"]


def test_small_ops_never_load_llvm():
    printed = run_python("""
        x = tn.ones((4, 4), tn.float64, s)
        x.add(x, s).matmul(x, s).softmax(0, s)
        print("llvmlite" in sys.modules, "scipy" in sys.modules)
    """)
    assert printed == ["False", "False"]
