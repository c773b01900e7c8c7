"""Streams, memory and devices. The stand-in fails any access that streams leave unordered."""

import pickle
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tenferro as tn
from tenferro import TypedTensor, float32, int32
from tests.cuda import stand_in, stand_in_blas
from tests.cuda.stand_in import State

VALUES = np.arange(1000, dtype=np.float32)


def put(array, s):
    return s.upload(TypedTensor.from_numpy(array))


def get(x, s):
    return s.download(x).to_numpy()


def share_between_open_sessions(backend):
    with backend.session() as first, backend.session() as second:
        x = put(VALUES, first).add(1, first)
        y = x.reverse(0, second).mul(2, second)
        del x
        # This takes the memory that x had, which the second stream may still be reading.
        z = tn.ones((1000,), float32, first).add(y, first)
        assert np.array_equal(get(z, second), VALUES[::-1] * 2 + 3)


def test_open_sessions_share_tensors(backend):
    share_between_open_sessions(backend)


@pytest.mark.parametrize("method", ["__init__", "__del__"])
def test_the_stand_in_notices_either_wait_missing(stand_in_backend, monkeypatch, method):
    from tenferro_cuda.device import _Loan

    def borrow_without_waiting(loan, buffer, reader):
        vars(loan).update(_memory=buffer.memory, _owner=buffer.queue, _reader=reader)

    broken = borrow_without_waiting if method == "__init__" else lambda loan: None
    monkeypatch.setattr(_Loan, method, broken)
    with pytest.raises(tn.BackendError, match="streams race"):
        share_between_open_sessions(stand_in_backend)


def test_tensors_outlive_their_session_and_backend(backend):
    with backend.session() as outer, tn.CudaBackend().session() as inner:
        x = put(VALUES, inner).neg(inner)
        assert outer._backend._queue is not inner._backend._queue
    with pickle.loads(pickle.dumps(backend)).session() as s:
        assert np.array_equal(get(x.neg(s), s), VALUES)


def test_the_next_session_gets_the_stream_and_its_memory(stand_in_backend):
    backend = stand_in_backend
    backend.release_memory()
    before = backend.memory_stats()
    for _ in range(5):
        put(VALUES, backend.session())
        with backend.session() as s:
            put(VALUES, s)
    assert backend.memory_stats() == (before.in_use, before.cached + 4096, before.in_use + 4096)
    backend.release_memory()
    assert backend.memory_stats() == before


def test_threads_each_use_a_session(backend):
    with backend.session() as s:
        x = put(VALUES, s).add(1, s)

    def total(factor):
        with backend.session() as s:
            return s.item(x.mul(factor, s).reduce_sum(None, s))

    # One at a time, since the stand-in's own records are not guarded.
    with backend.session(), ThreadPoolExecutor(1) as pool:
        assert list(pool.map(total, (1, 2))) == [500500, 1001000]


def test_only_ops_that_check_values_wait(stand_in_backend):
    with stand_in_backend.session() as s:
        x, n = put(VALUES.reshape(10, 100).T, s), put(np.arange(1, 9, dtype=np.int32), s)
        waits = State.waits
        y = x.mul(0.5, s).softmax(0, s).matmul(x.transpose((1, 0), s), s).sort(0, s).cumsum(1, s)
        y.reduce_sum(None, s).add(tn.random.normal(tn.random.key(0), (), float32, s), s)
        assert State.waits == waits
        for checked in (lambda: n.div(n, s), lambda: y.cast(int32, s), lambda: x.take(n, 0, s)):
            checked()
            assert State.waits == (waits := waits + 1)


def test_running_out_of_memory_leaves_the_session_usable(backend):
    with backend.session() as s:
        x = put(VALUES, s)
        with pytest.raises(tn.OutOfMemoryError, match=r"^neg: out of memory"):
            x.broadcast_to((2**30, 1000), s).neg(s)
        assert np.array_equal(get(x.neg(s), s), -VALUES)


