"""Opening the store, and transactions on it."""

import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from sqlalchemy import Connection, Engine, QueuePool, create_engine, event, exc, make_url

from tidewheel.model.errors import Unavailable, UserError
from tidewheel.settings import Settings
from tidewheel.store import migrations

if TYPE_CHECKING:
    from tidewheel.store.secrets import Cipher

BUSY_TIMEOUT_SECONDS = 20


class Store:
    """Safe to share between threads. A forked child calls `after_fork` before using it."""

    def __init__(self, settings: Settings, *, durable: bool = True) -> None:
        """Open the store, creating or upgrading it. Only a throwaway one is not `durable`."""
        self.settings = settings
        self.is_sqlite = not settings.database_url
        self.path = settings.make_home() / "tidewheel.db"
        self.engine = self._sqlite(durable) if self.is_sqlite else self._postgresql()
        migrations.bring_up_to_date(self)

    def _sqlite(self, durable: bool) -> Engine:
        def connect() -> sqlite3.Connection:
            # Transactions are begun by hand, since the driver cannot begin one for a read.
            return sqlite3.connect(
                self.path, BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
            )

        engine = create_engine("sqlite://", creator=connect, poolclass=QueuePool, max_overflow=-1)

        @event.listens_for(engine, "connect")
        def configure(connection: sqlite3.Connection, _: object) -> None:
            connection.execute(f"PRAGMA synchronous={'FULL' if durable else 'OFF'}")
            connection.execute("PRAGMA fullfsync=ON")

        return engine

    def _postgresql(self) -> Engine:
        try:
            url = make_url(self.settings.database_url)
        except (exc.ArgumentError, ValueError):
            url = None
        if not url or url.get_backend_name() not in ("postgresql", "postgres"):
            raise UserError(
                "TIDEWHEEL_DATABASE_URL must look like postgresql://user:password@host/database. "
                "Unset it to use SQLite."
            )
        try:
            return create_engine(
                url.set(drivername="postgresql+psycopg"), pool_pre_ping=True, max_overflow=40
            )
        except ImportError:
            raise UserError(
                "PostgreSQL needs its driver: install tidewheel with the `postgres` extra."
            ) from None

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that only reads."""
        with self._explaining_failures(), self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that is committed, durably, when the block ends without an exception."""
        with self._explaining_failures(), self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def listen(self, channel: str) -> Iterator[Connection]:
        """A PostgreSQL connection that commits each statement and receives notifications."""
        with self._explaining_failures(), self.engine.connect() as connection:
            try:
                connection.execution_options(isolation_level="AUTOCOMMIT")
                connection.exec_driver_sql(f"LISTEN {channel}")
                yield connection
            finally:
                connection.invalidate()  # no other user may inherit it, still listening

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except exc.DBAPIError as error:
            if not (isinstance(error, exc.OperationalError) or error.connection_invalidated):
                raise
            where = self.path if self.is_sqlite else self.engine.url.render_as_string()
            problem = " ".join(str(error.orig).split())
            raise Unavailable(f"Cannot use the store at {where}: {problem}.") from error

    @contextmanager
    def setup_lock(self) -> Iterator[None]:
        """Held while creating what must exist once, since processes start together."""
        with (self.settings.home / "setup.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @cached_property
    def cipher(self) -> "Cipher":
        from tidewheel.store.secrets import Cipher  # cryptography is slow to import

        return Cipher(self)

    def after_fork(self) -> None:
        self.engine.dispose(close=False)

    def close(self) -> None:
        self.engine.dispose()
