"""Conformance samples as functions of their tensors."""

import numpy as np

import tenferro as tn
from tenferro.conformance._drawing import Draw

# These need a value for a shape or a Python result, which no trace has.
READS_VALUES = {"allclose", "nonfinite_report", "masked_select", "nonzero", "repeat"}
READS_VALUES |= {"item", "download", "unique", "unique_all"}


def dtypes_of(record):
    return [d for d in (tn.float64, tn.complex64, tn.int32) if d in record.dtypes] or record.dtypes[
        :1
    ]


def samples_of(record, dtype, shape, seed=0):
    return [sample for sample in record.samples(Draw(dtype, shape, seed)) if not sample.raises]


def tensors_of(arrays):
    return [tn.TypedTensor.from_numpy(np.asarray(array)) for array in arrays]
