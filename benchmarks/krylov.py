"""Krylov solvers beside SciPy's, on one operator, start and tolerance.

The operator is the same NumPy function for both, so the ratio is that of the solvers. The wanted
eigenvalues are the greatest in magnitude, where SciPy's relative tolerance is nearly ours.
"""

import statistics
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

import tenferro as tn
from tenferro import krylov

from .report import duration, print_header, print_row
from .timing import OURS, Contender, Peer, medians

TOL = 1e-10
SPINS = (10, 13, 17, 20)


class Row(NamedTuple):
    name: str
    problem: Callable
    """Gives a function of NumPy vectors, a vector, and the function's adjoint if SciPy needs it."""
    ours: Callable
    """`ours(operator, vector, session)` gives a tensor."""
    theirs: Callable
    """`theirs(linear_operator, vector)` gives an array that agrees with it."""


def random_vector(n):
    return np.random.default_rng(0).standard_normal(n)


def ising_chain(spins, field=1.2):
    """The Hamiltonian of a ring in a transverse field, less a constant that keeps it negative."""
    states = np.arange(1 << spins, dtype=np.int32)
    walls = states ^ (states >> 1 | (states & 1) << spins - 1)
    bonds = sum(2.0 * (walls >> i & 1) - 1 for i in range(spins)) - spins
    columns = np.stack([states, *(states ^ 1 << i for i in range(spins))], 1)
    entries = np.full(columns.shape, -field)
    entries[:, 0] = bonds
    starts = np.arange(0, columns.size + 1, spins + 1, dtype=np.int32)
    matrix = scipy.sparse.csr_array((entries.ravel(), columns.ravel(), starts))
    return matrix.dot, random_vector(len(states))


def well(spins, drift=0.0):
    """A particle that hops on a line near an attraction. A drift makes it not Hermitian."""
    n = 1 << spins
    place = np.arange(n) - n / 2
    hop, bias = np.ones(n - 1), drift * np.sin(place[1:] / 3)
    potential = 2 + 4 / (1 + np.abs(place) / 30)
    matrix = scipy.sparse.diags_array([hop - bias, potential, hop + bias], offsets=[-1, 0, 1])
    return matrix.tocsr().dot, random_vector(n)


def transfer_matrix(spins):
    """That of the square Ising model at its critical point, from one row to the next."""
    beta, states = np.log(1 + 2**0.5) / 2, np.arange(1 << spins)
    walls = states ^ (states >> 1 | (states & 1) << spins - 1)
    within = np.exp(beta * sum(1 - 2.0 * (walls >> i & 1) for i in range(spins)))

    def product(x):
        for i in range(spins):
            x = x.reshape(-1, 2, 1 << i)
            x = x + np.exp(-2 * beta) * x[:, ::-1]
        return within * x.ravel()

    return product, random_vector(len(states))


def _eigenvalues(name, title, problem, spins, k):
    def theirs(operator, start):
        values = getattr(scipy.sparse.linalg, name)(operator, k, v0=start, tol=TOL)[0]
        return values[np.argsort(-np.abs(values))]

    def ours(operator, start, s):
        return getattr(krylov, name)(operator, start, s, k=k, which="magnitude", tol=TOL).values

    return Row(f"{name}, {title}, k={k}, n=2^{spins}", lambda: problem(spins), ours, theirs)


def _system(title, problem, shift, spins):
    """(A + shift) x = b. Both libraries restart after 30 steps."""

    def shifted():
        product, b = problem(spins)
        matrix = product.__self__ + shift * scipy.sparse.eye_array(len(b), format="csr")
        return matrix.dot, b.astype(matrix.dtype)

    def theirs(operator, b):
        return scipy.sparse.linalg.gmres(operator, b, rtol=TOL, restart=30)[0]

    def ours(operator, b, s):
        return krylov.gmres(operator, b, s, tol=TOL, restart=30).x

    return Row(f"gmres, {title}, n=2^{spins}", shifted, ours, theirs)


