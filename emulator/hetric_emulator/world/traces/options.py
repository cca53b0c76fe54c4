"""What a user can say about a trace file where the file itself does not settle it."""

from typing import Annotated, Literal

from pydantic import Field

from hetric.core.schema import Model, Name

SourceName = Literal[
    "pcap", "wireshark", "tcpdump", "iperf3", "mgen", "mahimahi", "ns3", "srsran", "srsue", "oai", "edgeric",
    "colosseum", "drive-test", "sinr-list", "table",
]  # fmt: skip
Names = Annotated[str, Field(min_length=1, max_length=65_536)]


class TraceColumns(Model):
    source: SourceName | None = None
    """What wrote the file. By default its header or magic number says."""
    ue: Names | None = None
    """In a file of several UEs: one, as `trace` lists it, or several with commas between, or `all`."""
    imsi: Name | None = None
    """In a log with IMSIs, the one to replay."""
    ue_column: Name | None = None
    """The column that tells UEs apart. By default it is found by its name."""
    direction: Literal["uplink", "downlink"] | None = None
    """In a table with rows of both directions, the ones to read. By default, the uplink's."""
    time_column: Name | None = None
    """The column of times. By default it is found by its name."""
    time_unit: Literal["s", "ms", "us", "ns", "days"] | None = None
    """The unit of times that are plain numbers. By default the source, the column's name or an epoch's size says."""
    date_order: Literal["day-first", "month-first"] | None = None
    """How to read a date such as 01/02/2024. Needed only when the two readings give different traces."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark. Needed only when numbers such as 1,234 leave it open."""


class PacketColumns(TraceColumns):
    length_column: Name | None = None
    """The column of packet lengths in bytes."""
    source_column: Name | None = None
    """The column of senders' addresses. In a table without one, every packet is uplink."""
    ue_address: Name | None = None
    """One UE's address, or several of its addresses with commas between."""
    gateway_address: Name | None = None
    """The address that the UEs send to, or several with commas between. Whoever sends to it is a UE."""


class ChannelColumns(TraceColumns):
    snr_column: Name | None = None
    """The column of SINR in dB. By default an uplink SINR is preferred, then any SINR, then CQI."""
    cqi_column: Name | None = None
    """A column of CQI (1 to 15) to use in place of SINR."""
    cqi_table: Literal["qam64", "qam256"] | None = None
    """The cell's CQI table. By default qam64, which is LTE's. It is required for CQI that is known to be NR's."""
    carrier: Name | None = None
    """In a log of several carriers or bandwidth parts, the one to read. By default, each UE's first."""
    zero_is_missing: bool | None = None
    """Whether an SINR of exactly 0 means no measurement. By default it does in Colosseum's logs only."""
    sample_ms: float | None = Field(default=None, gt=0, le=3_600_000)
    """The time between rows in a file that has no times. By default 250 for Colosseum, 1 for EdgeRIC, or 1000."""
    max_gap_s: float = Field(default=10, gt=0, le=1e9)
    """A longer silence, if it is also over five usual steps, is cut out of the replay."""


class TraceOptions(PacketColumns, ChannelColumns):
    """The options of both kinds, for a file whose kind is not known beforehand."""
