"""Running a scenario in a process of its own, and a mixed workload for scenarios to share."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np

import tenferro as tn

SCALE = int(os.environ.get("TENFERRO_STRESS", "1"))
"""Multiplies the length of each test."""

_PATIENCE = 120 * SCALE


def start(scenario, *arguments, **environment):
    """A new interpreter that calls `scenario`, and prints every thread's stack if it hangs."""
    stacks = "register(signal.SIGUSR1)"
    if os.name != "posix":
        stacks = f"dump_traceback_later({_PATIENCE - 20})"
    code = (
        f"import faulthandler; faulthandler.enable()\n"
        f"import signal; faulthandler.{stacks}\n"
        f"from {scenario.__module__} import {scenario.__name__} as scenario\n"
        f"scenario(*{arguments!r})"
    )
    return subprocess.Popen(
        [sys.executable, "-W", "ignore::DeprecationWarning", "-c", code],
        cwd=Path(__file__).parents[1],
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def finish(process):
    """What a scenario printed. It must end well, in time, and with nothing on stderr."""
    try:
        printed, complaints = process.communicate(timeout=_PATIENCE)
    except subprocess.TimeoutExpired:
        if os.name == "posix":
            os.killpg(process.pid, signal.SIGUSR1)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        raise AssertionError(f"it hung:\n{process.communicate()[1]}") from None
    assert (process.returncode, complaints) == (0, ""), complaints
    return printed


def isolated(scenario, *arguments, **environment):
    return finish(start(scenario, *arguments, **environment))


def memory(field):
    """A figure of this process, such as `VmRSS`, in bytes."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))


def _loss(x, s):
    return x.matmul(x, s).tanh(s).reduce_sum(None, s)


def _close(found, expected):
    np.testing.assert_allclose(found.to_numpy(), expected, rtol=1e-9, atol=1e-9)


def _eager(x, a, s):
    _close(x.exp(s).reduce_sum(0, s), np.exp(a).sum(0))


def _gradient(x, a, s):
    slope = 1 - np.tanh(np.einsum("ij,jk", a, a)) ** 2
    expected = np.einsum("ij,kj", slope, a) + np.einsum("ji,jk", a, slope)
    _close(tn.ad.grad(_loss)(x, s), expected)


_shared = {}


def _compiled(x, a, s):
    compiled = _shared.setdefault("loss", tn.compile(_loss))
    _close(compiled(x, s), np.tanh(np.einsum("ij,jk", a, a)).sum())


def _einsum(x, a, s):
    _close(
        tn.einsum("ij,jk,kl->l", [x, x, x], s), np.einsum("k,kl", np.einsum("ij,jk->k", a, a), a)
    )


def _linalg(x, a, s):
    u, values, vh = tn.linalg.svd(x, s)
    _close(tn.einsum("ij,j,jk", [u, values, vh], s), a)


def _random(x, a, s):
    draws = [
        tn.random.uniform(tn.random.key(x.size), x.shape, tn.float64, session)
        for session in (s, tn.CpuBackend(kernels="numpy").session())
    ]
    _close(draws[0], draws[1].to_numpy())


JOBS = (_eager, _gradient, _compiled, _einsum, _linalg, _random)
"""Each checks itself against NumPy, without its BLAS, which a fork from another thread can hang."""


def do(job, size, s):
    a = np.random.default_rng(size).standard_normal((size, size)) / size**0.5
    job(tn.TypedTensor.from_numpy(a), a, s)


def do_all(size, s):
    for job in JOBS:
        do(job, size, s)
