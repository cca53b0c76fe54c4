"""Records what an srsRAN gNB's reports show of each UE's traffic and channel, as a scenario for the emulator."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from hetric.bridges.carrier import DATA_ELEMENTS
from hetric.bridges.config import SrsranConfig
from hetric.bridges.health import log
from hetric.bridges.srsran.frames import Ue
from hetric.bridges.srsran.status import block_bytes, sent_bytes
from hetric.core.errors import InvalidArgument

MAX_UES = 256
MAX_ROWS = 4_000_000
"""In one file. The emulator reads five million."""

_PACKET_BYTES = 1400
_MOST_PACKETS_PER_MS = 2
_SAVE_EVERY_MS = 1000
_BUFFER_PER_REPORTED_BYTE = 0.85
"""A BSR is the top of a step, and a short one's steps are 39% apart."""
_SATURATED_BYTES = {700_000: 150_000}
_NET_ELEMENTS = 110
"""What a block of the band is worth once control channels have had theirs, from a lone UE's rate on a 20 MHz cell."""
_SHANNON_GAP = 2
"""The emulator's link: an element carries log2(1 + SNR / gap) bits."""


@dataclass(slots=True)
class _Track:
    """One UE. Rows wait here until the next save."""

    sent_bytes: int = 0
    arrived_bytes: int = 0
    most_bits: float = 0.0
    snr_db: float | None = None
    packet_rows: int = 0
    packets: list[str] = field(default_factory=lambda: ["time_s,bytes,direction", "0,0,down"])
    channel: list[str] = field(default_factory=lambda: ["time_s,snr_db"])


class Recording:
    """Saved each second of radio time, so that what is in the folder can always be replayed.

    Every file runs from the recording's start to its end, since the emulator plays each from its own first row.
    """

    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            in_use = any(folder.iterdir())
        except OSError as error:
            raise InvalidArgument(f"--record: cannot use {folder} as a folder: {error.strerror}") from None
        if in_use:
            raise InvalidArgument(f"--record: {folder} is not empty; name a new folder")
        self._folder = folder
        self._tracks: dict[int, _Track] = {}
        self._config: SrsranConfig | None = None
        self._now_ms = self._saved_ms = 0.0
        self._ended = False

    def add(self, config: SrsranConfig, ues: Sequence[Ue]) -> None:
        """One report."""
        if self._ended:
            return
        self._config = config
        for ue in ues:
            if ue.rnti not in self._tracks and not ue.uplink_bps:
                continue
            if ue.rnti not in self._tracks and len(self._tracks) == MAX_UES:
                self._end(f"it has the limit of {MAX_UES} UEs")
                return
            self._follow(self._tracks.setdefault(ue.rnti, _Track()), ue, config)
        self._now_ms += config.report_period_ms
        if any(track.packet_rows > MAX_ROWS for track in self._tracks.values()):
            self._end(f"a UE has the limit of {MAX_ROWS:,} rows")
        elif self._now_ms - self._saved_ms >= _SAVE_EVERY_MS:
            self._save()

    def close(self) -> None:
        if not self._ended:
            self._save()
        if (scenario := self._folder / "scenario.yaml").exists():
            log.info("To replay the recording: hetric-emulator compare %s --policy stock,lookahead", scenario)
        else:
            log.warning("Nothing was recorded: no UE sent anything.")

    def _follow(self, track: _Track, ue: Ue, config: SrsranConfig) -> None:
        """All that has arrived is what was sent plus what waits. New bytes are spread evenly over the period."""
        period_ms = config.report_period_ms
        track.sent_bytes += sent_bytes(ue, period_ms)
        waiting = _SATURATED_BYTES.get(ue.backlog_bytes) or round(ue.backlog_bytes * _BUFFER_PER_REPORTED_BYTE)
        new_bytes = max(track.sent_bytes + waiting - track.arrived_bytes, 0)
        count = min(math.ceil(new_bytes / _PACKET_BYTES), math.ceil(period_ms * _MOST_PACKETS_PER_MS))
        for at in range(count):
            size = min((new_bytes + at) // count, 1_000_000)
            track.packets.append(f"{(self._now_ms + period_ms * at / count) / 1000:.6f},{size},up")
            track.arrived_bytes += size
        track.packet_rows += count + 1
        if (bits := 8 * block_bytes(ue, config) / DATA_ELEMENTS) > 0:
            first, track.snr_db = track.snr_db is None, round(10 * math.log10(_SHANNON_GAP * (2**bits - 1)), 2)
            track.most_bits = max(track.most_bits, bits)
            # The emulator cuts long gaps out of a channel, so a late UE's first value also fills the time before it.
            before = range(0, math.ceil(self._now_ms), _SAVE_EVERY_MS) if first else ()
            track.channel += [f"{time_ms / 1000:.6f},{track.snr_db}" for time_ms in (*before, self._now_ms)]

    def _end(self, why: str) -> None:
        self._save()
        self._ended = True
        log.warning("The recording has ended, since %s.", why)

    def _save(self) -> None:
        tracks = {rnti: track for rnti, track in self._tracks.items() if track.snr_db is not None}
        if self._config is None or not tracks or self._now_ms == self._saved_ms:
            return
        self._saved_ms, end_s = self._now_ms, f"{self._now_ms / 1000 - 1e-6:.6f}"
        try:
            for rnti, track in tracks.items():
                track.packets.append(f"{end_s},0,down")
                track.channel.append(f"{end_s},{track.snr_db}")
                for kind, rows in (("packets", track.packets), ("channel", track.channel)):
                    with (self._folder / f"{rnti:#x}-{kind}.csv").open("a") as file:
                        file.writelines(f"{row}\n" for row in rows)
                    rows.clear()
            draft = self._folder / "scenario.part"
            draft.write_text(yaml.safe_dump(self._scenario(self._config, tracks), sort_keys=False))
            draft.replace(self._folder / "scenario.yaml")
        except OSError as error:
            self._ended = True
            log.warning("The recording has ended, since %s cannot be written: %s.", self._folder, error.strerror)

    def _scenario(self, config: SrsranConfig, tracks: dict[int, _Track]) -> dict[str, Any]:
        carrier = config.carrier
        uplink_slots = max(round(10 * carrier.uplink_share), 1)
        pattern = "U" if uplink_slots == 10 else "D" * (9 - uplink_slots) + "S" + "U" * uplink_slots
        most_bits = math.ceil(100 * max(track.most_bits for track in tracks.values())) / 100
        return {
            "name": config.name,
            "description": f"{self._now_ms / 1000:g} s of an srsRAN gNB's uplink, from its reports",
            "slots": max(round(self._now_ms / carrier.slot_ms), 1),
            "warmup_slots": 0,
            "nr": {
                "preset": "srsran",
                "link": "shannon",
                "max_element_bits": most_bits,
                "block_elements": _NET_ELEMENTS,
            },
            "uplink": {"slot_ms": carrier.slot_ms, "resource_blocks": carrier.resource_blocks, "tdd_pattern": pattern},
            "ues": [
                {
                    "name": f"rnti-{rnti:#x}",
                    "traffic": {"kind": "trace", "file": f"{rnti:#x}-packets.csv"},
                    "channel": {"kind": "trace", "file": f"{rnti:#x}-channel.csv"},
                }
                for rnti in sorted(tracks)
            ],
        }
