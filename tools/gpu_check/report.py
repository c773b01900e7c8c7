"""The Markdown report. It is written afresh as outcomes come, so a killed run leaves one too."""

from __future__ import annotations

import collections
import contextlib
import json
import os
import platform
import re
import subprocess
import sys
import time
from importlib import metadata
from pathlib import Path

from .log import FAILED, NOT_RUN, PASSED, SKIPPED, STATUSES, Outcome
from .supervising import ROOT

_PACKAGES = re.compile(r"cupy.*|nvidia.(cublas|cusolver|cufft|cuda.nvrtc).*|numpy|scipy|torch")
_FAILURES_IN_FULL, _LINES, _NAMES = 40, 30, 40


def _printed_by(*command: str) -> str:
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=10)
        if done.returncode == 0:
            return done.stdout.strip().partition("\n")[0]
    return "unknown"


def _block(text: str) -> str:
    """The end of some output, indented so that Markdown leaves it alone."""
    return "\n".join(f"    {line[:500]}" for line in text.splitlines()[-_LINES:])


def _by_reason(outcomes: list[Outcome]) -> list[str]:
    groups = collections.defaultdict(list)
    for name, _, reason in outcomes:
        groups[reason or "the run ended first"].append(name)
    lines = []
    for reason, names in groups.items():
        # The kit has thousands of cases, whose names begin with their op.
        shown = names if len(names) <= _NAMES else [re.split(r"[-\[]", name)[0] for name in names]
        lines.append(f"- {len(names)}, since {reason}: `{'`, `'.join(dict.fromkeys(shown))}`")
    return ["\n".join(lines)]


def _joined_tables(outcomes: list[Outcome]) -> list[str]:
    """Tables of one row each, as one table for each heading."""
    tables = collections.defaultdict(list)
    for outcome in outcomes:
        heading, _, row = outcome.detail.rpartition("\n")
        tables[heading[max(heading.find("###"), 0) :]].append(row)
    return ["\n".join([heading, *rows]).strip() for heading, rows in tables.items()]


def _section(part: str, outcomes: list[Outcome]) -> list[str]:
    having = {status: [x for x in outcomes if x.status == status] for status in STATUSES}
    pieces = [f"## {part.capitalize()}"]
    for name, _, detail in having[FAILED][:_FAILURES_IN_FULL]:
        pieces += [f"**Failed:** `{name}`", _block(detail)]
    if others := having[FAILED][_FAILURES_IN_FULL:]:
        pieces += ["**Also failed:**", "\n".join(f"- `{outcome.name}`" for outcome in others)]
    for status in (SKIPPED, NOT_RUN):
        if having[status]:
            pieces += [f"**{status.capitalize()}:**", *_by_reason(having[status])]
    if part == "benchmarks":
        pieces += _joined_tables(having[PASSED])
    else:
        for name, _, detail in having[PASSED]:
            pieces += [f"**Passed:** `{name}`", _block(detail)] if detail else []
    return pieces if len(pieces) > 1 else []


class Report:
    """The machine, and the outcomes of each part."""

    def __init__(self, path: Path, parts: list[str]) -> None:
        self._path, self._opening = path, ["The check has not got as far as the GPU."]
        self._outcomes: dict[str, dict[str, Outcome]] = {part: {} for part in parts}
        self._seconds: dict[str, float] = {}
        self._write()

    def describe(self, card: Outcome, backend: Outcome, jobs: int) -> None:
        """Name the card and the versions."""
        installed = {dist.metadata["Name"]: dist.version for dist in metadata.distributions()}
        chosen = sorted(name for name in installed if name and _PACKAGES.fullmatch(name))
        driver = _printed_by("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader")
        facts = {
            "GPU": json.loads(card.detail)["text"] if card.status == PASSED else "unknown",
            "Driver": driver,
            "Host": f"{platform.platform()}, {os.cpu_count()} cores, {jobs} at work",
            "Python": platform.python_version(),
            "Packages": ", ".join(f"{name} {installed[name]}" for name in chosen),
            "Commit": _printed_by("git", "describe", "--always", "--dirty"),
            "Began": time.strftime("%Y-%m-%d %H:%M %Z"),
            "Arguments": " ".join(sys.argv[1:]) or "none",
        }
        self._opening = ["\n".join(f"- {key}: {value}" for key, value in facts.items())]
        for name, status, detail in (card, backend):
            if status != PASSED:
                self._opening += [f"**The {name} could not be opened:**", _block(detail)]
        self._write()

    def update(self, part: str, outcomes: list[Outcome]) -> None:
        """Add outcomes, in place of any earlier ones of the same checks."""
        self._outcomes[part].update((outcome.name, outcome) for outcome in outcomes)
        self._write()

    def finish(self, part: str, seconds: float) -> None:
        """Note how long a part took."""
        self._seconds[part] = seconds
        self._write()

    def statuses(self) -> set[str]:
        """Those that any check has."""
        return {outcome.status for part in self._outcomes.values() for outcome in part.values()}

    def _counts(self, part: str) -> dict[str, int]:
        counts = collections.Counter(outcome.status for outcome in self._outcomes[part].values())
        return {status: counts[status] for status in STATUSES}

    def progress(self, part: str) -> str:
        """One line on a part."""
        return f"{part}: " + ", ".join(f"{n} {status}" for status, n in self._counts(part).items())

    def summary(self) -> str:
        """A table of the counts."""
        rows = [["Part", *map(str.capitalize, STATUSES), "Seconds"], ["---", *["--:"] * 5]]
        for part in self._outcomes:
            seconds = f"{self._seconds[part]:.0f}" if part in self._seconds else "unfinished"
            rows.append([part, *map(str, self._counts(part).values()), seconds])
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)

    def _write(self) -> None:
        pieces = ["# tenferro on a GPU", *self._opening, self.summary()]
        for part, outcomes in self._outcomes.items():
            pieces += _section(part, list(outcomes.values()))
        self._path.write_text("\n\n".join(pieces) + "\n", "utf-8")
