"""Other libraries on our arrays. Those that need quimb are skipped without it."""

import os
import subprocess
import sys
from pathlib import Path

import autoray
import einops
import numpy as np
import opt_einsum
import pytest
import scipy.special
from numpy.testing import assert_allclose

import tenferro as tn
from tenferro import TypedTensor, array_api

from .consumers import OTHER, POINT, check


def run(*arguments, **variables):
    command, tests = [sys.executable, *arguments], Path(__file__).parents[1]
    done = subprocess.run(
        command, cwd=tests, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_scipy_and_scikit_learn():
    run("-m", "array_api.with_scipy", SCIPY_ARRAY_API="1")


def test_a_consumer_that_goes_through_numpy_cannot_drop_the_gradient(s):
    f = array_api.lift(lambda x: x * scipy.special.logsumexp(np.asarray(x)))
    with pytest.raises(tn.SessionError, match="SCIPY_ARRAY_API"):
        tn.ad.grad(f)(TypedTensor.scalar(1.0, tn.float64), s)


@pytest.mark.parametrize(
    "f",
    [
        lambda x, c: einops.rearrange([x, c], "n a (b c) -> (c a) b n", b=2) * OTHER[0, :2],
        lambda x, c: einops.reduce(x, "a (b c) -> b", "mean", b=2),
        lambda x, c: einops.repeat(x, "a b -> n b (a m)", n=2, m=3),
        lambda x, c: einops.einsum(x, c, "a b, c b -> c a"),
        lambda x, c: einops.unpack(einops.pack([x, c], "a *")[0], [[5], [7]], "a *")[1],
        lambda x, c: opt_einsum.contract("ab,cb,cd,ad->da", x, c, x, c),
        lambda x, c: opt_einsum.contract("ab,cb,cd->da", OTHER, x, x),
        lambda x, c: autoray.do("linalg.svd", x)[1] * autoray.do("ones", (4,), like=x),
        lambda x, c: autoray.do("diagonal", autoray.do("tensordot", OTHER, x, (0, 0)), 1),
        lambda x, c: autoray.do("pad", autoray.astype(autoray.dag(x), "complex128"), (1, 2)),
        lambda x, c: autoray.do("linalg.norm", autoray.do("concatenate", [x, c], 1)),
    ],
)
def test_libraries_that_dispatch_on_the_class(f):
    check(f)


@pytest.mark.parametrize("equation", ["ab,cb->ca", "ab,ab->b"])
@pytest.mark.parametrize("eager_first", [True, False])
def test_opt_einsum_keeps_the_gradient_of_an_eager_tensor(equation, eager_first, s):
    x = tn.EagerTensor(TypedTensor.from_numpy(POINT), s, requires_grad=True)
    y = opt_einsum.contract(equation, *((x, OTHER) if eager_first else (OTHER, x)))
    y.reduce_sum(None).backward()
    assert_allclose(x.grad, OTHER if equation.endswith("b") else np.tile(OTHER.sum(0), (4, 1)))


OURS = """
import sys, tenferro as tn
x = tn.array_api.namespace(tn.CpuBackend(kernels="numpy").session()).ones((2, 3))
"""
NONE_LOADED = """
assert not {"autoray", "einops", "opt_einsum", "quimb", "scipy", "sklearn"} & set(sys.modules)
"""
THEIRS = "import autoray, einops\n"
USE = """
assert einops.rearrange(x, "a b -> b a").shape == autoray.do("transpose", x).shape == (3, 2)
assert type(einops.__loader__) is type(tn.__loader__)
"""


@pytest.mark.parametrize("opening", [OURS + NONE_LOADED + THEIRS, THEIRS + OURS])
def test_either_may_be_imported_first(opening):
    run("-c", opening + USE)


ANOTHER_HOOK = """
import importlib, importlib.util, threading
class Delegating:
    def find_spec(self, name, path=None, target=None):
        specs = (f.find_spec(name, path, target) for f in sys.meta_path if f is not self)
        return next(filter(None, specs), None)
sys.meta_path.insert(1, Delegating())
importlib.reload(tn.array_api)
assert importlib.util.find_spec("einops").origin
threads = [threading.Thread(target=__import__, args=[n]) for n in ("autoray", "einops") * 2]
[thread.start() for thread in threads], [thread.join() for thread in threads]
import autoray, einops
importlib.reload(einops)
"""


def test_the_import_hook_bears_other_hooks_reloads_and_threads():
    run("-c", OURS + ANOTHER_HOOK + USE)


def test_a_library_that_we_cannot_adapt_still_imports(tmp_path):
    (tmp_path / "einops.py").write_text("mine = True")
    late = f"sys.path.insert(0, {str(tmp_path)!r}); import einops; assert einops.mine"
    run("-c", OURS + late)


def test_quimb_contracts_and_splits():
    qtn = pytest.importorskip("quimb.tensor")

    def contracted(x, c):
        legs = zip((x, c, x, c), ("ab", "cb", "cd", "ed"), strict=True)
        network = qtn.TensorNetwork([qtn.Tensor(data, tuple(inds)) for data, inds in legs])
        return (network.contract(output_inds="ea") * network.norm()).data

    def truncated(x, c):
        pair = qtn.Tensor(x + 1j * c, ("a", "b")).split(["a"], max_bond=2, cutoff=0.0)
        return pair.contract(output_inds="ab").data

    check(contracted)
    check(truncated)


def test_the_circuit_reaches_the_ground_state():
    pytest.importorskip("quimb")
    import quimb_circuit

    with tn.CpuBackend(kernels="numpy").session() as s:
        found = quimb_circuit.optimised(3, 3, 1.0, 200, s)
    x, z, one = quimb_circuit.X, quimb_circuit.Z, np.eye(2)
    terms = [(z, z, one), (one, z, z), (x, one, one), (one, x, one), (one, one, x)]
    exact = np.linalg.eigvalsh(-sum(np.kron(np.kron(a, b), c) for a, b, c in terms))[0]
    assert_allclose([found, quimb_circuit.exact_energy(3, 1.0)], exact, 1e-6)
