"""`python -m tenferro.conformance BACKEND`: check a backend against every op's reference."""

from __future__ import annotations

import argparse
import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from tenferro_typed.backend import Backend
from tenferro_typed.dtypes import DTYPES
from tenferro_typed.errors import TenferroError

from ._catalog import Case, cases, matches
from ._report import as_json, failure_text, table, totals
from ._runner import Outcome, run_case
from ._targets import load, load_backend

_DTYPES = {dtype.__name__: dtype for dtype in DTYPES}
_NO_KERNEL = ("download", "item", "stop_gradient", "cond", "while_loop", "scan", "host_call")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m tenferro.conformance",
        description="Check a backend against an independent reference for every op.",
        epilog="Exits with 0 if nothing failed, 1 after a failure, and 2 if nothing ran.",
    )
    add = parser.add_argument
    add("backend", help="cpu, numpy, cuda or package.module:factory")
    add(
        "patterns",
        nargs="*",
        default=[],
        metavar="pattern",
        help="the start of a case's op-dtype-check-size-layout, as in add, 'reduce_*', '*-edges'",
    )
    add("--dtype", action="append", default=[], choices=_DTYPES, metavar="NAME", help="repeatable")
    add("--full", action="store_true", help="every combination of dtype, size and layout")
    add("--records", metavar="MODULE:NAME", help="your own records, in place of the built-in ones")
    add("--json", type=Path, metavar="FILE", help="write every outcome to a file")
    add("--show", type=int, default=10, metavar="N", help="failures to print in full (default 10)")
    return parser


def _run_with_progress(chosen: Sequence[Case], backend: Backend) -> list[Outcome]:
    outcomes, failed, shown = [], 0, -float("inf")
    interval, end = (0.1, "\x1b[K\r") if sys.stderr.isatty() else (5.0, "\n")
    for done, case in enumerate(chosen):
        if time.monotonic() - shown >= interval:
            shown = time.monotonic()
            print(f"{done}/{len(chosen)} cases, {failed} failed: {case}", end=end, file=sys.stderr)
        outcomes.append(run_case(case, backend))
        failed += outcomes[-1].status == "fail"
    print(f"{len(chosen)}/{len(chosen)} cases{end.rstrip()}", file=sys.stderr)
    return outcomes


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and give its exit code."""
    parser = _parser()
    options = parser.parse_intermixed_args(argv)
    dtypes = [_DTYPES[name] for name in options.dtype]
    targets = [options.backend, *(["--records", options.records] if options.records else [])]
    try:
        records = load(options.records) if options.records else None
        chosen = cases(options.patterns, dtypes=dtypes, full=options.full, records=records)
        for pattern in options.patterns:
            if not any(matches(case, [pattern]) for case in chosen):
                parser.error(f"no case fits {pattern!r}; --full has more sizes and layouts")
        if not chosen:
            parser.error("there is no case to run")
        backend = load_backend(options.backend)
        if options.json:
            options.json.touch()
    except (TenferroError, OSError) as error:
        parser.error(str(error))

    started = time.monotonic()
    outcomes = _run_with_progress(chosen, backend)
    if options.json:
        options.json.write_text(json.dumps(as_json(outcomes, targets), indent=1))
    print(table(outcomes), end="\n\n")
    failures = [outcome for outcome in outcomes if outcome.status == "fail"]
    for failure in failures[: options.show]:
        print(failure_text(failure, targets), end="\n\n")
    for failure in failures[options.show :]:
        print(f"FAIL {failure.case}: {failure.detail.splitlines()[0]}")
    # A backend may lack hundreds of kernels, but the author of an op wants to know each gap.
    for outcome in outcomes if options.records else ():
        if outcome.status == "unsupported":
            print(f"-- {outcome.case}: {outcome.detail}")
    counts = ", ".join(f"{count} {status}" for status, count in totals(outcomes).items())
    print(f"{options.backend}: {counts} in {time.monotonic() - started:.1f} s")
    if failures:
        return 1
    # A backend with no kernels still passes refusals, empty tensors and transfers.
    needing_kernels = [
        outcome
        for outcome in outcomes
        if outcome.case.op not in _NO_KERNEL and (outcome.computed or outcome.status != "pass")
    ]
    if needing_kernels and not any(outcome.computed for outcome in needing_kernels):
        print("nothing ran: the backend supports none of these ops", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
