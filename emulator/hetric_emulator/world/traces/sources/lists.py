"""Files of bare numbers: Mahimahi's link traces, EdgeRIC's CQI files, and lists of SINR."""

lazy import polars as pl

from hetric.core.spelling import shown
from hetric_emulator.world.traces.channels import measured
from hetric_emulator.world.traces.file import MAX_ROWS, Recording, TraceFile
from hetric_emulator.world.traces.options import SourceName
from hetric_emulator.world.traces.table import Table

_MAHIMAHI_BYTES = 1500
_MAX_CQI = 15
_FEW_ROWS = 20
"""In so few rows, small whole numbers may be chance."""
_VALUE = r"(?i)^([-+\u2212]?(\d*[.,])?\d+(e[-+]?\d+)?( ?db)?|-|#?n/?a|nan|-?inf\w*)$"
_FIGURE = r"[0-9]{1,15}(?:\.[0-9]+)?(?:[eE]\+?0?[0-9])?"
_FIGURES = rf"^{_FIGURE}(?:[\s,;|]+{_FIGURE})*$"


def _values(file: TraceFile) -> pl.DataFrame:
    """The lines from the first number on. A title has words in it; anything else is a value written wrongly."""
    text = pl.col("text")
    lines = file.lines().with_columns(text.str.replace_all('"', "").str.strip_chars(" \t,;\xa0"))
    lines = lines.filter(text != "", ~text.str.contains(r"^(#[^Nn]|#$|```)"))
    values = lines.filter((text.str.contains(_VALUE) | ~text.str.contains(r"[^\W\d]{2}")).cum_max())
    note = f"Lines above the data, taken for titles: {len(lines) - len(values)}."
    file.notes += [note] * (0 < len(values) < len(lines) and note not in file.notes)
    return values


def _whole_numbers(file: TraceFile, what: str) -> pl.DataFrame:
    """Each line's `numbers`."""
    lines = _values(file)
    if lines.is_empty():
        raise file.refuse(f"found no line of {what}")
    lines = lines.with_columns(numbers=_numbers(lines["text"]))
    for line, text, _ in lines.filter(pl.col("numbers").is_null()).head(1).iter_rows():
        raise file.refuse(f"{shown(text)} is not {what}", line)
    return lines


def _numbers(text: pl.Series) -> pl.Series:
    """Null for a line that has anything but whole numbers."""
    numbers = text.str.extract_all(_FIGURE).cast(pl.List(pl.Float64))
    are_whole = text.str.contains(_FIGURES) & numbers.list.eval(pl.element() % 1 == 0).list.all()
    return pl.select(pl.when(are_whole).then(numbers)).to_series()


def recognise(file: TraceFile) -> SourceName | None:
    """Nothing in these files names their source, so what could be either of two is refused."""
    text = _values(file)["text"]
    numbers, is_value = _numbers(text), text.str.contains(_VALUE)
    if text.is_empty() or (is_value | numbers.is_not_null()).sum() < len(text) / 2:
        file.notes.clear()
        return None
    if file.path.suffix.lower() in (".up", ".down", ".mahi"):
        return "mahimahi"
    is_decimal = (is_value & text.str.contains(r"\.")).any() or (file.options.decimal and is_value.all())
    if numbers.has_nulls() or is_decimal:
        return "sinr-list"
    first, single = numbers.list.first(), numbers.list.len() == 1
    is_cqi, is_long = (numbers.list.max() <= _MAX_CQI).all(), len(text) >= _FEW_ROWS
    if is_cqi and ("cqi" in (file.path.parent.name + file.path.name).lower() or file.options.cqi_table):
        return "edgeric"
    if single.all():
        return _one_column(file, first, is_cqi, is_long)
    if not single.any() and len(text) > 2 and (first.diff() > 0).all():
        problem = "may be a time and a value; add a header such as time,sinr, or set decimal to comma"
        raise file.refuse(f"{shown(text[0])} {problem}")
    if not is_value.all():
        return "edgeric" if is_cqi else None
    # Every line reads like 12,7.
    if not (is_cqi and is_long) or single.sum() > len(text) / 20:
        return "sinr-list"
    if text.str.contains(r",1\d$").any():
        return "edgeric"
    problem = "may be two columns of CQI or one SINR; set source to edgeric, or decimal to comma"
    raise file.refuse(f"{shown(text[0])} {problem}")


def _one_column(file: TraceFile, values: pl.Series, is_cqi: bool, is_long: bool) -> SourceName:
    is_rising = values.is_sorted()
    if is_rising and values[0] < values[-1] and ((is_long and not is_cqi) or values[-1] > 100):
        return "mahimahi"
    if is_cqi and is_long:
        problem = "whole numbers up to 15 may be CQI or SINR; set source to edgeric for CQI, or sinr-list for dB"
        raise file.refuse(problem + ", or mahimahi for milliseconds" * is_rising)
    if is_cqi or is_rising:
        file.notes.append("If these are CQI or Mahimahi's times, set source to edgeric or mahimahi.")
    return "sinr-list"


def read_sinr_list(file: TraceFile) -> Recording:
    """One SINR in dB a line."""
    file.notes.append("One value a line, taken as SINR in dB.")
    table = Table.of(file, _values(file), sinr=pl.col("text"))
    return measured(table.meaning(table.headings[0], name=""))


def read_edgeric(file: TraceFile) -> Recording:
    """A line for each 1 ms slot, with a CQI for each UE. The UEs are named by their columns, from 0."""
    lines = _whole_numbers(file, "a CQI for each UE")
    first = lines["numbers"][0].to_list()
    if len(first) > 1 and first == list(range(len(first))):
        lines = lines[1:]  # The header that pandas writes.
    if lines["numbers"].list.len().sum() > MAX_ROWS:
        raise file.refuse(f"more than the limit of {MAX_ROWS} values")
    cells = lines.with_columns(ue=pl.int_ranges(pl.col("numbers").list.len())).explode("numbers", "ue")
    names = {"ue": pl.col("ue")} if len(first) > 1 else {}
    return measured(Table.of(file, cells, cqi=pl.col("numbers"), **names), sample_ms=1)


def read_mahimahi(file: TraceFile) -> Recording:
    """Each line is the millisecond of one chance to send 1500 bytes. The trace repeats after the last."""
    lines = _whole_numbers(file, "a time in whole milliseconds")
    time_ms = lines["numbers"].list.first()
    for line in lines.filter((time_ms.diff() < 0) | (lines["numbers"].list.len() > 1))["line"].head(1):
        raise file.refuse("a Mahimahi trace has one time a line, and none earlier than the one before", line)
    file.notes.append("A Mahimahi trace gives chances to send, and each is taken as a packet of 1500 bytes.")
    span_s = time_ms[-1] / 1000
    # The last chance falls where the next pass starts.
    packets = pl.DataFrame(
        {"time_s": (time_ms / 1000).clip(0, max(span_s - 1e-6, 0)), "ue": "", "value": _MAHIMAHI_BYTES}
    )
    return Recording("packets", packets, len(lines), span_s, 0, "", has_real_times=False)
