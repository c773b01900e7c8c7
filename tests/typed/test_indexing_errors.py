"""Bad arguments to the shape and indexing ops get a typed error in the op's own name."""

import re
from dataclasses import replace

import numpy as np
import pytest

import tenferro as tn
from tenferro import AxisOutOfBoundsError as Axis
from tenferro import DTypeMismatchError as DType
from tenferro import DuplicateAxisError as Duplicate
from tenferro import IndexOutOfBoundsError as Index
from tenferro import IntegerOverflowError as Overflow
from tenferro import InvalidArgumentError as Invalid
from tenferro import InvalidPermutationLengthError as Length
from tenferro import RankMismatchError as Rank
from tenferro import ShapeMismatchError as Shape
from tenferro import UnsupportedDTypeError as Unsupported


def ones(*shape, dtype=tn.float32):
    return tn.TypedTensor.from_numpy(np.ones(shape, dtype.numpy))


def ints(rows, dtype=tn.int64):
    return tn.TypedTensor.from_list(rows, dtype)


X = ones(2, 3)
MASK = ones(2, 3, dtype=tn.bool_)
DOUBLE = ones(2, 3, dtype=tn.float64)
ROWS = tn.GatherConfig((1,), (0,), (0,), 1, (1, 3))
INTO_ROWS = tn.ScatterConfig((1,), (0,), (0,), 1)
PAIR = ints([0, 1])

# Each op, with arguments that it accepts for X.
GOOD = {
    "reshape": [(3, 2)],
    "transpose": [(1, 0)],
    "broadcast_in_dim": [(2, 3, 4), (0, 1)],
    "broadcast_to": [(2, 3)],
    "expand_as": [X],
    "flatten": [],
    "unflatten": [1, (3, 1)],
    "squeeze": [None],
    "unsqueeze": [0],
    "moveaxis": [0, 1],
    "swapaxes": [0, 1],
    "contiguous": [],
    "slice": [(0, 0), (1, 1)],
    "pad": [0, (1, 1), (1, 1)],
    "reverse": [0],
    "tile": [(2, 2)],
    "repeat": [2, 0],
    "roll": [1, 0],
    "split": [2, 0],
    "unstack": [0],
    "dynamic_slice": [(0, 0), (1, 1)],
    "dynamic_update_slice": [X, (0, 0)],
    "gather": [PAIR, ROWS],
    "scatter": [PAIR, X, INTO_ROWS],
    "take": [PAIR, 0],
    "take_along_axis": [[[0]], 0],
    "put_along_axis": [[[0]], 1, 0],
    "scatter_add": [[[0]], 1, 0],
    "scatter_reduce": [[[0]], 1, 0],
    "index_add": [PAIR, X, 0],
    "index_copy": [PAIR, X, 0],
    "index_fill": [PAIR, 1, 0],
    "index_put": [[PAIR], X],
    "put": [PAIR, 1],
    "select_scatter": [0, ones(3), 0],
    "slice_scatter": [X, 0],
    "masked_fill": [MASK, 1],
    "masked_select": [MASK],
    "masked_scatter": [MASK, X],
    "nonzero": [],
    "tril": [],
    "triu": [],
    "diagonal": [],
    "trace": [],
    "embed_diagonal": [],
    "diagonal_scatter": [ones(2)],
}

