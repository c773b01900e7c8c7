"""Slices on a cluster of two local worker processes."""

import functools
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tenferro as tn
from platforms import on_posix
from tenferro import ad

from .networks import assert_close, draw, tensors

distributed = pytest.importorskip("distributed")
from tenferro.distributed import contract  # noqa: E402


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def problem(equation, dtype=np.float64, extent=5, min_slices=12):
    shapes = [(extent,) * len(term) for term in equation.partition("->")[0].split(",")]
    rng = np.random.default_rng(0)
    operands = tensors([draw(rng, shape, dtype) for shape in shapes])
    return tn.einsum_plan(equation, shapes, min_slices=min_slices), operands


@pytest.mark.parametrize("equation", ["abx,bc,cay,de,ef,fa->xy", "ab,bc,ca->", "aab,bc->cbc"])
def test_value_and_gradients_are_the_local_ones(equation, client):
    plan, operands = problem(equation, np.complex128)
    s, counts = tn.CpuBackend().session(), []
    expected, pullback = ad.vjp(plan, operands, s)
    found = contract(plan, operands, client, progress=lambda *count: counts.append(count))
    assert found.to_bytes() == plan(operands, s).to_bytes()
    assert counts == [(done + 1, plan.slices) for done in range(plan.slices)]
    (cotangent,) = tensors([draw(np.random.default_rng(1), plan.shape, np.complex128)])
    value, gradients = contract(plan, operands, client, cotangent=cotangent, progress=None)
    assert_close(value, expected.to_numpy())
    for gradient, wanted in zip(gradients, pullback(cotangent, s), strict=True):
        assert_close(gradient, wanted.to_numpy())


def test_a_backend_of_ones_choice_and_a_plan_of_one_slice(client, capsys):
    plan, (a, b) = problem("ab,ab->", np.float16, min_slices=1)
    backend = functools.partial(tn.CpuBackend, kernels="numpy")
    _, gradients = contract(plan, [a, b], client, cotangent=1, backend=backend)
    assert [x.to_bytes() for x in gradients] == [b.to_bytes(), a.to_bytes()]
    assert "contract: 1 of 1 slices" in capsys.readouterr().err


def jobs(dask_worker):
    return [name for name in dask_worker.plugins if name.startswith("tenferro")]


def test_a_failure_reaches_the_caller_and_leaves_nothing_behind(client):
    with pytest.raises(tn.InvalidArgumentError, match="threads"):
        contract(*problem("ab,ab->"), client, backend=functools.partial(tn.CpuBackend, threads=0))
    assert not any(client.run(jobs).values())


def test_bad_arguments(client):
    plan, operands = problem("ab,bc->ac")
    far = tn.wrap_storage(None, operands[0].spec, "far")
    for error, arguments, options in [
        (tn.InvalidArgumentError, ("ab,bc->ac", operands, client), {}),
        (tn.InvalidArgumentError, (plan, operands, None), {}),
        (tn.InvalidArgumentError, (plan, operands, client), {"backend": tn.CpuBackend()}),
        (tn.DeviceMismatchError, (plan, [far, far], client), {}),
        (tn.ShapeMismatchError, (plan, operands, client), {"cotangent": tensors([np.ones(2)])[0]}),
    ]:
        with pytest.raises(error, match=r"^contract: "):
            contract(*arguments, **options)


@on_posix
def test_killing_a_worker_changes_nothing(client):
    plan, operands = problem("ab,ac,ad,bc,bd,cd->", extent=12, min_slices=600)
    victim = min(client.run(os.getpid).values())
    alive = [victim]

    def kill_once(done, total):
        if alive:
            os.kill(alive.pop(), signal.SIGKILL)

    found = contract(plan, operands, client, progress=kill_once)
    assert found.to_bytes() == plan(operands, tn.CpuBackend().session()).to_bytes()
    assert victim not in client.run(os.getpid).values()


def test_the_circuit_example():
    script = Path(__file__).parents[2] / "examples" / "circuit.py"
    command = [sys.executable, script, "--cycles", "8", "--memory", "0.25"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "slices" in output
    assert "both give the same bits" in output
