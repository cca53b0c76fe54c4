"""The MAC statistics that an OpenAirInterface gNB logs every 128 frames."""

lazy import polars as pl

from hetric_emulator.world.traces.channels import measured
from hetric_emulator.world.traces.file import Recording, TraceFile
from hetric_emulator.world.traces.table import Table

SIGNATURE = r"\bUE (?:RNTI )?[0-9a-f]{4}: ulsch_rounds "
_FRAME_MS, _FRAMES = 10, 1024


def read(file: TraceFile) -> Recording:
    text, frame = pl.col("text"), pl.col("frame")
    lines = file.lines().with_columns(frame=text.str.extract(r"Frame\.Slot (\d{1,4})\.\d").cast(pl.Int64))
    # A block's place in time comes from its frame number, which wraps.
    frames = ((frame.forward_fill().diff() - 1) % _FRAMES + 1) * frame.is_not_null()
    lines = lines.with_columns(time_ms=(frames.cum_sum() * _FRAME_MS).fill_null(frame.forward_fill() * 0))
    if file.has(r"ulsch_rounds .* SNR ") and not file.options.cqi_column:
        # A negative SNR is printed with a sign on each side of the point.
        pattern = r"UE (?:RNTI )?(?<rnti>[0-9a-f]{4}): ulsch_rounds .* SNR (?<whole>-?\d+)\.(?<sign>-?)(?<tenths>\d+)"
        size = pl.concat_str(pl.col("whole").str.strip_chars("-"), pl.lit("."), "tenths")
        negative = pl.col("whole").str.starts_with("-") | (pl.col("sign") == "-")
        values = {"pusch_snr": pl.when(negative).then("-" + size).otherwise(size)}
    else:
        pattern, values = r"UE (?:RNTI )?(?<rnti>[0-9a-f]{4}): CQI (?<cqi>\d+)", {"nr_cqi": pl.col("cqi")}
    found = file.matches(pattern, "SNR or CQI in OAI's statistics, which give the SNR from release 2.1 on", lines)
    if found["time_ms"].count():
        values["time_ms"] = pl.col("time_ms")
    return measured(Table.of(file, found, rnti=pl.col("rnti"), **values))
