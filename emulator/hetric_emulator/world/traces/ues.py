"""Tells a table's UEs and directions apart, and picks the UEs that a user names."""

lazy import polars as pl

from hetric.core.errors import InvalidArgument
from hetric.core.spelling import shown
from hetric_emulator.world.traces.file import MAX_UES, Recording, TraceFile
from hetric_emulator.world.traces.table import Table

_WORDS = {
    "uplink": ["ul", "up", "uplink", "upload", "out", "outgoing", "outbound", "tx", "sent"],
    "downlink": ["dl", "down", "downlink", "download", "in", "incoming", "inbound", "rx", "received", ""],
}


def ue_names(table: Table) -> tuple[pl.Series, str]:
    """Each row's UE, and what kind of name that is. Both are empty in a table that names none."""
    options = table.file.options
    roles = ("imsi", "ue", "rnti")
    for column in table.columns("ue", options.ue_column) if options.ue_column else map(table.column, roles):
        if column and (names := table.cells(column)).ne("").any():
            kind = column.role.upper() if column.role in ("imsi", "rnti") else f"column {shown(column.name)}"
            return names.str.replace(r"^(\d+)[.,]0+$", "$1"), kind
    return pl.repeat("", len(table), eager=True), ""


def in_direction(table: Table, *, either_will_do: bool) -> pl.Series:
    """Which rows go the wanted way: uplink, unless the user says otherwise, or there are none and either will do."""
    column, wanted = table.column("direction"), table.file.options.direction
    if column is None:
        return pl.repeat(True, len(table), eager=True)
    words = table.cells(column).str.to_lowercase()
    known = words.is_in([*_WORDS["uplink"], *_WORDS["downlink"]])
    if either_will_do and not (known & words.ne("")).any():
        return known | True  # A drive test's direction is a compass bearing.
    table.check(~known, column, "could be either direction; write ul or dl, or set ue_address")
    if wanted is None:
        wanted = "downlink" if either_will_do and not words.is_in(_WORDS["uplink"]).any() else "uplink"
    rows = words.is_in(_WORDS[wanted])
    table.file.notes.append(
        f"Rows that the column {column.name!r} marks as {wanted}, the only ones read: {rows.sum()}."
    )
    return rows


def same_name(name: str) -> str:
    """Equal for `0x04A1` and `4a1`."""
    return name.strip().lower().removeprefix("0x").lstrip("0") or "0"


def chosen_ues(file: TraceFile, recording: Recording) -> dict[str, pl.DataFrame]:
    """The rows of each UE that the options name, or else of all, in order of time. The busiest UE is first."""
    frame, options = recording.frame.sort("time_s", maintain_order=True), file.options
    if frame["ue"].n_unique() > MAX_UES:
        raise file.refuse(f"has more than the limit of {MAX_UES} UEs, by {recording.told_by}")
    ues = {str(name): rows for (name,), rows in frame.partition_by("ue", as_dict=True).items()}
    if len(ues) > 1 and "" in ues:
        file.notes.append(f"Rows that name no UE, skipped: {len(ues.pop(''))}.")
    option, wanted = ("imsi", options.imsi) if options.imsi else ("ue", options.ue)
    if option == "imsi" and recording.told_by != "IMSI":
        raise file.refuse("imsi: the file has no IMSIs; pick a UE with ue")
    if wanted and wanted.lower() != "all":
        known = {same_name(name): name for name in ues}
        if absent := [name for name in wanted.split(",") if same_name(name) not in known]:
            raise file.refuse(
                f"{option}: found nothing of {shown(absent[0])}; the file has {_listed([*filter(None, ues)])}"
            )
        return {name: ues[name] for name in (known[same_name(each)] for each in wanted.split(","))}
    if len(ues) > 1 and recording.told_by == "RNTI" and _follow_one_another(list(ues.values())):
        file.notes.append(f"The {len(ues)} RNTIs follow one another, so they are taken as one UE that attached again.")
        return {next(iter(ues)): frame}
    load = (lambda rows: rows["value"].sum()) if recording.kind == "packets" else len
    return dict(sorted(ues.items(), key=lambda item: -load(item[1])))


def too_many(file: TraceFile, recording: Recording, names: list[str]) -> InvalidArgument:
    options = "ue_address or ue" if recording.told_by == "address" else "ue"
    problem = f"has {len(names)} UEs, by {recording.told_by}: {_listed(names)}"
    return file.refuse(f"{problem}; set {options} to one of them, or in a scenario set ue to all")


def _listed(names: list[str]) -> str:
    return ", ".join(map(shown, names[:8])) + ", ..." * (len(names) > 8) or "no names of UEs"


def _follow_one_another(ues: list[pl.DataFrame]) -> bool:
    return all(ues[at - 1]["time_s"][-1] < ues[at]["time_s"][0] for at in range(1, len(ues)))
