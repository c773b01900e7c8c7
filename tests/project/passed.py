"""The plugin behind `--passed`, with which a second run does only what the first one skipped.

It lists passes and not skips, since a module that is skipped whole never names its tests.
"""

import json


class Passed:
    """Leave out the tests that this file lists, and add those that pass to it."""

    def __init__(self, path):
        self._path = path
        self._names = set(json.loads(path.read_text()) if path.exists() else ())

    def pytest_collection_modifyitems(self, config, items):
        config.hook.pytest_deselected(items=[x for x in items if x.nodeid in self._names])
        items[:] = [x for x in items if x.nodeid not in self._names]

    def pytest_runtest_logreport(self, report):
        if report.failed:
            self._names.discard(report.nodeid)
        elif report.passed and report.when == "call":
            self._names.add(report.nodeid)

    def pytest_sessionfinish(self, session):
        # Under xdist the controller hears every worker's reports.
        if not hasattr(session.config, "workerinput"):
            self._path.write_text(json.dumps(sorted(self._names)))
