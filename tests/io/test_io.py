"""`tn.io`, against NumPy, the safetensors library and PyTorch."""

import json
import os
import pickle
import signal
import stat
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy

import tenferro as tn
from platforms import on_linux
from tenferro import TypedTensor
from tenferro_typed.dtypes import DTYPES

SUFFIXES = [".safetensors", ".npz", ".npy"]
LACKS = {".safetensors": tn.complex128, ".npz": tn.bfloat16, ".npy": tn.bfloat16}
VALUES = (np.arange(24) % 7).reshape(2, 3, 4)


@pytest.fixture(params=SUFFIXES)
def path(request, tmp_path):
    return tmp_path / f"x{request.param}"


def tensor(array):
    return TypedTensor.from_numpy(np.asarray(array), copy=False)


def views(dtype):
    array = VALUES.astype(dtype.numpy)
    return [
        *(array, np.asfortranarray(array), array[::-1, :, ::-2], array[:, :0], array[1, 1, 1, ...]),
        np.broadcast_to(array[:1], array.shape),
        array.reshape(array.shape + (1,) * 61)[:, ::-1],
    ]


def read_with_library(path):
    if path.suffix == ".safetensors":
        return safetensors.numpy.load_file(path)["x"]
    if path.suffix == ".npy":
        return np.load(path)
    with np.load(path) as archive:
        return archive["x"]


def run_python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_what_is_saved_opens_the_same_everywhere(path, dtype):
    if (dtype, path.suffix) == (tn.bfloat16, ".npy"):
        with pytest.raises(tn.FileFormatError, match=f"save: .*no {dtype}; use .safetensors"):
            tn.io.save(path, tensor(VALUES.astype(dtype.numpy)))
        assert not list(path.parent.iterdir())
        return
    for array in views(dtype):
        tn.io.save(path, {"x": tensor(array)})
        ours, theirs = tn.io.load(path)["x"], read_with_library(path)
        if dtype is LACKS[path.suffix]:
            theirs = theirs.astype(array.dtype) if dtype is tn.bfloat16 else theirs @ [1, 1j]
            theirs = np.asarray(theirs).reshape(array.shape)
        assert (ours.dtype, ours.name, theirs.dtype) == (dtype, "x", array.dtype)
        assert ours.shape == theirs.shape == array.shape
        assert ours.to_list() == theirs.tolist() == array.tolist()


def test_safetensors_to_and_from_pytorch(tmp_path):
    torch = pytest.importorskip("torch")
    from safetensors.torch import load_file, save_file

    path = tmp_path / "model.safetensors"
    dtypes = [dtype for dtype in DTYPES if dtype is not tn.complex128]
    arrays = {f"{d}.{i}": array for d in dtypes for i, array in enumerate(views(d)[:6])}
    tn.io.save(path, {name: tensor(a) for name, a in arrays.items()}, metadata={"format": "pt"})
    theirs = load_file(path)
    expected = {name: array.tolist() for name, array in arrays.items()}
    assert {name: x.tolist() for name, x in theirs.items()} == expected
    assert theirs["bfloat16.0"].dtype == torch.bfloat16
    assert tn.io.load(path).metadata == {"format": "pt"}

    other = tmp_path / "other.safetensors"
    save_file({**theirs, "tiny": torch.ones(2).to(torch.float8_e4m3fn)}, other)
    file = tn.io.load(other)
    assert {name: file[name].to_list() for name in arrays} == expected
    assert file["float32.0"].strides == (12, 4, 1)
    with pytest.raises(tn.FileFormatError, match=r"'tiny' from .*other.*F8_E4M3"):
        file["tiny"]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("code", ["<f8", ">f8", ">i2", ">c8", ">f2", "?"])
def test_numpy_files_keep_their_indices(tmp_path, order, code):
    array = np.array(VALUES, code, order=order)
    np.savez(tmp_path / "plain.npz", x=array)
    np.savez_compressed(tmp_path / "packed.npz", x=array)
    for major in (1, 2, 3):
        with (tmp_path / f"{major}.NPY").open("wb") as stream:
            np.lib.format.write_array(stream, array, (major, 0))
    for path in tmp_path.iterdir():
        (x,) = tn.io.load(path).values()
        assert x.to_list() == array.tolist()
        assert x.name == ("x" if path.suffix == ".npz" else path.stem)


def test_a_stored_bool_above_one_is_true(path):
    tn.io.save(path, tensor(np.array([0, 1, 2], np.uint8).view(bool)))
    assert tn.io.load(path)["x"].to_bytes() == b"\0\1\1"


@pytest.mark.parametrize("suffix", SUFFIXES[:2])
def test_any_names_and_none(tmp_path, suffix):
    path = tmp_path / f"many{suffix}"
    names = ["file", "allow_pickle", "a/b", "a", "a.npy", "", "é ∑"]
    tn.io.save(path, {name: tensor([i]) for i, name in enumerate(names)})
    file = tn.io.load(path)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda name: file[name].item(), names * 20)) == [*range(7)] * 20
    assert sorted(file) == sorted(names)
    tn.io.save(path, {})
    assert len(tn.io.load(path)) == 0


