"""Small files in the forms that users bring, each with its right values. They are read in place."""

import json
import re

from hetric.core.errors import InvalidArgument
from hetric_emulator.world.traces import read_traces

REFUSED = {
    "gtp-two-addresses-unquoted": "line 2: has 7 cells, but the header has 5; put quotes",
    "rows-without-sender": "90 rows with 74000 bytes have no sender",
    "iperf3-json-reverse": "all downlink, as with iperf3 -R",
    "ms-as-seconds": "may be seconds or milliseconds; set time_unit",
}
SEVERAL_UES = {
    "gateway-of-several-ues": 3,
    "cqi-two-columns": 2,
    "several-ues-by-rnti": 3,
    "several-ues-by-index": 2,
    "ns3-ues-summed": 3,
}


def fits(summary, wanted):
    spans = {name: v if isinstance(v, list) else (v - 0.01, v + 0.01) for name, v in wanted.items()}
    return all(low <= summary[name] <= high for name, (low, high) in spans.items())


def test_each_case_gives_its_right_values_for_every_ue_or_names_what_is_ambiguous(shared, subtests):
    cases = [case for case in json.loads((shared / "field" / "cases.json").read_text()) if "gnb" not in case]
    assert len(cases) >= 33
    for case in cases:
        flags, name = case["options"], case["name"]
        options = {flag[2:].replace("-", "_"): value for flag, value in zip(flags[::2], flags[1::2], strict=True)}
        with subtests.test(name):
            try:
                summaries = [each.summary() for each in read_traces(shared / "field" / case["files"][0], options)]
            except InvalidArgument as refusal:
                assert re.search(REFUSED.get(name, "^$"), str(refusal))
                continue
            matched = [[fits(each, wanted) for wanted in case["check"]["values"]].index(True) for each in summaries]
            assert len(set(matched)) == len(summaries) == SEVERAL_UES.get(name, 1)
