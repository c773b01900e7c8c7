"""Runs one case on a backend."""

from __future__ import annotations

import textwrap
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np

from tenferro_typed.backend import Backend
from tenferro_typed.dtypes import dtype_from_numpy
from tenferro_typed.errors import (
    DeviceMismatchError,
    InvalidArgumentError,
    SessionError,
    TenferroError,
    UnsupportedDTypeError,
    UnsupportedError,
)
from tenferro_typed.session import BackendSession
from tenferro_typed.spec import TensorSpec
from tenferro_typed.tensor import Tensor, TypedTensor, wrap_storage
from tenferro_typed.tensor_base import HOST
from tenferro_typed.values import Array

from ._catalog import Case, samples_of
from ._comparison import Expected, expected_results, mismatch
from ._layouts import Placement, map_arrays
from ._record import Sample

_READ_ONLY_A_SHAPE = ("zeros_like", "ones_like", "full_like")
_TAKE_HOST_TENSORS = ("download", "item")


class Outcome(NamedTuple):
    """How a case went."""

    case: Case
    status: Literal["pass", "fail", "unsupported"]
    detail: str = ""
    """For a failure, the input and what was wrong; otherwise what the backend lacks."""
    computed: int = 0
    """How many of the case's calls gave the right values, not counting empty tensors."""


class _Fault(Exception):
    """The backend broke a rule."""


def run_case(case: Case, backend: Backend) -> Outcome:
    """Run a case in sessions of its own. Whatever the backend raises becomes the outcome."""
    lacking, computed = None, 0
    check = {"refusal": _check_refusal, "session": _check_sessions}.get(case.check, _check_call)
    for sample in samples_of(case):
        try:
            check(case, sample, backend)
            computed += sample.raises is None and case.check != "refusal" and case.size != "empty"
        except UnsupportedError as error:
            lacking = str(error)
        except _Fault as fault:
            return Outcome(case, "fail", f"{fault}\n{_described(sample)}", computed)
        except Exception as error:
            raised = "".join(traceback.format_exception(error, limit=-2))
            detail = f"{type(error).__name__}: {error}\n{raised}{_described(sample)}"
            return Outcome(case, "fail", detail, computed)
    return Outcome(case, "pass" if lacking is None else "unsupported", lacking or "", computed)


def _check_call(case: Case, sample: Sample, backend: Backend) -> None:
    with backend.session() as s:
        place = Placement(case.layout, s)
        placed = map_arrays(place, sample)
        if sample.raises is not None:
            with _raising("the call", sample.raises):
                case._record.call(placed, s)
        else:
            _check_results(case, sample, case._record.call(placed, s), place, s)
        # After a refusal this also shows that the session is still usable.
        for array, tensor in place.uploads:
            after = _read(tensor, s)
            if after.ravel("F").tobytes() != array.ravel("F").tobytes():
                raise _Fault(f"an input changed; it now holds\n{_shown(after)}")


def _check_results(
    case: Case, sample: Sample, returned: Any, place: Placement, s: BackendSession
) -> None:
    with np.errstate(all="ignore"):
        wanted = expected_results(case._record, sample, case.dtype)
    results = returned if isinstance(returned, tuple | list) else (returned,)
    if len(results) != len(wanted):
        raise _Fault(f"expected {len(wanted)} results, actual {len(results)}")
    inputs = [arg for arg in sample.args if isinstance(arg, np.ndarray)]
    for result, expected in zip(results, wanted, strict=True):
        if isinstance(result, TypedTensor):
            _check_facts(result, expected, s)
            actual = _read(result, s)
            _check_compact(case, sample, result, place)
        else:
            actual = np.asarray(result, expected.dtype.numpy)
        with np.errstate(all="ignore"):
            wrong = mismatch(actual, expected, inputs)
        if wrong is not None:
            raise _Fault(wrong)


def _check_facts(result: Tensor, expected: Expected, s: BackendSession) -> None:
    spec = TensorSpec(expected.values.shape, expected.dtype)
    if result.spec != spec:
        raise _Fault(f"expected a {spec} result, actual {result.spec}")
    if result.device != s.device:
        raise _Fault(f"expected a result on {s.device}, actual {result.device}")


def _check_compact(case: Case, sample: Sample, result: Tensor, place: Placement) -> None:
    # A row-major order is reached through transposes, which may be views of an intermediate.
    if result.is_contiguous or sample.options.get("order") == "C":
        return
    if case.op == "contiguous" or not any(result.shares_storage(x) for _, x in place.uploads):
        raise _Fault(f"expected a compact column-major result, actual strides {result.strides}")


def _read(tensor: Tensor, s: BackendSession) -> Array:
    array: Array = s.download(tensor).to_numpy()
    return array


@contextmanager
def _raising(what: str, *errors: type[TenferroError]) -> Iterator[None]:
    try:
        yield
    except errors:
        return
    except TenferroError as error:
        if type(error) is UnsupportedError:
            raise
        actual = f"{type(error).__name__}: {error}"
    else:
        actual = "no error"
    raise _Fault(f"{what}: expected {errors[0].__name__}, actual {actual}")


def _check_refusal(case: Case, sample: Sample, backend: Backend) -> None:
    # `scale_complex` of a real tensor, and a mask of another dtype, count as bad arguments.
    errors = UnsupportedDTypeError, InvalidArgumentError
    with backend.session() as s:
        placed = map_arrays(Placement(case.layout, s), sample)
        with _raising(f"{case.op} of {case.dtype}", *errors):
            case._record.call(placed, s)


def _check_sessions(case: Case, sample: Sample, backend: Backend) -> None:
    call = case._record.call
    with backend.session() as first:
        place = Placement(case.layout, first)
        placed = map_arrays(place, sample)
        earlier = call(placed, first)
        first.synchronize()
    with _raising("a closed session", SessionError):
        call(placed, first)
    backend.release_memory()
    with backend.session() as s:
        reads = place.uploads and case.op not in _READ_ONLY_A_SHAPE
        if reads:
            with _raising("a tensor on another device", DeviceMismatchError):
                call(map_arrays(_foreign, sample), s)
        if reads and s.device != HOST and case.op not in _TAKE_HOST_TENSORS:
            with _raising("a tensor that was not uploaded", DeviceMismatchError):
                call(map_arrays(TypedTensor.from_numpy, sample), s)
            with _raising("to_numpy without a download", DeviceMismatchError):
                place.uploads[0][1].to_numpy()
        # Inputs and results outlive their session, and later work does not overwrite them.
        later = call(placed, s)
        call(map_arrays(lambda x: Placement(case.layout, s)(np.flip(x)), sample), s)
        for result in (earlier, later):
            _check_results(case, sample, result, place, s)


def _foreign(array: Array) -> Tensor:
    spec = TensorSpec(array.shape, dtype_from_numpy("conformance", array.dtype))
    return wrap_storage(object(), spec, "elsewhere")


def _shown(value: object) -> str:
    if isinstance(value, list) and any(isinstance(entry, np.ndarray) for entry in value):
        return "\n".join(map(_shown, value))
    if not isinstance(value, np.ndarray):
        return repr(value)
    values = np.array2string(value.ravel("F"), max_line_width=90, threshold=64, edgeitems=6)
    return f"{value.dtype}{list(value.shape)}, column-major:\n{textwrap.indent(values, '  ')}"


def _described(sample: Sample) -> str:
    named = [*enumerate(sample.args), *sample.options.items()]
    return "\n".join(f"input {name}: {_shown(value)}" for name, value in named)
