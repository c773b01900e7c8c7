"""Timing that holds up on a noisy machine: libraries take turns, and medians are compared."""

import gc
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tenferro import Backend

OURS = "tenferro"
EINSUM_DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "einsum"


class Effort(NamedTuple):
    rounds: int
    seconds_per_turn: float


FULL, QUICK = Effort(4, 0.03), Effort(2, 0.02)


class Options(NamedTuple):
    backend: Backend
    only: str
    effort: Effort
    data: Path = EINSUM_DATA


class Contender(NamedTuple):
    """One library's way to do a job."""

    call: Callable[[], object]
    wait: Callable[[], object] = lambda: None
    """Returns once the calls made so far have finished, on a device that runs them later."""


def timed(contender, repeats=1):
    """The seconds for one call, and the last call's result."""
    call = contender.call
    start = time.perf_counter()
    for _ in range(repeats - 1):
        call()
    result = call()
    contender.wait()
    return (time.perf_counter() - start) / repeats, result


def settle():
    """Pause until the last library's threads have stopped spinning."""
    for _ in range(50):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            return


def _turn(contender, seconds):
    settle()
    warm_up = timed(contender)[0]
    if warm_up > 5 * seconds:
        return [warm_up]
    # A sample must be long beside the clock's own cost.
    repeats = 1 if warm_up > 1e-3 else max(round(5e-4 / timed(contender, 5)[0]), 1)
    samples, end = [], time.perf_counter() + seconds
    while len(samples) < 2 or time.perf_counter() < end:
        samples.append(timed(contender, repeats)[0])
    return samples


def medians(contenders, effort, baseline):
    """Each library's median seconds per call, warm. A peer far behind `baseline` stops early."""
    samples = {name: [] for name in contenders}
    racing = list(contenders)
    gc.disable()
    try:
        for _ in range(effort.rounds):
            for name in racing:
                samples[name] += _turn(contenders[name], effort.seconds_per_turn)
            found = {name: statistics.median(times) for name, times in samples.items()}
            best = min(found[name] for name in baseline if name in found)
            racing = [name for name in contenders if name == OURS or min(samples[name]) < 3 * best]
    finally:
        gc.enable()
    return found
