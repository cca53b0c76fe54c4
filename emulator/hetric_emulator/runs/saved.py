"""Keeps results in a folder, a file for each run, so that an experiment can go on after an interruption."""

import dataclasses
import hashlib
import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np
from numpy.typing import NDArray

from hetric.core.errors import InvalidArgument
from hetric.core.schema import Model, parse
from hetric_emulator.world.policy_files import policy_path


@cache
def _own_digest() -> bytes:
    """Of hetric's source, since another version could give other results."""
    digest = hashlib.sha256()
    for package in ("hetric", "hetric_emulator"):
        for path in sorted(Path(str(files(package))).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.digest()


def _files_named(data: Any) -> Iterator[Path]:
    """The traces and the policy file that a scenario's data names."""
    for key, value in data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ():
        if key == "file" and isinstance(value, str):
            yield Path(value)
        elif key == "policy" and (path := policy_path(str(value))):
            yield path
        else:
            yield from _files_named(value)


def _record_types(annotation: Any, found: dict[str, Any]) -> dict[str, Any]:
    """The dataclasses and models that a value of this type can hold, by name. A file can build nothing else."""
    parts = get_args(annotation)
    is_record = isinstance(annotation, type) and (dataclasses.is_dataclass(annotation) or issubclass(annotation, Model))
    if is_record and annotation.__name__ not in found:
        found[annotation.__name__] = annotation
        parts = tuple(get_type_hints(annotation).values()) if dataclasses.is_dataclass(annotation) else ()
    for part in parts:
        _record_types(part, found)
    return found


class SavedRuns:
    """A result is found again only if the scenario, the files that it names and hetric itself are unchanged."""

    def __init__(self, folder: str | PathLike[str], result_type: Any) -> None:
        self._folder, self._types = Path(folder), _record_types(result_type, {})
        self._digests: dict[Path, bytes] = {}
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidArgument(f"{folder}: cannot keep results there: {error.strerror}") from None
        if not os.access(self._folder, os.W_OK):
            raise InvalidArgument(f"{folder}: no permission to write in it")

    def load(self, scenario: Model) -> Any:
        """None if there is no whole result."""
        damage = (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile, zlib.error)
        with suppress(*damage), self._path(scenario).open("rb") as file, np.load(file) as arrays:
            return self._unpack(json.loads(arrays["result"].tobytes()), arrays)
        return None

    def save(self, scenario: Model, result: object) -> None:
        arrays: dict[str, Any] = {}
        arrays["result"] = np.frombuffer(json.dumps(self._pack(result, arrays)).encode(), np.uint8)
        path = self._path(scenario)
        partial = path.with_suffix(f".{os.getpid()}.partial")
        with partial.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **arrays)
        partial.replace(path)

    def _path(self, scenario: Model) -> Path:
        data = scenario.model_dump(mode="json")
        digest = hashlib.sha256(_own_digest() + json.dumps(data, sort_keys=True).encode())
        for path in _files_named(data):
            if path not in self._digests and path.is_file():
                with path.open("rb") as file:
                    self._digests[path] = hashlib.file_digest(file, "sha256").digest()
            digest.update(self._digests.get(path, b""))
        return self._folder / f"{digest.hexdigest()[:32]}.npz"

    def _pack(self, value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
        """Plain values stay as they are. Anything else becomes a pair of its kind and its content."""
        if isinstance(value, np.ndarray):
            arrays[name := f"array_{len(arrays)}"] = value
            return ["array", name]
        if isinstance(value, Model):
            return [type(value).__name__, value.model_dump(mode="json")]
        if dataclasses.is_dataclass(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return [type(value).__name__, self._pack(fields, arrays)]
        if isinstance(value, dict):
            return {key: self._pack(item, arrays) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return ["list" if isinstance(value, list) else "tuple", [self._pack(item, arrays) for item in value]]
        return value.item() if isinstance(value, np.generic) else value

    def _unpack(self, packed: Any, arrays: Any) -> Any:
        match packed:
            case ["array", name]:
                return arrays[name]
            case ["list" | "tuple" as kind, items]:
                return (list if kind == "list" else tuple)(self._unpack(item, arrays) for item in items)
            case [kind, content] if issubclass(self._types[kind], Model):
                return parse(self._types[kind], content)
            case [kind, content]:
                return self._types[kind](**self._unpack(content, arrays))
            case dict():
                return {key: self._unpack(item, arrays) for key, item in packed.items()}
        return packed
