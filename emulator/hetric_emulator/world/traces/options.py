"""What a user can say about a trace file where its column names do not settle it."""

from typing import Literal

from pydantic import Field

from hetric.core.schema import Model, Name


class TraceColumns(Model):
    time_column: Name | None = None
    """The column of times. By default it is found by its name."""
    time_unit: Literal["s", "ms", "us", "ns", "days"] | None = None
    """The unit of times that are plain numbers. By default the column's name or an epoch's size gives it, or else s."""
    date_order: Literal["day-first", "month-first"] | None = None
    """How to read a date such as 01/02/2024. Needed only when the two readings give different traces."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark. Needed only when numbers such as 1,234 leave it open."""


class PacketColumns(TraceColumns):
    length_column: Name | None = None
    """The column of packet lengths in bytes."""
    source_column: Name | None = None
    """The column of senders' addresses. In a file without one, every packet is uplink."""
    ue_address: Name | None = None
    """The UE's address, or several with commas between. By default it is worked out from who talks to whom."""


class ChannelColumns(TraceColumns):
    snr_column: Name | None = None
    """The column of SINR in dB. By default an uplink SINR is preferred, then any SINR, then CQI."""
    cqi_column: Name | None = None
    """A column of CQI (1 to 15) to use in place of SINR."""
    imsi: Name | None = None
    """In a log of several UEs, the one to replay."""
    zero_is_missing: bool | None = None
    """Whether an SINR of exactly 0 means no measurement. By default it does in Colosseum's logs only."""
    sample_ms: float | None = Field(default=None, gt=0, le=3_600_000)
    """The time between rows in a file that has no times. By default 250 in Colosseum's logs, and 1000 elsewhere."""
    max_gap_s: float = Field(default=10, gt=0, le=1e9)
    """A longer silence, if it is also over five usual steps, is cut out of the replay."""
