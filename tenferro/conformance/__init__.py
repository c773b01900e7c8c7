"""The conformance kit: every op, checked on any backend against an independent reference.

Run it as `python -m tenferro.conformance BACKEND`, or from pytest with `pytest_cases`.
"""

from ._catalog import Case, cases
from ._pytest_helper import assert_conforms, pytest_cases
from ._runner import Outcome, run_case

__all__ = ["Case", "Outcome", "assert_conforms", "cases", "pytest_cases", "run_case"]
