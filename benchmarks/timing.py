"""Timing that holds up on a noisy machine: libraries take turns, and medians are compared."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from tenferro import Backend
from tenferro_typed.collector import collector_paused

from .allocator import keeps_memory, with_default_allocator

OURS = "tenferro"


class Effort(NamedTuple):
    rounds: int
    seconds_per_turn: float


FULL, QUICK = Effort(4, 0.03), Effort(2, 0.02)


class Options(NamedTuple):
    backend: Backend
    only: str
    effort: Effort
    data: Path | None = None


class Contender(NamedTuple):
    """One library's way to do a job."""

    call: Callable[[], object]
    wait: Callable[[], object] = lambda: None
    """Returns once the calls made so far have finished, on a device that runs them later."""


class Peer(Contender):
    """Another library on the CPU. Its time is the best of its setups: as it is, on one thread, and
    with the default allocator.
    """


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


@collector_paused()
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


def _turn_on_one_thread(contender, seconds):
    # PyTorch's threads are OpenMP's, so this holds them too. XLA's cannot be changed.
    with threadpool_limits(1):
        return _turn(contender, seconds)


def _other_setups(peers, seconds):
    turns = {
        (name, "one thread"): partial(_turn_on_one_thread, peer, seconds)
        for name, peer in peers.items()
    }
    if peers and keeps_memory():
        sent = {key: partial(_turn, peer, seconds) for key, peer in peers.items()}
        for name, turn in with_default_allocator(sent).items():
            turn()  # That process has yet to compile it.
            turns[name, "default allocator"] = turn
    return turns


def medians(contenders, effort, baseline):
    """Each library's median seconds per call, warm. One far behind `baseline` stops early."""
    seconds = effort.seconds_per_turn
    turns = {(name, ""): partial(_turn, each, seconds) for name, each in contenders.items()}
    samples = {key: turn() for key, turn in turns.items()}

    def racing():
        best = min(statistics.median(x) for (name, _), x in samples.items() if name in baseline)
        return [key for key, x in samples.items() if key[0] == OURS or min(x) < 2 * best]

    near = {name: contenders[name] for name, _ in racing() if isinstance(contenders[name], Peer)}
    for key, turn in _other_setups(near, seconds).items():
        turns[key], samples[key] = turn, turn()
    for _ in range(effort.rounds - 1):
        for key in racing():
            samples[key] += turns[key]()
    return {
        name: min(statistics.median(x) for key, x in samples.items() if key[0] == name)
        for name in contenders
    }
