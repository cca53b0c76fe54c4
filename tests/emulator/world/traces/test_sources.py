"""Each sample is laid out as its program prints it. The expected values are worked out by hand."""

import json
import math
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetric.core.errors import InvalidArgument
from hetric_emulator.world.traces import PacketTrace, read_traces


@pytest.fixture
def read(tmp_path):
    """The source, and each UE's times and values."""

    def read(text, name="log", **options):
        (tmp_path / "in").mkdir(exist_ok=True)
        (tmp_path / "in" / name).write_text(text, encoding="utf-8")
        traces = read_traces(tmp_path / "in" / name, options)
        values = (each.length_bytes if isinstance(each, PacketTrace) else each.snr_db for each in traces)
        return traces[0].source, {
            each.ue: list(zip(each.time_s.round(6).tolist(), value.round(2).tolist(), strict=True))
            for each, value in zip(traces, values, strict=True)
        }

    return read


def tabs(*lines):
    return "".join("\t".join(line.split(" ")).replace("%\t", "% ").replace("~", "") + "\n" for line in lines)


def iperf3(at_client=True, reverse=0, streams=((True, 1000),), client="192.168.1.7"):
    ends = (client, "192.168.1.1") if at_client else ("192.168.1.1", client)
    start = {
        "version": "iperf 3.12",
        "connected": [{"local_host": ends[0], "remote_host": ends[1]}],
        "connecting_to" if at_client else "accepted_connection": {},
        "test_start": {"protocol": "UDP", "blksize": 600, "reverse": reverse},
    }
    rows = [{"start": 0, "end": 1, "bytes": size, "packets": 2, "sender": sender} for sender, size in streams]
    return {"start": start, "intervals": [{"streams": [row | {"omitted": True} for row in rows]}, {"streams": rows}]}


def oai(frame, *snrs):
    ues = (
        f"UE {rnti}: CQI 7, RI 1, PMI (0,0)\nUE {rnti}: dlsch_rounds 9/2/0/0, pucch0_DTX 0 (SNR 44.0+1.0 dB)\n"
        f"UE {rnti}: ulsch_rounds 31/7/0/0, ulsch_DTX 1, BLER 0.01 MCS (1) 14 (Qm 6 deltaMCS 0 dB) NPRB 24 {snr}\n"
        for rnti, snr in zip(("3f2a", "00c1"), snrs, strict=False)
    )
    return f"\x1b[0m[NR_MAC]   Frame.Slot {frame}.0\n" + "".join(ues)


def snr_db(bits_per_symbol):
    return round(10 * math.log10(2**bits_per_symbol - 1), 2)


