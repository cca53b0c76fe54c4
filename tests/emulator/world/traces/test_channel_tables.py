import math
import re

import pytest

from hetric.core.errors import InvalidArgument
from hetric_emulator.world.traces import ChannelColumns, read_channel_trace


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return read_channel_trace(tmp_path / "t.csv", ChannelColumns(**options))

    return read


def log(header, row):
    return "\n".join([header, *(row.format(second, snr) for second, snr in enumerate([12.5, -3.25, 7.0])), ""])


SAME = {
    "one value a line": "12.5\n-3.25\n7\n",
    "with a title": "Measured on the roof, 3 March\n\n12.5\n\u22123.25\n7 dB\n",
    "with commas after": "12.5,\n-3.25,\n7,\n",
    "with decimal commas": "12,5\n-3,25\n7\n",
    "with a header and decimal commas": "SINR\n12,5\n-3,25\n7\n",
    "time and sinr": log("Time (s),SINR [dB]", "{},{}"),
    "comment as header": log("# time snr", "{} {}"),
    "colosseum": log("Timestamp,,dl_cqi,ul_sinr", "167781283{}782,,9,{}"),
    "g-nettrack": log("Timestamp\tLevel\tQual\tSNR\tCQI\tLTERSSI", "2019.11.28_07.27.0{}\t-99\t-10\t{}\t-\t-"),
    "date and time apart": log("Date;Time;LTE RSSNR", "28.11.2019;07:27:0{};{}")
    .replace(".5", ",5")
    .replace(".25", ",25")
    .replace(".0", ""),
    "android": log("seq_num,lte_rssnr,nr_ssSinr", "{},2147483647,{}"),
    "srsue": log("time;dl_snr;dl_brate;ul_brate", "{}000;{};0;0") + "#eof\n",
    "uplink preferred": log("t,dl_snr,pusch_snr_db", "{},1,{}"),
    "logs joined": "t,snr\n0,12.5\nt,snr\n1,-3.25\n2,7\n",
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_samples(read, form):
    trace = read(SAME[form])
    assert (trace.time_s.tolist(), trace.snr_db.tolist()) == ([0, 1, 2], [12.5, -3.25, 7])
    assert (trace.rows, trace.recorded_s, trace.duration_s) == (3, 2, 3)


def test_zero_is_missing_only_in_colosseum_logs(read):
    rows = "\n0,5\n1,0\n2,-\n3,\n4,1835\n5,7\n"
    assert read("time,ul_sinr" + rows).snr_db.tolist() == [5, 7]
    assert read("time,ul_sinr" + rows, zero_is_missing=False).snr_db.tolist() == [5, 0, 7]
    trace = read("time,SNR" + rows)
    assert trace.snr_db.tolist() == [5, 0, 7]
    assert "Samples in the column 'SNR': 3; skipped 2 as empty; skipped 1 as outside -60 to 100." in trace.notes


def test_long_gaps_close_and_repeated_timestamps_share_their_step(read):
    trace = read("time,snr\n100,1\n101,2\n101,3\n102,4\n3702,5\n3703,6\n")
    assert trace.time_s.tolist() == [0, 1, 1.5, 2, 3, 4]
    assert (trace.recorded_s, trace.duration_s) == (3603, 5)
    assert any("3600 s" in note for note in trace.notes)


def test_times_that_a_spreadsheet_rounded_give_way_to_colosseums_period(read):
    trace = read("Timestamp,ul_sinr\n" + "1.67781E+12,20\n" * 40)
    assert trace.duration_s == 10
    assert "A spreadsheet has rounded the times in 'Timestamp' to 1.67781E+12." in trace.notes


def test_a_slow_log_has_no_gaps(read):
    assert read("time,snr\n0,1\n60,2\n120,3\n").time_s.tolist() == [0, 60, 120]


def test_cqi_gives_the_sinr_that_carries_its_modulation_and_code_rate(read):
    trace = read("time,SNR,CQI\n0,-,1\n1,-,0\n2,-,15\n")
    bits_per_symbol = [math.log2(1 + 10 ** (snr / 10)) for snr in trace.snr_db]
    assert bits_per_symbol == pytest.approx([2 * 78 / 1024, 6 * 948 / 1024], abs=1e-3)


def test_ns3_statistics_are_ratios_and_hold_several_ues(read):
    text = "% time\tcellId\tIMSI\tRNTI\tsinrLinear\n0.1\t1\t1\t1\t100\n0.1\t1\t2\t2\t10\n0.2\t1\t1\t1\t1000\n"
    assert read(text, imsi="1").snr_db.tolist() == pytest.approx([20, 30])
    with pytest.raises(InvalidArgument, match="has 2 UEs, by IMSI: '1', '2'; set ue"):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,12\n2,15\n3,11\n", "may be a time and a value"),
        ("0.1,12.5\n0.2,15.0\n", "header"),
        ("12.5\n13.x\n14\n", "line 2: '13.x' is not a number"),
        ("(12.5)\n13\n14\n", "line 1: '(12.5)' is not a number"),
        ("time,snr\n0,-95\n1,-97\n", "line 2: column 'snr': '-95' is not an SINR in dB"),
        ("time,ul_sinr\n0,0\n1,0\n", "has no measurement in any row"),
        ("time,rsrp\n0,-95\n", "name it with snr_column or cqi_column"),
        ("date,snr\n2024-03-05,1\n2024-03-05,2\n", "every row has the same time"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InvalidArgument, match=re.escape(message)):
        read(text)


@pytest.mark.parametrize(
    ("name", "rows", "samples", "median_db"),
    [
        ("kpi_urllc4_005", 2204, 1882, 16.61225),
        ("kpi_embb4_005", 3804, 579, 25.3918),
        ("kpi_embb1_002", 4148, 623, 33.5025),
    ],
)
def test_real_logs_read_with_no_options(shared, name, rows, samples, median_db):
    summary = read_channel_trace(shared / "traces" / "tractor" / f"{name}.csv").summary()
    assert (summary["rows"], summary["snr_samples"]) == (rows, samples)
    assert summary["median_snr_db"] == pytest.approx(median_db)
