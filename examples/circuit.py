"""Amplitudes of a random quantum circuit, by contracting its tensor network.

The qubits lie on a grid. Each cycle turns every qubit at random, then applies controlled-Z gates
to one of four patterns of neighbours. At 20 qubits the amplitudes are checked against a state
vector. At 42, where that would take 70 TB, the network is sliced to fit a memory limit, and is
contracted here and then on two Dask workers. It needs the extra `dask`.
"""

import functools
import itertools
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from distributed import Client, LocalCluster

import tenferro as tn
from devices import parser_with_device
from tenferro import BackendSession, TypedTensor, complex128
from tenferro.distributed import contract

Amplitudes: TypeAlias = TypedTensor[complex128]

# These qubits stay open, so one contraction gives 2^OPEN amplitudes. The others are measured as 0.
OPEN = 3
# Controlled-Z is diagonal: it multiplies by signs[a, b], and so needs no new labels.
SIGNS = np.array([[1, 1], [1, -1]], complex)


class Gate(NamedTuple):
    """A unitary on one qubit, or `SIGNS` on two."""

    qubits: tuple[int, ...]
    matrix: np.ndarray


def random_circuit(rows: int, columns: int, cycles: int) -> list[Gate]:
    """The gates in the order in which they act."""
    rng, grid = np.random.default_rng(0), np.arange(rows * columns).reshape(rows, columns)

    def turns() -> list[Gate]:
        unitaries = np.linalg.qr(rng.standard_normal((grid.size, 2, 2, 2)) @ [1, 1j]).Q
        return [Gate((qubit,), unitary) for qubit, unitary in enumerate(unitaries)]

    gates = turns()
    for cycle in range(cycles):
        lines, first = grid.T if cycle % 2 else grid, cycle // 2 % 2
        for line in lines.tolist():
            gates += [Gate(pair, SIGNS) for pair in list(itertools.pairwise(line))[first::2]]
        gates += turns()
    return gates


def network(
    gates: Sequence[Gate], qubits: int
) -> tuple[list[list[int]], list[int], list[Amplitudes]]:
    """The labels of each tensor, the labels left open, and the tensors."""
    wires, fresh, zero = list(range(qubits)), itertools.count(qubits), np.array([1, 0], complex)
    nodes = [([wire], zero) for wire in wires]
    for touched, matrix in gates:
        labels = [wires[qubit] for qubit in touched]
        if len(touched) == 1:
            wires[touched[0]] = next(fresh)
            labels.insert(0, wires[touched[0]])
        nodes.append((labels, matrix))
    nodes += [([wire], zero) for wire in wires[OPEN:]]
    tensors = [TypedTensor.from_numpy(array).as_typed(complex128) for _, array in nodes]
    return [labels for labels, _ in nodes], wires[:OPEN], tensors


def by_state_vector(gates: Sequence[Gate], qubits: int) -> np.ndarray:
    """The same amplitudes from NumPy, by applying each gate to all 2^qubits of them."""
    state = np.zeros((2,) * qubits, complex)
    state[(0,) * qubits] = 1
    for touched, matrix in gates:
        if len(touched) == 1:
            state = np.moveaxis(np.tensordot(matrix, state, (1, touched[0])), 0, touched[0])
        else:
            state[tuple(1 if qubit in touched else slice(None) for qubit in range(qubits))] *= -1
    return state[(slice(None),) * OPEN + (0,) * (qubits - OPEN)]


def check_small(s: BackendSession) -> None:
    """Compare the network with the state vector on a grid of 4 by 5."""
    gates = random_circuit(4, 5, 8)
    inputs, output, tensors = network(gates, 20)
    amplitudes = tn.einsum((inputs, output), [s.upload(x) for x in tensors], s)
    found, expected = s.download(amplitudes).to_numpy(), by_state_vector(gates, 20)
    error = np.abs(found - expected).max() / np.abs(expected).max()
    print(f"20 qubits: relative difference from the state vector {error:.1e}")
    assert error < 1e-12


def run_large(
    rows: int, columns: int, cycles: int, memory_limit: int, make_backend: Callable[[], tn.Backend]
) -> None:
    """Contract in slices on one thread here, and then on two workers of one thread each."""
    inputs, output, tensors = network(random_circuit(rows, columns, cycles), rows * columns)
    shapes, start = [x.shape for x in tensors], time.perf_counter()
    plan = tn.einsum_plan((inputs, output), shapes, memory_limit=memory_limit, dtype=complex128)
    print(f"{rows * columns} qubits, planned in {time.perf_counter() - start:.1f} s: {plan!r}")

    backend, start = make_backend(), time.perf_counter()
    with backend.session() as s:
        here = s.download(plan([s.upload(x) for x in tensors], s))
    peak = backend.memory_stats().peak / 2**20
    print(f"here: {time.perf_counter() - start:.1f} s, at most {peak:.1f} MiB in use")

    with (
        LocalCluster(  # type: ignore[no-untyped-call]
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,  # type: ignore[no-untyped-call]
    ):
        start = time.perf_counter()
        there = contract(plan, tensors, client, backend=make_backend)
        print(f"on two workers: {time.perf_counter() - start:.1f} s")
    assert there.to_bytes() == here.to_bytes()
    print(f"both give the same bits; the amplitude of 00...0 is {here.get((0,) * OPEN):.6e}")


def main() -> None:
    """Run both sizes."""
    parser = parser_with_device(__doc__)
    parser.add_argument("--rows", type=int, default=6)
    parser.add_argument("--columns", type=int, default=7)
    parser.add_argument("--cycles", type=int, default=13)
    parser.add_argument("--memory", type=float, default=32, help="the limit, in MiB")
    options = parser.parse_args()
    with options.backend.session() as s:
        check_small(s)
    kind, _, number = options.backend.device.partition(":")
    on_cpu, on_gpu = (
        functools.partial(tn.CpuBackend, threads=1),
        functools.partial(tn.CudaBackend, int(number or 0)),
    )
    run_large(
        options.rows,
        options.columns,
        options.cycles,
        int(options.memory * 2**20),
        on_cpu if kind == "cpu" else on_gpu,
    )


if __name__ == "__main__":
    main()
