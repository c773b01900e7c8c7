"""Runs tests on an emulated Arm Linux or Windows, from an x86-64 Debian or Ubuntu.

    python tools/emulate.py arm                      the usual tests
    python tools/emulate.py windows tests/io -k save  others, with pytest's arguments

The first run downloads the emulator (Debian), that machine's Python (conda-forge) and its wheels
(PyPI) into .emulators/, or $EMULATORS. It needs micromamba and apt-get, but not root.
"""

from __future__ import annotations

import argparse
import compileall
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TESTS = (
    "tests/cpu/test_kit_slice.py",
    "tests/cpu/test_processes.py",
    "tests/io/test_open_files.py",
    "tests/stress/test_threads.py",
)
_KIT_CASES = {"arm": 40, "windows": 200}
# The same as ours, so that bytecode need not be compiled under emulation.
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_SOURCES = (ROOT, ROOT / "typed", ROOT / "backends")
_NEEDED = {
    "micromamba": "install it as https://mamba.readthedocs.io says",
    "apt-get": "run this in a Debian or Ubuntu container",
}


def _requirements() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    tools = project["optional-dependencies"]["dev"]
    return [*project["dependencies"], *(x for x in tools if re.match(r"(pytest|mpmath)[<>]", x))]


def _unpack_debian(packages: list[str], folder: Path) -> None:
    """Unpack packages, and those that they need and this machine lacks, into `folder/debian`."""
    work = folder / "apt"
    (work / "lists").mkdir(parents=True)
    apt = ["apt-get", "-qq", f"-oDir::State::Lists={work / 'lists'}", f"-oDir::Cache={work}"]
    apt += ["-oAPT::Sandbox::User=root"] * (os.geteuid() == 0)
    subprocess.run([*apt, "update"], check=True)
    plan = [*apt, "--simulate", "--no-install-recommends", "install", *packages]
    lacking = re.findall(r"^Inst (\S+)", subprocess.check_output(plan, text=True), re.MULTILINE)
    subprocess.run([*apt, "download", *{*packages, *lacking}], check=True, cwd=work)
    for archive in work.glob("*.deb"):
        subprocess.run(["dpkg", "--extract", archive, folder / "debian"], check=True)
    shutil.rmtree(work)


def _install_python(folder: Path, subdir: str, *extras: str) -> None:
    create = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(folder / "python")]
    channel = ["--override-channels", "--channel", "conda-forge", "--platform", subdir]
    subprocess.run([*create, *channel, f"python={_PYTHON}", *extras], check=True)


def _install_wheels(folder: Path, platforms: list[str], *extras: str) -> None:
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--no-warn-conflicts"]
    where = [f"--target={folder / 'wheels'}", *(f"--platform={tag}" for tag in platforms)]
    subprocess.run([*pip, *where, "--only-binary=:all:", *_requirements(), *extras], check=True)
    for part in "python", "wheels":
        compileall.compile_dir(folder / part, quiet=2, rx=re.compile(r"/(tests?|site-packages)/"))


def _write_launcher(path: Path, environment: dict[str, object], *command: object) -> None:
    lines = [f"export {name}={shlex.quote(str(value))}" for name, value in environment.items()]
    path.write_text(
        "\n".join(["#!/bin/sh", *lines, f'exec {shlex.join(map(str, command))} "$@"\n'])
    )
    path.chmod(0o755)


def set_up_arm(folder: Path) -> None:
    """QEMU, which runs one Linux process of another architecture."""
    _unpack_debian(["qemu-user-static"], folder)
    shutil.copy(folder / "debian/usr/bin/qemu-aarch64-static", folder)
    shutil.rmtree(folder / "debian")
    _install_python(folder, "linux-aarch64", "sysroot_linux-aarch64=2.28", "libstdcxx")
    _install_wheels(folder, ["manylinux_2_28_aarch64", "manylinux2014_aarch64"])


def write_arm_launcher(folder: Path, launcher: Path) -> None:
    """The script that runs this checkout under QEMU."""
    qemu = folder / "qemu-aarch64-static"
    environment: dict[str, object] = {
        "PYTHONPATH": ":".join(map(str, (*_SOURCES, folder / "wheels"))),
        "PYTHONHOME": folder / "python",
        "QEMU_LD_PREFIX": folder / "python/aarch64-conda-linux-gnu/sysroot",
        # With QEMU's default, OpenBLAS takes kernels that give NaN.
        "QEMU_CPU": "neoverse-n1",
    }
    # Python takes the launcher for itself, so its children are emulated too.
    _write_launcher(launcher, environment, qemu, "-0", launcher, folder / "python/bin/python")


