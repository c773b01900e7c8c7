"""Conformance records whose op runs under `compile`."""

import numpy as np

import tenferro as tn
from tenferro.conformance._record import Sample


def _each_tensor(function, tree):
    if isinstance(tree, list | tuple) and any(isinstance(x, tn.TypedTensor) for x in tree):
        return [_each_tensor(function, x) for x in tree]
    return function(tree) if isinstance(tree, tn.TypedTensor) else tree


def alone(record):
    def op(args, options, s):
        return record.call(Sample(args, options), s)

    def function(*args, **options):
        return tn.compile(op)(args[:-1], options, args[-1])

    return record._replace(function=function)


def between_selects(record):
    """With an elementwise op on every operand and result, which only run time shows to be idle."""

    def op(keep, args, options, s):
        def selected(x):
            return keep.where_select(x, x.zeros_like(s), s)

        args = tuple(_each_tensor(selected, arg) for arg in args)
        return _each_tensor(selected, record.call(Sample(args, options), s))

    def function(*args, **options):
        s = args[-1]
        return tn.compile(op)(
            s.upload(tn.TypedTensor.from_numpy(np.array(True))), args[:-1], options, s
        )

    return record._replace(function=function)
