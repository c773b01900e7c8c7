"""The host runner must notice the faults that a GPU would show only now and then."""

import numpy as np
import pytest

from tenferro_kernels.cuda.source import printed
from tests.cuda import host

pytestmark = pytest.mark.usefixtures("stand_in_backend")

MIRROR = """\
  __shared__ u64 tile[64];
  tile[threadIdx.x] = threadIdx.x + plan.base;
  __syncthreads();
  store(out + 8 * threadIdx.x, exchange(tile[63 - threadIdx.x], 1, tile));"""


def run(statements):
    out = np.zeros(64, np.uint64)
    code = printed("i64 base;", ["char* out"], statements, 64)
    host.run_kernel(code.text, 1, 64, np.array([5]), [out.ctypes.data], [(out.ctypes.data, 512)])
    return out.tolist()


def test_a_missing_barrier_gives_wrong_values():
    expected = [68 - (thread ^ 1) for thread in range(64)]
    assert run(MIRROR) == expected
    assert run(MIRROR.replace("__syncthreads();", "")) != expected


@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        ("__syncthreads", "if (threadIdx.x) __syncthreads", "diverge"),
        ("store", "if (threadIdx.x % 2) store", "diverge"),
        ("out + 8", "out + 8 + 8", "out of bounds"),
        ("out + 8", "out + 4", "misaligned"),
    ],
)
def test_faults_are_reported(right, wrong, fault):
    with pytest.raises(AssertionError, match=fault):
        run(MIRROR.replace(right, wrong))