# The error, the op, its arguments, and then any options; the tensor is X unless "on" names another.
BAD = [
    (Shape, "reshape", (4, 2)),
    (Shape, "reshape", (4, 2), {"order": "C"}),
    (Shape, "reshape", (4, -1)),
    (Invalid, "reshape", (-1, -1)),
    (Invalid, "reshape", (-2, -3)),
    (Invalid, "reshape", (0, -1), {"on": ones(0)}),
    (Invalid, "reshape", (6,), {"order": "A"}),
    (Invalid, "reshape", (6,) + (1,) * 64),
    (Overflow, "reshape", (2**62, 2**62, 0), {"on": ones(0)}),
    (Length, "transpose", (0,)),
    (Length, "transpose", (-1,)),
    (Duplicate, "transpose", (1, -1)),
    (Duplicate, "transpose", (1, 1)),
    (Axis, "transpose", (0, 2)),
    (Shape, "broadcast_in_dim", (3, 2), (0, 1)),
    (Rank, "broadcast_in_dim", (2, 3), (0,)),
    (Shape, "broadcast_to", (2, 3, 4)),
    (Shape, "broadcast_to", (3,)),
    (Overflow, "broadcast_to", (2**62, 2, 3)),
    (Invalid, "flatten", {"start": 1, "end": 0}),
    (Shape, "unflatten", 1, (2, 2)),
    (Shape, "unflatten", 1, (2, 2), {"on": ones(0, 3)}),
    (Shape, "squeeze", 0),
    (Axis, "unsqueeze", 3),
    (Rank, "moveaxis", (0, 1), 0),
    (Axis, "swapaxes", 0, -3),
    (Index, "slice", (0, 0), (3, 3)),
    (Invalid, "slice", (1, 0), (0, 3)),
    (Invalid, "slice", (0, 0), (2, 3), {"strides": (1, 0)}),
    (Rank, "slice", (0,), (1,)),
    (Invalid, "pad", 0, (-2, 0), (-1, 0)),
    (Invalid, "pad", 0, (0, 0), (0, 0), {"interior": (-1, 0)}),
    (Rank, "pad", X, (0, 0), (0, 0)),
    (Invalid, "tile", (-1,)),
    (Overflow, "tile", (2**40, 2**40)),
    (Invalid, "repeat", -1, 0),
    (Invalid, "repeat", ints([1, -1]), 0),
    (Shape, "repeat", (1, 2), 1),
    (Shape, "repeat", PAIR, 1),
    (Unsupported, "repeat", ones(2), 0),
    (Overflow, "repeat", ints([2**62, 2**62]), 0),
    (Overflow, "repeat", (2**62, 2**62), 0),
    (Rank, "roll", (1, 2, 3), (0, 1)),
    (Shape, "split", 2, 1),
    (Shape, "split", (4, -1), 1),
    (Invalid, "split", 0, 1),
    (Shape, "dynamic_slice", (0, 0), (3, 1)),
    (Rank, "dynamic_slice", (0,), (1, 1)),
    (Rank, "dynamic_slice", (PAIR, 0), (1, 1)),
    (Unsupported, "dynamic_slice", (ones(), 0), (1, 1)),
    (Shape, "dynamic_update_slice", ones(3, 3), (0, 0)),
    (Rank, "dynamic_update_slice", ones(3), (0, 0)),
    (DType, "dynamic_update_slice", DOUBLE, (0, 0)),
    (Unsupported, "gather", ones(2), ROWS),
    (Shape, "gather", PAIR, replace(ROWS, slice_sizes=(1, 4))),
    (Invalid, "gather", PAIR, replace(ROWS, slice_sizes=(2, 3))),
    (Invalid, "gather", PAIR, replace(ROWS, slice_sizes=(0, 3))),
    (Rank, "gather", PAIR, replace(ROWS, collapsed_slice_dims=())),
    (Invalid, "gather", PAIR, replace(ROWS, offset_dims=(2, 1), collapsed_slice_dims=())),
    (Axis, "gather", PAIR, replace(ROWS, offset_dims=(2,))),
    (Axis, "gather", PAIR, replace(ROWS, index_vector_dim=2)),
    (Shape, "gather", ints([[0, 1]]), ROWS),
    (Duplicate, "gather", PAIR, replace(ROWS, start_index_map=(0, 0))),
    (Shape, "scatter", PAIR, ones(3, 3), INTO_ROWS),
    (Shape, "scatter", PAIR, ones(2, 4), INTO_ROWS),
    (Rank, "scatter", PAIR, ones(2), INTO_ROWS),
    (DType, "scatter", PAIR, DOUBLE, INTO_ROWS),
    (Invalid, "scatter", PAIR, X, INTO_ROWS, {"combine": "sum"}),
    (Unsupported, "scatter", PAIR, MASK, INTO_ROWS, {"on": MASK}),
    (Index, "take", 2, 0),
    (Index, "take", -3, 0),
    (Index, "take", 6, None),
    (Index, "take", ints([2**64 - 1], tn.uint64), 0),
    (Index, "take", ints([-(2**63)]), 0),
    (Index, "take", 0, 0, {"on": ones(0, 3)}),
    (Index, "take", 5, 1, {"on": ones(0, 3)}),
    (Unsupported, "take", MASK, 0),
    (Invalid, "take", [True, False], 0),
    (Invalid, "take", np.ones(2), 0),
    (Axis, "take", 0, 2),
    (Rank, "take_along_axis", PAIR, 0),
    (Shape, "take_along_axis", [[0, 0]], 0),
    (Index, "take_along_axis", [[2]], 0),
    (Shape, "put_along_axis", [[0]], X, 0),
    (Shape, "scatter_add", [[0, 0, 0, 0]], 1, 0),
    (Shape, "scatter_add", [[0], [1]], X, 0),
    (Index, "scatter_add", [[2]], 1, 0),
    (Unsupported, "scatter_add", [[0]], 1, 0, {"on": MASK}),
    (Invalid, "scatter_reduce", [[0]], 1, 0, {"reduce": "max"}),
    (Unsupported, "scatter_reduce", [0], 1, 0, {"reduce": "mean", "on": PAIR}),
    (
        Unsupported,
        "scatter_reduce",
        [0],
        1,
        0,
        {"reduce": "amax", "on": ones(1, dtype=tn.complex64)},
    ),
    (DType, "index_add", PAIR, DOUBLE, 0),
    (Shape, "index_copy", PAIR, X, 1),
    (Invalid, "index_fill", 0, 2.5, 0, {"on": PAIR}),
    (Rank, "index_put", [0, 0, 0], 1),
    (Shape, "index_put", [PAIR, [0, 1, 2]], 1),
    (Index, "index_put", [0, 3], 1),
    (Index, "put", 6, 1),
    (Index, "select_scatter", 2, 1, 0),
    (Invalid, "slice_scatter", 1, 0, {"step": 0}),
    (Shape, "slice_scatter", X, 1, {"stop": 2}),
    (DType, "masked_fill", X, 1),
    (DType, "masked_fill", MASK, DOUBLE),
    (Shape, "masked_select", ones(2, dtype=tn.bool_)),
    (Index, "masked_scatter", MASK, ones(5)),
    (Index, "masked_scatter", MASK, ones(0)),
    (Rank, "tril", {"on": PAIR}),
    (Invalid, "tril", {"offset": 0.5, "on": ones(0, 3)}),
    (Rank, "diagonal", {"axes": (0,)}),
    (Duplicate, "diagonal", {"axes": (1, -1)}),
    (Unsupported, "trace", {"on": MASK}),
    (Rank, "embed_diagonal", {"on": ones()}),
    (Overflow, "embed_diagonal", {"offset": 2**40}),
    (Shape, "diagonal_scatter", ones(3)),
]


