"""Finds and reads scenarios."""

from os import PathLike
from pathlib import Path

from hetric.core.errors import InvalidArgument
from hetric.core.spelling import suggestion
from hetric.files import read_document
from hetric_emulator.pricing.joint import JointScenario
from hetric_emulator.pricing.scenario import PricingScenario
from hetric_emulator.world.scenario import UplinkScenario

_BUNDLED = Path(__file__).parent / "bundled"


def bundled_names() -> list[str]:
    return sorted(path.stem for path in _BUNDLED.glob("*.yaml"))


def load_scenario(name_or_path: str | PathLike[str]) -> UplinkScenario | PricingScenario:
    """A bundled scenario by its name, or a YAML file. Trace files that it names are found from the file's folder."""
    path, name = Path(name_or_path), str(name_or_path)
    if name.lower() in bundled_names():
        path = _BUNDLED / f"{name.lower()}.yaml"
    elif path.stem == name and not path.exists():
        raise InvalidArgument(
            f"scenario: {name!r} is not a file or a bundled name; {suggestion(name, bundled_names())}"
        )
    document = read_document(path)
    if "pricing" in document.data and "ues" not in document.data:
        return document.parse(PricingScenario)
    return document.parse(JointScenario if "pricing" in document.data else UplinkScenario).found_in(path)
