"""Print Markdown tables of tenferro's speed and accuracy."""

import argparse
import importlib
from pathlib import Path

from tenferro.conformance._targets import load_backend

from .allocator import restart_keeping_memory
from .report import describe_machine
from .timing import FULL, QUICK, Options

# Each is a module with `run(options)`. Only those chosen are imported, along with their peers.
SUITES = {
    "small": "small",
    "streaming": "streaming",
    "permutation": "permutation",
    "products": "products",
    "einsum": "einsum",
    "shapes": "new_shapes",
    "cluster": "cluster",
    "indexing": "indexing",
    "linalg": "linalg",
    "krylov": "krylov",
    "gradients": "gradients",
    "eager": "eager",
    "named": "named",
    "array-api": "array_api",
    "compile": "compiled",
    "compile-cost": "compile_cost",
    "loops": "loops",
    "models": "models",
    "convolution": "convolution",
    "physics": "physics",
    "symmetric": "symmetric",
    "import": "startup",
    "accuracy": "accuracy",
    "gpu": "gpu",
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="suite", help=f"any of {', '.join(SUITES)}")
    parser.add_argument("--only", default="", metavar="SUBSTRING", help="rows whose name holds it")
    parser.add_argument("--quick", action="store_true", help="fewer samples, so noisier")
    parser.add_argument(
        "--backend", default="cpu", help="cpu, numpy, cuda or package.module:factory"
    )
    parser.add_argument("--data", type=Path, help="a folder of further einsum instances")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.suites if name not in SUITES]:
        parser.error(f"no suite named {unknown[0]!r}; choose from {', '.join(SUITES)}")
    restart_keeping_memory()
    effort = QUICK if arguments.quick else FULL
    options = Options(load_backend(arguments.backend), arguments.only, effort, arguments.data)
    print(describe_machine())
    for name in arguments.suites or [name for name in SUITES if name != "gpu"]:
        importlib.import_module(f"benchmarks.{SUITES[name]}").run(options)


if __name__ == "__main__":
    main()
