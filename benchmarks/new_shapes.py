"""The cost of shapes that keep changing, as the bonds of a tensor network do."""

import itertools
import statistics
from functools import partial

import tenferro as tn

from .report import duration, print_header, print_row
from .timing import Contender, timed

DMRG = "awA,aijb,wxIi,xyJj,byB->AIJB"


def _dmrg_shapes(a, b):
    return (a, 5, a), (a, 2, 2, b), (5, 5, 2, 2), (5, 5, 2, 2), (b, 5, b)


def _dmrg(s, bonds):
    """The seconds to plan the einsum, that its first call takes beyond that, and of a warm call."""
    shapes = _dmrg_shapes(*bonds)
    operands = [tn.ones(shape, tn.float64, s) for shape in shapes]
    planning, plan = timed(Contender(partial(tn.einsum_plan, DMRG, shapes)))
    call = Contender(partial(plan, operands, s), s.synchronize)
    first, *later = (timed(call)[0] for _ in range(6))
    warm = statistics.median(later)
    return planning, first - warm, warm


def _planning(options):
    with options.backend.session() as s:
        # Other bonds come first, so that the equation has been seen and its kernels exist.
        for bonds in itertools.product((20, 21, 40, 41), repeat=2):
            _dmrg(s, bonds)
        times = [_dmrg(s, bonds) for bonds in itertools.product(range(25, 36), repeat=2)]
    plan, kernels, warm = map(statistics.median, zip(*times, strict=True))
    print_header(
        "Planning DMRG's einsum for new bonds near 30", "Part", "Time", "Warm call", "Ratio"
    )
    parts = {"order and layouts": plan, "the backend's products": kernels, "both": plan + kernels}
    for name, seconds in parts.items():
        print_row(name, duration(seconds), duration(warm), f"{seconds / warm:.2f}")


def _cycle(op, count, options):
    """The seconds for each op, once the caches have settled."""
    shapes = itertools.islice(itertools.product(range(2, 19), repeat=3), count)
    with options.backend.session() as s:
        operands = [tn.ones(shape, tn.float64, s) for shape in shapes]
        s._plans.clear()

        def sweep():
            for x in operands:
                op(x, s)

        times = [
            timed(Contender(sweep, s.synchronize))[0] for _ in range(2 + options.effort.rounds)
        ]
    return min(times[2:]) / count


CYCLES = {
    "add": lambda x, s: x.add(x, s),
    "tensordot": lambda x, s: x.tensordot(x, ((0, 1), (0, 1)), s),
    "einsum": lambda x, s: tn.einsum("abc,abd->cd", [x, x], s),
}


def run(options):
    if options.only in "planning":
        _planning(options)
    if cycles := {name: op for name, op in CYCLES.items() if options.only in f"cycle of {name}"}:
        print_header("An op in a cycle of shapes", "Op", "4,200", "4,000", "Ratio")
    for name, op in cycles.items():
        longer, shorter = (_cycle(op, count, options) for count in (4200, 4000))
        print_row(name, duration(longer), duration(shorter), f"{longer / shorter:.2f}")