@pytest.mark.parametrize("case", BAD, ids=lambda case: f"{case[1]}-{case[0].__name__}")
def test_bad_arguments(s, case):
    error, op, *arguments = case
    options = dict(arguments.pop()) if isinstance(arguments[-1], dict) else {}
    with pytest.raises(error, match=rf"^{op}\b"):
        getattr(options.pop("on", X), op)(*arguments, s, **options)


@pytest.mark.parametrize("op", GOOD)
def test_arguments_of_the_wrong_type(s, op):
    arguments = [*GOOD[op], s]
    getattr(X, op)(*arguments)
    for at in range(len(arguments)):
        for wrong in ("text", object(), [None], 1.5j):
            with pytest.raises(tn.TenferroError, match=rf"^{op}\b"):
                getattr(X, op)(*arguments[:at], wrong, *arguments[at + 1 :])


@pytest.mark.parametrize("op", GOOD)
def test_a_closed_session(op):
    with tn.CpuBackend().session() as closed:
        pass
    with pytest.raises(tn.SessionError, match="closed"):
        getattr(X, op)(*GOOD[op], closed)


@pytest.mark.parametrize("join", [tn.concatenate, tn.stack])
@pytest.mark.parametrize(
    ("error", "tensors", "axis"),
    [
        (Invalid, [], 0),
        (Invalid, X, 0),
        (Invalid, [X, np.ones((2, 3))], 0),
        (DType, [X, DOUBLE], 0),
        (Shape, [X, ones(2, 4)], 0),
        (Axis, [X, X], 3),
    ],
)
def test_bad_joins(s, join, error, tensors, axis):
    with pytest.raises(error, match=f"^{join.__name__}:"):
        join(tensors, axis, s)


def test_a_message_names_the_actual_values(s):
    with pytest.raises(IndexError, match=re.escape("take: index -4 is out of bounds for extent 3")):
        X.take([0, -4], 1, s)
