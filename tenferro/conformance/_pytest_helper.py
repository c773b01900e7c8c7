"""The kit's cases as pytest parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tenferro_typed.backend import Backend
from tenferro_typed.errors import InvalidArgumentError

from ._catalog import Case, cases, matches
from ._records import RECORDS
from ._report import failure_text
from ._runner import run_case


def pytest_cases(
    chosen: Sequence[Case] | None = None, *, expected_failures: Mapping[str, str] | None = None
) -> list[Any]:
    """Parameters for `pytest.mark.parametrize`: the given cases, by default `cases()`.

    `expected_failures` maps patterns, as `cases` takes them, to reasons. They are strict: a case
    that fits one and passes is a failure, and a pattern that fits no case is an error.
    """
    import pytest

    chosen = cases() if chosen is None else chosen
    marks: dict[str, Any] = {}
    for pattern, reason in (expected_failures or {}).items():
        fitting = [case.id for case in chosen if matches(case, [pattern])]
        if not fitting:
            raise InvalidArgumentError(f"pytest_cases: no case fits {pattern!r}; remove it")
        mark = pytest.mark.xfail(reason=reason, strict=True, raises=AssertionError)
        marks |= dict.fromkeys(fitting, mark)
    return [pytest.param(case, id=case.id, marks=marks.get(case.id, ())) for case in chosen]


def assert_conforms(case: Case, backend: Backend, *, target: str | None = None) -> None:
    """Run a case inside a pytest test. One that the backend does not support is skipped.

    `target` names the backend in the command that repeats a failure; by default, its class.
    """
    import pytest

    __tracebackhide__ = True
    outcome = run_case(case, backend)
    if outcome.status == "unsupported":
        pytest.skip(outcome.detail)
    if outcome.status == "fail":
        target = target or f"{type(backend).__module__}:{type(backend).__qualname__}"
        # The command line could not find a record of the caller's.
        is_built_in = any(case._record is record for record in RECORDS)
        raise AssertionError(failure_text(outcome, [target] if is_built_in else []))
