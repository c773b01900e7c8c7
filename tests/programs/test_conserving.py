"""DMRG on symmetric tensors, against exact diagonalisation."""

import sys

import numpy as np
import pytest

import heisenberg_dmrg
import hubbard


def output(program, arguments, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [program.__name__, *arguments.split()])
    program.main()
    return capsys.readouterr().out.splitlines()


def free_energy(sites, electrons):
    levels = np.sort(np.repeat(-2 * np.cos(np.arange(1, sites + 1) * np.pi / (sites + 1)), 2))
    return levels[:electrons].sum()


@pytest.mark.parametrize(
    ("program", "arguments", "energy"),
    [
        (heisenberg_dmrg, "--sites 10 --conserve --sweeps 6", -4.258035207283),
        # The sector of 4 electrons lies lower, and a dense run drifts there.
        (hubbard, "--sites 6 --u 4 --sweeps 8", -3.092565319505),
        (hubbard, "--sites 6 --electrons 4 --u 8 --sweeps 8", -3.864874504541),
        (hubbard, "--sites 5 --electrons 7 --u 0 --sweeps 8", free_energy(5, 7)),
    ],
)
def test_energies(program, arguments, energy, monkeypatch, capsys):
    last = output(program, arguments, monkeypatch, capsys)[-1]
    assert float(last.split()[1]) == pytest.approx(energy, abs=1e-8)


def test_a_run_resumes_as_if_it_had_not_stopped(tmp_path, monkeypatch, capsys):
    model, file = "--sites 6 --electrons 4 --bond 8", f"--checkpoint {tmp_path / 'run.npz'}"
    whole = output(hubbard, f"{model} --sweeps 5", monkeypatch, capsys)
    output(hubbard, f"{model} --sweeps 3 {file}", monkeypatch, capsys)
    resumed = output(hubbard, f"{model} --sweeps 5 {file}", monkeypatch, capsys)
    assert "after sweep 3" in resumed[1] and len(resumed) == 6 and resumed[-1] == whole[-1]
    assert output(hubbard, f"{model} --sweeps 5 {file}", monkeypatch, capsys)[-1] == whole[-1]
    with pytest.raises(SystemExit, match="is not a checkpoint of"):
        output(hubbard, f"--sites 6 {file}", monkeypatch, capsys)