def test_a_missing_name_suggests_near_ones(tmp_path):
    path = tmp_path / "model.npz"
    tn.io.save(path, {"layer.0.weight": tensor([1]), "bias": tensor([2])})
    with tn.io.load(path) as file:
        with pytest.raises(tn.MissingTensorError, match=r"model.npz.*mean 'layer.0.weight'"):
            file["layer0.weight"]
        with pytest.raises(KeyError, match="it holds 'layer"):
            file[0]
        assert file.get("other") is None
        bias = file["bias"]
    assert bias.item() == 2
    with pytest.raises(tn.InvalidArgumentError, match="closed"):
        file["bias"]


@pytest.mark.parametrize("size", [4, 2**24], ids=["read", "mapped"])
def test_replacing_a_file_changes_nothing_loaded_from_it(path, size):
    tn.io.save(path, tensor(np.broadcast_to(np.float32(7), (2, size // 2))))
    file = tn.io.load(path)
    early = file["x"]
    tn.io.save(path, tensor([1]))
    late = file["x"]
    file.close()
    for x in (early, late):
        assert x.shape == (2, size // 2)
        assert (x.host_data() == 7).all()
    assert tn.io.load(path)["x"].to_list() == [1]


def test_every_truncation_is_a_format_error(path):
    tn.io.save(path, tensor(np.arange(3.0)))
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(tn.FileFormatError, match=f"load: .*{path.name}.*: ."):
            dict(tn.io.load(path))


def test_damage_is_never_another_kind_of_error(path):
    tn.io.save(path, tensor(np.arange(3.0)))
    whole = path.read_bytes()
    refusals = 0
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            loaded = [x.to_list() for x in tn.io.load(path).values()]
        except tn.FileFormatError:
            refusals += 1
        else:
            # Only the zip format has checksums.
            assert path.suffix != ".npz" or loaded == [[0, 1, 2]]
    assert refusals > len(whole) // 2


def test_a_file_of_another_format_is_refused(path):
    for suffix in set(SUFFIXES) - {path.suffix}:
        tn.io.save(path.with_suffix(suffix), tensor([1]))
        path.with_suffix(suffix).replace(path)
        with pytest.raises(tn.FileFormatError, match=f"{path.name} as {path.suffix}"):
            tn.io.load(path)


class Tripwire:
    def __reduce__(self):
        return pytest.fail, ("the file was unpickled",)


def test_unsuitable_numpy_files(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([Tripwire()]))
    np.savez(tmp_path / "objects.npz", x=np.array([Tripwire()]))
    (tmp_path / "pickle.npy").write_bytes(pickle.dumps(Tripwire()))
    np.save(tmp_path / "text.npy", np.array(["a"]))
    with zipfile.ZipFile(tmp_path / "torch.npz", "w") as archive:
        archive.writestr("data.pkl", pickle.dumps(Tripwire()))
    with (tmp_path / "huge.npy").open("wb") as stream:
        header = {"descr": "<f8", "fortran_order": False, "shape": (2**50,)}
        np.lib.format.write_array_header_1_0(stream, header)
    for name, cause in {
        "objects.npy": "pickled",
        "objects.npz": "pickled",
        "pickle.npy": "magic",
        "text.npy": "<U1",
        "torch.npz": "no .npy member",
        "huge.npy": "truncated",
        "model.pt": "must end in .safetensors",
    }.items():
        with pytest.raises(tn.FileFormatError, match=f"{name}.*{cause}"):
            dict(tn.io.load(tmp_path / name))


def test_a_git_lfs_pointer_is_named(path):
    path.write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n")
    with pytest.raises(tn.FileFormatError, match=r"Git LFS pointer.*git lfs pull"):
        tn.io.load(path)


def test_bfloat16_as_numpy_saves_it_is_named(tmp_path):
    array = VALUES.astype(tn.bfloat16.numpy)
    np.save(tmp_path / "x.npy", array)
    np.savez(tmp_path / "x.npz", x=array)
    for name in ("x.npy", "x.npz"):
        with pytest.raises(tn.FileFormatError, match=r"view\(ml_dtypes.bfloat16\)"):
            tn.io.load(tmp_path / name)["x"]
    advised = TypedTensor.from_numpy(np.load(tmp_path / "x.npy").view(tn.bfloat16.numpy))
    assert advised.to_list() == VALUES.tolist()


def test_file_system_errors_are_pythons_own(path):
    with pytest.raises(FileNotFoundError, match=path.name):
        tn.io.load(path)
    with pytest.raises(FileNotFoundError, match=path.name):
        tn.io.save(path.parent / "absent" / path.name, tensor([1]))


@pytest.mark.parametrize(
    ("name", "tensors", "metadata", "error"),
    [
        ("a.npy", {"a": tensor([1]), "b": tensor([1])}, None, tn.FileFormatError),
        ("a.npz", {"a": np.ones(2)}, None, tn.InvalidArgumentError),
        ("a.npy", [tensor([1])], None, tn.FileFormatError),
        ("a.npz", {object(): tensor([1])}, None, tn.InvalidArgumentError),
        ("a.npy", tensor([1]), {"a": "b"}, tn.FileFormatError),
        ("a.safetensors", {}, {"tenferro.layout": ""}, tn.InvalidArgumentError),
        ("a.safetensors", {}, {"step": 1}, tn.InvalidArgumentError),
        ("a", {}, None, tn.FileFormatError),
    ],
)
def test_bad_saves(tmp_path, name, tensors, metadata, error):
    with pytest.raises(error, match=r"^save: "):
        tn.io.save(tmp_path / name, tensors, metadata=metadata)
    assert not list(tmp_path.iterdir())


@on_linux
def test_saving_keeps_permissions_and_links(path):
    plain = path.with_name("plain")
    plain.touch()
    tn.io.save(path, tensor([1]))
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    link = path.with_stem("link")
    link.symlink_to(path)
    tn.io.save(link, {"x": tensor([2])})
    assert link.is_symlink()
    assert (stat.S_IMODE(path.stat().st_mode), tn.io.load(path)["x"].item()) == (0o640, 2)


SAVE_PAST_A_LIMIT = """
import resource, signal, sys, numpy as np, tenferro as tn
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
tn.io.save(sys.argv[1], tn.TypedTensor.from_numpy(np.ones(1 << 18)))
"""


@on_linux
def test_a_failed_or_killed_save_leaves_the_old_file(path):
    tn.io.save(path, tensor([1]))
    failed = run_python(SAVE_PAST_A_LIMIT, path, "SIG_IGN")
    assert "OSError" in failed.stderr.splitlines()[-1]
    assert path.name in failed.stderr.splitlines()[-1]
    assert os.listdir(path.parent) == [path.name]
    assert run_python(SAVE_PAST_A_LIMIT, path, "SIG_DFL").returncode == -signal.SIGXFSZ
    assert tn.io.load(path)["x"].to_list() == [1]


PEAK_GROWTH = """
import re, sys, tenferro as tn
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
before = peak()
file = tn.io.load(sys.argv[1])
tensors = [file[name] for name in sys.argv[2:]]
print(sum(x.get((-1,) * x.ndim) for x in tensors), peak() - before)
"""


@on_linux
def test_memory_follows_what_is_read(tmp_path):
    sizes = {"huge": 3 << 30, "small": 16, "a": 32 << 20, "b": 32 << 20}
    header, end = {}, 0
    for name, size in sizes.items():
        header[name] = {"dtype": "F32", "shape": [2, size // 8], "data_offsets": [end, end + size]}
        end += size
    text = json.dumps(header).encode()
    with (tmp_path / "sparse.safetensors").open("wb") as stream:
        stream.write(len(text).to_bytes(8, "little") + text)
        stream.truncate(stream.tell() + end)
    np.lib.format.open_memmap(tmp_path / "sparse.npy", "w+", np.float32, (3, 1 << 28))[-1, -1] = 5
    for name, tensors, total, limit in (
        ("sparse.safetensors", ["small"], 0, 16 << 20),
        ("sparse.safetensors", ["a", "b"], 0, 80 << 20),
        ("sparse.npy", ["sparse"], 5, 16 << 20),
    ):
        found, growth = run_python(PEAK_GROWTH, tmp_path / name, *tensors).stdout.split()
        assert float(found) == total
        assert int(growth) < limit


_READ_IN_FORKS = """
import os, sys
import numpy as np
import tenferro as tn

values = np.arange(300_000.0)
tn.io.save(sys.argv[1], {"x": tn.TypedTensor.from_numpy(values)})
file, children = tn.io.load(sys.argv[1]), []
for _ in range(3):
    if not (child := os.fork()):
        os._exit(not all(np.array_equal(file["x"], values) for _ in range(20)))
    children.append(child)
sys.exit(any([os.waitpid(child, 0)[1] for child in children]))
"""


@on_linux
def test_forked_children_read_a_file_that_their_parent_opened(path):
    subprocess.run([sys.executable, "-c", _READ_IN_FORKS, path], check=True, timeout=60)


def test_get_does_not_search_for_near_names(path, monkeypatch):
    tn.io.save(path, {"x": TypedTensor.from_numpy(VALUES)})
    monkeypatch.setattr("difflib.get_close_matches", lambda *_: pytest.fail("it searched"))
    with tn.io.load(path) as file:
        assert (file.get("y"), file.get("y", 3)) == (None, 3)
        assert file.get("x").to_list() == VALUES.tolist()
