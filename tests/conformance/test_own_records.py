"""The kit on an outsider's op: a sound one passes, and each broken piece fails its own check."""

import shlex

import numpy as np
import pytest

import tenferro as tn
from tenferro import ad
from tenferro.conformance import Record, Tolerance, assert_conforms, cases, given, run_case
from tenferro.conformance.__main__ import main
from tenferro.conformance._records import RECORDS


class Mine(tn.CpuBackend):
    pass


def scaled_flip(*, kernel=None, batch_axis=0, slope=1, rules=True):
    """The record of x[::-1] * w, as a primitive that may have one mistake."""

    def rule(x, w, axis):
        if not issubclass(x.dtype, tn.Floating) or x.dtype.itemsize < 4:
            raise tn.UnsupportedDTypeError("scaled_flip: needs float32 or float64")
        return x

    def make(call):
        return kernel or (lambda x, w: np.multiply(np.flip(x, call.params["axis"]), w, order="F"))

    def op(x, w, s, axis=0):
        return s.apply(primitive, x, w, axis=axis)

    def jvp(s, operands, y, tangents, axis):
        (x, w), (dx, dw) = operands, tangents
        return dx.reverse(axis, s).mul(w, s).add(x.reverse(axis, s).mul(dw, s).mul(slope, s), s)

    primitive = tn.Primitive("scaled_flip", rule)
    Mine.register_kernel(primitive, make)
    if rules:
        ad.register_jvp(primitive, jvp)
        tn.register_batching(primitive, lambda s, b, *xs, axis: op(*b.spread(xs, s), s, batch_axis))
    return Record(
        "scaled_flip",
        (tn.float32, tn.float64),
        lambda x, w: x[::-1] * w,
        lambda d: [given(d.tensor(), d.tensor())] if d.ndim else [],
        Tolerance(ulps=1),
        differentiable=(0, 1),
        function=op,
    )


def checks_with(status, record):
    outcomes = [run_case(case, Mine()) for case in cases(records=record)]
    return {outcome.case.check for outcome in outcomes if outcome.status == status}


def test_a_sound_op_passes_every_check():
    record, transforms = scaled_flip(), {"compile", "scan", "vmap", "grad"}
    assert checks_with("pass", record) == {"values", "refusal", "session", *transforms}
    assert not checks_with("fail", record)
    untraced = cases(records=[record._replace(traceable=False, differentiable=())])
    assert not transforms & {case.check for case in untraced}


def test_each_mistake_fails_its_own_check():
    assert checks_with("fail", scaled_flip(batch_axis=-1)) == {"vmap"}
    assert checks_with("fail", scaled_flip(slope=2)) == {"grad"}
    unflipped = scaled_flip(kernel=lambda x, w: np.multiply(x, w, order="F"))
    assert checks_with("fail", unflipped) >= {"values", "compile", "scan", "vmap"}


def test_a_missing_rule_is_unsupported():
    assert checks_with("unsupported", scaled_flip(rules=False)) == {"vmap", "grad"}


def test_built_in_records_serve_under_the_transforms_too():
    records = [x for x in RECORDS if x.name in ("concatenate", "take", "topk", "host_call", "mul")]
    chosen = cases(["*-compile", "*-scan", "*-vmap", "*-grad"], records=records)
    assert len(chosen) > 25
    for case in chosen:
        assert run_case(case, tn.CpuBackend(kernels="numpy"))[1:3] == ("pass", "")


BROKEN, WITHOUT_RULES = [scaled_flip(batch_axis=-1)], scaled_flip(rules=False)


def test_the_command_line_loads_records_and_repeats_a_failure(capsys):
    backend = f"{__name__}:Mine"
    assert main([backend, "--records", f"{__name__}:BROKEN"]) == 1
    printed = capsys.readouterr().out
    assert "example 0, with tensors [0, 1] mapped: 60 of 60 values are wrong" in printed
    assert main(shlex.split(printed.split("tenferro.conformance ")[1].splitlines()[0])) == 1
    assert "0 pass, 1 fail" in capsys.readouterr().out
    assert main([backend, "--records", f"{__name__}:WITHOUT_RULES"]) == 0
    assert "vmap-small-compact: scaled_flip: vmap has no rule" in capsys.readouterr().out


def test_pytest_offers_no_command_that_could_not_find_the_record():
    with pytest.raises(AssertionError, match="values are wrong") as caught:
        assert_conforms(*cases("*-vmap", records=BROKEN), Mine())
    assert "repeat with" not in str(caught.value)


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([print], "expected a Record, got builtin"),
        (tn, "expected a Record, got module"),
        (BROKEN[0]._replace(function=None), "scaled_flip is no method"),
        (BROKEN[0]._replace(kinds=np.float64), "the kinds of scaled_flip must be dtypes"),
        (BROKEN[0]._replace(kinds=[tn.float64]), "the kinds of scaled_flip must be dtypes"),
    ],
)
def test_a_bad_record_is_refused(records, message):
    with pytest.raises(tn.InvalidArgumentError, match=f"^cases: {message}"):
        cases(records=records)
