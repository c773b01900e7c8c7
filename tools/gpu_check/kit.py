"""The conformance kit's quick cases."""

import tenferro as tn
from tenferro.conformance import cases, run_case

from .log import PASSED, Log, Outcome, failure


def names(log: Log) -> list[str]:
    """Every case, with those of one op together."""
    return list(map(str, cases()))


def run(names: list[str], log: Log) -> None:
    """The backend has every kernel, so a case that it does not support has failed."""
    ops = list({name.partition("-")[0] for name in names})
    by_name, backend = {str(case): case for case in cases(ops)}, tn.CudaBackend()
    for name in names:
        log.start(name)
        _, status, detail, _ = run_case(by_name[name], backend)
        # The report shows the end of a detail, and the kit's begin with what matters.
        beginning = "\n".join(detail.splitlines()[:20])
        log.finish(Outcome(name, PASSED) if status == "pass" else failure(name, beginning))
