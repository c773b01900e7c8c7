"""An eager tensor as a DLPack producer."""

import numpy as np
import pytest

import tenferro as tn

from .making import eager

VALUES = np.arange(6.0).reshape(2, 3)


def test_a_consumer_keeps_the_values_that_it_was_given(s):
    x = eager(VALUES, s)
    copied, shared = np.from_dlpack(x), np.from_dlpack(x, copy=False)
    assert np.shares_memory(shared, np.asarray(x.value, copy=False))
    assert not np.shares_memory(shared, copied) and not shared.flags.writeable
    x.add_(1)
    x[0, 0] = 9
    x.mutable_data()[1] = 8
    assert copied.tolist() == shared.tolist() == VALUES.tolist()
    assert tn.TypedTensor.from_dlpack(x).to_list() == [[9, 2, 3], [8, 5, 6]]


def test_a_gradient_is_not_lost_silently(s):
    x = eager(VALUES, s).requires_grad_()
    for recorded in (x, x * 2):
        with pytest.raises(BufferError, match=r"requires a gradient.*detach\(\)"):
            np.from_dlpack(recorded)
    assert np.from_dlpack(x.detach()).tolist() == VALUES.tolist()


def test_lent_memory_is_not_shared(s):
    x = eager(VALUES, s)
    lent = x.mutable_data()
    copied = np.from_dlpack(x)
    with pytest.raises(BufferError, match="mutable_data"):
        np.from_dlpack(x, copy=False)
    lent[0] = 7
    del lent
    assert (copied[0, 0], np.from_dlpack(x, copy=False)[0, 0]) == (0, 7)


def test_to_pytorch(s):
    torch = pytest.importorskip("torch")
    x = eager(VALUES, s).cast(tn.bfloat16)
    theirs = torch.from_dlpack(x.T).add_(1)
    assert theirs.dtype is torch.bfloat16
    assert (theirs.tolist(), x.to_list()) == ((VALUES.T + 1).tolist(), VALUES.tolist())
