"""Symmetric tensors: DMRG beside TeNPy, and its two-site product beside symmray."""

import itertools
import logging
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import symmray
from symmray.packed.kernels import set_packed_kernels
from tenpy.algorithms.dmrg import TwoSiteDMRGEngine
from tenpy.models.hubbard import FermiHubbardChain
from tenpy.models.spins import SpinChain
from tenpy.networks.mps import MPS
from threadpoolctl import threadpool_limits

import tenferro as tn
from tenferro import symmetric as sym

from .report import Result, duration, print_header, print_row, print_table
from .timing import OURS, Contender, Peer, medians, settle, timed

sys.path.append(str(Path(__file__).parent.parent / "examples"))
import dmrg
import heisenberg_dmrg
import hubbard

TENPY, SYMMRAY = "TeNPy", "symmray"
CUTOFF, BONDS = 1e-14, (128, 256, 512)
PRODUCT = "awA,aijb,wxIi,xyJj,byB->AIJB"


def spins(sites, spin):
    options = {"L": sites, "S": spin, "conserve": "Sz", "bc_MPS": "finite"}
    return (
        partial(heisenberg_dmrg.conserving_start, sites, spin),
        lambda: (SpinChain(options.copy()), [("up", "down")[j % 2] for j in range(sites)]),
    )


def electrons(sites, count, u):
    options = {"L": sites, "t": 1.0, "U": u, "mu": 0.0, "bc_MPS": "finite"}
    names = dict(zip(hubbard.SITE.sectors, ("empty", "up", "down", "full"), strict=True))
    start = [names[charge] for charge in hubbard.spread_evenly(sites, count)]
    return partial(hubbard.start, sites, count, u), lambda: (
        FermiHubbardChain(options.copy()),
        start,
    )


# An odd chain of spin 1 has one lowest state in its sector, where an even one has two close ones.
CHAINS = {
    "spin 1/2, 32 sites": spins(32, 0.5),
    "spin 1, 21 sites": spins(21, 1.0),
    "Hubbard, 20 sites": electrons(20, 16, 4.0),
}


