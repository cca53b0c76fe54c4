import re

import pytest

from hetric.core.errors import InvalidArgument
from hetric_emulator.world.traces import PacketColumns, read_packet_trace
from hetric_emulator.world.traces import file as file_module

PHONE, SERVER, OTHER = "10.45.0.2", "93.184.216.34", "8.8.8.8"
PACKETS = [(0.0, SERVER, PHONE, 1400), (0.5, PHONE, SERVER, 1200), (1.25, PHONE, OTHER, 80), (2.5, SERVER, PHONE, 60)]


def capture(time=str, header="No.,Time,Source,Destination,Length", packets=PACKETS):
    rows = (f"{n},{time(at)},{src},{dst},{length}" for n, (at, src, dst, length) in enumerate(packets, 1))
    return "\n".join([header, *rows, ""])


def clock(pattern, start_s=10):
    return lambda at: pattern.format(f"{start_s + at:09.6f}")


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_packet_trace(tmp_path / "t.csv", PacketColumns(**options))

    return read


PLAIN = capture()
SAME = {
    "plain": PLAIN,
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', PLAIN),
    "info": PLAIN.replace("\n", ',"Len=5, ""a"""\n').replace('"Len=5, ""a"""', "Info", 1),
    "remark in cp1252": PLAIN.replace("\n", ",café\n").encode("cp1252"),
    "tabs": PLAIN.replace(",", "\t"),
    "spaces": PLAIN.replace(",", "   "),
    "decimal commas": capture(lambda at: str(at).replace(".", "|")).replace(",", ";").replace("|", ","),
    "thousands": PLAIN.replace("1400", '"1,400"').replace("1200", '"1,200"'),
    "thousands points": PLAIN.replace("1400", "1.400").replace("1200", "1.200"),
    "title and totals": f"Packet length, by time\n\n{PLAIN.upper()},,,,\nTotal,,,,2740\n",
    "row of units": capture(lambda at: at * 1000, "No.,Time,Source,Destination,Length\n,ms,,,bytes"),
    "unit in name": capture(lambda at: at * 1e6, "n,timeUs,src_ip,dst_ip,Packet Size (bytes)"),
    "tshark": capture(lambda at: 1.7e9 + at, "frame.number,frame.time_epoch,ip.src,ip.dst,frame.len"),
    "tunnel": re.sub(r"\d+\.\d+\.\d+\.\d+", r'"127.0.0.1,\g<0>"', PLAIN),
    "epoch ms": capture(lambda at: int(1.7e12 + at * 1000)),
    "epoch ns": capture(lambda at: int(1.7e18 + at * 1e9)),
    "deltas": capture({0: 0, 0.5: 0.5, 1.25: 0.75, 2.5: 1.25}.get, "No.,Delta,Source,Destination,Length"),
    "absolute": capture(clock("2024-03-05 10:00:{}")),
    "utc": capture(clock("2024-03-05T10:00:{}Z")),
    "day of year": capture(clock("2024/065 10:00:{}")),
    "frame.time": capture(clock('"Mar  5, 2024 10:00:{}000 CET"')),
    "windows zone": capture(clock('"Mar  5, 2024 10:00:{} W. Europe Standard Time"')),
    "american": capture(clock("3/5/2024 1:00:{} PM")),
    "midnight": capture({0: "23:59:59.0", 0.5: "23:59:59.5", 1.25: "00:00:00.25", 2.5: "00:00:01.5"}.get),
    "out of order": capture(packets=PACKETS[::-1]),
    "ipv6": PLAIN.replace(PHONE, "2001:db8:1::5").replace(SERVER, "2001:db8:2::1").replace(OTHER, "2001:db8:3::1"),
    "dual stack": PLAIN.replace(f"{PHONE},{OTHER}", "2001:db8:1::5,2001:db8:3::1"),
    "names": PLAIN.replace(PHONE, "pixel.lan").replace(SERVER, "example.org").replace(OTHER, "dns.google"),
    "direction": "t,dir,bytes\n0,DL,1400\n.5,UL,1200\n1.25,ul,80\n2.5,dl,60\n",
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_packets(read, form):
    trace = read(SAME[form])
    assert (trace.time_s.tolist(), trace.length_bytes.tolist()) == ([0.5, 1.25], [1200, 80])
    assert (trace.rows, trace.duration_s) == (4, 2.5)


def test_a_user_can_name_the_columns_and_the_ue(read):
    text = capture(header="n,wann,wer,wem,Größe")
    trace = read(
        text, time_column="Wann", length_column="größe", source_column="wer", ue_address=SERVER, time_unit="ms"
    )
    assert (trace.time_s.tolist(), trace.length_bytes.tolist()) == ([0, 0.0025], [1400, 60])


def test_between_two_private_addresses_the_ue_is_the_one_that_asks(read):
    rows = ["0,10.0.0.1,10.0.0.9,DNS,200", "1,10.0.0.9,10.0.0.1,DNS,70", "2,10.0.0.9,10.0.0.1,TCP,1500"]
    trace = read("\n".join(["Time,Source,Destination,Protocol,Length", *rows]))
    assert trace.length_bytes.tolist() == [70, 1500]
    assert any("10.0.0.9" in note for note in trace.notes)


def test_a_row_cut_off_by_the_end_of_the_file_is_reported(read):
    trace = read("time,length,info\n0,100,a\n1,1200,b\n2,1")
    assert trace.length_bytes.tolist() == [100, 1200]
    assert "Line 4 is cut off and was skipped." in trace.notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("time,length\n", "no rows below the header"),
        (PLAIN.encode("utf-16"), "not UTF-8 text"),
        ("a,b\n1,x\n", "found no known column names"),
        (PLAIN.replace("Length", "Breadth"), "name it with length_column"),
        (PLAIN.replace("1200", "12oo"), "line 3: column 'Length': '12oo' is not a number"),
        (PLAIN.replace("1200", "-1200"), "line 3: column 'Length': '-1200' is not a packet's length"),
        (PLAIN.replace("1200", "inf"), "line 3: column 'Length'"),
        (PLAIN.replace("0.5,", "0,5,"), "line 3: has 6 cells, but the header has 5"),
        (PLAIN.replace("0.5,", '"0.5,'), "line 3: a quote is opened and not closed"),
        (PLAIN.replace("0.5,", '"0,5",'), "line 3: column 'Time': '0,5' is not a number here"),
        ("time;length\n1,250;10\n2,500;10\n", "set decimal to point or comma"),
        ("time,length\n01/02/2024 23:59:59,1\n02/02/2024 00:00:01,1\n", "set date_order"),
        ("time,length\n2024-01-02 10:00:00,1\nsoon,1\n", "line 3: column 'time': 'soon' is not a date or time"),
        ("time,length\n" + "1.67781E+12,10\n" * 20, "a spreadsheet has rounded these times"),
        ("time,length\n45356.41667,1\n45356.41668,1\n", "set time_unit to s or days"),
        ("No.,Time,Length\n" + "".join(f"{n},{n % 2},9\n" for n in range(20)), "time since the previous packet"),
        (capture(packets=[(0, PHONE, SERVER, 9), (1, "10.45.0.3", SERVER, 9)]), "set ue_address"),
        (capture(packets=[(0, "10.0.0.1", "10.0.0.2", 900), (1, "10.0.0.2", "10.0.0.1", 9)]), "set ue_address"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InvalidArgument, match=re.escape(message)):
        read(text)


def test_an_option_settles_an_ambiguity(read):
    dates = "time,length\n01/02/2024 23:59:59,1\n02/02/2024 00:00:01,1\n"
    assert read(dates, date_order="day-first").duration_s == 2
    assert read(dates, date_order="month-first").duration_s == 30 * 86400 + 2
    marks = "time;length\n1,250;10\n2,500;10\n"
    assert read(marks, decimal="comma").duration_s == 1.25
    assert read(marks, decimal="point", time_unit="s").duration_s == 1250


def test_a_wrong_option_names_what_the_file_has(read):
    with pytest.raises(InvalidArgument, match="did you mean 'Length'"):
        read(PLAIN, length_column="Lenght")
    with pytest.raises(InvalidArgument, match=f"sent nothing; the main senders are {SERVER}, {PHONE}"):
        read(PLAIN, ue_address="10.45.0.3")


def test_too_many_rows_are_refused(read, monkeypatch):
    monkeypatch.setattr(file_module, "MAX_ROWS", 3)
    with pytest.raises(InvalidArgument, match="limit of 3 rows"):
        read(PLAIN)


@pytest.mark.parametrize(("name", "rows", "uplink_bytes"), [("embb_04_10", 11025, 495_644), ("urll_2", 1770, 263_760)])
def test_real_captures_read_with_no_options_under_any_addresses(shared, read, name, rows, uplink_bytes):
    text = (shared / "traces" / "tractor" / f"{name}.csv").read_text()
    for form in (text, text.replace("172.30.1.250", "10.0.0.1").replace("172.30.1.1", "10.0.0.77")):
        summary = read(form).summary()
        assert (summary["rows"], summary["uplink_bytes"]) == (rows, uplink_bytes)
