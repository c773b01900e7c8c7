"""SciPy's L-BFGS on a tensor of parameters, as the PEPS programs use it."""

import itertools
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from physics import Floats, tensor
from tenferro import BackendSession


def lowest_energy(
    energy_and_gradient: Callable[[Floats, BackendSession], tuple[Floats, Floats]],
    start: Floats,
    iterations: int,
    s: BackendSession,
    *,
    show_every: int = 1,
) -> float:
    """The least value that L-BFGS finds from `start`, printing its progress."""
    count, began = itertools.count(1), time.perf_counter()

    def objective(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        value, gradient = energy_and_gradient(tensor(flat.reshape(start.shape), s), s)
        return s.item(value), s.download(gradient).to_numpy().ravel()

    def show(intermediate_result: optimize.OptimizeResult) -> None:
        if (iteration := next(count)) % show_every == 0:
            seconds = time.perf_counter() - began
            print(f"{iteration:9} {intermediate_result.fun:15.10f} {seconds:8.1f}", flush=True)

    print("iteration          energy  seconds")
    result = optimize.minimize(
        objective,
        s.download(start).to_numpy().ravel(),
        jac=True,
        method="L-BFGS-B",
        callback=show,
        options={"maxiter": iterations, "ftol": 1e-12, "gtol": 1e-7},
    )
    return float(result.fun)
