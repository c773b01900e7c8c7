"""A small valid call of each public op, taken from its conformance record."""

import functools

import tenferro as tn
from tenferro.conformance._drawing import Draw
from tenferro.conformance._layouts import map_arrays
from tenferro.conformance._records import RECORDS


def function_of(op):
    """The method or function that a name such as `exp` or `random.normal` stands for, if any."""
    found = functools.reduce(lambda owner, name: getattr(owner, name, None), op.split("."), tn)
    return getattr(tn.TypedTensor, op, found)


def _takes_its_samples(record):
    """Other records check a primitive, or what follows from an op: a loop's result, say."""
    function = function_of(record.name)
    return function and (record.function in (None, function) or record.name.startswith("random."))


OPS = {record.name: record for record in RECORDS if _takes_its_samples(record)}


def valid_call(op, dtype):
    """The arguments before the session, and the options."""
    samples = OPS[op].samples(Draw(dtype, (2, 2), 0))
    # An axis says more about a parameter than `None` does.
    sample = min(samples, key=lambda sample: sum(x is None for x in sample.args))
    arguments, options, _ = map_arrays(tn.TypedTensor.from_numpy, sample)
    if op.startswith("random."):
        arguments = tn.random.key(arguments[0]), *arguments[1:]
    return arguments, options