GNB_HEADER = (
    " pci rnti | cqi  ri  mcs  brate   ok  nok  (%)  dl_bs | pusch  rsrp  ri  mcs  brate   ok  nok  (%)    bsr\n"
)
GNB_ROW = "   1 {} |  15 1.0   27    12k   14    0   0%      0 | {:>5}   ovl   1   12   3.1M  300    2   0%  20.5k\n"
UPLOAD = {"192.168.1.7": [(0, 600), (0.5, 400)]}
PHONE = "10.45.0.2"
SAMPLES = {
    "tcpdump -n, with TCP options, DNS, ARP and IPv6": (
        "tcpdump",
        "listening on any, link-type LINUX_SLL2 (Linux cooked v2)\n"
        "23:59:59.000000 tun0  Out IP 10.45.0.2.51 > 8.8.8.8.53: 4711+ A? example.org. (29)\n"
        "23:59:59.500000 eth0  In  ARP, Request who-has 10.0.0.1 tell 10.0.0.2, length 28\n"
        "00:00:00.000000 tun0  Out IP 10.45.0.2.52 > 8.8.4.4.443: Flags [P.], seq 1:101, ack 1, win 64, "
        "options [nop,nop,TS val 1 ecr 2], length 100\n"
        "00:00:01.000000 tun0  Out IP 10.45.0.2 > 8.8.8.8: ICMP echo request, id 1, seq 1, length 64\n"
        "00:00:02.000000 tun0  Out IP6 2001:db8:cafe::2.53000 > 2001:db8:9::9.5001: UDP, length 10\n",
        {PHONE: [(0, 57), (1, 152), (2, 84), (3, 58)]},
    ),
    "tcpdump -v -tt": (
        "tcpdump",
        "1700000000.250000 IP (tos 0x0, ttl 64, id 7, offset 0, flags [+], proto UDP (17), length 1500)\n"
        "    10.45.0.2.35377 > 10.45.0.1.5201: UDP, length 2000\n"
        "1700000000.500000 IP (tos 0x0, ttl 64, id 7, offset 1480, flags [none], proto UDP (17), length 548)\n"
        "    10.45.0.2 > 10.45.0.1: ip-proto-17\n",
        {PHONE: [(0, 1500), (0.25, 548)]},
    ),
    "tcpdump -q -ttt": (
        "tcpdump",
        "".join(f" 00:00:00.{gap}00000 IP 10.45.0.2.9 > 8.8.8.8.80: tcp 10\n" for gap in (0, 5, 2)),
        {PHONE: [(0, 50), (0.5, 50), (0.7, 50)]},
    ),
    "tshark's summary": (
        "wireshark",
        "    1   0.000000    10.45.0.2 → 203.0.113.9  GTP <UDP> 976 40404 → 40405 Len=890\n"
        "    2   0.500000  203.0.113.9 → 10.45.0.2    GTP <UDP> 157 40404 → 40405 Len=71\n",
        {PHONE: [(0, 976)]},
    ),
    "tshark's fields, with an IPv4 UE in an IPv6 tunnel": (
        "wireshark",
        tabs(
            "frame.time_relative ip.src ip.dst ipv6.src ipv6.dst ip.len ipv6.plen",
            "0 10.45.0.2 8.8.8.8 fd00::2 fd00::3 100 124",
        ),
        {PHONE: [(0, 100)]},
    ),
    "tshark's fields, with an ICMP error in a tunnel": (
        "wireshark",
        tabs(
            "frame.time_relative ip.src ip.dst ip.len",
            "0 10.0.0.2,10.45.0.2,8.8.8.8 10.0.0.3,8.8.8.8,10.45.0.2 172,128,100",
        ),
        {PHONE: [(0, 128)]},
    ),
    "iperf3 on the client": ("iperf3", json.dumps(iperf3()), UPLOAD),
    "iperf3 on the server": ("iperf3", json.dumps(iperf3(False, streams=[(False, 1000)])), UPLOAD),
    "iperf3 both ways": ("iperf3", json.dumps(iperf3(streams=[(True, 1000), (False, 9000)])), UPLOAD),
    "iperf3's server after two clients": (
        "iperf3",
        "".join(json.dumps(iperf3(False, 0, [(False, n * 100)], f"10.0.0.{n}"), indent=1) for n in (2, 3)),
        {"10.0.0.2": [(0, 200)], "10.0.0.3": [(0, 300)]},
    ),
    "iperf3 --json-stream": (
        "iperf3",
        json.dumps({"event": "start", "data": iperf3()["start"]})
        + "\n"
        + json.dumps({"event": "interval", "data": iperf3()["intervals"][1]}),
        UPLOAD,
    ),
    "iperf3's table": (
        "iperf3",
        "Connecting to host 10.45.0.1, port 5201\n[  5] local 10.45.0.2 port 35377 connected to 10.45.0.1 port 5201\n"
        "[ ID] Interval           Transfer     Bitrate         Retr  Cwnd\n"
        "[  5]   0.00-1.00   sec  2.00 KBytes  16.4 Kbits/sec    0   14.1 KBytes\n"
        "[SUM]   0.00-1.00   sec  2.00 KBytes  16.4 Kbits/sec    0\n"
        "[  5]   0.00-1.00   sec  2.00 KBytes  16.4 Kbits/sec    0             sender\n",
        {PHONE: [(0, 1448), (0.5, 600)]},
    ),
    "MGEN's sender": (
        "mgen",
        "19:09:50.224953 ON flow>1 srcPort>0 dst>10.45.0.1/5001 \n"
        "19:09:50.250000 SEND proto>UDP flow>1 seq>0 srcPort>53962 dst>10.45.0.1/5001 size>300 \n"
        "19:09:50.750000 SEND proto>TCP flow>2 seq>0 srcPort>53963 dst>10.45.0.1/5001 size>500 \n",
        {"sender": [(0, 328), (0.5, 500)]},
    ),
    "MGEN's listener, with two UEs": (
        "mgen",
        "".join(
            f"10:00:09.0 RECV proto>UDP flow>1 seq>0 src>10.1.0.{n}/5 dst>10.1.0.9/5 sent>10:00:0{n}.0 size>72\n"
            for n in (1, 2)
        ),
        {"10.1.0.1": [(0, 100)], "10.1.0.2": [(1, 100)]},
    ),
    "Mahimahi": ("mahimahi", "0\n250\n250\n500\n", {"": [(0, 1500), (0.25, 1500), (0.25, 1500), (0.499999, 1500)]}),
    "5G-LENA's MAC, with a block sent again": (
        "ns3",
        tabs("% time(s) cellId bwpId IMSI RNTI ndi rv tbSize", "1 2 0 7 1 1 0 300", "2 2 0 7 1 0 1 300"),
        {"7": [(0, 300)]},
    ),
    "5G-LENA's PDCP, in two cells": (
        "ns3",
        tabs("time(s) cellId rnti lcid packetSize", "1 2 1 3 100", "2 4 1 3 200"),
        {"2/1": [(0, 100)], "4/1": [(1, 200)]},
    ),
    "ns-3's RLC totals": (
        "ns3",
        tabs("% start end CellId IMSI RNTI LCID nTxPDUs TxBytes nRxPDUs RxBytes", "0.5 1 1 1 1 3 2 300 1 150 ~"),
        {"1": [(0, 150), (0.25, 150)]},
    ),
    "ns3-mmwave": (
        "ns3",
        tabs("DL/UL time cellId rnti ccId tbSize SINR(dB)", "DL 1 1 1 0 9 30", "UL 2 1 1 0 9 5", "UL 3 1 2 0 9 7"),
        {"1": [(0, 5)], "2": [(0, 7)]},
    ),
    "srsRAN's console, with a UE that joins": (
        "srsran",
        GNB_ROW.format(4601, 1.5)
        + GNB_HEADER
        + GNB_ROW.format(4601, "n/a")
        + GNB_ROW.format("460a", 9.0)
        + "Late: 0; Underflow: 1; Overflow: 0;\n"
        + GNB_ROW.format(4601, -2.5),
        {"4601": [(0, 1.5), (2, -2.5)], "460a": [(0, 9)]},
    ),
    "srsENB's console": (
        "srsran",
        "rat  pci rnti  cqi  ri  mcs  brate   ok  nok  (%) | pusch  pucch  phr  mcs  brate   ok  nok  (%)    bsr\n"
        "lte    1   46   15   0   27    12k   14    0   0% |  21.5   30.1   30   20    23k    9    0   0%    0.0\n",
        {"46": [(0, 21.5)]},
    ),
    "srsRAN's log": (
        "srsran",
        "".join(
            f"2026-01-02T10:00:0{n}.500000 [METRICS ] Scheduler UE ue=0 pci=1 rnti=0x4601 metrics: cqi=15 "
            f"pusch_snr_db={snr} pusch_rsrp_db=-9\n"
            for n, snr in enumerate((3.5, "n/a", 4.5))
        ),
        {"4601": [(0, 3.5), (2, 4.5)]},
    ),
    "srsRAN's JSON, old and new, cut off": (
        "srsran",
        '{"timestamp": 1700671417.5, "ue_list": [{"ue_container": {"rnti": 17921, "pusch_snr_db": 24.0}}]}\n'
        '{"cells": [{"ue_list": [{"rnti": 17921, "pusch_snr_db": 20.5}]}], "timestamp": 1700671418.0}\n{"cells": [{"ue',
        {"4601": [(0, 24), (0.5, 20.5)]},
    ),
    "srsUE's console": (
        "srsue",
        "rat  pci  rsrp   pl   cfo | mcs  snr  iter  brate  bler  ta_us | mcs   buff  brate  bler\n"
        " nr    1    -9    0  -2.1 |  27   23   1.0   8.5M    0%    0.0 |  28    36k   8.3M    0%\n",
        {"": [(0, 23)]},
    ),
    "OAI, across the wrap of frames": (
        "oai",
        oai(896, " SNR -3.-5 dB", " SNR 0.-5 dB") + oai(0, "SNR 20.5 (+0.5) RSSI -40.0 CCE fail 0", " SNR 9.0 dB"),
        {"3f2a": [(0, -3.5), (1.28, 20.5)], "00c1": [(0, -0.5), (1.28, 9)]},
    ),
    "EdgeRIC's columns, under the header that pandas writes": (
        "edgeric",
        "0,1,2\n 7,15,1,\n",
        {"0": [(0, snr_db(4 * 378 / 1024))], "1": [(0, snr_db(6 * 948 / 1024))], "2": [(0, snr_db(2 * 78 / 1024))]},
    ),
    "Network Survey, with a neighbour": (
        "drive-test",
        "deviceTime,latitude,pci,servingCell,ssSinr\n2026-03-04T10:15:00Z,0,1,true,9\n2026-03-04T10:15:00Z,0,2,false,-4\n"
        "2026-03-04T10:15:05Z,0,1,true,8\n",
        {"": [(0, 9), (5, 8)]},
    ),
    "a UE that attached again": (
        "table",
        "time_s,rnti,snr\n0,70,1\n1,70,2\n2,71,3\n",
        {"70": [(0, 1), (1, 2), (2, 3)]},
    ),
}


