"""A backup is one SQLite file: the store at one instant, and the keys that it cannot do without."""

import os
import sqlite3
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import URL, Connection, NullPool, create_engine

from tidewheel.atomic import sync
from tidewheel.model.errors import Conflict, UserError
from tidewheel.model.remote import SECRET_FILE
from tidewheel.store import copying, migrations
from tidewheel.store.database import FILE_NAME, Store

_KEY_FILES = ("fernet.key", SECRET_FILE)


def save(store: Store, path: Path) -> None:
    """The file appears whole and owner-only, or not at all. Writers are not held up."""
    if os.path.lexists(path):
        raise Conflict(f"{path} already exists, and was left alone. Choose another name.")
    try:
        with TemporaryDirectory(dir=path.parent, prefix=".tidewheel-backup-") as folder:
            staged = Path(folder, FILE_NAME)
            staged.touch(0o600)
            _write(store, staged)
            staged.rename(path)
        sync(path.parent)
    except (OSError, sqlite3.Error) as error:
        problem = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot write the backup {path}: {problem}.") from error


def _write(store: Store, path: Path) -> None:
    if store.is_sqlite:
        with store.read() as db, closing(sqlite3.connect(path)) as copy:
            driver: Any = db.connection.driver_connection
            driver.backup(copy)  # in one step, so it reads one snapshot
            copy.execute("PRAGMA journal_mode=DELETE")
    engine = create_engine(URL.create("sqlite", database=str(path)), poolclass=NullPool)
    with engine.begin() as target:
        if not store.is_sqlite:
            _export(store, target)
        # Read last: a key is on disk before anything is encrypted with it.
        keys = read_keys(store.settings.home)
        migrations.packed_keys.create(target, checkfirst=True)
        target.execute(migrations.packed_keys.delete())
        for name, value in keys.items():
            target.execute(migrations.packed_keys.insert().values(name=name, value=value))


def _export(store: Store, target: Connection) -> None:
    with store.read() as source:
        version = migrations.stored_version(source)
        assert version
        migrations.create(target, version)
        copying.copy_rows(source, target)


def is_store_file(path: Path) -> bool:
    """Whether it is a whole store, or a backup of one."""
    try:
        with closing(sqlite3.connect(path)) as db:
            db.execute(f"SELECT * FROM {migrations.version_table.name}")
            return bool(db.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))
    except sqlite3.DatabaseError:
        return False


def read_keys(home: Path) -> dict[str, str]:
    return {name: (home / name).read_text() for name in _KEY_FILES if (home / name).exists()}


def install_keys(home: Path, keys: Mapping[str, str]) -> None:
    """A different key that is there already is kept beside the new one, never lost."""
    present = read_keys(home)
    for name in _KEY_FILES:
        if name not in keys or keys[name] == present.get(name):
            continue
        path, staged = home / name, home / f"{name}.restored"
        staged.touch(0o600)
        staged.write_text(keys[name])
        sync(staged)
        if name in present:
            path.rename(home / f"{name}.replaced-{time.time_ns()}")
        staged.rename(path)
    sync(home)
