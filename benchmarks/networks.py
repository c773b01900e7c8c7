"""Seeded tensor networks for the einsum suite, each with an equation, shapes and a path."""

import itertools

import numpy as np
import opt_einsum


def _instance(terms, output, extent, path=None):
    """A label is any hashable value, and `extent(label)` its size. The default path is greedy."""
    labels = dict.fromkeys(itertools.chain(*terms))
    symbol = {label: opt_einsum.get_symbol(n) for n, label in enumerate(labels)}
    *left, right = ("".join(map(symbol.get, term)) for term in (*terms, output))
    equation, shapes = f"{','.join(left)}->{right}", [tuple(map(extent, term)) for term in terms]
    path = path or opt_einsum.contract_path(equation, *shapes, shapes=True, optimize="greedy")[0]
    return {"equation": equation, "shapes": shapes, "path": path}


def _in_written_order(terms):
    return [(0, 1), *((0, last) for last in range(len(terms) - 2, 0, -1))]


def _written(equation, **extents):
    """Each keyword is the labels that have that extent."""
    left, output = equation.split("->")
    terms = left.split(",")
    extent = {label: size for labels, size in extents.items() for label in labels}
    return _instance(terms, output, extent.get, _in_written_order(terms))


def _overlap(sites, most):
    """Of two matrix product states whose bonds vary."""
    bonds = np.random.default_rng(0).integers(most // 4, most, (2, sites + 1)).tolist()
    terms = [
        [*((side, n) for n in (site, site + 1) if 0 < n < sites), site]
        for site in range(sites)
        for side in (0, 1)
    ]
    path = _in_written_order(terms)
    return _instance(terms, [], lambda x: 3 if isinstance(x, int) else bonds[x[0]][x[1]], path)


def _lattice(side, bond):
    """A square lattice, with a tensor on each site."""
    sites = list(itertools.product(range(side), repeat=2))
    terms = [
        [frozenset((a, b)) for b in sites if abs(a[0] - b[0]) + abs(a[1] - b[1]) == 1]
        for a in sites
    ]
    return _instance(terms, [], lambda _: bond)


def _circuit(qubits, layers):
    """The state after layers of gates on random pairs."""
    rng, wires = np.random.default_rng(0), [(qubit, 0) for qubit in range(qubits)]
    terms = [[wire] for wire in wires]
    for layer in range(1, layers + 1):
        for a, b in rng.permutation(qubits).reshape(-1, 2).tolist():
            terms.append([(a, layer), (b, layer), wires[a], wires[b]])
            wires[a], wires[b] = terms[-1][:2]
    return _instance(terms, wires, lambda _: 2)


def _graphical_model(variables, factors, states):
    """A partition function. A variable is shared by any number of factors."""
    rng = np.random.default_rng(0)
    terms = [rng.choice(variables, 2, replace=False).tolist() for _ in range(factors)]
    return _instance(terms, [], lambda _: states)


NETWORKS = {
    "two-site DMRG product, bond 201": _written(
        "awc,aijb,wxik,xyjl,byd->ckld", abcd=201, wxy=5, ijkl=2
    ),
    "CTMRG corner, bonds 81 and 9": _written("ab,auc,ble,uldr->cred", abce=81, uldr=9),
    "one index of 47x47x47x47 transformed": _written("pqrs,qj->pjrs", pqrsj=47),
    "attention scores, 96 heads of 129x64": _written("bqhd,bkhd->bhqk", b=8, h=12, qk=129, d=64),
    "overlap of two MPS, 100 sites": _overlap(100, 64),
    "7x7 lattice, bond 5": _lattice(7, 5),
    "circuit, 20 qubits, 4 layers": _circuit(20, 4),
    "graphical model, 30 variables": _graphical_model(30, 75, 3),
}
