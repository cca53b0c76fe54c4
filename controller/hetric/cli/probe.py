"""`hetric probe`."""

import dataclasses
import json
from typing import Annotated

import typer

from hetric.bridges import needs_extra
from hetric.core.errors import InvalidArgument
lazy from hetric.bridges.probe import Findings


def probe(
    address: Annotated[
        str, typer.Argument(help="ws://HOST:PORT for srsRAN; ipc://PATH or tcp://HOST:PORT for EdgeRIC.")
    ],
    seconds: Annotated[float, typer.Option(help="How long to listen.")] = 5,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Listen to a gNB, say what can be steered, and print a starting file for its bridge. Sends no control.

    The output is that file, with the findings as comments. Exits with 1 if no report was heard.
    """
    from hetric.bridges.probe import probe_edgeric, probe_srsran

    if not 0 < seconds <= 86_400:
        raise InvalidArgument("--seconds: must be above 0 and at most 86400")
    if address.startswith(("ws://", "wss://")):
        needs_extra("srsran")
        found = probe_srsran(address, seconds)
    elif address.startswith(("ipc://", "tcp://")):
        needs_extra("edgeric")
        found = probe_edgeric(address, seconds)
    else:
        raise InvalidArgument(f"address: expected ws://HOST:PORT, ipc://PATH or tcp://HOST:PORT, not {address!r}")
    if as_json:
        fields = {name: value for name, value in vars(found).items() if name != "seen"}
        ue_list = [dataclasses.asdict(ue) for ue in found.shown_ues()]
        print(json.dumps({**fields, "ues": len(found.seen), "ue_list": ue_list}))
    else:
        print("".join(f"# {line}\n" for line in _in_words(found)) + found.config, end="")
    if not found.reports:
        raise typer.Exit(1)


def _in_words(found: Findings) -> list[str]:
    lines = []
    if found.reports:
        pace = f", {found.period_ms:g} ms apart" if found.period_ms else ""
        lines.append(
            f"Heard {found.kind}: {found.reports} reports{pace}. Cells: {found.cells}. UEs: {len(found.seen)}."
        )
    if found.lost or found.malformed:
        lines.append(f"Frames lost: {found.lost}. Frames in no known format: {found.malformed}.")
    for ue in found.shown_ues():
        snr = "not measured" if ue.snr_db is None else f"{ue.snr_db:g} dB"
        lines.append(f"  RNTI {ue.rnti} ({ue.rnti:#x}): uplink buffer {ue.uplink_buffer_bytes:,} bytes, SNR {snr}")
    lines += found.notes
    if found.reports:
        lines.append(f"Can steer: {found.can_steer}")
        lines.append(f"Save this as gnb.yaml, then: hetric bridge {found.kind.partition('-')[0]} --config gnb.yaml")
    return lines
