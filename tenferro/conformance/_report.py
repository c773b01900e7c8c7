"""Outcomes as a table, as text and as JSON."""

from __future__ import annotations

import shlex
import textwrap
from collections import Counter, defaultdict
from collections.abc import Sequence

from tenferro_typed.dtypes import DTYPES, DType, bool_

from ._runner import Outcome

_LEGEND = "ok: pass   FAIL: fail   --: unsupported   part: pass and unsupported   .: no meaning"


def repeat_command(outcome: Outcome, targets: Sequence[str]) -> str:
    """The command that runs one case again. `targets` name its backend, and any own records."""
    return f"python -m tenferro.conformance {shlex.join([*targets, '--full', outcome.case.id])}"


def failure_text(outcome: Outcome, targets: Sequence[str]) -> str:
    """A failure with its input, the expected and actual values, and any way to repeat it."""
    repeat = f"\nrepeat with: {repeat_command(outcome, targets)}" if targets else ""
    return f"FAIL {outcome.case.id}\n{textwrap.indent(outcome.detail + repeat, '  ')}"


def _heading(dtype: DType) -> str:
    name = dtype.__name__
    letters = "bf" if name.startswith("bf") else name[0]
    return "bool" if dtype is bool_ else f"{letters}{8 * dtype.itemsize}"


def _cell(outcomes: Sequence[Outcome]) -> str:
    if any(outcome.status == "fail" for outcome in outcomes):
        return "FAIL"
    if all(outcome.case.check == "refusal" for outcome in outcomes):
        return "." if outcomes else ""
    if all(outcome.status == "pass" for outcome in outcomes):
        return "ok"
    return "part" if any(outcome.computed for outcome in outcomes) else "--"


def table(outcomes: Sequence[Outcome]) -> str:
    """A row for each op and a column for each dtype."""
    rows: dict[str, dict[DType, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for outcome in outcomes:
        rows[outcome.case.op][outcome.case.dtype].append(outcome)
    dtypes = [dtype for dtype in DTYPES if any(dtype in row for row in rows.values())]
    lines = [("op", [_heading(dtype) for dtype in dtypes])]
    lines += [(op, [_cell(row[dtype]) for dtype in dtypes]) for op, row in rows.items()]
    width = max(len(name) for name, _ in lines)
    text = (f"{name:{width}}" + "".join(f"{cell:>5}" for cell in cells) for name, cells in lines)
    return "\n".join([*text, _LEGEND])


def totals(outcomes: Sequence[Outcome]) -> dict[str, int]:
    """The number of cases with each status."""
    counts = Counter(outcome.status for outcome in outcomes)
    return {status: counts[status] for status in ("pass", "fail", "unsupported")}


def as_json(outcomes: Sequence[Outcome], targets: Sequence[str]) -> dict[str, object]:
    """Every outcome, ready for `json.dump`."""
    entries = []
    for outcome in outcomes:
        case = outcome.case
        entry = {"id": case.id, "op": case.op, "dtype": str(case.dtype), "status": outcome.status}
        if outcome.status != "pass":
            entry |= {"detail": outcome.detail, "repeat": repeat_command(outcome, targets)}
        entries.append(entry)
    return {"backend": targets[0], "totals": totals(outcomes), "cases": entries}
