"""The scripts that stand for an emulated machine's Python."""

import pytest

from platforms import on_linux
from tools import emulate


@on_linux
@pytest.mark.parametrize("machine", emulate.MACHINES)
def test_checkouts_that_share_an_emulator_run_their_own_sources(machine, tmp_path, monkeypatch):
    folder = tmp_path.resolve() / machine
    folder.mkdir()
    (folder / "made-for").write_text(f"{folder}\n{emulate._PYTHON}")
    monkeypatch.setenv("EMULATORS", str(tmp_path))
    monkeypatch.setattr(emulate, "_requirements", list)
    launchers = {}
    for checkout in tmp_path / "first", tmp_path / "second":
        checkout.mkdir()
        monkeypatch.setattr(emulate, "ROOT", checkout)
        monkeypatch.setattr(emulate, "_SOURCES", [checkout / "typed"])
        launchers[checkout] = emulate.python_of(machine)
    for checkout, launcher in launchers.items():
        assert str(checkout / "typed") in launcher.read_text()
