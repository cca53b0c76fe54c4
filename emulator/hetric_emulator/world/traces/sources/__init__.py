"""A reader for each program that writes traces, and how its files are recognised."""

from collections.abc import Callable

from hetric_emulator.world.traces.file import Recording, TraceFile
from hetric_emulator.world.traces.options import SourceName
from hetric_emulator.world.traces.sources import iperf3, lists, mgen, ns3, oai, pcap, srsran, tables, tcpdump, wireshark
from hetric_emulator.world.traces.table import find_header

READERS: dict[SourceName, Callable[[TraceFile], Recording]] = {
    "pcap": pcap.read,
    "wireshark": wireshark.read,
    "tcpdump": tcpdump.read,
    "iperf3": iperf3.read,
    "mgen": mgen.read,
    "mahimahi": lists.read_mahimahi,
    "ns3": ns3.read,
    "srsran": srsran.read,
    "srsue": srsran.read,
    "oai": oai.read,
    "edgeric": lists.read_edgeric,
    "colosseum": tables.read_colosseum,
    "drive-test": tables.read_drive_test,
    "sinr-list": lists.read_sinr_list,
    "table": tables.read_plain,
}
_TOP_CHARS = 2**16
_SIGNATURES: dict[SourceName, str] = {
    "iperf3": iperf3.SIGNATURE,
    "mgen": mgen.SIGNATURE,
    "tcpdump": tcpdump.SIGNATURE,
    "wireshark": wireshark.SIGNATURE,
    "oai": oai.SIGNATURE,
    "srsran": srsran.GNB_SIGNATURE,
    "srsue": srsran.UE_SIGNATURE,
}
"""A pattern that some line near the top of a log has."""
_HEADERS: dict[SourceName, Callable[[set[str]], bool]] = {
    "iperf3": lambda keys: {"start", "end", "bytes"} <= keys,
    "ns3": lambda keys: {"cellid", "rnti"} <= keys and bool(keys & ns3.OWN_KEYS),
    "srsue": lambda keys: {"dlsnr", "dlbrate", "ulbrate"} <= keys,
    "colosseum": lambda keys: "ulsinr" in keys,
    "wireshark": lambda keys: {"no", "source", "length"} <= keys or any(map(wireshark.FIELD.fullmatch, keys)),
    "drive-test": lambda keys: bool(keys & {"latitude", "lat", "ltersrp", "nrsssinr"}) or {"level", "qual"} <= keys,
}
"""A test of a table's header, by the letters and digits of its names."""


def read_recording(file: TraceFile) -> tuple[SourceName, Recording]:
    source = file.options.source or _recognise(file)
    return source, READERS[source](file)


def _recognise(file: TraceFile) -> SourceName:
    if pcap.has_magic_number(file.content):
        return "pcap"
    if name := _signed(file, _TOP_CHARS):
        return name
    if file.has(r'\A[\s\[]*\{\s*"', _TOP_CHARS):
        raise file.refuse("this JSON is not iperf3's report or srsRAN's metrics; for tshark's, give the capture itself")
    header = find_header(file)
    known = [h.role for h in header.headings if h.role] if header else []
    has_values = {"length", "snr", "cqi"}.intersection(known)
    # A log may print a great deal before its first statistics.
    if not (header and header.line == 1 and has_values) and (name := _signed(file, len(file.head))):
        return name
    named = any(value for option, value in file.options if option.endswith("_column"))
    # One known word above bare numbers, such as "Date", is a title.
    if not named and len(known) < 2 and not has_values:
        return lists.recognise(file) or "table"
    return next((name for name, fits in _HEADERS.items() if header and fits(header.keys)), "table")


def _signed(file: TraceFile, within_chars: int) -> SourceName | None:
    return next((name for name, signature in _SIGNATURES.items() if file.has(signature, within_chars)), None)
