"""`examples/vumps.py`, against the free fermions of the Ising chain."""

import math
import sys

import pytest

import vumps


@pytest.fixture
def run(monkeypatch, capsys):
    def output(arguments):
        monkeypatch.setattr(sys, "argv", ["vumps", *arguments.split()])
        vumps.main()
        return capsys.readouterr().out

    return output


@pytest.mark.parametrize(
    ("arguments", "exact", "error"),
    [
        ("--field 1.5 --bond 8", -1.671926221536, 1e-9),
        ("--field 1 --bond 6", -4 / math.pi, 3e-5),
        ("--field 0", -1, 1e-9),
    ],
)
def test_it_converges_to_the_exact_energy(run, arguments, exact, error):
    output = run(arguments)
    assert "\nconverged\n" in output
    words = output.rpartition("energy per site")[2].split()
    assert float(words[0]) == pytest.approx(exact, abs=error)
    assert float(words[2]) == pytest.approx(exact, abs=1e-10)


def test_the_correlation_length_approaches_the_exact_one_from_below(run):
    length = float(run("--field 3 --bond 8").partition("correlation length")[2].split()[0])
    assert 0.8 < length * math.log(3) < 1


def test_a_field_that_is_not_finite_is_refused(run, capsys):
    with pytest.raises(SystemExit, match="2"):
        run("--field nan")
    assert "--field: expected a number" in capsys.readouterr().err
