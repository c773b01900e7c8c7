"""What the records of the ops on blocks do not show: how many calls a transform makes of them."""

import numpy as np
import pytest

import tenferro as tn
from tenferro.conformance._drawing import Draw
from tenferro.conformance._records import RECORDS

S = tn.CpuBackend(kernels="numpy").session()
OPS = {record.name: record for record in RECORDS if record.name.startswith(("block_", "grouped_"))}


def call_of(op):
    """A function of tensors that applies the primitive, and operands for it."""
    arrays, params, _ = next(iter(OPS[op].samples(Draw(tn.float64, (4, 3, 5), 0))))

    params = {name: getattr(value, "table", value) for name, value in params.items()}

    def f(*arguments):
        return arguments[-1].apply_many(getattr(tn.primitives, op), *arguments[:-1], **params)

    return f, [tn.TypedTensor.from_numpy(x) for x in arrays]


def tables_of(f, *operands):
    calls = tn.make_program(f, *operands).calls
    return [call.params["table"] for call in calls if "table" in call.params]


@pytest.mark.parametrize("op", ["block_copy", "grouped_matmul"])
def test_a_gradient_is_one_more_call_for_each_operand_on_tables_that_are_kept(op):
    f, operands = call_of(op)
    gradient = tn.ad.value_and_grad(lambda xs, s: f(*xs, s)[0].reduce_sum(0, s))
    tables = tables_of(gradient, operands)
    assert len(tables) == 1 + len(operands)
    assert tables_of(gradient, operands) == tables


@pytest.mark.parametrize("size", [0, 1, 4])
@pytest.mark.parametrize("op", OPS)
def test_a_batch_is_one_call_on_tables_that_are_kept(op, size):
    f, operands = call_of(op)
    for axes in [(1, 1), (1, None), (None, 1)] if len(operands) > 1 else [(1,)]:
        batches = [
            x if axis is None else tn.stack([x] * 4, 1, S).slice((0, 0), (x.size, size), S)
            for x, axis in zip(operands, axes, strict=True)
        ]
        mapped = tn.vmap(f, axes)
        assert str(tn.make_program(mapped, *batches)).count(f" = {op}(") == 1
        assert tables_of(mapped, *batches) == tables_of(mapped, *batches)
        for batch, one in zip(mapped(*batches, S), f(*operands, S), strict=True):
            np.testing.assert_allclose(batch, np.tile(one.to_numpy()[:, None], size), atol=1e-13)


def test_a_loop_with_a_table_finds_its_body_again():
    f, (x,) = call_of("block_copy")

    def loop(xs, s):
        return tn.scan(lambda _, x, s: (None, f(x, s)), None, xs, s)

    first, second = (tn.make_program(loop, tn.stack([x, x], 1, S)) for _ in range(2))
    assert first.calls == second.calls
    assert "block_copy(x1, table=<4 blocks>)" in str(first)
