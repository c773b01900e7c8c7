"""Saving over an open file by Windows's rules, which other systems imitate here."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

import tenferro as tn
from tenferro.io import _formats, _replacing

OLD, NEW = (tn.TypedTensor.from_list([value] * 3, tn.float32) for value in (1, 2))
imitated = pytest.mark.skipif(sys.platform == "win32", reason="needs the imitation")


@pytest.fixture
def held(monkeypatch):
    """The inodes of open files, each with whether its reader allows a rename."""
    held = {}
    if sys.platform == "win32":
        return held

    def refusing(name, is_refused):
        original = getattr(Path, name)

        def method(*paths, **options):
            if is_refused(*(held.get(p.stat().st_ino) if p.exists() else None for p in paths)):
                raise PermissionError(13, "Access is denied")
            return original(*paths, **options)

        monkeypatch.setattr(Path, name, method)

    refusing("replace", lambda source, target: target is not None)
    refusing("rename", lambda source, target: source is False)
    refusing("unlink", lambda source: source is not None)
    monkeypatch.setattr(_replacing, "_LOCKS_OPEN_FILES", True)
    return held


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".safetensors"])
def test_saving_over_a_file_that_we_loaded(tmp_path, held, suffix, monkeypatch):
    if suffix == ".safetensors":
        pytest.importorskip("safetensors", reason="Wine cannot load it", exc_type=ImportError)
    monkeypatch.setattr(_formats, "MAP_FROM_BYTES", 0)
    path = tmp_path / f"é[0]{suffix}"
    tn.io.save(path, OLD)
    with tn.io.load(path) as file:
        early = file[path.stem]
        held[path.stat().st_ino] = True
        tn.io.save(path, NEW)
        assert early.to_list() == file[path.stem].to_list() == OLD.to_list()
    with tn.io.load(path) as again:
        assert again[path.stem].to_list() == NEW.to_list()
    del early
    held.clear()
    tn.io.save(path, NEW)
    assert os.listdir(tmp_path) == [path.name]


def test_a_file_that_another_reader_holds_is_left_whole(tmp_path, held):
    path = tmp_path / "x.npy"
    tn.io.save(path, OLD)
    with path.open("rb"):
        held[path.stat().st_ino] = False
        with pytest.raises(PermissionError, match=r"save: the old file is in use.*x\.npy"):
            tn.io.save(path, NEW)
    assert os.listdir(tmp_path) == [path.name]
    assert np.load(path).tolist() == OLD.to_list()


@imitated
def test_the_old_file_returns_if_the_new_cannot_follow(tmp_path, held, monkeypatch):
    def refuse(source, target):
        raise PermissionError(13, "Access is denied")

    path = tmp_path / "x.npy"
    tn.io.save(path, OLD)
    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(PermissionError):
        tn.io.save(path, NEW)
    assert os.listdir(tmp_path) == [path.name]
    assert np.load(path).tolist() == OLD.to_list()


def test_a_folder_is_never_set_aside(tmp_path, held):
    path = tmp_path / "x.npy"
    path.mkdir()
    held[path.stat().st_ino] = True
    with pytest.raises(PermissionError):
        tn.io.save(path, NEW)
    assert os.listdir(tmp_path) == [path.name] and path.is_dir()
