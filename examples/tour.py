"""The ground state of a chain of ten quantum spins, found with a few ops and checked."""

import sys
import tempfile
from pathlib import Path

import tenferro as tn
from devices import parser_with_device
from tenferro import BackendSession, TypedTensor, float64

SITES = 10
EXACT_ENERGY = -4.258035207283  # of the open Heisenberg chain, by exact diagonalisation

State = TypedTensor[float64]  # an amplitude for each setting of the spins: one axis per site


def bond(state: State, site: int, s: BackendSession) -> State:
    """Sⱼ·Sⱼ₊₁ applied to a state. For spin ½ it is half their exchange, less a quarter."""
    return state.swapaxes(site, site + 1, s).mul(0.5, s).sub(state.mul(0.25, s), s)


def ground_state(s: BackendSession) -> State:
    """Power iteration on -H, whose dominant eigenvector is the state of least energy."""
    state = tn.random.normal(tn.random.key(0), (2,) * SITES, float64, s)
    for _ in range(200):
        terms = tn.stack([bond(state, site, s) for site in range(SITES - 1)], -1, s)
        state = terms.reduce_sum(-1, s).neg(s)
        state = state.div(state.norm(None, s), s)
    return state


def main() -> None:
    """Find the state, pass it through a file, and measure it."""
    backend = parser_with_device(__doc__).parse_args().backend
    with backend.session() as s, tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "chain.safetensors")
        tn.io.save(path, {"ground": s.download(ground_state(s))})
        with tn.io.load(path) as file:
            state = s.upload(file["ground"]).as_typed(float64)
        print(f"The state:\n{s.download(state).summary()}\n")

        bonds = tn.stack([state.vdot(bond(state, site, s), s) for site in range(SITES - 1)], 0, s)
        print(f"The energy of each bond:\n{s.download(bonds).with_name('bonds')}\n")

        print("The likeliest settings:")
        chances, settings = map(s.download, state.square(s).flatten(s).topk(2, 0, s))
        for place in range(2):
            # Flat order is column-major, so site 0 is the lowest bit.
            spins = " ".join("+-"[settings.get(place) >> site & 1] for site in range(SITES))
            print(f"{spins}   {chances.get(place):.2%}")

        energy = s.item(bonds.reduce_sum(None, s))
    print(f"\nEnergy {energy:.12f}\nExact  {EXACT_ENERGY:.12f}")
    if not abs(energy - EXACT_ENERGY) < 1e-10:
        sys.exit("The two differ.")


if __name__ == "__main__":
    main()
