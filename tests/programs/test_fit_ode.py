"""The example that fits an ODE to noisy data."""

import numpy as np
import pytest
from scipy.integrate import odeint
from scipy.optimize import least_squares

import fit_ode
import tenferro as tn


def test_the_fit_is_the_one_that_scipy_finds_alone():
    counts = fit_ode.noisy_counts(tn.CpuBackend().session()).to_numpy()
    times = np.arange(0, 20, 0.5)

    def residuals(rates):
        def slope(y, t):
            return y * [rates[0] - rates[1] * y[1], rates[2] * y[0] - rates[3]]

        predicted = odeint(slope, fit_ode.START, times, rtol=1e-11, atol=1e-11).T
        return np.log(predicted / counts).ravel()

    expected = least_squares(residuals, fit_ode.TRUE_RATES, diff_step=1e-6).x
    found = [rate.item() for rate in fit_ode.main(None)]
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_the_plot_is_written(tmp_path):
    pytest.importorskip("matplotlib")
    fit_ode.main(tmp_path / "fit.svg")
    assert "predators, counted" in (tmp_path / "fit.svg").read_text(encoding="utf-8")
