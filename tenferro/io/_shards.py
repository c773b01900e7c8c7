"""A checkpoint in several safetensors files, whose index names the shard of each tensor.

{"metadata": {"total_size": bytes}, "weight_map": {tensor: shard}}
"""

from __future__ import annotations

import json
from contextlib import ExitStack
from pathlib import Path, PureWindowsPath
from typing import Any

from tenferro_typed.values import Array

from . import _layout
from ._formats import SAFETENSORS, Contents, check_downloaded

INDEX_SUFFIX = ".json"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if name in found:
            raise ValueError(f"it lists {name!r} twice")
        found[name] = value
    return found


def _parsed(path: Path) -> tuple[dict[str, str], dict[str, str]]:
    """The shard of each tensor, and the metadata as text."""
    try:
        index = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"it is not valid JSON: {error}") from error
    shards = index.get("weight_map") if isinstance(index, dict) else None
    if not isinstance(shards, dict):
        raise ValueError(
            'it has no "weight_map" from tensors to files, as model.safetensors.index.json has'
        )
    for name, shard in shards.items():
        if not isinstance(shard, str) or not shard.lower().endswith(SAFETENSORS.suffix):
            raise ValueError(f"the shard of {name!r} is {shard!r}, which is no .safetensors file")
    metadata = index.get("metadata") or {}
    if not isinstance(metadata, dict):
        raise ValueError(f'its "metadata" must be an object, got {metadata!r}')
    return shards, {k: v if isinstance(v, str) else json.dumps(v) for k, v in metadata.items()}


def _stores(index: Path) -> list[Path]:
    """The folders into which a shard may be a link."""
    folder = index.parent.resolve()
    stores = [folder, index.resolve().parent]
    # Hugging Face links cache/repository/snapshots/revision/ to the blobs of either level above.
    for above in folder.parents:
        if above.name == "snapshots":
            stores += [(home / "blobs").resolve() for home in above.parents[:2]]
    return stores


def _shard_path(index: Path, shard: str) -> Path:
    # Windows's syntax includes that of POSIX, so every system refuses the same names.
    written = PureWindowsPath(shard)
    if written.anchor or ".." in written.parts or any(part[1:2] == ":" for part in written.parts):
        raise ValueError(f"the shard {shard!r} is outside the index's folder")
    path = index.parent.joinpath(*written.parts)
    if not any(map((real := path.resolve()).is_relative_to, _stores(index))):
        raise ValueError(
            f"the shard {shard!r} links to {real}, outside the index's folder; move it there"
        )
    return path


def _open_shard(path: Path, handles: ExitStack) -> Contents:
    try:
        check_downloaded(path)
        contents = SAFETENSORS.open(path, handles)
        converted = {} if contents.layout is None else _layout.parse(contents.layout).converted
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"in the shard {path.name}: {error}") from error

    def read(name: str) -> Array:
        array = contents.read(name)
        return _layout.restored(array, *converted[name]) if name in converted else array

    return Contents(contents.names, read)


def open_sharded(index: Path, handles: ExitStack) -> Contents:
    """Read the header of every shard, and check it against the index."""
    listed, metadata = _parsed(index)
    paths = {shard: _shard_path(index, shard) for shard in dict.fromkeys(listed.values())}
    if missing := [shard for shard, path in paths.items() if not path.is_file()]:
        raise ValueError(
            f"it lacks {len(missing)} of its {len(paths)} shards, the first being {missing[0]!r}; "
            "put them beside the index"
        )
    shards = {path: _open_shard(path, handles) for path in dict.fromkeys(paths.values())}
    homes: dict[str, Path] = {}
    for path, contents in shards.items():
        for name in contents.names:
            if homes.setdefault(name, path) != path:
                raise ValueError(f"{name!r} is in both {homes[name].name} and {path.name}")
    for name, shard in listed.items():
        if homes.get(name) != paths[shard]:
            where = f"it is in {homes[name].name}" if name in homes else "no shard has it"
            raise ValueError(f"it puts {name!r} in {shard}, but {where}")
    return Contents(list(listed | homes), lambda name: shards[homes[name]].read(name), metadata)