def _evolution(title, problem, t, spins, hermitian):
    """exp(tA) x, to rounding, since SciPy takes no tolerance. It is told A's trace."""
    traces = []

    def with_adjoint():
        product, x = problem(spins)
        matrix = product.__self__.astype(type(t))
        traces.append(matrix.trace())
        return matrix.dot, x.astype(type(t)), (matrix if hermitian else matrix.T.tocsr()).dot

    def theirs(operator, x):
        return scipy.sparse.linalg.expm_multiply(t * operator, x, traceA=t * traces[0])

    def ours(operator, x, s):
        return krylov.expm_multiply(operator, x, t, s, hermitian=hermitian, tol=2**-53)

    return Row(f"expm_multiply, {title}, t={t}, n=2^{spins}", with_adjoint, ours, theirs)


def drift(spins):
    return well(spins, 0.3)


ROWS = [
    _eigenvalues(name, title, problem, spins, k)
    for name, title, problem, k in [
        ("eigsh", "Ising chain", ising_chain, 1),
        ("eigsh", "well", well, 1),
        ("eigsh", "well", well, 4),
        ("eigs", "transfer matrix", transfer_matrix, 1),
        ("eigs", "drift", drift, 1),
        ("eigs", "drift", drift, 4),
    ]
    for spins in SPINS
]
ROWS += [
    _system(title, problem, shift, spins)
    for title, problem, shift in [
        ("drift", drift, 0.2),
        ("resolvent of the well", well, 1j - 1),
        ("Ising chain", ising_chain, -25),
    ]
    for spins in SPINS
]
ROWS += [
    _evolution(title, problem, t, spins, hermitian)
    for title, problem, t, hermitian in [
        ("Ising chain", ising_chain, -0.25j, True),
        ("well", well, -20.0, True),
        ("drift", drift, -5.0, False),
    ]
    for spins in SPINS
]


def _measure(row, s, effort):
    """Each library's seconds, and its count of products."""
    product, vector, *adjoint = row.problem()
    calls = []

    def counted(x, function=product):
        calls.append(None)
        return function(x)

    def operator(x, s):
        return s.upload(tn.TypedTensor.from_numpy(counted(np.asarray(s.download(x))), copy=False))

    linear = scipy.sparse.linalg.LinearOperator(
        (len(vector),) * 2, counted, lambda x: counted(x, *adjoint), dtype=vector.dtype
    )
    start = s.upload(tn.TypedTensor.from_numpy(vector))
    contenders = {
        OURS: Contender(lambda: row.ours(operator, start, s), s.synchronize),
        "SciPy": Peer(lambda: row.theirs(linear, vector)),
    }
    found, ours = s.download(contenders[OURS].call()).to_numpy(), len(calls)
    expected = contenders["SciPy"].call()
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-7 * np.abs(expected).max())
    products = ours, len(calls) - ours
    return medians(contenders, effort, ["SciPy"]), products


def run(options):
    ratios = []
    with options.backend.session() as s:
        for row in ROWS:
            if options.only not in row.name:
                continue
            if not ratios:
                columns = OURS, "SciPy", "Ratio", "Products", "SciPy's", "Ratio"
                print_header("Krylov solvers", "Case", *columns)
            seconds, products = _measure(row, s, options.effort)
            ratios.append((seconds[OURS] / seconds["SciPy"], products[0] / products[1]))
            time, count = (f"{ratio:.2f}" for ratio in ratios[-1])
            print_row(row.name, *map(duration, seconds.values()), time, *products, count)
    if ratios:
        times, counts = zip(*ratios, strict=True)
        print(
            f"\nAgainst SciPy: geometric mean {statistics.geometric_mean(times):.2f}, highest "
            f"{max(times):.2f}; at most {max(counts):.2f} times its products."
        )
