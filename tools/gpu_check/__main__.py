"""Check the CUDA backend on this machine's GPU, from the source tree. Nothing is installed."""

from __future__ import annotations

import argparse
import json
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

from .log import FAILED, NOT_RUN, PASSED, Outcome
from .report import Report
from .supervising import Supervisor

# What a process needs for its CUDA context, its libraries and its tensors.
_BYTES_PER_JOB = 3 << 30


class Part(NamedTuple):
    """How a part's checks are run."""

    patience: float
    """The seconds after which one check counts as hung."""
    batches_per_job: int | None
    """Neighbouring checks share kernels, and so a process. `None` gives each check its own."""
    parallel: bool = True


PARTS = {
    "kit": Part(120, 4),
    "tests": Part(180, 2),
    "examples": Part(360, None),
    "benchmarks": Part(90, 1, parallel=False),
}


def _positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError(f"expected a positive number, got {text}")
    return float(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m tools.gpu_check",
        description=__doc__,
        epilog="Exits with 0 if all passed or was skipped, 1 if anything failed or was left "
        "undone, and 2 if nothing ran.",
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="part", help=f"any of {', '.join(PARTS)}; by default all")
    add("--report", type=Path, default="gpu-check.md", metavar="FILE", help="default %(default)s")
    add("--only", action="append", metavar="TEXT", help="checks whose name holds it; repeatable")
    add("--minutes", type=_positive, default=7.5, help="for each part, default %(default)s")
    add("--jobs", type=_positive, help="processes; by default what the cores and the GPU allow")
    add("--download", action="store_true", help="let the examples fetch models that are not cached")
    add("--stand-in", action="store_true", help="rehearse with no GPU, on the tests' stand-in")
    return parser


def _default_jobs(card: Outcome | None) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if card is None or card.status != PASSED or not (facts := json.loads(card.detail))["shared"]:
        return 1
    return max(min(cores or 1, facts["bytes"] // _BYTES_PER_JOB), 1)


def _batches(names: list[str], part: Part, jobs: int) -> list[list[str]]:
    size = -(-len(names) // (jobs * part.batches_per_job)) if part.batches_per_job else 1
    return [names[start : start + size] for start in range(0, len(names), size or 1)]


def _run_part(
    name: str, supervisor: Supervisor, jobs: int, only: list[str], report: Report
) -> None:
    part = PARTS[name]
    names, problems = supervisor.listed(name, part.patience)
    names = [check for check in names if any(text in check for text in only)]
    report.update(name, [*problems, *(Outcome(check, NOT_RUN) for check in names)])
    jobs = jobs if part.parallel else 1
    with ThreadPoolExecutor(jobs) as pool:
        batches = _batches(names, part, jobs)
        running = [pool.submit(supervisor.run, name, batch, part.patience) for batch in batches]
        for done in as_completed(running):
            report.update(name, done.result())
            print(report.progress(name), flush=True)


def main() -> int:
    """Run the command line, and give its exit code."""
    began, parser = time.monotonic(), _parser()
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"no part named {unknown[0]!r}; choose from {', '.join(PARTS)}")
    if sys.version_info < (3, 11):  # noqa: UP036 - nothing has checked this Python
        parser.error(f"tenferro needs Python 3.11 or newer, and this is {sys.version.split()[0]}")
    parts = list(dict.fromkeys(options.parts or PARTS))
    try:
        report = Report(options.report, parts)
    except OSError as error:
        parser.error(f"cannot write the report: {error}")
    supervisor = Supervisor(stand_in=options.stand_in, download=options.download)
    # A batch system's warning, or Ctrl-C, ends the workers and leaves a whole report.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: supervisor.interrupt())

    supervisor.deadline = began + 60 * options.minutes
    card, backend = supervisor.run("machine", ["card", "backend"], 120)
    jobs = max(int(options.jobs or _default_jobs(card)), 1)
    report.describe(card, backend, jobs)
    if backend.status != PASSED:
        print(f"The CUDA backend does not open: {backend.detail}\nWrote {options.report}")
        return 2
    for name in parts:
        supervisor.deadline = began + 60 * options.minutes
        _run_part(name, supervisor, jobs, options.only or [""], report)
        report.finish(name, time.monotonic() - began)
        began = time.monotonic()
    print(f"\n{report.summary()}\nWrote {options.report}")
    statuses = report.statuses()
    return 1 if statuses & {FAILED, NOT_RUN} else 0 if PASSED in statuses else 2


if __name__ == "__main__":
    sys.exit(main())
