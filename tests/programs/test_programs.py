"""Three whole programs against NumPy and SciPy. The Gaussian process is docs/tutorial.md."""

import functools

import numpy as np
import pytest
from scipy import linalg, optimize, stats

import tenferro as tn
from project.test_docs import ROOT, program_of

from . import tebd, tensor_train

s = tn.CpuBackend().session()


def quenched_exactly(length, field, time):
    def at(site, *matrices):
        factors = np.eye(2**site), *matrices, np.eye(2 ** (length - site - len(matrices)))
        return functools.reduce(np.kron, factors)

    x, z = np.array([[0, 1], [1, 0]]), np.diag([1, -1])
    energy = -sum(at(n, z, z) for n in range(length - 1))
    energy -= field * sum(at(n, x) for n in range(length))
    state = linalg.expm(-1j * time * energy)[:, 0]
    weights = linalg.svdvals(state.reshape(2 ** (length // 2), -1)) ** 2
    return [np.vdot(state, at(n, z) @ state).real for n in range(length)], stats.entropy(weights)


def test_tebd_converges_to_the_exact_quench_at_second_order():
    spins, entropy = quenched_exactly(6, 1.3, 0.8)
    misses = []
    for steps in 16, 32:
        chain = tebd.all_up(6, s)
        assert tebd.evolve(chain, 1.3, 0.8 / steps, steps, 8, s) < 1e-20
        found = [tebd.magnetisation(chain, n, s) for n in range(6)] + [tebd.entropy(chain, 3, s)]
        misses.append(np.array(found) - [*spins, entropy])
    assert np.abs(misses[1]).max() < 1e-3
    np.testing.assert_allclose(misses[0], 4 * misses[1], atol=3e-6)


@pytest.mark.parametrize(
    ("function", "rank"),
    [(lambda x: np.sin(9 * x), 2), (lambda x: np.exp(9j * x), 1), (lambda x: x**3 - x, 4)],
)
def test_a_tensor_train_has_the_known_rank_and_values(function, rank):
    values = function(np.linspace(0, 1, 2**12))
    cores = tensor_train.compress(tn.TypedTensor.from_numpy(values), 1e-12, s)
    assert max(core.shape[2] for core in cores) == rank
    np.testing.assert_allclose(tensor_train.expand(cores, s).to_numpy(), values, atol=1e-11)
    assert tensor_train.mean(cores, s).item() == pytest.approx(values.mean(), abs=1e-12)
    places = np.array([0, 7, 4000])
    read = tn.vmap(tensor_train.value_at, in_axes=(0, None))
    found = read(tn.TypedTensor.from_numpy(places), cores, s)
    np.testing.assert_allclose(found.to_numpy(), values[places], atol=1e-11)


def test_the_tutorial_finds_the_likeliest_gaussian_process():
    page = {"__name__": __name__}
    exec(program_of(ROOT / "docs" / "tutorial.md"), page)
    x, y, grid = (page[name].to_numpy() for name in ("x", "y", "grid"))

    def covariance(logs, a, b):
        return np.exp(logs[1] - 0.5 * ((a[:, None] - b) / np.exp(logs[0])) ** 2)

    def noisy(logs):
        return covariance(logs, x, x) + np.exp(logs[2]) * np.eye(len(x))

    best = optimize.minimize(lambda k: -stats.multivariate_normal.logpdf(y, cov=noisy(k)), [0] * 3)
    fitted = [part.item() for part in page["kernel"]]
    np.testing.assert_allclose(fitted, best.x, atol=2e-3)
    cross = covariance(fitted, x, grid)
    gains = linalg.solve(noisy(fitted), cross)
    np.testing.assert_allclose(page["mean"].to_numpy(), y @ gains, atol=1e-10)
    spread = np.exp(fitted[1]) - np.sum(cross * gains, axis=0)
    np.testing.assert_allclose(page["variance"].to_numpy(), spread, atol=1e-10)
