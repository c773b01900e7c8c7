"""`finfo` and `iinfo`."""

import math

import numpy as np
import pytest

import tenferro as tn
from tenferro_typed.dtypes import SIGNED, UNSIGNED


@pytest.mark.parametrize(
    ("dtype", "part", "fraction", "exponent"),
    [
        (tn.float16, tn.float16, 10, 5),
        (tn.bfloat16, tn.bfloat16, 7, 8),
        (tn.float32, tn.float32, 23, 8),
        (tn.float64, tn.float64, 52, 11),
        (tn.complex64, tn.float32, 23, 8),
        (tn.complex128, tn.float64, 52, 11),
    ],
)
def test_finfo_follows_from_the_widths_of_the_fields(dtype, part, fraction, exponent):
    eps, bias = 2.0**-fraction, 2 ** (exponent - 1) - 1
    top, normal = math.ldexp(2 - eps, bias), math.ldexp(1, 1 - bias)
    found = tn.finfo(dtype)
    assert found == (1 + exponent + fraction, eps, -top, top, normal, normal * eps, part)
    assert list(map(type, found[:-1])) == [int, *[float] * 5]


@pytest.mark.parametrize("dtype", SIGNED + UNSIGNED)
def test_iinfo(dtype):
    theirs = np.iinfo(dtype.numpy)
    assert tn.iinfo(dtype) == (theirs.bits, theirs.min, theirs.max, dtype)


@pytest.mark.parametrize("info", [tn.finfo, tn.iinfo])
def test_other_dtypes_are_refused(info):
    for dtype in (tn.bool_, tn.int8 if info is tn.finfo else tn.float32, tn.Real, np.float32, None):
        with pytest.raises(tn.TenferroError, match=f"^{info.__name__}: "):
            info(dtype)
