"""Small cases of the physics programs, against exact and published values."""

import functools
import itertools
import math
import sys

import numpy as np
import pytest
from scipy import sparse

import ctmrg
import demo
import fermionic_peps
import heisenberg_dmrg
import ipeps
import ising
import tenferro as tn
from physics import tensor
from tenferro import ad

# Onsager's lnZ, energy and specific heat per site.
ONSAGER = {
    0.4: (0.8793638207749, -1.1060792037458, 0.861698356831),
    0.5: (1.0257928126949, -1.7455645753126, 0.724871448602),
}


@pytest.fixture
def run(monkeypatch, capsys):
    def output(program, arguments):
        monkeypatch.setattr(sys, "argv", [program.__name__, *arguments.split()])
        program.main()
        return capsys.readouterr().out

    return output


def result(output, name):
    return float(output.rpartition(f"\n{name}")[2].split()[0])


def by_exact_diagonalisation(sites, spin):
    m = np.arange(-spin, spin + 1)
    up = np.diag(np.sqrt((spin - m[:-1]) * (spin + m[1:])), -1)
    pair = np.kron(np.diag(m), np.diag(m)) + (np.kron(up, up.T) + np.kron(up.T, up)) / 2
    terms = [
        (np.eye(len(m) ** j), pair, np.eye(len(m) ** (sites - 2 - j))) for j in range(sites - 1)
    ]
    return np.linalg.eigvalsh(sum(functools.reduce(np.kron, term) for term in terms))[0]


def test_dmrg_prints_the_published_energy(run):
    last = run(heisenberg_dmrg, "--sites 10").splitlines()[-1]
    assert last.count("-4.2580352073") == 2


@pytest.mark.parametrize(
    ("sites", "spin"), [(2, 0.5), (3, 0.5), (7, 0.5), (6, 1), (4, 1.5), (3, 2)]
)
def test_dmrg_agrees_with_exact_diagonalisation(run, sites, spin):
    found = result(run(heisenberg_dmrg, f"--sites {sites} --spin {spin}"), "energy")
    assert found == pytest.approx(by_exact_diagonalisation(sites, spin), abs=1e-9)


@pytest.mark.parametrize("beta", ONSAGER)
def test_onsagers_formulas_give_the_published_values(beta):
    np.testing.assert_allclose(ising.onsager(beta), ONSAGER[beta], rtol=0, atol=1e-12)


@pytest.mark.parametrize("beta", [0.001, 0.25, 0.5, 20])
def test_differentiating_ctmrg_gives_onsagers_values(run, beta):
    output = run(ising, f"--beta {beta} --bond 16")
    found = [result(output, name) for name in ising.NAMES]
    np.testing.assert_allclose(found, ising.onsager(beta), rtol=0, atol=1e-6)


def test_the_plot_is_written(run, monkeypatch, tmp_path):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(ctmrg, "MAX_STEPS", 6)
    assert "has not converged" in run(ising, f"--plot {tmp_path / 'ising.svg'} --bond 16")
    assert "specific heat per site" in (tmp_path / "ising.svg").read_text()


def test_ipeps_of_bond_one_finds_the_neel_state(run):
    assert result(run(ipeps, "--bond 1"), "energy per site") == pytest.approx(-0.5, abs=1e-9)


def test_ipeps_reaches_the_published_energy(run):
    found = result(run(ipeps, ""), "energy per site")
    assert found == pytest.approx(-0.6602310935, abs=1e-6)


def test_the_ipeps_gradient_agrees_with_finite_differences():
    s = tn.CpuBackend().session()
    x, direction = np.random.default_rng(1).random((2, 2, 2, 2, 2, 2))
    above, below = (ipeps.energy(tensor(x + h * direction, s), 16, s).item() for h in (1e-5, -1e-5))
    slope = np.vdot(ad.grad(ipeps.energy)(tensor(x, s), 16, s).to_numpy(), direction)
    assert slope == pytest.approx((above - below) / 2e-5, rel=1e-6)


def by_jordan_wigner(rows, columns, particles, v):
    sites = list(np.ndindex(rows, columns))
    c = [
        functools.reduce(np.kron, [*[np.diag([1, -1])] * i, np.eye(2, k=1), np.eye(2**after)])
        for i, after in enumerate(reversed(range(len(sites))))
    ]
    c = list(map(sparse.csr_array, c))
    h = sum(
        v * c[i].T @ c[i] @ c[j].T @ c[j] - c[i].T @ c[j] - c[j].T @ c[i]
        for (i, a), (j, b) in itertools.combinations(enumerate(sites), 2)
        if math.dist(a, b) == 1
    )
    kept = sum(x.T @ x for x in c).diagonal() == particles
    return np.linalg.eigvalsh(h.toarray()[kept][:, kept])[0]


@pytest.mark.parametrize("case", [(2, 3, 3, 1), (2, 2, 2, -0.5), (1, 2, 0, 1)])
def test_a_fermionic_peps_reaches_the_exact_energy(run, case):
    output = run(fermionic_peps, "--rows {} --columns {} --particles {} --v {}".format(*case))
    assert result(output, "energy") == pytest.approx(by_jordan_wigner(*case), abs=1e-6)


def test_the_exact_fermionic_energies():
    for case, energy in fermionic_peps.EXACT.items():
        assert energy == pytest.approx(by_jordan_wigner(*case), abs=1e-11)


@pytest.mark.parametrize(
    ("program", "arguments", "complaint"),
    [
        (fermionic_peps, "--particles 7", "6 sites hold at most 6 fermions"),
        (fermionic_peps, "--rows 6", "2 to 16 sites, got 18"),
        (fermionic_peps, "--v nan", "--v: expected a finite number"),
        (heisenberg_dmrg, "--sites 1", "--sites: expected an integer of 2 or more, got '1'"),
        (heisenberg_dmrg, "--spin 0.7", "--spin: invalid choice"),
        (ising, "--beta nan", "--beta: expected a number from 0.001 to 20, got nan"),
        (ising, "--plot curves.txt", "--plot: expected a .png, .pdf or .svg"),
        (ising, "--plot absent/curves.png", "--plot: there is no folder absent"),
        (ipeps, "--environment 2.5", "--environment: expected an integer of 1 or more"),
        (ipeps, "--device tpu", "expected cpu, cuda or cuda:N"),
    ],
)
def test_bad_arguments_are_refused(run, capsys, program, arguments, complaint):
    with pytest.raises(SystemExit, match="2"):
        run(program, arguments)
    assert complaint in capsys.readouterr().err


def test_the_demo_agrees_with_its_references(run, tmp_path):
    output = run(demo, f"--plot {tmp_path / 'demo.png'}")
    distances = [float(line.split(" from ")[0].split()[-1]) for line in output.splitlines()[1:-1]]
    assert len(distances) == 4 and max(distances) < 1e-6
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")
