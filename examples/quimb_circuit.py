"""Lower the energy of an Ising chain with a quimb circuit, by tenferro's compiled gradient.

quimb builds and contracts the network. It sees arrays of `tenferro.array_api`, so all that it does
is traced once, differentiated and fused. Needs `pip install quimb`.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import quimb.tensor as qtn
import scipy.optimize
from numpy.typing import NDArray

import tenferro as tn
from devices import parser_with_device
from tenferro import TypedTensor, array_api, float64
from tenferro.array_api import Array

X = np.array([[0, 1], [1, 0]], complex)
Z = np.array([[1, 0], [0, -1]], complex)


def state(angles: Array[float64]) -> Any:
    """The network of a circuit with a layer of RZZ and one of RX for each `angles[layer]`."""
    layers, _, qubits = angles.shape
    psi = qtn.MPS_product_state([np.ones(2, complex) / np.sqrt(2)] * qubits)
    for layer in range(layers):
        gates = [("RZZ", 0, (i, i + 1)) for i in range(qubits - 1)]
        for name, kind, where in [*gates, *(("RX", 1, (i,)) for i in range(qubits))]:
            gate = qtn.Gate(name, angles[layer, kind, where[0], None], where)
            psi = psi.gate(gate.array, where, contract=False)
    return psi


def energy(angles: Array[float64], field: float) -> Array[float64]:
    """The mean of -Σ Z Z - field Σ X."""
    xp, qubits = angles.__array_namespace__(), angles.shape[2]
    psi = state(angles).contract(optimize="greedy")
    terms = [(-np.kron(Z, Z), [f"k{i}", f"k{i + 1}"]) for i in range(qubits - 1)]
    terms += [(-field * X, [f"k{i}"]) for i in range(qubits)]
    means = [
        psi.conj() @ qtn.TensorNetwork([psi]).gate_inds(term, legs).contract()
        for term, legs in terms
    ]
    total: Array[float64] = xp.real(xp.sum(xp.stack(means)))
    return total


def exact_energy(qubits: int, field: float) -> float:
    """The ground state's, from the chain's free fermions."""
    couplings = field * np.eye(qubits) + np.eye(qubits, k=1)
    return -float(np.linalg.svdvals(couplings).sum())


def optimised(qubits: int, layers: int, field: float, steps: int, s: tn.BackendSession) -> float:
    """The least energy that L-BFGS finds."""
    shape = (layers, 2, qubits)

    def loss(angles: Array[float64]) -> Array[float64]:
        return energy(angles, field)

    value_and_grad = tn.compile(tn.ad.value_and_grad(array_api.lift(loss)))

    def objective(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        value, gradient = value_and_grad(s.upload(TypedTensor.from_numpy(flat.reshape(shape))), s)
        return s.item(value), s.download(gradient).to_numpy().ravel()

    start = np.random.default_rng(0).uniform(-0.5, 0, np.prod(shape))
    found = scipy.optimize.minimize(
        objective, start, jac=True, method="L-BFGS-B", options={"maxiter": steps}
    )
    return float(found.fun)


def main() -> None:
    """Print the energy found beside the exact one."""
    parser = parser_with_device(__doc__)
    parser.add_argument("--qubits", type=int, default=8)
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--field", type=float, default=1.0)
    parser.add_argument("--steps", type=int, default=200)
    given = parser.parse_args()
    if given.qubits < 2 or given.layers < 1:
        parser.error("needs at least 2 qubits and 1 layer")
    with given.backend.session() as s:
        found = optimised(given.qubits, given.layers, given.field, given.steps, s)
    print(f"energy {found:.6f}, exact {exact_energy(given.qubits, given.field):.6f}")


if __name__ == "__main__":
    main()
