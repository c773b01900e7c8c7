"""The examples, at sizes that take seconds."""

import runpy
import shlex
import sys
from functools import partial
from importlib import resources
from typing import NamedTuple

from .log import Log, Skip
from .supervising import ROOT

_NO_DOWNLOAD = "from the Hugging Face hub"
_PHOTO = "china.jpg"


class Run(NamedTuple):
    """An example's command line, less `--device cuda`, and text that it prints on the CPU too."""

    command: str
    expected: str


RUNS = [
    Run("fit_ode.py", "birth: 1.090"),
    Run("ipeps.py --iterations 5", "energy per site   -0.6593"),
    Run("ising.py --bond 16", "specific heat      0.724871"),
    Run("tour.py", "Energy -4.258035207"),
    Run("heisenberg_dmrg.py --sites 10 --sweeps 6", "energy            -4.2580352"),
    Run("heisenberg_dmrg.py --sites 10 --sweeps 6 --conserve", "energy            -4.2580352"),
    Run("hubbard.py --sites 4 --sweeps 4", "energy            -1.953145"),
    Run("tdvp.py --sites 6 --time 0.2", "Sz at site 0       0.4900746"),
    Run("vumps.py --bond 6", "energy per site   -1.67192622"),
    Run("fermionic_peps.py --iterations 20", "energy            -2.866"),
    Run("named_attention.py", "accuracy 1.000"),
    Run("train.py --epochs 2", "2      0.5489"),
    Run("quimb_circuit.py --qubits 3 --layers 2", "energy -3.493959"),
    Run("circuit.py --cycles 8", "both give the same bits"),
    Run("gpt2.py --tokens 16 'The capital of France is'", "the capital of the French Republic"),
    Run("llama.py --tokens 16 'What is the capital of France?'", "Paris"),
    Run(f"resnet.py {_PHOTO}", "46.6%  bell cote"),
]

EXCLUDED = {
    "tiny_backend.py": "it is a backend of its own, on the host",
    "demo.py": "it is the programs above, at greater sizes",
}
"""The programs in `examples/` that are not run, each with its reason."""


def _check(run: Run, log: Log) -> None:
    file, *arguments = shlex.split(run.command)
    if arguments == [_PHOTO]:
        arguments = [str(resources.files("sklearn.datasets.images") / _PHOTO)]
    sys.argv = [str(ROOT / "examples" / file), "--device", "cuda", *arguments]
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as end:
        if _NO_DOWNLOAD in str(end):
            raise Skip(f"it needs a download: {str(end).partition(':')[0]}") from end
        if end.code:
            raise
    if run.expected not in log.printed():
        raise AssertionError(f"the output lacks {run.expected!r}, which it has on the CPU")


def names(log: Log) -> list[str]:
    """The command lines."""
    return [run.command for run in RUNS]


def run(names: list[str], log: Log) -> None:
    """Run each as the program of this process."""
    sys.path.insert(0, str(ROOT / "examples"))
    for chosen in RUNS:
        if chosen.command in names:
            log.attempt(chosen.command, partial(_check, chosen, log))
