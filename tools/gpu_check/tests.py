"""The tests that need a GPU, and those that compare our stubs with this machine's CuPy."""

import pytest

from .log import PASSED, SKIPPED, Log, Outcome, failure

_OPTIONS = ["-q", "--capture=sys", "--tb=short", "-p", "no:cacheprovider", "-p", "no:faulthandler"]
_ALSO = "tests/cuda/test_cuda_interface.py::"


def _unpassed(report: pytest.TestReport | pytest.CollectReport) -> Outcome:
    if report.skipped:
        return Outcome(report.nodeid, SKIPPED, report.longrepr[-1].removeprefix("Skipped: "))
    return failure(report.nodeid, report.longreprtext)


class _Listing:
    def __init__(self, log: Log) -> None:
        self._log = log
        self.names: list[str] = []

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._log.write(_unpassed(report))

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if item.get_closest_marker("gpu") or item.nodeid.startswith(_ALSO):
            self.names.append(item.nodeid)


class _Running:
    def __init__(self, log: Log) -> None:
        self._log = log

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._log.start(nodeid)
        self._outcome = Outcome(nodeid, PASSED)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed and self._outcome.status == PASSED:
            self._outcome = _unpassed(report)

    def pytest_runtest_logfinish(self) -> None:
        self._log.finish(self._outcome)


def names(log: Log) -> list[str]:
    """A file that cannot be imported is reported, and the others are still listed."""
    listing = _Listing(log)
    options = "--collect-only", "--continue-on-collection-errors"
    code = pytest.main([*_OPTIONS, *options, "tests/cuda"], [listing])
    if not listing.names:
        raise SystemExit(code or 1)
    return listing.names


def run(names: list[str], log: Log) -> None:
    """Run the tests of these node IDs."""
    pytest.main([*_OPTIONS, *names], [_Running(log)])
