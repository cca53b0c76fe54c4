"""What a scenario can say about the channels between UEs and cells."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hetric.core.schema import Model, Name
from hetric_emulator.world.traces.options import ChannelColumns
from hetric_emulator.world.units import Decibels, FileName, Milliseconds

Metres = Annotated[float, Field(ge=-1e6, le=1e6)]


class ModelChannel(Model):
    """Unit path gain, with Rayleigh fading or none."""

    kind: Literal["rayleigh", "fixed"] = "rayleigh"
    gain_db: Decibels = 0
    """Added to the gain to the UE's own cell."""


class GeometricChannel(Model):
    """Path loss from a random place in a ring around the UE's cell, with Rayleigh fading."""

    kind: Literal["geometric"] = "geometric"
    gain_db: Decibels = 0
    """Added to the gain to the UE's own cell."""
    min_distance_m: float = Field(default=10, gt=0, le=1e6)
    """Inner radius of the ring."""
    max_distance_m: float = Field(default=100, gt=0, le=1e6)
    """Outer radius of the ring."""
    speed_mps: float = Field(default=0, ge=0, le=1000)
    """Each UE moves outwards or inwards at this speed, and turns round at the ring's edges."""

    @model_validator(mode="after")
    def _is_a_ring(self) -> Self:
        if self.min_distance_m > self.max_distance_m:
            raise ValueError("min_distance_m is more than max_distance_m")
        return self


class SlowChannel(Model):
    """A mean SNR for each UE, drawn from the seed, with slow log-normal fading around it. An NR cell's default."""

    kind: Literal["slow"] = "slow"
    min_snr_db: Decibels = 12
    """The lowest mean."""
    max_snr_db: Decibels = 24
    """The highest mean."""
    deviation_db: float = Field(default=2, ge=0, le=50)
    """Of the fading."""
    coherence_ms: Milliseconds = 200
    """The time in which the fading's correlation falls to 1/e."""
    gain_db: Decibels = 0
    """Added to the mean."""

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min_snr_db > self.max_snr_db:
            raise ValueError("min_snr_db is more than max_snr_db")
        return self


class TraceChannel(ChannelColumns):
    """A recording's SINR as the SNR at top power, each value held until the next. UEs start at evenly spaced points."""

    kind: Literal["trace"] = "trace"
    file: FileName
    """Relative to the scenario file."""
    gain_db: Decibels = 0
    """Added to the recording."""


class Radio(Model):
    """The channels that all UEs share."""

    noise_dbm: Decibels = 20
    """Over the whole band."""
    macro_antennas: int = Field(default=4, ge=1, le=256)
    """The macro cell's SNR is summed over these. Other cells have one."""
    cross_gain_db: Decibels = 0
    """Added to the gain from each macro UE to each pico cell."""
    coherence_ms: Milliseconds | None = None
    """The time in which the fading's correlation falls to 1/e. By default each slot fades on its own."""
    path_loss_exponent: float = Field(default=3.5, ge=0, le=10)
    """For geometric channels."""
    reference_distance_m: float = Field(default=100, gt=0, le=1e6)
    """Where the path gain is 0 dB."""
    cell_positions_m: dict[Name, tuple[Metres, Metres]] = Field(default_factory=dict)
    """By cell name. A cell that is left out stands at the origin."""
    layout_seed: int = Field(default=0, ge=0, lt=2**53)
    """Places the UEs, so that the scenario's seed changes traffic and fading but not the network."""