def test_another_streams_cached_memory_is_taken_back(stand_in_backend, monkeypatch):
    monkeypatch.setattr(State, "limit", stand_in._taken[0] + 6000)
    with stand_in_backend.session() as first, stand_in_backend.session() as second:
        put(VALUES, first)
        assert np.array_equal(get(put(VALUES, second), second), VALUES)


def test_a_small_buffer_is_never_cut_from_a_large_one(backend):
    with backend.session() as s:
        small, large = s._backend._queue.pools
        tn.ones((1 << 19,), float32, s)
        before = small.used_bytes(), large.used_bytes()
        kept = put(VALUES, s)
        assert (small.used_bytes(), large.used_bytes()) == (before[0] + 4096, before[1]), kept


def test_a_library_gets_the_memory_that_the_pools_cache(stand_in_backend, monkeypatch):
    def create(create=stand_in_blas.create):
        if stand_in_backend.memory_stats().cached:
            raise RuntimeError("CUBLAS_STATUS_NOT_INITIALIZED")
        return create()

    monkeypatch.setattr(stand_in_blas, "create", create)
    with stand_in_backend.session() as s:
        x = put(np.eye(3), s)
        put(VALUES, s)
        assert np.array_equal(get(x.matmul(x, s), s), np.eye(3))


def test_a_session_keeps_to_its_device(stand_in_backend):
    with stand_in_backend.session() as first, tn.CudaBackend(1).session() as second:
        x = put(VALUES.reshape(10, 100), second)
        product = x.dot_general(x.add(1, second), tn.DotGeneralConfig((1,), (1,)), second)
        assert (product.device, stand_in.runtime.getDevice()) == ("cuda:1", 0)
        assert second.item(product.reduce_min(None, second)) == 99 * 100 * 101 // 3
        with pytest.raises(tn.DeviceMismatchError, match="on cuda:1, not cuda:0"):
            x.neg(first)


def contexts_opened_by(work, monkeypatch):
    """The devices, when a new thread of a process that has not used CUDA does the work."""
    monkeypatch.setattr(State, "contexts", frozenset())
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()
    opened = State.contexts
    monkeypatch.undo()
    State.contexts |= opened
    return opened


def test_the_second_gpu_opens_no_context_on_the_first(stand_in_backend, monkeypatch):
    def with_cupys_own_switch():
        with stand_in.Device(1):
            pass

    def with_ours():
        backend = tn.CudaBackend(1)
        share_between_open_sessions(backend)
        with backend.session() as s:
            x = put(np.eye(3), s)
            x.matmul(x, s)
            s.synchronize()
        backend.release_memory()
        assert (stand_in.runtime.getDevice(), stand_in.driver.ctxGetCurrent()) == (0, 0)

    assert contexts_opened_by(with_cupys_own_switch, monkeypatch) == {0, 1}
    assert contexts_opened_by(with_ours, monkeypatch) == {1}


def test_the_users_stream_stays_current(backend):
    from tenferro_cuda.device import cuda

    default, chosen = cuda.get_current_stream(), cuda.Stream(non_blocking=True).use()
    try:
        with backend.session() as s:
            x = put(np.eye(4), s)
            tn.fft.rfft(tn.linalg.solve(x, x.matmul(x, s), s), s)
        assert cuda.get_current_stream() is chosen
        with cuda.Stream(non_blocking=True):
            pass
        assert cuda.get_current_stream().ptr == default.ptr, "CuPy's own block forgets it"
    finally:
        default.use()


def test_the_tour_runs_on_cuda(backend, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["tour.py", "--device", "cuda"])
    runpy.run_path(Path(__file__).parents[2] / "examples/tour.py", run_name="__main__")
    assert "Energy -4.258035207" in capsys.readouterr().out


def test_the_examples_refuse_an_unknown_device(capsys):
    from devices import parser_with_device

    with pytest.raises(SystemExit):
        parser_with_device(None).parse_args(["--device", "cuda:x"])
    assert "expected cpu, cuda or cuda:N" in capsys.readouterr().err
