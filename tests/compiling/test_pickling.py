import pickle

import pytest

import tenferro as tn


def plain(x, s):
    return x.add(1, s)


@tn.compile
def decorated(x, s):
    return x.add(1, s)


@pytest.mark.parametrize("function", [tn.compile(plain), decorated])
def test_a_compiled_function_pickles_after_a_call(function, s):
    x = tn.ones((2,), tn.float64, s)
    function(x, s)
    assert pickle.loads(pickle.dumps(function))(x, s).to_list() == [2, 2]
