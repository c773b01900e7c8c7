"""The conformance kit: every op, checked on any backend against an independent reference.

Run it as `python -m tenferro.conformance BACKEND`, or from pytest with `pytest_cases`. A `Record`
describes an op of your own.
"""

from ._catalog import Case, cases
from ._drawing import Draw
from ._pytest_helper import assert_conforms, pytest_cases
from ._record import Record, Sample, Tolerance, given, refused
from ._runner import Outcome, run_case

__all__ = [
    "Case",
    "Draw",
    "Outcome",
    "Record",
    "Sample",
    "Tolerance",
    "assert_conforms",
    "cases",
    "given",
    "pytest_cases",
    "refused",
    "run_case",
]
