"""The ground-state energy of an open Hubbard chain, by DMRG that conserves charge and spin.

    H = -Σ (c†ⱼ cⱼ₊₁ + h.c.) + U Σ n↑ n↓

The tensors are fermionic, so there is no Jordan-Wigner string.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import dmrg
import tenferro as tn
from conserving import Symmetric, conserving_chain
from devices import parser_with_device
from physics import at_least, report
from tenferro import BackendSession
from tenferro import symmetric as sym

# The charges are the number of electrons and 2 Sᶻ. The last state is c†↑ c†↓ on the first.
SITE = sym.Leg(sym.fermionic(sym.U1) * sym.U1, {(0, 0): 1, (1, 1): 1, (1, -1): 1, (2, 0): 1})
CHANNELS = [(0, 0), (1, 1), (1, -1), (-1, -1), (-1, 1), (0, 0)]

# By sites, electrons and U.
PUBLISHED = {
    (6, 6, 4): (-3.092565319505, "exact diagonalisation"),
    (6, 4, 4): (-4.422071147759, "exact diagonalisation"),
    (8, 8, 4): (-4.235806999130, "exact diagonalisation"),
    (8, 6, 8): (-4.906600675375, "exact diagonalisation"),
    (20, 20, 4): (-11.1121845655, "TeNPy at bond 512"),
    (20, 16, 4): (-15.1053687605, "TeNPy at bond 512"),
    (20, 20, 8): (-6.3463854757, "TeNPy at bond 512"),
    (20, 16, 8): (-11.9384072233, "TeNPy at bond 512"),
}


def site_operator(u: float) -> NDArray[np.float64]:
    """One site of H as a matrix product operator: [left, right, row, column]."""
    up, down = np.zeros((2, 4, 4))
    up[0, 1] = up[2, 3] = down[0, 2] = 1
    down[1, 3] = -1
    w = np.zeros((6, 6, 4, 4))
    w[0, 0] = w[5, 5] = np.eye(4)
    w[0, 5] = u * up.T @ up @ down.T @ down
    # -c†ⱼ cⱼ₊₁, and its adjoint +cⱼ c†ⱼ₊₁.
    w[0, 1:5] = -up.T, -down.T, up, down
    w[1:5, 5] = up, down, up.T, down.T
    return w


def spread_evenly(sites: int, electrons: int) -> list[tuple[int, int]]:
    """The charges of a product state whose spins point up and down in turn."""
    before = [(site * electrons + sites // 2) // sites for site in range(sites + 1)]
    return [(b - a, b % 2 - a % 2) for a, b in itertools.pairwise(before)]


def start(
    sites: int, electrons: int, u: float, s: BackendSession
) -> tuple[dmrg.Hamiltonian[Symmetric], list[Symmetric]]:
    """H, and the state to begin from."""
    return conserving_chain(site_operator(u), CHANNELS, SITE, spread_evenly(sites, electrons), s)


def _resumed(file: Path, model: dict[str, float]) -> tuple[list[float], list[Symmetric]]:
    """The energy of each sweep that a checkpoint has done, and its state."""
    with tn.io.load(file) as stored:
        saved = stored.tree()
    if not isinstance(saved, dict) or saved.get("model") != model:
        raise SystemExit(f"{file} is not a checkpoint of {model}; name another file")
    return saved["energies"], saved["state"]


def run(options: argparse.Namespace, s: BackendSession) -> float:
    """The last energy. With a checkpoint, each sweep is saved, and none is done twice."""
    model = {name: getattr(options, name) for name in ("sites", "electrons", "u")}
    h, state = start(options.sites, options.electrons, options.u, s)
    energies: list[float] = []
    if options.checkpoint and options.checkpoint.exists():
        energies, state = _resumed(options.checkpoint, model)
        state = [s.upload(site) for site in state]
        print(f"Resuming after sweep {len(energies)} from {options.checkpoint}")
    done = len(energies)
    limits = dmrg.bonds(options.bond, options.sweeps)[done:]
    for sweep in dmrg.printed(dmrg.sweeps(h, state, limits, s, rightward=done % 2 == 0), done + 1):
        energies.append(sweep.energy)
        if options.checkpoint:
            state = [s.download(site) for site in sweep.state]
            tn.io.save(options.checkpoint, {"model": model, "energies": energies, "state": state})
    return energies[-1]


def _checkpoint_file(text: str) -> Path:
    file = Path(text)
    if file.suffix not in (".npz", ".safetensors") or not file.parent.is_dir():
        raise argparse.ArgumentTypeError(
            "expected a .npz or .safetensors file in a folder that exists"
        )
    return file


def main() -> None:
    """Print each sweep, then the energy."""
    parser = parser_with_device(__doc__)
    parser.add_argument("--sites", type=at_least(2), default=20, help="default 20")
    parser.add_argument("--electrons", type=at_least(0), help="default one a site")
    parser.add_argument("--u", type=float, default=4.0, help="the repulsion, default 4")
    parser.add_argument("--bond", type=at_least(1), default=256, help="the largest, default 256")
    parser.add_argument("--sweeps", type=at_least(1), default=14, help="default 14")
    parser.add_argument(
        "--checkpoint", type=_checkpoint_file, help="a file to save each sweep in, and resume from"
    )
    options = parser.parse_args()
    if options.electrons is None:
        options.electrons = options.sites
    if options.electrons > 2 * options.sites or not np.isfinite(options.u):
        parser.error("a site holds at most 2 electrons, and U must be finite")
    print(
        f"Hubbard chain of {options.sites} sites, {options.electrons} electrons, U = {options.u:g}"
    )
    with options.backend.session() as s:
        energy = run(options, s)
    report(
        "energy", energy, *PUBLISHED.get((options.sites, options.electrons, options.u), (None, ""))
    )


if __name__ == "__main__":
    main()
