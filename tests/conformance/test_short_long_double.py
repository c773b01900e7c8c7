"""The kit and the FFT where long double is a double, as on Windows and Apple silicon."""

import subprocess
import sys

# The kit reads these two names as it is imported.
PROGRAM = """
import math, mpmath, numpy as np
np.longdouble, np.clongdouble = np.float64, np.complex128

import tenferro as tn
from tenferro.conformance import cases, run_case
from tenferro.conformance._records.summation import precise_sum
from tenferro_cpu.jit.fourier import _roots

x = np.random.default_rng(0).standard_normal((301, 3, 17)) + 1e3
assert precise_sum(x, (0, -1)).tolist() == [math.fsum(x[:, n].flat) for n in range(3)]
with mpmath.workprec(100):
    for k, root in enumerate(_roots(np.arange(1000), 1000)):
        assert abs(complex(*root) - mpmath.expjpi(mpmath.mpf(-k) / 500)) < 2**-52
backend = tn.CpuBackend(kernels="numpy")
for case in cases(["*-*-edges"], dtypes=[tn.float64, tn.complex128]):
    print(run_case(case, backend).status, case)
"""


def test_a_right_backend_passes_every_edge():
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).splitlines()
    assert len(printed) > 200
    assert [line for line in printed if not line.startswith("pass")] == []
