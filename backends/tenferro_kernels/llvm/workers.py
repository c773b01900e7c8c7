"""The native side of running kernels: a launcher that Python calls, and the workers' loop.

A launch offers slots to workers and starts on the tasks itself, so it never waits for a thread
that has not begun. One launch at a time has the workers; any other runs alone.

`launch(plan, *arrays)` is a `METH_FASTCALL` function of NumPy arrays. The plan is int64 words: the
kernel's address, a `LaunchHeader`, then the kernel's own plan. It gives whether the kernel reported
a fault. A long launch lets signal handlers run between claims, and stops if one raises.
"""

from __future__ import annotations

from typing import Generic, NamedTuple

from ..layout import Field
from .builder import Function, Integer, Variable, Word
from .target import Target


class LaunchHeader(NamedTuple, Generic[Field]):
    """How a launch's tasks are shared out."""

    tasks: Field
    grain: Field
    """How many tasks a thread claims at once."""
    helpers: Field
    """The workers wanted."""
    work: Field
    """That of one claim."""
    stretches: Field
    """The parts that the claims form. Each thread starts on its own, and then helps with the rest.

    So it meets the memory that it had in the last launch. With 1, tasks begin in order.
    """


KEEP_GIL = -1
"""In place of the workers wanted, for a kernel too short to be worth releasing the GIL."""

WORK_PER_TURN = 2_000_000_000
"""The work that the calling thread does before Python gets a turn: roughly a tenth of a second."""

MAX_WORKERS, MAX_STRETCHES = 256, 16
# Words of the shared state. Those that different threads write are a cache line apart.
_LINE_WORDS = 8
_OWNED, _OPEN_SLOTS, _FINISHED, _FAULT, _PLAN, _DATA = 0, 8, 16, 17, 24, 25
WORKER_COUNT = 26
_FIRST_STRETCH = 32
FIRST_WORKER = _FIRST_STRETCH + _LINE_WORDS * MAX_STRETCHES
"""Each worker has two words from here: whether it sleeps, and the lock that it sleeps on."""
STATE_WORDS = FIRST_WORKER + 2 * MAX_WORKERS

# Words that the calling thread keeps through a launch. The word before `%data` points to them.
_THREAD, _WORK_DONE, _RAISED = 0, 1, 2
# A worker spins for a few hundred microseconds, which spans the Python between two ops.
_SPINS_PER_YIELD, _SPINS = 256, 1 << 14


def _state(f: Function, word: Integer) -> str:
    return f.moved("@state", word, "i64")


def _read(f: Function, address: str) -> Word:
    return f.word(f"load atomic i64, ptr {address} seq_cst, align 8")


def _update(f: Function, operation: str, address: str, value: Integer) -> Word:
    """Change a word atomically, and give its old value."""
    return f.word(f"atomicrmw {operation} ptr {address}, i64 {value} seq_cst")


def _idle(f: Function, target: Target, spins: Variable) -> None:
    spins.set(spins.get() + 1)
    f.do(target.pause)
    with f.when((spins.get() % _SPINS_PER_YIELD).eq(0)):
        f.call("i32", target.system.yield_thread)


def _header(f: Function, plan: str) -> tuple[LaunchHeader[Word], str]:
    return f.fields(f.moved(plan, 1, "i64"), LaunchHeader)


def _run_claim(f: Function, plan: str, data: str, begin: Word) -> Word:
    kernel, (header, own) = f.pointer_at(plan, 0), _header(f, plan)
    end = (begin + header.grain).at_most(header.tasks)
    return f.word(f"call i64 {kernel}(ptr {own}, ptr {data}, i64 {begin}, i64 {end})")


def count_work(f: Function, amount: Word, caller: str) -> str:
    """Count work, give Python its turn if that is due, and tell whether a handler raised."""
    thread, work, raised = (f.moved(caller, word, "i64") for word in (_THREAD, _WORK_DONE, _RAISED))
    done = f.word_at(work, 0) + amount
    f.do(f"store i64 {done}, ptr {work}")
    with f.when(done > WORK_PER_TURN):
        f.do(f"store i64 0, ptr {work}")
        f.call("void", "PyEval_RestoreThread", ("ptr", f.pointer_at(thread, 0)))
        status = f.word(f"sext i32 {f.call('i32', 'PyErr_CheckSignals')} to i64")
        f.do(f"store i64 {status * -1}, ptr {raised}")
        f.call("ptr", "PyEval_SaveThread")
    return f.word_at(raised, 0) > 0


def _claimed(f: Function, stretch: Word) -> str:
    """The address of the count of tasks that have been claimed from a stretch."""
    return _state(f, stretch * _LINE_WORDS + _FIRST_STRETCH)