def _limits(bond):
    """One for each sweep there and back. The last is the first that starts at the full bond."""
    return [16, 16, 32, bond // 2, bond, bond]


def _our_sweeps(start, bond, s):
    """The seconds of each sweep there and back, and the last one's result."""
    limits = [limit for limit in _limits(bond) for _ in range(2)]
    sweeps = dmrg.sweeps(*start(s), limits, s, cutoff=CUTOFF)
    runs = [timed(Contender(lambda: (next(sweeps), next(sweeps))[1])) for _ in _limits(bond)]
    return [seconds for seconds, _ in runs], runs[-1][1]


def _their_sweeps(start, bond, threads):
    model, sites = start()
    state = MPS.from_product_state(model.lat.mps_sites(), sites, unit_cell_width=len(sites))
    lanczos = {"N_min": 2, "N_max": dmrg.LANCZOS_STEPS}
    options = {"mixer": False, "combine": True, "diag_method": "lanczos", "lanczos_params": lanczos}
    options["trunc_params"] = {"svd_min": CUTOFF, "trunc_cut": None}
    engine, times = TwoSiteDMRGEngine(state, model, options), []
    with threadpool_limits(threads):
        for limit in _limits(bond):
            engine.trunc_params["chi_max"] = limit
            times.append(timed(Contender(engine.sweep))[0])
    return times, engine.update_stats["E_total"][-1]


def _race(name, bond, s):
    ours, theirs = CHAINS[name]
    settle()
    times, last = _our_sweeps(ours, bond, s)
    runs = [_their_sweeps(theirs, bond, threads) for threads in (1, None)]
    np.testing.assert_allclose(last.energy, runs[0][1], rtol=1e-5)
    return [
        Result(f"{name}, bond {bond}", {OURS: pick(times), TENPY: min(pick(t) for t, _ in runs)})
        for pick in (lambda times: times[-1], sum)
    ]


def _operands(name, bond, s):
    """The middle of a chain, with its bonds as DMRG finds them. The blocks are random."""
    start = CHAINS[name][0]
    state = _our_sweeps(start, bond, s)[1].state
    first, second = state[len(state) // 2 - 1 :][:2]
    return first.legs[0], second.legs[2], start(s)[0].sites[0]


def _drawn(a, b, w, s):
    site = w.legs[2]
    every = (a.dual, w.legs[0].dual, a), (a, site, site, b), (b.dual, w.legs[0], b)
    left, pair, right = (sym.normal(tn.random.key(0), legs, tn.float64, s) for legs in every)
    return [left, pair, w, w, right]


def _changed(leg, step):
    """A leg that no one has seen: its sectors differ, and so do their sizes."""
    sectors = sorted(leg.sectors.items(), key=lambda sector: sector[1])
    kept = [sector for place, sector in enumerate(sectors) if not step >> place & 1]
    changed = sym.Leg(leg.group, {charge: size + step % 3 for charge, size in sorted(kept)})
    return changed.dual if leg.is_dual else changed


def _packed(x, s):
    """The same tensor as one of symmray's, whose conventions for fermions differ by signs alone."""
    indices = [symmray.BlockIndex(leg.sectors, dual=leg.is_dual) for leg in x.legs]
    blocks = {charges: block.to_numpy().copy() for charges, block in x.blocks(s).items()}
    kind = symmray.U1U1FermionicArray if x.group.is_fermionic else symmray.U1Array
    return kind(indices=indices, charge=x.charge, blocks=blocks).to_packed()


def _their_product(left, pair, first, second, right):
    x = symmray.tensordot(left, pair, ((0,), (0,)))
    x = symmray.tensordot(x, first, ((0, 2), (0, 3)))
    x = symmray.tensordot(x, second, ((3, 1), (0, 3)))
    return symmray.tensordot(x, right, ((1, 3), (0, 1)))


def _gemms(operands, s):
    """The two products by the blocks, as bare calls of NumPy on the same matrices."""
    left, pair, *_, right = operands
    calls = []
    for block, axis in ((left, 0), (right, 3)):
        others = [each for each in range(4) if each != axis]
        wide = pair.transpose((axis, *others), s).fuse((1, 2, 3), s).blocks(s)
        narrow = {q: x for (q, _), x in block.fuse((1, 2), s).blocks(s).items()}
        calls += [
            (narrow[q].to_numpy().T, x.to_numpy()) for (q, _), x in wide.items() if q in narrow
        ]
    results = [x @ y for x, y in calls]
    return lambda: [np.matmul(*pair, out=z) for pair, z in zip(calls, results, strict=True)]


def _products(name, bond, options, s):
    a, b, w = _operands(name, bond, s)
    operands = _drawn(a, b, w, s)

    def product(pair, s):
        return tn.einsum(PRODUCT, [operands[0], pair, *operands[2:]], s)

    gradient = tn.ad.grad(lambda pair, s: product(pair, s).vdot(operands[1], s))
    contenders = {
        OURS: Contender(partial(product, operands[1], s)),
        SYMMRAY: Peer(partial(_their_product, *(_packed(x, s) for x in operands))),
        "GEMMs": Peer(_gemms(operands, s)),
        "gradient": Contender(partial(gradient, operands[1], s)),
    }
    found = contenders[OURS].call()
    if not w.group.is_fermionic:
        np.testing.assert_allclose(found.norm(s).item(), contenders[SYMMRAY].call().norm())
    warm = medians(contenders, options.effort, (SYMMRAY,))
    firsts = []
    for step in range(1, 8):
        new = _drawn(_changed(a, step), _changed(b, step), w, s)
        calls = (
            partial(tn.einsum, PRODUCT, new, s),
            partial(_their_product, *(_packed(x, s) for x in new)),
        )
        with threadpool_limits(1):
            firsts.append([settle() or timed(Contender(call))[0] for call in calls])
    ours, theirs = np.median(firsts, 0)
    ratios = (
        warm[OURS] / warm[SYMMRAY],
        ours / theirs,
        warm[OURS] / warm["GEMMs"],
        warm["gradient"] / warm[OURS],
    )
    print_row(
        f"{name.partition(',')[0]}, bond {min(a.size, b.size)}",
        duration(warm[OURS]),
        duration(ours),
        *(f"{x:.2f}" for x in ratios),
    )


def run(options):
    logging.getLogger("tenpy").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="tenpy")
    set_packed_kernels("numba")
    every = list(itertools.product(CHAINS, BONDS))
    with options.backend.session() as s:
        # Machine code is made once per machine, and is no part of these times.
        for start, _ in CHAINS.values():
            _our_sweeps(start, 32, s)
        races = [
            _race(*row, s) for row in every if options.only in "sweep {}, bond {}".format(*row)
        ]
        titles = "DMRG with charges, one sweep there and back", "DMRG with charges, every sweep"
        for title, results in zip(titles, zip(*races, strict=True), strict=False):
            print_table(title, results, (TENPY,), (TENPY,))
        if rows := [row for row in every if options.only in "product {}, bond {}".format(*row)]:
            columns = "Warm", "New", "Warm / symmray", "New / symmray", "/ GEMMs", "Gradient /"
            print_header("The two-site product", "Case", *columns)
        for row in rows:
            _products(*row, options, s)
