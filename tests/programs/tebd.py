"""A quench of the transverse-field Ising chain by TEBD, in complex128."""

from dataclasses import dataclass

import tenferro as tn
from tenferro import BackendSession, TypedTensor, complex128, float64, linalg

Amplitudes = TypedTensor[complex128]
Weights = TypedTensor[float64]

ONE = TypedTensor.from_list([[1, 0], [0, 1]], complex128)
X = TypedTensor.from_list([[0, 1], [1, 0]], complex128)
Z = TypedTensor.from_list([[1, 0], [0, -1]], complex128)


@dataclass
class Chain:
    """Right-canonical sites `[left, spin, right]`, and the Schmidt values left of each."""

    sites: list[Amplitudes]
    weights: list[Weights]


def all_up(length: int, s: BackendSession) -> Chain:
    site = TypedTensor.from_list([[[1], [0]]], complex128)
    return Chain([site] * length, [tn.ones((1,), float64, s)] * length)


def gate(bond: int, length: int, field: float, dt: float, s: BackendSession) -> Amplitudes:
    def pair(a: Amplitudes, b: Amplitudes, factor: float) -> Amplitudes:
        return tn.einsum("ac,bd->abcd", [a, b], s).mul(factor, s)

    left, right = (field if end else field / 2 for end in (bond == 0, bond == length - 2))
    minus_h = pair(Z, Z, 1).add(pair(X, ONE, left), s).add(pair(ONE, X, right), s)
    return linalg.expm(minus_h.reshape((4, -1), s).mul(1j * dt, s), s).reshape((2, 2, 2, 2), s)


def apply(chain: Chain, bond: int, u: Amplitudes, max_rank: int, s: BackendSession) -> float:
    pair = tn.ncon([*chain.sites[bond : bond + 2], u], [(-1, 1, 2), (2, 3, -4), (-2, -3, 1, 3)], s)
    theta = pair.mul(chain.weights[bond].cast(complex128, s).reshape((-1, 1, 1, 1), s), s)
    cut = linalg.truncated_svd(
        theta.reshape((2 * theta.shape[0], -1), s), s, max_rank=max_rank, rtol=1e-12
    )
    norm = cut.s.norm(None, s)
    right = cut.vh.unflatten(1, (2, -1), s)
    left = tn.einsum("aijb,cjb->aic", [pair, right.conj(s)], s)
    chain.sites[bond : bond + 2] = left.div(norm.item(), s), right
    chain.weights[bond + 1] = cut.s.div(norm, s)
    return cut.discarded.item()


def evolve(
    chain: Chain, field: float, dt: float, steps: int, max_rank: int, s: BackendSession
) -> float:
    length = len(chain.sites)
    half = [(n, gate(n, length, field, dt / 2, s)) for n in range(length - 1)]
    return sum(apply(chain, n, u, max_rank, s) for n, u in (half + half[::-1]) * steps)


def magnetisation(chain: Chain, site: int, s: BackendSession) -> float:
    b, p = chain.sites[site], chain.weights[site].square(s).cast(complex128, s)
    return tn.einsum("a,aib,ij,ajb", [p, b.conj(s), Z, b], s).real(s).item()


def entropy(chain: Chain, site: int, s: BackendSession) -> float:
    p = chain.weights[site].square(s)
    return -p.dot(p.log(s), s).item()
