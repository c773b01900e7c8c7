"""Sharded checkpoints, written by the safetensors library and laid out as the hub's cache is."""

import json
import os
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

import tenferro as tn

INDEX = "model.safetensors.index.json"
ONE, TWO = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
ARRAYS = {"b": np.arange(6.0).reshape(2, 3), "a": np.int8([1, 2]), "ç": np.float32([5])}
SHARDS = {"b": TWO, "a": ONE, "ç": TWO}
with_links = pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege there")


def write_index(folder, shards):
    (folder / INDEX).write_text(json.dumps({"metadata": {"total_size": 54}, "weight_map": shards}))
    return folder / INDEX


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    for shard in (ONE, TWO):
        save_file({k: x for k, x in ARRAYS.items() if SHARDS[k] == shard}, folder / shard)
    write_index(folder, SHARDS)
    return folder


def assert_whole(index):
    with tn.io.load(index) as file:
        assert list(file) == list(ARRAYS)
        for name, x in file.tree().items():
            np.testing.assert_array_equal(x.to_numpy(), ARRAYS[name], strict=True)


def assert_refused(index, cause):
    with pytest.raises(tn.FileFormatError, match=f"^load: .*{INDEX}.*{cause}"):
        tn.io.load(index)


def test_the_shards_are_one_mapping(folder, monkeypatch):
    assert_whole(folder / INDEX)
    monkeypatch.chdir(folder)
    with tn.io.load(INDEX) as file:
        assert file.metadata == {"total_size": "54"}
        assert file["a"].name == "a"
        with pytest.raises(tn.MissingTensorError):
            file["c"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_index_as_editors_save_it(folder, encoding):
    text = json.dumps({"weight_map": SHARDS}, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    (folder / "model.safetensors.index.fp16.json").write_bytes(text.encode(encoding))
    assert_whole(folder / "model.safetensors.index.fp16.json")


def test_other_spellings_of_a_shard(folder):
    (folder / "parts").mkdir()
    (folder / ONE).rename(folder / "parts" / ONE)
    for one in (f"parts/{ONE}", f"parts\\{ONE}"):
        assert_whole(write_index(folder, {"b": TWO, "a": one, "ç": f"./{TWO}"}))


def test_a_tensor_that_the_index_omits_is_kept(folder):
    assert_whole(write_index(folder, {"b": TWO, "a": ONE}))


def test_a_shard_of_our_own_keeps_complex128(folder):
    tn.io.save(folder / ONE, {"a": tn.TypedTensor.from_list([1j], tn.complex128)})
    assert tn.io.load(folder / INDEX)["a"].to_list() == [1j]


@with_links
@pytest.mark.parametrize("shared", [False, True], ids=["own blobs", "the cache's blobs"])
@pytest.mark.parametrize("inside", ["", "text_encoder"])
def test_a_hub_snapshot(folder, tmp_path, shared, inside):
    cache = tmp_path / "hub"
    blobs = cache / "models--a--b" / "blobs"
    snapshot = blobs.parent / "snapshots" / "0abc" / inside
    for made in (blobs, snapshot, cache / "blobs" / "12"):
        made.mkdir(parents=True)
    for number, name in enumerate((INDEX, ONE, TWO)):
        blob = (folder / name).rename(blobs / str(number))
        if shared and name != INDEX:
            blob.symlink_to(blob.rename(cache / "blobs" / "12" / blob.name))
        (snapshot / name).symlink_to(os.path.relpath(blob, snapshot))
    assert_whole(snapshot / INDEX)
    (tmp_path / "latest").symlink_to(snapshot)
    assert_whole(tmp_path / "latest" / INDEX)


@pytest.mark.parametrize("prefix", ["../", "..\\", "parts/../../", "{}/", "C:", "parts/C:"])
def test_a_path_out_of_the_folder(folder, prefix):
    (folder / ONE).rename(folder.parent / ONE)
    index = write_index(folder, {**SHARDS, "a": prefix.format(folder.parent) + ONE})
    assert_refused(index, "outside the index's folder")


@with_links
def test_a_link_out_of_the_folder(folder):
    (folder / ONE).symlink_to((folder / ONE).rename(folder.parent / ONE))
    assert_refused(folder / INDEX, f"{ONE}.* links to .*outside the index's folder")


def test_shards_that_disagree_with_the_index(folder):
    assert_refused(write_index(folder, {**SHARDS, "d": ONE}), f"'d' in {ONE}, but no shard has it")
    assert_refused(write_index(folder, {**SHARDS, "b": ONE}), f"'b' in {ONE}, but it is in {TWO}")
    index = write_index(folder, SHARDS)
    save_file({"a": ARRAYS["a"], "b": ARRAYS["b"]}, folder / ONE)
    assert_refused(index, "'b' is in both")
    (folder / ONE).write_bytes((folder / ONE).read_bytes()[:-1])
    assert_refused(index, f"in the shard {ONE}")
    (folder / ONE).write_text("version https://git-lfs.github.com/spec/v1\n")
    assert_refused(index, f"{ONE}: it is a Git LFS pointer")
    (folder / ONE).unlink()
    assert_refused(index, f"lacks 1 of its 2 shards.*{ONE}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid JSON"),
        ('{"weight_map": {', "not valid JSON.*line 1"),
        ("[]", 'no "weight_map"'),
        ('{"hidden_size": 8}', 'no "weight_map"'),
        ('{"weight_map": {"a": 1}}', "'a' is 1"),
        ('{"weight_map": {"a": "pytorch_model.bin"}}', "no .safetensors file"),
        ('{"weight_map": {"a": "x.safetensors", "a": "y.safetensors"}}', "'a' twice"),
        ('{"weight_map": {}, "metadata": 3}', "must be an object"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
)
def test_a_malformed_index(tmp_path, text, cause):
    (tmp_path / INDEX).write_text(text)
    assert_refused(tmp_path / INDEX, cause)


def test_the_examples_fetch_every_shard(folder, tmp_path, monkeypatch):
    errors = pytest.importorskip("huggingface_hub.errors")
    pytest.importorskip("tokenizers")
    import decoding

    def download(repository, name):
        if not (folder / name).exists():
            raise errors.EntryNotFoundError(name)
        return str((folder / name).rename(tmp_path / name))

    monkeypatch.setattr(decoding, "hf_hub_download", download)
    assert_whole(decoding.weights_of("a/b"))
