"""Runs one case on a backend."""

from __future__ import annotations

import textwrap
import traceback
from collections.abc import Iterator, Sequence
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

from .._compiling.function import compile
from ._catalog import Case, samples_of
from ._comparison import expected_results, mismatch
from ._layouts import Placement, arrays_of, map_arrays, with_arrays
from ._record import Sample
from ._transforms import (
    BATCH,
    check_derivatives,
    differentiated,
    function_of,
    mapped_subsets,
    under_scan,
    under_vmap,
)

_READ_ONLY_A_SHAPE = ("zeros_like", "ones_like", "full_like")
_TAKE_HOST_TENSORS = ("download", "item")


class Outcome(NamedTuple):
    """How a case went."""

    case: Case
    status: Literal["pass", "fail", "unsupported"]
    detail: str = ""
    """For a failure, the input and what was wrong; otherwise the kernel or rule that is lacking."""
    computed: int = 0
    """How many of the case's calls gave the right values, not counting empty tensors."""


class _Fault(Exception):
    """The backend broke a rule."""


def run_case(case: Case, backend: Backend) -> Outcome:
    """Run a case in sessions of its own. Whatever the backend raises becomes the outcome."""
    lacking, computed = None, 0
    check = _CHECKS.get(case.check, _check_call)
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
            # The first line stands alone in a summary, and a message may open with a line break.
            summary = f"{type(error).__name__}: {' '.join(str(error).split())}"
            detail = f"{summary}\n{raised}{_described(sample)}"
            return Outcome(case, "fail", detail, computed)
    return Outcome(case, "pass" if lacking is None else "unsupported", lacking or "", computed)


def _check_call(case: Case, sample: Sample, backend: Backend) -> None:
    with backend.session() as s:
        place = Placement(case.layout, s)
        tensors, op = list(map(place, arrays_of(sample))), function_of(case._record, sample)
        if case.check == "compile":
            op = compile(op)
        if sample.raises is not None:
            with _raising("the call", sample.raises):
                op(*tensors, s)
        else:
            _check_results(case, sample, op(*tensors, s), place, s)
        # After a refusal this also shows that the session is still usable.
        for array, tensor in place.uploads:
            after = _read(tensor, s)
            if after.ravel("F").tobytes() != array.ravel("F").tobytes():
                raise _Fault(f"an input changed; it now holds\n{_shown(after)}")


def _check_results(
    case: Case, sample: Sample, returned: Any, place: Placement, s: BackendSession
) -> None:
    results = returned if isinstance(returned, tuple | list) else (returned,)
    tensors = [result for result in results if isinstance(result, TypedTensor)]
    for result in tensors:
        if result.device != s.device:
            raise _Fault(f"expected a result on {s.device}, actual {result.device}")
    _check_values(case, sample, [_read(y, s) if type(y) is TypedTensor else y for y in results])
    for result in tensors:
        _check_compact(case, sample, result, place)


def _check_values(case: Case, sample: Sample, results: Sequence[object], where: str = "") -> None:
    """Compare arrays, or the Python numbers of an op such as `item`, with the reference's."""
    with np.errstate(all="ignore"):
        wanted = expected_results(case._record, sample, case.dtype)
    if len(results) != len(wanted):
        raise _Fault(f"{where}expected {len(wanted)} results, actual {len(results)}")
    inputs = [arg for arg in sample.args if isinstance(arg, np.ndarray)]
    for result, expected in zip(results, wanted, strict=True):
        actual = np.asarray(result, None if type(result) is np.ndarray else expected.dtype.numpy)
        spec = TensorSpec(expected.values.shape, expected.dtype)
        if (found := _spec_of(actual)) != spec:
            raise _Fault(f"{where}expected a {spec} result, actual {found}")
        with np.errstate(all="ignore"):
            wrong = mismatch(actual, expected, inputs)
        if wrong is not None:
            raise _Fault(where + wrong)


def _check_batch(case: Case, sample: Sample, backend: Backend) -> None:
    """Each array of the sample has a last axis of examples. An operand not mapped is the first."""
    batches, under = arrays_of(sample), under_vmap if case.check == "vmap" else under_scan
    for mapped in mapped_subsets(len(batches)):
        pairs = list(zip(batches, mapped, strict=True))
        with backend.session() as s:
            tensors = map(Placement(case.layout, s), [x if has else x[..., 0] for x, has in pairs])
            op = under(function_of(case._record, sample), mapped)
            results = [_read(y, s) for y in op(*tensors, s)]
        for at in range(BATCH):
            example = with_arrays(sample, [x[..., at * has] for x, has in pairs])
            where = f"example {at}, with tensors {np.flatnonzero(mapped).tolist()} mapped: "
            _check_values(case, example, [y[..., at] for y in results], where)


def _check_grad(case: Case, sample: Sample, backend: Backend) -> None:
    with backend.session() as s:
        placed = map_arrays(Placement(case.layout, s), sample)
        check_derivatives(case._record, placed, differentiated(case._record, sample), s)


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


_CHECKS = {
    "refusal": _check_refusal,
    "session": _check_sessions,
    "scan": _check_batch,
    "vmap": _check_batch,
    "grad": _check_grad,
}


def _spec_of(array: Array) -> TensorSpec:
    return TensorSpec(array.shape, dtype_from_numpy("conformance", array.dtype))


def _foreign(array: Array) -> Tensor:
    return wrap_storage(object(), _spec_of(array), "elsewhere")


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
