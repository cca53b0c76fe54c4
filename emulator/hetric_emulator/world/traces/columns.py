"""What the columns of a trace are called by the programs that write them."""

import re
import unicodedata
from dataclasses import dataclass

_UNITS = "s|secs?|seconds|ms|msecs?|millis|milliseconds|us|μs|usecs?|microseconds|ns|nanoseconds|db|linear|bytes?|bits"
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_SUFFIX = re.compile(rf"(?<=\w)[\W_]+(?:in[\W_])?({_UNITS})$")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=(?:Ms|Us|Ns|Millis|Seconds|Db|Linear|Bytes)$)")
_SINR = "(sinr|snr|snir|cinr)"

# Each role's spellings, best first, as patterns over a name's letters and digits without its unit.
ROLES = {
    "time": (
        "(frame)?time(epoch|relative)|(epoch|unix|rel|relative|elapsed|sim)(time|timestamp)?",
        "(utc|abs|absolute|local|arrival|frame|packet|pkt|wscol|gps|log|device)?(date)?(time|timestamp)(utc|gmt|local|unix)?",
        "t|ts|secs?|seconds|ms|millis|milliseconds|dateandtime|timeofday",
    ),
    "date": ("(utc)?date",),
    "delta": ("(frame)?(time)?delta(time|displayed)?|iat|interarrival(time)?",),
    "number": ("no|framenumber",),
    "length": (
        "(frame|packet|pkt|wscol)?(len|length|size|bytes)",
        "framecaplen|ip(len|length)|(total|payload)(length|size)|tbsize",
        "ipv6plen",
    ),
    "source": ("(wscol(def)?|ip|ipv6)?(source|src)(ip|addr|address|host|ipaddress)?|sender|from",),
    "destination": ("(wscol(def)?|ip|ipv6)?(destination|dest|dst)(ip|addr|address|host|ipaddress)?|receiver|to",),
    "direction": ("dir|direction|dlul|uldl",),
    "protocol": ("(wscol)?(protocol|proto)",),
    "snr": (
        f"(ul|uplink|pusch){_SINR}|{_SINR}(ul|uplink|pusch)",
        _SINR,
        f"(dl|downlink|lte|nr|5g|4g|serving|servingcell|pcell|wideband|avg|average|mean)*(ss|rs|csi)?{_SINR}(dl|rx0|0|1|value)?",
    ),
    "cqi": ("(dl|ul|lte|nr|5g|csi|wb|wideband|avg|average|mean)*cqi(0|1|index|value)?",),
    "imsi": ("imsi",),
    "ue": ("(ue|user)(id|index|idx|no|num|number|name)?|supi|imei",),
    "rnti": ("(c|ue)?rnti",),
    "carrier": ("cc|ccid|carrier(id|index)?|componentcarrier(id)?|bwp(id)?",),
    # What only some sources' readers use.
    "other": ("start|end|omitted|cellid|rv|tx(bytes)?|ntxpdus|sizetb1|rsrp|servingcell|ipid|ipproto|frameinterfaceid",),
}
_PATTERNS = [(role, rank, re.compile(pattern)) for role, ranked in ROLES.items() for rank, pattern in enumerate(ranked)]


@dataclass(frozen=True)
class Heading:
    """A column's name, and what it says about the column."""

    position: int
    name: str
    key: str
    unit: str
    role: str
    """Empty for a column of no use here."""
    rank: int


def heading(position: int, name: str) -> Heading:
    """Reads `UL SINR (dB)`, `ul_sinr_db` and `ulSinr` alike."""
    name = name.strip()
    text = _CAMEL_HUMP.sub("_", unicodedata.normalize("NFKC", name[:200])).lower()
    unit = _BRACKETED.search(text) or _SUFFIX.search(text)
    key = re.sub(r"[\W_]", "", text.replace(unit[0], "") if unit else text)
    role, rank = next(((role, rank) for role, rank, pattern in _PATTERNS if pattern.fullmatch(key)), ("", 0))
    return Heading(position, name, key, unit[1].strip() if unit else "", role, rank)
