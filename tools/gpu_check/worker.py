"""One process of the check: `python -m tools.gpu_check.worker FOLDER`."""

import contextlib
import importlib
import json
import sys
from pathlib import Path

from .log import NOT_RUN, Log, Outcome


def _is_usable() -> bool:
    import tenferro as tn

    try:
        tn.CudaBackend().synchronize()
    except tn.BackendError:
        return False
    return True


def main(log: Log) -> None:
    """Run the checks that the orders name, or if they name none, list the part's checks."""
    orders = json.loads(log.orders.read_text())
    log.patience, log.is_usable, log.stand_in = orders["patience"], _is_usable, orders["stand_in"]
    part = importlib.import_module(orders["module"])
    if orders["names"] is None:
        for name in part.names(log):
            log.write(Outcome(name, NOT_RUN))
        return
    with contextlib.ExitStack() as stack:
        if log.stand_in:
            from tests.cuda.emulation import emulated

            stack.enter_context(emulated())
        part.run(orders["names"], log)


if __name__ == "__main__":
    main(Log(Path(sys.argv[1])))