@pytest.mark.parametrize("sample", SAMPLES)
def test_each_source_is_recognised_and_read(read, sample):
    source, text, ues = SAMPLES[sample]
    assert read(text) == read(text, source=source) == (source, ues)


CQIS = "7\n8\n" * 10


@pytest.mark.parametrize(
    ("text", "message", "options", "first"),
    [
        (CQIS, "may be CQI or SINR; set source", {"source": "sinr-list"}, 7),
        (CQIS, "set source to edgeric", {"source": "edgeric"}, snr_db(4 * 378 / 1024)),
        ("12,7\n11,8\n" * 10, "two columns of CQI or one SINR", {"decimal": "comma"}, 12.7),
        ("time,nr_cqi\n0,7\n1,7\n", "set cqi_table", {"cqi_table": "qam256"}, snr_db(6 * 466 / 1024)),
        (oai(0, ""), "set cqi_table", {"cqi_table": "qam64"}, snr_db(4 * 378 / 1024)),
        ("time,snr\n" + "".join(f"{n * 20},3\n" for n in range(10)), "set time_unit", {"time_unit": "ms"}, 3),
        ("captureTime,snr\n0,4\n5,4\n", "'captureTime' holds the times", {"time_column": "captureTime"}, 4),
        (json.dumps(iperf3(reverse=1, streams=[(False, 500)])), "all downlink", {"ue_address": "192.168.1.1"}, 500),
        (tabs("% time cellId IMSI RNTI sizeTb1", "1 1 1 1 50"), "downlink statistics", {"direction": "downlink"}, 50),
        (
            "1:00:00.0 SEND proto>UDP flow>1 dst>10.45.0.2/5 size>72\n",
            "look like downlink",
            {"direction": "uplink"},
            100,
        ),
    ],
)
def test_what_could_be_either_of_two_is_refused_until_the_named_option_settles_it(read, text, message, options, first):
    with pytest.raises(InvalidArgument, match=message):
        read(text)
    (samples,) = read(text, **options)[1].values()
    assert samples[0] == (0, first)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("10:00:00.000000 IP 10.0.0.2.2152 > 10.0.0.3.2152: UDP, length 934\n", {}, "inside a GTP-U tunnel"),
        (json.dumps(iperf3(), indent=1)[:-40], {}, r"line \d+: the JSON is cut off or damaged"),
        ('{"start": {"version": "iperf 3.12"}, "error": "unable to connect"}', {}, "said 'unable to connect'"),
        ('[{"_source": {}}]', {}, "this JSON is not iperf3's report or srsRAN's metrics"),
        ("1\n5\n3\n", {"source": "mahimahi"}, "line 3: a Mahimahi trace has"),
        ("time,snr\n0,1\n", {"source": "pcap"}, "does not start as a pcap"),
        (oai(0, "SNR 1.0"), {"ue_address": PHONE}, "holds a channel, not packets"),
        (oai(0, "SNR 1.0", "SNR 2.0"), {"ue": "4601"}, "found nothing of '4601'; the file has '3f2a', '00c1'"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, text, options, message):
    with pytest.raises(InvalidArgument, match=message):
        read(text, **options)


def test_an_rnti_is_picked_however_it_is_spelt_and_a_carrier_by_its_number(read):
    assert read(oai(0, "SNR 1.0", "SNR 2.0"), ue="0xC1")[1] == {"00c1": [(0, 2)]}
    assert read("time_s,cc,snr\n0,0,1\n0,1,2\n1,0,3\n", carrier="1")[1] == {"": [(0, 2)]}


def test_a_real_gnbs_metrics_give_its_four_ues(shared):
    traces = read_traces(shared / "captures" / "ws_4ue_20ms.jsonl", {})
    assert [each.ue for each in traces] == ["44", "45", "46", "47"]
    assert all(each.duration_s / len(each.snr_db) == pytest.approx(0.02, rel=0.02) for each in traces)


@given(st.sampled_from(list(SAMPLES.values())), st.floats(0, 1), st.integers(0, 9), st.text(',.-e9 \n\t"{', max_size=3))
def test_a_damaged_log_is_read_or_refused_but_never_crashes(read, sample, share, lost, added):
    at = int(share * len(text := sample[1]))
    with suppress(InvalidArgument):
        assert all(read(text[:at] + added + text[at + lost :])[1].values())
