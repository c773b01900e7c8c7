"""Kernels that are compiled in units, by several threads at once."""

import ctypes
import threading
from unittest import mock

import numpy as np
import pytest

import tenferro as tn
from platforms import on_x86
from stress.harness import isolated
from tenferro_cpu.native import compiler
from tenferro_cpu.native.side_by_side import side_by_side
from tenferro_cpu.native.units import units_of
from tenferro_kernels.llvm.builder import Function, Word, module

pytestmark = pytest.mark.skipif(not compiler.target(), reason="no generated kernels on this CPU")


def _adding(header, count, callee=None):
    f = Function(f"{header}(i64 %x)")
    total = f.word(f"call i64 @{callee}(i64 %x)") if callee else Word(f, "%x")
    for _ in range(count):
        total += 1
    f.do(f"ret i64 {total}")
    return f


def test_the_units_of_a_module_call_each_other():
    text = module(
        _adding("i64 @first", 300, "second"),
        _adding("internal i64 @second", 20, "third"),
        _adding("internal i64 @third", 400, "fourth"),
        _adding("internal i64 @fourth", 1),
    )
    assert len(units_of(text)) == 3
    ((address,),) = compiler.load_all([compiler.Module(text, ["first"])], 3)
    assert ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(address)(5000) == 5721
    with_global = "@count = global i64 0\n" + text
    assert units_of(with_global) == [with_global]


def link_as_on_windows():
    cpu = compiler.target()
    compiler.target = lambda: cpu._replace(system=cpu.system._replace(scattered_sections=True))
    test_the_units_of_a_module_call_each_other()


@on_x86
def test_the_other_linker_joins_units_too():
    isolated(link_as_on_windows)


def test_a_function_is_the_same_unit_in_any_module():
    shared = _adding("internal i64 @shared", 300)
    one, other = (module(_adding(f"i64 @{x}", 1, "shared"), shared) for x in ("one", "other"))
    assert len({*units_of(one), *units_of(other)}) == 3


def test_an_error_on_a_helper_reaches_the_caller_and_leaves_no_thread():
    caller, failed, before = threading.current_thread(), threading.Event(), threading.active_count()

    def build(text):
        if threading.current_thread() is caller:
            failed.wait()
            return b""
        failed.set()
        raise RuntimeError("refused")

    with pytest.raises(RuntimeError, match="refused"):
        side_by_side(build, "abcdef", 3)
    assert threading.active_count() == before


def test_the_caller_does_all_if_no_thread_starts():
    with mock.patch.object(threading.Thread, "start", side_effect=RuntimeError):
        assert side_by_side(str.encode, "ab", 4) == {"a": b"a", "b": b"b"}


def compile_a_program(threads):
    object_code, names = compiler.object_code, set()
    compiler.object_code = lambda text: names.add(threading.get_ident()) or object_code(text)

    def f(x, s):
        y = tn.scan(lambda c, _, s: (c.matmul(x, s).tanh(s), None), x, None, s, length=2)[0]
        return y.softmax(0, s)

    a = np.random.default_rng(0).standard_normal((40, 40))
    found = tn.compile(f)(tn.TypedTensor.from_numpy(a), tn.CpuBackend(threads=threads).session())
    powers = np.exp(np.tanh(np.tanh(a @ a) @ a))
    np.testing.assert_allclose(found.to_numpy(), powers / powers.sum(0), 1e-12)
    assert threading.active_count() == 1
    print(len(names))


def test_any_number_of_threads_makes_the_same_code(tmp_path):
    used, caches = [], []
    for threads in 1, 4:
        folder = tmp_path / str(threads)
        used.append(int(isolated(compile_a_program, threads, TENFERRO_CACHE_DIR=str(folder))))
        caches.append({entry.name: entry.read_bytes() for entry in folder.iterdir()})
    assert used[0] == 1 < used[1] <= 4
    assert caches[0] == caches[1]
