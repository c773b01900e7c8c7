"""Runs a part's checks in worker processes, and goes on past one that crashes or hangs."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from .log import FAILED, NOT_RUN, STARTED, Log, Outcome, failure

ROOT = Path(__file__).resolve().parents[2]
# The seconds that imports may take, from a cluster's shared disks.
_START_UP = 180


class _Ended(NamedTuple):
    outcomes: list[Outcome]
    reason: str
    """Why the worker ended, unless it just finished."""
    printed: str


def _caches() -> dict[str, str]:
    """Folders in place of a home that cannot be written, without which CuPy does not import."""
    try:
        tempfile.TemporaryFile(dir=Path.home()).close()
    except (OSError, RuntimeError):
        folder = tempfile.mkdtemp()
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        names = "CUPY_CACHE_DIR", "MPLCONFIGDIR", "TENFERRO_CACHE_DIR"
        return {name: os.path.join(folder, name.lower()) for name in names}
    return {}


def _kill(process: subprocess.Popen[bytes]) -> None:
    """End a worker, and any processes of its own."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
    # One that is stuck in the driver may never end.
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(5)


class Supervisor:
    """Starts workers until a deadline. Its methods may be called from several threads."""

    def __init__(self, *, stand_in: bool, download: bool, package: str = __package__) -> None:
        self.deadline = float("inf")
        """By `time.monotonic`."""
        self._stand_in, self._package, self._interrupted = stand_in, package, False
        paths = ROOT, ROOT / "typed", ROOT / "backends", os.environ.get("PYTHONPATH")
        self._environment = {
            # Workers share the cores, and JAX would claim most of the GPU's memory.
            "OPENBLAS_NUM_THREADS": "1",
            "JAX_PLATFORMS": "cpu",
            **_caches(),
            **os.environ,
            **({} if download else {"HF_HUB_OFFLINE": "1"}),
            "PYTHONPATH": os.pathsep.join(str(path) for path in paths if path),
            "PYTHONIOENCODING": "utf-8",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }

    def interrupt(self) -> None:
        """End the workers, and start no more."""
        self._interrupted = True

    def _stop_reason(self) -> str:
        if self._interrupted:
            return "the check was interrupted"
        return "the time ran out" if time.monotonic() > self.deadline else ""

    def _watch(self, process: subprocess.Popen[bytes], log: Log, patience: float) -> str:
        size, changed = 0, time.monotonic()
        while (code := process.poll()) is None:
            if (now := log.size()) != size:
                size, changed = now, time.monotonic()
            if reason := self._stop_reason():
                return reason
            allowed = patience if size else max(patience, _START_UP)
            if time.monotonic() - changed > allowed:
                return f"it hung for {allowed:g} s"
            time.sleep(0.05)
        if code < 0:
            return f"its process crashed: {signal.strsignal(-code)}"
        return f"its process ended with code {code}" if code else ""

    def _work(self, part: str, names: list[str] | None, patience: float) -> _Ended:
        if reason := self._stop_reason():
            return _Ended([], reason, "")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            log, module = Log(Path(folder)), f"{self._package}.{part}"
            orders = {"module": module, "names": names, "patience": patience}
            log.orders.write_text(json.dumps({**orders, "stand_in": self._stand_in}))
            with log.output.open("ab") as output:
                process = subprocess.Popen(
                    [sys.executable, "-u", "-Xfaulthandler", "-m", f"{__package__}.worker", folder],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    cwd=ROOT,
                    env=self._environment,
                    start_new_session=True,
                )
            try:
                reason = self._watch(process, log, patience)
            finally:
                _kill(process)
            return _Ended(log.outcomes(), reason, log.printed())

    def _blamed(self, name: str, ended: _Ended) -> Outcome:
        if ended.reason and ended.reason == self._stop_reason():
            return Outcome(name, NOT_RUN, ended.reason)
        text = f"{ended.printed}\n{ended.reason or 'its process ended with no result'}".strip()
        return failure(name, text) if "code" in ended.reason else Outcome(name, FAILED, text)

    def listed(self, part: str, patience: float) -> tuple[list[str], list[Outcome]]:
        """The names of a part's checks, and whatever kept any from being listed."""
        ended = self._work(part, None, patience)
        problems = [outcome for outcome in ended.outcomes if outcome.status != NOT_RUN]
        if ended.reason:
            problems.append(self._blamed(f"all of {part}", ended))
        return [outcome.name for outcome in ended.outcomes if outcome.status == NOT_RUN], problems

    def run(self, part: str, names: list[str], patience: float) -> list[Outcome]:
        """The outcome of each check. A new worker takes over the rest from one that ends early."""
        found: dict[str, Outcome] = {}
        while left := [name for name in names if name not in found]:
            ended = self._work(part, left, patience)
            latest = {outcome.name: outcome for outcome in ended.outcomes if outcome.name in left}
            # A worker that could not begin would do no better the next time.
            for name in latest or left:
                is_over = name in latest and latest[name].status != STARTED
                found[name] = latest[name] if is_over else self._blamed(name, ended)
        return [found[name] for name in names]
