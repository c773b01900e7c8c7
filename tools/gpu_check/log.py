"""What a worker tells its supervisor, through a folder that outlasts a crash."""

from __future__ import annotations

import faulthandler
import json
import os
import re
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

PASSED, FAILED, SKIPPED, NOT_RUN = STATUSES = "passed", "failed", "skipped", "not run"
STARTED = "started"
_OURS = ("tenferro", "tools", "tests", "benchmarks")


class Outcome(NamedTuple):
    """How one check went."""

    name: str
    status: str
    detail: str = ""


class Skip(Exception):
    """A check cannot run here, for the reason given."""


def failure(name: str, text: str) -> Outcome:
    """A failed check, or a skipped one if the text says that a package is not installed."""
    missing = re.search(r"ModuleNotFoundError: No module named '(\w+)'", text)
    if missing and not missing[1].startswith(_OURS):
        return Outcome(name, SKIPPED, f"it needs the package {missing[1]}")
    return Outcome(name, FAILED, text)


class Log:
    """A worker's orders, its outcomes, and all that it prints."""

    def __init__(self, folder: Path) -> None:
        self.orders, self.output = folder / "orders", folder / "output"
        self._outcomes = folder / "outcomes"
        self.patience, self.stand_in = 0.0, False
        self.is_usable: Callable[[], bool] = lambda: True

    def outcomes(self) -> list[Outcome]:
        """Those written so far, with a `STARTED` one ahead of each."""
        text = self._outcomes.read_text() if self._outcomes.exists() else ""
        return [Outcome(*json.loads(line)) for line in text.split("\n")[:-1]]

    def size(self) -> int:
        """A number that grows whenever a check starts or ends."""
        return self._outcomes.stat().st_size if self._outcomes.exists() else 0

    def printed(self, since: int = 0) -> str:
        """The output, from a byte on."""
        return self.output.read_bytes()[since:].decode(errors="replace").strip()

    def write(self, outcome: Outcome) -> None:
        """Add an outcome."""
        with self._outcomes.open("a") as file:
            file.write(json.dumps(outcome) + "\n")

    def start(self, name: str) -> None:
        """Blame this check for a crash from now on, and show where it stands if it hangs."""
        self.write(Outcome(name, STARTED))
        faulthandler.dump_traceback_later(0.9 * self.patience, file=sys.__stderr__)

    def finish(self, outcome: Outcome) -> None:
        """Note a check's end. After a bad access CUDA fails every call, so the process ends too."""
        self.write(outcome)
        if outcome.status == FAILED and not self.is_usable():
            os._exit(1)

    def attempt(self, name: str, check: Callable[[], object]) -> None:
        """Run a check that passes unless it raises. What it prints is its detail."""
        self.start(name)
        since = self.output.stat().st_size
        try:
            check()
            outcome = Outcome(name, PASSED, self.printed(since))
        except Skip as reason:
            outcome = Outcome(name, SKIPPED, str(reason))
        except (Exception, SystemExit):
            outcome = failure(name, f"{self.printed(since)}\n{traceback.format_exc(-6)}".strip())
        self.finish(outcome)
