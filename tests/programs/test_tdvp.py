"""The quench of `examples/tdvp.py`, against the dense exponential."""

import functools
import sys

import numpy as np
import pytest
from scipy.sparse import eye_array, kron
from scipy.sparse.linalg import expm_multiply

import tdvp
import tenferro as tn


def exact(sites, time):
    up, z = np.array([[0, 1], [0, 0]]), np.diag([0.5, -0.5])
    pair = np.kron(z, z) + (np.kron(up, up.T) + np.kron(up.T, up)) / 2
    h = sum(
        kron(kron(eye_array(2**j), pair), eye_array(2 ** (sites - 2 - j))) for j in range(sites - 1)
    )
    neel = functools.reduce(np.kron, [np.eye(2)[j % 2] for j in range(sites)])
    weights = np.abs(expm_multiply(-1j * time * h.tocsr(), neel + 0j)) ** 2
    return weights.reshape(2, -1).sum(1) @ [0.5, -0.5]


def test_the_published_value():
    assert tdvp.EXACT[10, 1.0] == pytest.approx(exact(10, 1), abs=1e-10)


@pytest.mark.parametrize("sites", [2, 3, 6])
def test_the_magnetisation(sites):
    with tn.CpuBackend(kernels="numpy").session() as s:
        moments = list(tdvp.tdvp(sites, 0.5, 10, 64, s))
    assert [moment.time for moment in moments] == pytest.approx(np.linspace(0, 0.5, 11))
    assert moments[-1].magnetisation == pytest.approx(exact(sites, 0.5), abs=1e-6)


def test_the_plot_is_written(monkeypatch, capsys, tmp_path):
    pytest.importorskip("matplotlib")
    file = tmp_path / "quench.svg"
    monkeypatch.setattr(sys, "argv", ["tdvp", "--sites", "2", "--time", "1", "--plot", str(file)])
    tdvp.main()
    assert f"{np.cos(1) / 2:.10f}" in capsys.readouterr().out
    assert "Néel quench, 2 sites" in file.read_text(encoding="utf-8")


def test_a_bad_time_is_refused(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["tdvp", "--time", "nan"])
    with pytest.raises(SystemExit, match="2"):
        tdvp.main()
    assert "--time: expected a positive number" in capsys.readouterr().err
