"""How a measured figure is written for people, in the terminal and in reports."""

import math
from collections.abc import Mapping


def figure_text(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {figure_text(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(figure_text, value))
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1e4 else f"{value:.5g}"
    return str(value)