def _claim_tasks(
    f: Function, plan: str, data: str, thread: Integer, caller: str | None = None
) -> None:
    (tasks, grain, _, work, stretches), _ = _header(f, plan)
    claims = (tasks + grain - 1) // grain
    with f.loop(0, stretches) as turn, f.repeat() as done:
        stretch = (turn + thread) % stretches
        first, stop = (claims * edge // stretches * grain for edge in (stretch, stretch + 1))
        begin = first + _update(f, "add", _claimed(f, stretch), grain)
        f.jump_if(begin > stop - 1, done)
        with f.when(_run_claim(f, plan, data, begin) > 0):
            _update(f, "xchg", _state(f, _FAULT), 1)
        if caller is not None:
            with f.when(count_work(f, work, caller)), f.loop(0, stretches) as other:
                _update(f, "xchg", _claimed(f, other), claims * grain)


def _worker(target: Target) -> Function:
    f = Function("void @work(ptr %worker)")
    spins, open_slots = Variable(f, 0), _state(f, _OPEN_SLOTS)
    own, first = (f.word(f"ptrtoint ptr {x} to i64") for x in ("%worker", _state(f, FIRST_WORKER)))
    thread = (own - first) // 16 + 1
    with f.repeat():
        free = _read(f, open_slots)
        with f.when(free > 0):
            swap = f.value(f"cmpxchg ptr {open_slots}, i64 {free}, i64 {free - 1} seq_cst seq_cst")
            with f.when(f.value(f"extractvalue {{i64, i1}} {swap}, 1")):
                plan, data = (f.pointer_at("@state", word) for word in (_PLAN, _DATA))
                _claim_tasks(f, plan, data, thread)
                _update(f, "add", _state(f, _FINISHED), 1)
                spins.set(0)
        _idle(f, target, spins)
        with f.when(spins.get() > _SPINS):
            spins.set(0)
            _update(f, "xchg", "%worker", 1)
            # Whoever clears the flag ends the sleep. A launch that clears it releases the lock.
            stay_awake = Variable(f, 0)
            with f.when(_read(f, open_slots) > 0):
                stay_awake.set(_update(f, "xchg", "%worker", 0))
            with f.when(stay_awake.get().eq(0)):
                f.call(
                    "i32", "PyThread_acquire_lock", ("ptr", f.pointer_at("%worker", 1)), ("i32", 1)
                )
    f.do("ret void")
    return f


def _share(f: Function, target: Target, plan: str, data: str, caller: str, wanted: Word) -> Word:
    """Run a plan with the workers' help, and give the fault."""
    for word, pointer in ((_PLAN, plan), (_DATA, data)):
        f.do(f"store ptr {pointer}, ptr {_state(f, word)}")
    for word in (_FINISHED, _FAULT):
        f.do(f"store i64 0, ptr {_state(f, word)}")
    with f.loop(0, _header(f, plan)[0].stretches) as stretch:
        f.do(f"store i64 0, ptr {_claimed(f, stretch)}")
    _update(f, "xchg", _state(f, _OPEN_SLOTS), wanted)
    with f.loop(0, wanted.at_most(_read(f, _state(f, WORKER_COUNT)))) as worker:
        words = _state(f, worker * 2 + FIRST_WORKER)
        with f.when(_read(f, words) > 0), f.when(_update(f, "xchg", words, 0) > 0):
            f.call("void", "PyThread_release_lock", ("ptr", f.pointer_at(words, 1)))
    _claim_tasks(f, plan, data, 0, caller)
    joined = wanted - _update(f, "xchg", _state(f, _OPEN_SLOTS), 0)
    spins = Variable(f, 0)
    with f.repeat() as done:
        f.jump_if(_read(f, _state(f, _FINISHED)).eq(joined), done)
        _idle(f, target, spins)
    return _read(f, _state(f, _FAULT))


def _dispatcher(target: Target) -> Function:
    """Runs a whole plan, shared if it asks for workers and they are free, and gives the fault."""
    f = Function("i64 @dispatch(ptr %plan, ptr %data, ptr %caller)")
    (tasks, grain, wanted, work, _), _ = _header(f, "%plan")
    fault, shared, stopped = Variable(f, 0), Variable(f, 0), f.label()
    # A launch of one claim leaves the workers to its kernel, which may dispatch plans of its own.
    divides = f.all_of(wanted > 0, tasks > grain)
    with f.when(divides), f.when(_update(f, "xchg", _state(f, _OWNED), 1).eq(0)):
        fault.set(_share(f, target, "%plan", "%data", "%caller", wanted))
        _update(f, "xchg", _state(f, _OWNED), 0)
        shared.set(1)
    with f.when(shared.get().eq(0)), f.loop(0, tasks, grain) as begin:
        fault.set(fault.get() | _run_claim(f, "%plan", "%data", begin))
        f.jump_if(count_work(f, work, "%caller"), stopped)
    f.enter(stopped)
    f.do(f"ret i64 {fault.get() | f.word_at('%caller', _RAISED)}")
    return f


def _launcher(data_offset: int) -> Function:
    f = Function("ptr @launch(ptr %self, ptr %arrays, i64 %count)")
    addresses = f.value("alloca ptr, i64 %count")
    with f.loop(0, Word(f, "%count")) as number:
        address = f.pointer_at(f.moved(f.pointer_at("%arrays", number), data_offset), 0)
        f.do(f"store ptr {address}, ptr {f.moved(addresses, number, 'ptr')}")
    plan, data = f.pointer_at(addresses, 0), f.moved(addresses, 1, "ptr")
    releases, caller = _header(f, plan)[0].helpers > KEEP_GIL, f.stack("[3 x i64]")
    f.do(f"store [3 x i64] zeroinitializer, ptr {caller}")
    f.do(f"store ptr {caller}, ptr {addresses}")
    with f.when(releases):
        f.do(f"store ptr {f.call('ptr', 'PyEval_SaveThread')}, ptr {caller}")
    fault = f.word(f"call i64 @dispatch(ptr {plan}, ptr {data}, ptr {caller})")
    with f.when(releases):
        f.call("void", "PyEval_RestoreThread", ("ptr", f.pointer_at(caller, _THREAD)))
    with f.when(f.word_at(caller, _RAISED) > 0):
        f.do(f"ret ptr null\n{f.label()}:")
    f.do(f"ret ptr {f.call('ptr', 'PyBool_FromLong', ('i64', fault))}")
    return f


def worker_functions(target: Target, data_offset: int) -> tuple[str, list[Function]]:
    """The definition of `state`, and the functions `launch`, `dispatch` and `work`."""
    state = f"@state = global [{STATE_WORDS} x i64] zeroinitializer, align 64\n"
    return state, [_launcher(data_offset), _dispatcher(target), _worker(target)]
