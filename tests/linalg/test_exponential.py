import mpmath
import numpy as np
import pytest

from ad.helpers import tensor
from tenferro import linalg

TRIANGLES = [
    [[-9, 9], [0, -9 - 2e-15]],
    [[-9, 9, 1], [0, -9 - 1e-6, 9], [0, 0, -9 - 2e-15]],
    [[1, 1e17], [0, 1 + 1e-12]],
    [[-1e7, 1, 2], [0, -1, 3], [0, 0, 0.5]],
    [[0, 1e-30], [0, 0]],
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
@pytest.mark.parametrize("rows", TRIANGLES)
def test_each_entry_for_a_triangle(rows, dtype, s):
    a = (np.array(rows) * (1 + 1e-7j if dtype is np.complex128 else 1)).astype(dtype)
    with mpmath.workdps(60):
        exact = np.array(mpmath.expm(mpmath.matrix(a.tolist())).tolist(), complex)
    found = linalg.expm(tensor(np.stack([a, a.T], -1), dtype), s).to_numpy()
    np.testing.assert_allclose(found, np.stack([exact, exact.T], -1), 30 * np.finfo(dtype).eps)
