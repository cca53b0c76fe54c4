"""What a scenario can say about the traffic that a UE sends."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hetric.core import limits
from hetric.core.schema import Model, Name
from hetric_emulator.world.traces.options import PacketColumns
from hetric_emulator.world.units import FileName, Milliseconds

Period = Annotated[float, Field(ge=0.1, le=1e9)]
PacketBytes = Annotated[int, Field(ge=1, le=10_000_000)]
Jitter = Annotated[float, Field(ge=0, le=1000)]


class PoissonTraffic(Model):
    """Independent arrivals in each slot."""

    kind: Literal["poisson"] = "poisson"
    packets_per_slot: float = Field(default=5, ge=0, le=1e5)
    """The mean for each UE."""
    mean_gap_ms: Annotated[float, Field(ge=1e-3, le=1e9)] | None = None
    """The mean time between a UE's packets, in place of `packets_per_slot`."""
    packet_bytes: int = Field(default=0, ge=0, le=10_000_000)
    """0 takes the network's packet size, or 1000 for a byte stream."""


class BurstyTraffic(PoissonTraffic):
    """Poisson arrivals during bursts and none between. `packets_per_slot` is the mean over both."""

    kind: Literal["bursty"] = "bursty"  # type: ignore[assignment]
    on_ms: Milliseconds = 50
    """Mean length of a burst. Lengths are geometric."""
    off_ms: Milliseconds = 200
    """Mean length of a silence."""


class TraceTraffic(PacketColumns):
    """A recording's uplink packets, again and again. A group's UEs start at evenly spaced points in it."""

    kind: Literal["trace"] = "trace"
    file: FileName
    """Relative to the scenario file."""
    speed: float = Field(default=1, ge=1e-3, le=1e6)
    """Plays the recording this many times faster."""


class FileTraffic(Model):
    """Files at Poisson times. A file counts as one packet. The defaults are 3GPP's FTP model 3."""

    kind: Literal["files"] = "files"
    mean_gap_ms: Period = 200
    """The mean time between a UE's files."""
    packet_bytes: PacketBytes = 500_000
    """The size of a file."""


class PeriodicTraffic(Model):
    """A packet in each period, by each UE's own clock."""

    kind: Literal["periodic"] = "periodic"
    period_ms: Period = 10
    """The time between packets."""
    packet_bytes: PacketBytes = 100
    """The mean size. A video frame counts as one packet."""
    size_deviation: float = Field(default=0, ge=0, le=1)
    """As a share of the mean. Sizes are Gaussian, cut at 50% and 150%."""
    jitter_ms: Jitter = 0
    """The deviation of each packet's time, which is Gaussian."""
    max_jitter_ms: Jitter | None = None
    """Where the jitter is cut, either way. By default at four deviations."""
    clock_ppm: float = Field(default=100, ge=0, le=100_000)
    """Each UE's clock is fast or slow by up to this many parts in a million."""
    phase_ms: float | None = Field(default=None, ge=0, le=1e9)
    """The time of the first packet. By default each UE has a random one."""
    restart_ms: Milliseconds | None = None
    """The flow takes a new random phase this often."""
    key_frame_every: int | None = Field(default=None, ge=1, le=1_000_000)
    """One packet in this many is a key frame."""
    key_frame_factor: float = Field(default=3, gt=0, le=100)
    """A key frame is this many times larger."""
    on_ms: Milliseconds | None = None
    """The mean length of a spurt of packets. By default the flow never pauses."""
    off_ms: Milliseconds = 1000
    """The mean length of a silence between spurts."""


class VideoTraffic(PeriodicTraffic):
    """Periodic traffic with the defaults of a camera."""

    kind: Literal["video"] = "video"  # type: ignore[assignment]
    period_ms: Period = 1000 / 30
    """The time between frames."""
    packet_bytes: PacketBytes = 8000
    """The mean size of a frame, which counts as one packet."""
    size_deviation: float = Field(default=0.105, ge=0, le=1)
    """As a share of the mean. Sizes are Gaussian, cut at 50% and 150%."""
    jitter_ms: Jitter = 1
    """The deviation of each frame's time, which is Gaussian."""


class VoiceTraffic(PeriodicTraffic):
    """Periodic traffic with the defaults of talk spurts."""

    kind: Literal["voice"] = "voice"  # type: ignore[assignment]
    period_ms: Period = 20
    """The time between packets."""
    packet_bytes: PacketBytes = 80
    """The mean size."""
    jitter_ms: Jitter = 0.5
    """The deviation of each packet's time, which is Gaussian."""
    on_ms: Milliseconds | None = 1000
    """The mean length of a talk spurt."""


class FullTraffic(Model):
    """An upload that never ends. It has a throughput, but no packets and no delay."""

    kind: Literal["full"] = "full"
    backlog_bytes: int = Field(default=1_000_000, ge=1, le=2**32 - 1)
    """The sender keeps this much in the buffer, or fills a smaller buffer."""


class Flow(Model):
    """One stream of packets from a UE."""

    name: Name | None = None
    """Its class in the results. By default the traffic's `kind`."""
    traffic: (
        PoissonTraffic
        | BurstyTraffic
        | PeriodicTraffic
        | VideoTraffic
        | VoiceTraffic
        | FileTraffic
        | FullTraffic
        | TraceTraffic
    ) = PoissonTraffic()
    """What arrives."""
    deadline_ms: Milliseconds | None = None
    """A packet that takes longer, or is lost, is late."""
    guaranteed_kbps: float = Field(default=0, ge=0, le=1e8)
    """NR: the UE serves this rate ahead of its other buffers, and the controller is told that it is owed."""
    buffer: int = Field(default=0, ge=0, lt=limits.MAX_GROUPS)
    """NR: its logical channel group. Flows of one UE with the same number share a queue. The lowest goes first."""

    @model_validator(mode="after")
    def _deadline_has_packets(self) -> Self:
        if self.endless and self.deadline_ms is not None:
            raise ValueError("deadline_ms: a full buffer has no packets that could be late")
        return self

    @property
    def label(self) -> str:
        return self.name or self.traffic.kind

    @property
    def endless(self) -> bool:
        return isinstance(self.traffic, FullTraffic)
