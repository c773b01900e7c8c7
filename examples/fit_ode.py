"""Fit the four rates of a predator and prey model to noisy counts, with SciPy's L-BFGS.

The model is written with operators. `scan` integrates it, `grad` goes back through the steps, and
`compile` makes both one native program.
"""

from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import minimize

import tenferro as tn
from devices import parser_with_device
from tenferro import BackendSession, EagerTensor, TypedTensor, ad

Array: TypeAlias = EagerTensor[tn.float64]

TRUE_RATES = (1.1, 0.4, 0.1, 0.4)
START = (10.0, 5.0)
STEP, STEPS, STEPS_PER_COUNT = 0.05, 400, 10
NOISE = 0.1


class Rates(NamedTuple):
    """The Lotka-Volterra parameters."""

    birth: Array
    predation: Array
    growth: Array
    death: Array


def slope(y: Array, rates: Rates) -> Array:
    """dy/dt for y = (prey, predators)."""
    prey, predators = y
    return EagerTensor.stack(
        [
            prey * (rates.birth - rates.predation * predators),
            predators * (rates.growth * prey - rates.death),
        ],
        0,
    )


def trajectory(rates: Rates, start: Array, s: BackendSession) -> Array:
    """The populations at each step, `[2, STEPS]`, by the classical Runge-Kutta method."""

    def step(y: Array, _: None, s: BackendSession) -> tuple[Array, Array]:
        k1 = slope(y, rates)
        k2 = slope(y + STEP / 2 * k1, rates)
        k3 = slope(y + STEP / 2 * k2, rates)
        k4 = slope(y + STEP * k3, rates)
        return y + STEP / 6 * (k1 + 2 * k2 + 2 * k3 + k4), y

    return tn.scan(step, start, None, s, length=STEPS)[1]


def noisy_counts(s: BackendSession) -> Array:
    """Data from SciPy's own integrator, each count off by about a tenth."""
    a, b, c, d = TRUE_RATES
    times = STEP * np.arange(0, STEPS, STEPS_PER_COUNT)
    exact = solve_ivp(
        lambda t, y: [y[0] * (a - b * y[1]), y[1] * (c * y[0] - d)],
        (0, times[-1]),
        START,
        t_eval=times,
        rtol=1e-10,
    ).y
    noise = np.random.default_rng(0).lognormal(0, NOISE, exact.shape)
    return EagerTensor(s.upload(TypedTensor.from_numpy(exact * noise)), s)


def fit(guess: Rates, start: Array, counts: Array, s: BackendSession) -> Rates:
    """The rates with the least squared error in the logarithms of the counts."""

    def loss(rates: Rates, s: BackendSession) -> Array:
        predicted = trajectory(rates, start, s)[:, ::STEPS_PER_COUNT]
        return ((predicted / counts).log() ** 2).reduce_mean(None)

    first, unravel = tn.tree.ravel(guess, s)

    @tn.compile
    @ad.value_and_grad
    def of_vector(vector: tn.Tensor, s: BackendSession) -> Array:
        return loss(unravel(vector, s), s)

    def objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = of_vector(s.upload(TypedTensor.from_numpy(vector)), s)
        return value.item(), s.download(gradient).to_numpy()

    bounds = [(0.05, 2)] * first.size
    initial = s.download(first).to_numpy()
    found = minimize(objective, initial, jac=True, method="L-BFGS-B", bounds=bounds)
    print(f"{found.nfev} evaluations, root mean square error {found.fun**0.5:.3f}")
    return unravel(s.upload(TypedTensor.from_numpy(found.x)), s)


def plot(counts: Array, guessed: Array, fitted: Array, path: Path) -> None:
    """The counts, and the model before and after the fit."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes, times = figure.subplots(), STEP * np.arange(STEPS)
    for row, (name, color) in enumerate([("prey", "tab:blue"), ("predators", "tab:orange")]):
        axes.plot(times[::STEPS_PER_COUNT], counts[row], "o", color=color, label=f"{name}, counted")
        axes.plot(times, guessed[row], ":", color=color, label="first guess")
        axes.plot(times, fitted[row], color=color, label="fit")
    axes.set(xlabel="time", ylabel="population", title="Lotka-Volterra rates fitted by L-BFGS")
    figure.legend(loc="outside right upper")
    figure.savefig(path, dpi=120)


def main(path: Path | None, backend: tn.Backend | None = None) -> Rates:
    """Fit, print the rates, and draw the plot if it has a path."""
    s = (backend or tn.CpuBackend()).session()

    def tensor(values: float | tuple[float, ...]) -> Array:
        return EagerTensor(s.upload(TypedTensor.from_list(values, tn.float64)), s)

    start, counts = tensor(START), noisy_counts(s)
    guess = Rates(*map(tensor, (1.0, 0.5, 0.15, 0.5)))
    rates = fit(guess, start, counts, s)
    for name, found, true in zip(Rates._fields, rates, TRUE_RATES, strict=True):
        print(f"{name:>10}: {found:.3f} (true {true})")
    if path is not None:
        curves = counts, trajectory(guess, start, s), trajectory(rates, start, s)
        plot(*s.download(curves), path)
    return rates


if __name__ == "__main__":
    parser = parser_with_device(__doc__)
    parser.add_argument("--plot", type=Path, metavar="FILE", help="a .png, .pdf or .svg to write")
    options = parser.parse_args()
    target = options.plot
    if target and target.suffix not in (".png", ".pdf", ".svg"):
        parser.error(f"argument --plot: expected a .png, .pdf or .svg file, got {target}")
    main(target, options.backend)