def set_up_windows(folder: Path) -> None:
    """Wine, which runs Windows's programs on this CPU."""
    _unpack_debian(["wine64", "libwine", "libz-mingw-w64"], folder)
    _install_python(folder, "win-64")
    # Wine lacks what this module asks of Windows, and `platform` does without it.
    (folder / "python/DLLs/_wmi.pyd").unlink(missing_ok=True)
    _install_wheels(folder, ["win_amd64"], "colorama<1")
    usr = folder / "debian/usr"
    libraries = usr / "lib/x86_64-linux-gnu"
    shutil.copy(usr / "x86_64-w64-mingw32/lib/zlib1.dll", libraries / "wine/x86_64-windows")
    # In place of a script that looks for it in the system's /usr.
    (usr / "lib/wine/wineserver64").replace(usr / "lib/wine/wineserver")


def write_windows_launcher(folder: Path, launcher: Path) -> None:
    """The script that runs this checkout under Wine."""
    usr = folder / "debian/usr"
    environment: dict[str, object] = {
        "PYTHONPATH": ";".join(f"Z:{path}" for path in (*_SOURCES, folder / "wheels")),
        "LD_LIBRARY_PATH": usr / "lib/x86_64-linux-gnu",
        "WINEPREFIX": folder / "prefix",
        "WINEDEBUG": "-all",
        # Microsoft's own C library, and no offer to download Mono or Gecko.
        "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml=",
    }
    _write_launcher(launcher, environment, usr / "lib/wine/wine64", folder / "python/python.exe")


MACHINES = {
    "arm": (set_up_arm, write_arm_launcher),
    "windows": (set_up_windows, write_windows_launcher),
}


def python_of(machine: str) -> Path:
    """A script that acts as that machine's Python. It is set up unless it is up to date."""
    folder = Path(os.environ.get("EMULATORS", ROOT / ".emulators")).resolve() / machine
    (set_up, write_launcher), stamp = MACHINES[machine], folder / "made-for"
    wanted = "\n".join([str(folder), _PYTHON, *_requirements()])
    if not stamp.exists() or stamp.read_text() != wanted:
        if (sys.platform, platform.machine()) != ("linux", "x86_64"):
            sys.exit("emulate: the emulators need x86-64 Linux; `make test` tests this machine")
        for program, advice in _NEEDED.items():
            if not shutil.which(program):
                sys.exit(f"emulate: setting up needs {program}, which is not on PATH; {advice}")
        print(f"emulate: setting up {folder}", flush=True)
        if folder.exists():
            shutil.rmtree(folder)
        try:
            set_up(folder)
        except subprocess.CalledProcessError as error:
            sys.exit(f"emulate: setting up failed at: {shlex.join(map(str, error.cmd))}")
        stamp.write_text(wanted)
    # It names the sources, so each checkout has its own even where they share the emulators.
    launcher = ROOT / ".emulators" / f"python-{machine}"
    launcher.parent.mkdir(exist_ok=True)
    write_launcher(folder, launcher)
    return launcher


def main() -> int:
    """Run the command line, and give its exit code."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--set-up", action="store_true", help="and run nothing")
    parser.add_argument("machine", choices=MACHINES)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for pytest")
    options = parser.parse_args()
    python = python_of(options.machine)
    if options.set_up:
        return 0
    for package in "tenferro", "typed", "backends", "tests":
        compileall.compile_dir(ROOT / package, quiet=2)
    # `testpaths` serves unless the arguments name some.
    command = [python, "-m", "pytest", "-q", f"-otestpaths={' '.join(TESTS)}", *options.arguments]
    environment = {"TENFERRO_KIT_SLICE": str(_KIT_CASES[options.machine]), **os.environ}
    # Under Wine, Python starts only if its standard streams are pipes.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=ROOT, env=environment, bufsize=0, **pipes) as process:
        while chunk := process.stdout.read(4096):
            os.write(sys.stdout.fileno(), chunk)
    return process.returncode


if __name__ == "__main__":
    sys.exit(main())
