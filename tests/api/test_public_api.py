"""The public API loses nothing, and its reference is complete and current."""

import doctest

import pytest

import generate_reference
import public_api
import snapshot_api
import tenferro as tn


def test_nothing_in_the_snapshot_is_lost():
    recorded = snapshot_api.recorded()
    assert len(recorded) > 1000
    lost = snapshot_api.losses(recorded, snapshot_api.current())
    assert not lost, "\n".join([*lost, snapshot_api.ADVICE])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("f(x, s)", "f(x, s, *, axis=0)"),
        ("f(x, s)", "f(x, s, axis=0)"),
        ("f(x, s)", "f(x, s=None)"),
        ("f(x, /, *, a=1, b=2)", "f(y, b=2, *, a=1)"),
        ("f(x, *more)", "f(x, *rest, flag=False, **options)"),
        ("f", "f(x)"),
    ],
)
def test_an_addition_is_no_loss(before, after):
    assert snapshot_api.losses([before], [after, "g", "f subclasses ValueError"]) == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("f(x)", "g(x)"),
        ("f()", "f"),
        ("f(x, s)", "f(x)"),
        ("f(x, s)", "f(y, s)"),
        ("f(x, s)", "f(s, x)"),
        ("f(x, s)", "f(x, /, s)"),
        ("f(x, s)", "f(x, *, s)"),
        ("f(x)", "f(x, *, axis)"),
        ("f(x, axis=0)", "f(x, axis)"),
        ("f(x, axis=0)", "f(x, axis=1)"),
        ("f(x, b=0)", "f(x, a=0, b=0)"),
        ("f(*more)", "f(a=0, *more)"),
        ("f(*more)", "f()"),
        ("f(**options)", "f()"),
        ("E subclasses ValueError", "E subclasses TypeError"),
        ("Qr unpacks as q, r", "Qr unpacks as q, r, p"),
    ],
)
def test_a_break_is_a_loss(before, after):
    assert len(snapshot_api.losses([before], [after])) == 1


def test_every_public_name_has_a_docstring():
    bare = [
        entry.path
        for entry in public_api.everything()
        # A field is described by its class, and an operator by Python.
        if (entry.definer is None or public_api.has_body(entry.value))
        and not entry.name.startswith("__")
        and not entry.doc
    ]
    assert not bare


def test_the_reference_is_current():
    pages = generate_reference.pages()
    stale = [file.name for file, text in pages.items() if file.read_text(encoding="utf-8") != text]
    assert not stale, "run `python tools/generate.py`"


@pytest.mark.parametrize(
    "entry", [x for x in public_api.everything() if ">>>" in x.doc], ids=lambda entry: entry.path
)
def test_the_examples_in_docstrings_print_what_they_show(entry, s):
    example = doctest.DocTestParser().get_doctest(
        entry.doc, {"tn": tn, "s": s}, entry.path, None, 0
    )
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted and not failed
