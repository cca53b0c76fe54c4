"""Uplink policies in plain Python files, named as `mine.py`, or as `mine.py:Class` if the file has several."""

import hashlib
import re
import sys
import traceback
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from hetric.core.errors import InvalidArgument
from hetric.core.spelling import suggestion
from hetric.core.uplink.policy_names import registered
from hetric.files import read_bytes
lazy from hetric.core.uplink.policies.interface import UplinkPolicy
lazy from hetric.core.uplink.policies.registry import register_policy

MAX_FILE_BYTES = 16 * 2**20
_FORM = re.compile(r"(?P<path>.+\.py)(?::(?P<name>\w+))?", re.IGNORECASE)


def is_policy_file(policy: str) -> bool:
    return _FORM.fullmatch(policy) is not None


def policy_path(policy: str) -> Path | None:
    return Path(parts["path"]) if (parts := _FORM.fullmatch(policy)) else None


def find_policy_file(policy: str, folder: Path) -> str:
    """A file's name made absolute, so that any process finds it. The name of any other policy is left as it is."""
    return str(folder.absolute() / Path(policy).expanduser()) if is_policy_file(policy) else policy


def policy_label(policy: str) -> str:
    return Path(policy).name if is_policy_file(policy) else policy


def load_policy_file(policy: str) -> str:
    """Run the file, once for each content, and register its policy in this process. Returns the registered name."""
    parts = _FORM.fullmatch(policy)
    assert parts is not None
    path = Path(parts["path"]).absolute()
    source = read_bytes(path, MAX_FILE_BYTES)
    digest = hashlib.sha256(f"{path}:{parts['name']}:".encode(errors="replace") + source).hexdigest()[:8]
    name = f"{re.sub(r'[^a-z0-9]+', '_', path.stem.lower())[:40]}_{digest}"
    if name not in registered:
        register_policy(name, _policy_in(path, source, name, parts["name"]))
    return name


def _policy_in(path: Path, source: bytes, module_name: str, wanted: str | None) -> type[UplinkPolicy]:
    spec = spec_from_file_location(module_name, path.with_suffix(".py"))
    assert spec is not None
    module = sys.modules[module_name] = module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # It can import the files beside it, as a script can.
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        place = f"{path}, line {lines[-1]}" if lines else path
        raise InvalidArgument(f"{place}: the policy does not load: {type(error).__name__}: {error}") from error
    found = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, UplinkPolicy) and value.__module__ == module_name
    }
    if not found:
        raise InvalidArgument(f"{path}: defines no subclass of hetric.UplinkPolicy")
    if wanted is None and len(found) > 1:
        raise InvalidArgument(f"{path}: defines {' and '.join(found)}; name one, as in {path.name}:{min(found)}")
    if wanted is not None and wanted not in found:
        raise InvalidArgument(f"{path}: has no policy {wanted}; {suggestion(wanted, list(found))}")
    return found[wanted or min(found)]
