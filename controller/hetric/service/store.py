"""Saved networks, in one SQLite file in a folder that one controller holds at a time."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from hetric.core.errors import Damaged, Unavailable
from hetric.core.leases import REMEMBERED
from hetric.core.snapshot import is_intact
from hetric.locks import hold_lock

_SCHEMA_STEPS = (
    """
    CREATE TABLE networks (name TEXT PRIMARY KEY, record BLOB NOT NULL);
    CREATE TABLE shelf (name TEXT NOT NULL, etag TEXT NOT NULL, record BLOB NOT NULL, UNIQUE (name, etag));
    """,
)
"""Step n takes the file from version n to n + 1. A release that changes the tables appends a step."""
_FENCES = "CREATE TABLE IF NOT EXISTS fences (digest TEXT PRIMARY KEY)"
"""It is made when first needed and takes no new version, so that the release before can still open the file."""
_SHELF_DEPTH = 10
"""As many revisions as Helm keeps."""


def default_state_dir() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "hetric"


def _upgrade(db: sqlite3.Connection, version: int) -> None:
    # EXTRA also syncs the folder when the journal is removed, which is the moment of commit.
    db.execute("PRAGMA synchronous = EXTRA")
    for done, step in enumerate(_SCHEMA_STEPS[version:], version + 1):
        db.executescript(f"BEGIN; {step} PRAGMA user_version = {done}; COMMIT;")


def _is_whole(path: Path) -> bool:
    """Whether the file is sound by itself, without its journal."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as db:
            records = "SELECT CAST(record AS BLOB) FROM networks UNION ALL SELECT CAST(record AS BLOB) FROM shelf"
            sound = db.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
            return sound and all(is_intact(record or b"") for (record,) in db.execute(records))
    except sqlite3.Error, UnicodeDecodeError:
        return False


class Store:
    """Each write is one transaction, on disk when it returns. The caller keeps threads from overlapping."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "state.sqlite"
        with ExitStack() as cleanup, self._reading():
            try:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                lock = hold_lock(folder / "lock", f"the state folder {folder}", "give this one its own --state-dir")
                cleanup.callback(os.close, lock)
                self._set_aside_stale_journal()
                if not self.path.exists():
                    self._create()
            except OSError as error:
                raise Unavailable(f"cannot use the state folder {folder}: {error.strerror}", "STORE_FAILED") from None
            self._db = cleanup.enter_context(closing(sqlite3.connect(self.path, check_same_thread=False)))
            _upgrade(self._db, self._checked_version())
            self._cleanup = cleanup.pop_all()

    def _set_aside_stale_journal(self) -> None:
        """SQLite plays the journal of a crash into whatever file has the name, be it new or a restored backup.

        Only a file that the crash tore needs it.
        """
        journal = Path(f"{self.path}-journal")
        if not journal.exists():
            return
        if self.path.exists():
            if not _is_whole(self.path):
                return
            with self.path.open("rb") as file:
                os.fsync(file.fileno())
        journal.replace(f"{journal}.stale")

    def _create(self) -> None:
        """The file gets its name only once it is whole, so an empty one means loss and never a first start."""
        draft = self.path.with_suffix(".new")
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600)  # SQLite would make it readable by everyone. Its journal takes the file's mode.
        with closing(sqlite3.connect(draft)) as db:
            _upgrade(db, 0)
        draft.rename(self.path)

    def _checked_version(self) -> int:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > len(_SCHEMA_STEPS):
            raise Damaged(
                f"{self.path} has format {version}, from a newer hetric; this one reads up to {len(_SCHEMA_STEPS)}. "
                "It is left untouched",
                "NEWER_FORMAT",
            )
        (verdict,) = self._db.execute("PRAGMA integrity_check(1)").fetchone()
        if version < 1 or verdict != "ok":
            raise sqlite3.DatabaseError("it is empty, or not hetric's" if version < 1 else " ".join(verdict.split()))
        return int(version)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:  # Locked, or the disk is full or failing. The file may be sound.
            raise Unavailable(f"cannot use {self.path}: {error}", "STORE_FAILED") from None
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise Damaged(
                f"{self.path} is damaged ({error}). It is left untouched; restore it from a backup, or move it away"
            ) from None

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self._db:
                yield
        except sqlite3.Error as error:
            raise Unavailable(f"cannot write {self.path} ({error}); nothing was changed", "STORE_FAILED") from None

    def records(self) -> Iterator[tuple[str, bytes]]:
        with self._reading():
            yield from self._db.execute("SELECT name, CAST(record AS BLOB) FROM networks ORDER BY name")

    def shelved(self, name: str) -> list[bytes]:
        """What the network had learned under configurations that were replaced, newest first."""
        with self._reading():
            query = "SELECT CAST(record AS BLOB) FROM shelf WHERE name = ? ORDER BY rowid DESC"
            return [record for (record,) in self._db.execute(query, (name,))]

    def put(self, records: Iterable[tuple[str, bytes]]) -> None:
        """Save (name, record) pairs, all or nothing."""
        with self._writing():
            for name, record in records:
                self._insert("networks", (name,), record)

    def _insert(self, table: str, keys: tuple[str, ...], record: bytes) -> None:
        """The record is written in place. As a parameter it would be copied twice, and one copy kept."""
        statement = f"INSERT OR REPLACE INTO {table} VALUES ({'?, ' * len(keys)}zeroblob(?))"
        row = self._db.execute(statement, (*keys, len(record))).lastrowid
        with self._db.blobopen(table, "record", row or 0) as blob:
            blob.write(record)

    def shelve(self, name: str, etag: str, record: bytes) -> None:
        with self._writing():
            self._insert("shelf", (name, etag), record)
            newest = "SELECT rowid FROM shelf WHERE name = :name ORDER BY rowid DESC LIMIT :depth"
            values = {"name": name, "depth": _SHELF_DEPTH}
            self._db.execute(f"DELETE FROM shelf WHERE name = :name AND rowid NOT IN ({newest})", values)

    def fences(self) -> list[str]:
        """Digests of the leases that were taken over, oldest first."""
        with self._reading():
            if not self._db.execute("PRAGMA table_info(fences)").fetchall():
                return []
            return [digest for (digest,) in self._db.execute("SELECT digest FROM fences ORDER BY rowid")]

    def fence(self, digests: Iterable[str]) -> None:
        with self._writing():
            self._db.execute(_FENCES)
            self._db.executemany("INSERT OR IGNORE INTO fences VALUES (?)", ((digest,) for digest in digests))
            self._db.execute("DELETE FROM fences WHERE rowid <= (SELECT max(rowid) FROM fences) - ?", (REMEMBERED,))

    def delete(self, name: str) -> None:
        with self._writing():
            self._db.execute("DELETE FROM networks WHERE name = ?", (name,))
            self._db.execute("DELETE FROM shelf WHERE name = ?", (name,))
        with suppress(sqlite3.OperationalError):  # Shrinking takes room for a copy. Without it, pages are reused.
            free, pages = (self._db.execute(f"PRAGMA {kind}_count").fetchone()[0] for kind in ("freelist", "page"))
            if free > max(pages // 2, 256):
                self._db.execute("VACUUM")

    def close(self) -> None:
        self._cleanup.close()
