"""Importing the library and running a first small op, timed inside a new interpreter."""

import statistics
import subprocess
import sys

from .report import Result, print_table
from .timing import OURS

NAME = "import and a first add"
PROGRAMS = {
    OURS: """
import tenferro as tn
x = tn.TypedTensor.from_list([1.0, 2.0], tn.float64)
with tn.CpuBackend().session() as s:
    x.add(x, s)
""",
    "NumPy": "import numpy",
}


def _seconds(program):
    timed = (
        f"import time\nstart = time.perf_counter()\n{program}\nprint(time.perf_counter() - start)"
    )
    # -E ignores PYTHONDONTWRITEBYTECODE: an installed package has its bytecode.
    return float(subprocess.check_output([sys.executable, "-E", "-c", timed]))


def run(options):
    if options.only not in NAME:
        return
    rounds = [
        {library: _seconds(program) for library, program in PROGRAMS.items()}
        for _ in range(1 + 3 * options.effort.rounds)
    ]
    seconds = {key: statistics.median(times[key] for times in rounds[1:]) for key in PROGRAMS}
    print_table("Import", [Result(NAME, seconds, rounds[0][OURS])], ("NumPy",), ("NumPy",))
