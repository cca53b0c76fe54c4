"""RNTIs and slice differentiators as gNBs and cores write them. What two of them would read differently is refused."""

import re
from collections.abc import Collection
from typing import Annotated

from pydantic import Field, WithJsonSchema

from hetric.core.schema import AsWritten

MAX_RNTI = 0xFFFF
NO_SD = 0xFFFFFF
"""3GPP reserves the highest slice differentiator for "none"."""

_SD_DIGITS = 6


def _read(text: object, *, hexadecimal_width: int | None = None) -> object:
    """Digits alone are decimal, unless they are padded or have the width at which a core writes hexadecimal."""
    if not isinstance(text, str):
        return text
    if not re.fullmatch(r"(0x)?[0-9a-f]{1,10}", text, re.IGNORECASE):
        raise ValueError(f"should be a decimal number, or a hexadecimal one that starts with 0x, got {text[:40]!r}")
    if not text.isdecimal():
        return int(text, 16)
    if text.startswith("0") and int(text) >= 8:
        raise ValueError(
            f"{text} is ambiguous: a core reads it as hexadecimal, and srsRAN as octal. Write 0x{text} if it is "
            "hexadecimal, or else the decimal number with no leading zero"
        )
    if len(text) == hexadecimal_width and not text.startswith("0"):
        raise ValueError(
            f"{text} is ambiguous: write 0x{text} if it is hexadecimal, as in a core's file, or {int(text):#08x} if it "
            "is decimal, as in the gNB's"
        )
    return int(text)


def _schema(low: int, high: int) -> WithJsonSchema:
    written = {"type": "string", "pattern": "^(0[xX])?[0-9a-fA-F]+$"}
    return WithJsonSchema({"anyOf": [{"type": "integer", "minimum": low, "maximum": high}, written]})


Rnti = Annotated[int, AsWritten(_read), Field(ge=1, le=MAX_RNTI), _schema(1, MAX_RNTI)]
SliceDifferentiator = Annotated[
    int, AsWritten(lambda text: _read(text, hexadecimal_width=_SD_DIGITS)), Field(ge=0, le=NO_SD), _schema(0, NO_SD)
]


def hexadecimal_advice(listed: Collection[int], attached: Collection[int]) -> str:
    """A console shows RNTI 0x4601 as 4601. Only the UEs that are attached can tell that from the decimal number."""
    for rnti in listed:
        if rnti not in attached and (meant := int(str(rnti), 16)) in attached and meant not in listed:
            return f"The listed RNTI {rnti} looks hexadecimal, as the gNB's console shows it: write {meant:#x}."
    return ""
