"""A few elements are sorted inside a native run."""

import numpy as np
import pytest

import tenferro as tn


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", [np.float64, np.float16, np.uint8, np.int32])
def test_compiled_argsort_is_the_eager_one(dtype, descending):
    rng = np.random.default_rng(0)
    values = [0, 1, 2, 127] + ([-0.0, np.nan, -np.inf, -3] if np.dtype(dtype).kind == "f" else [])
    compiled = tn.compile(lambda x, s: x.reverse(0, s).argsort(0, s, descending=descending))
    with tn.CpuBackend().session() as s:
        for shape in [(1,), (5, 3), (17, 15), (256,), (257,)]:
            array = rng.choice(values, shape).astype(dtype)
            x = tn.TypedTensor.from_numpy(array)
            np.testing.assert_array_equal(compiled(x, s), compiled.__wrapped__(x, s))
            if not descending:
                np.testing.assert_array_equal(compiled(x, s), array[::-1].argsort(0, stable=True))
