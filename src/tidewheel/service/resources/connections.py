"""Connections. Passwords and sensitive extras are masked unless `reveal` is asked for."""

import json
import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict, replace

from tidewheel.masking import MASK
from tidewheel.model import connection_text
from tidewheel.model.errors import NotFound, UserError
from tidewheel.model.listing import EVERYTHING, Listing, Page
from tidewheel.model.records import Connection
from tidewheel.service import words
from tidewheel.service.checks import check_text
from tidewheel.service.resources.imports import Existing, Format, Imported, read_entries, sort_out
from tidewheel.service.resources.masks import mask_text, unmask_text
from tidewheel.settings import generation
from tidewheel.store import secrets, tables
from tidewheel.store.commands import record_audit
from tidewheel.store.database import Store
from tidewheel.store.queries import resources

_CONN_ID = re.compile(r"[\w#!().:/\\-]{1,250}")
_LACKS_TYPE = re.compile(r"\s*[\w.+-]+:[^/?]")  # such as host:5432, or login:password@host
_MAX_PORT = 65535


def _shown(connection: Connection, reveal: bool) -> Connection:
    if reveal:
        return connection
    return replace(
        connection,
        password=connection.password and MASK,
        extra=connection.extra and mask_text(connection.extra, otherwise=MASK),
    )


def _ids(store: Store) -> set[str]:
    with store.read() as db:
        return resources.names_in(db, tables.connection)


def list_connections(
    store: Store, id_pattern: str | None = None, page: Page = EVERYTHING, *, reveal: bool = False
) -> Listing[Connection]:
    """Orders: conn_id, conn_type, description, host, port."""
    with store.read() as db:
        found = resources.connection_rows(db, id_pattern, page)
    opened = (secrets.open_connection(store.cipher, row) for row in found.items)
    return Listing([_shown(connection, reveal) for connection in opened], found.total)


def get_connection(store: Store, conn_id: str, *, reveal: bool = False) -> Connection:
    cipher = store.cipher
    with store.read() as db:
        if found := secrets.get_connection(db, cipher, conn_id):
            return _shown(found, reveal)
    hint = words.suggestion(conn_id, _ids(store))
    raise NotFound(f"Connection {conn_id!r} does not exist.{hint}")


def set_connection(
    store: Store, connection: Connection, actor: str, *, overwrite: bool = True
) -> None:
    """Where the password or an extra is still the mask, what is stored is kept."""
    password, extra = connection.password, connection.extra
    if (password == MASK or MASK in (extra or "")) and connection.conn_id in _ids(store):
        stored = get_connection(store, connection.conn_id, reveal=True)
        connection = replace(
            connection,
            password=stored.password if password == MASK else password,
            extra=extra and unmask_text(extra, stored.extra or extra),
        )
    set_connections(store, [connection], actor, "overwrite" if overwrite else "fail")


def set_connections(
    store: Store, connections: Sequence[Connection], actor: str, existing: Existing = "overwrite"
) -> Imported:
    """All, or none if one is bad."""
    for connection in connections:
        _check(connection)
    by_id, cipher = {connection.conn_id: connection for connection in connections}, store.cipher
    with store.write() as db:
        result = sort_out(by_id, resources.names_in(db, tables.connection), existing)
        if changed := result.created + result.updated:
            secrets.save_connections(db, cipher, [by_id[conn_id] for conn_id in changed])
            record_audit(db, actor, "set_connection", None, words.some(changed, 50))
    return result


def _check(connection: Connection) -> None:
    subject = f"Connection {connection.conn_id[:60]!r}"
    if not _CONN_ID.fullmatch(connection.conn_id):
        raise UserError(f"{subject} needs an id of 1 to 250 letters, digits, '_', '-' and '.'.")
    check_text(subject, *(v for v in asdict(connection).values() if isinstance(v, str)))
    if not connection.conn_type:
        raise UserError(f"{subject} has no type. Give a conn_type, or a URI that starts TYPE://.")
    if not 0 <= (connection.port or 0) <= _MAX_PORT:
        raise UserError(f"{subject} has the port {connection.port}. Give one up to {_MAX_PORT}.")
    if connection.extra and extra_fields(connection) is None:
        raise UserError(f'{subject} has an extra that is not a JSON object like {{"key": 1}}.')


def extra_fields(connection: Connection) -> dict[str, Any] | None:
    try:
        fields = json.loads(connection.extra or "{}")
    except (ValueError, RecursionError):
        return None
    return fields if isinstance(fields, dict) else None


def delete_connection(store: Store, conn_id: str, actor: str) -> None:
    with store.write() as db:
        if not secrets.delete_connection(db, conn_id):
            raise NotFound(f"Connection {conn_id!r} does not exist.")
        record_audit(db, actor, "delete_connection", None, conn_id)


def read_connection(conn_id: str, entry: Any) -> Connection:
    """From a URI, JSON text, or its fields."""
    if isinstance(entry, str) and _LACKS_TYPE.match(entry) and "://" not in entry:
        raise UserError(f"The URI of connection {conn_id!r} must begin with its type, as TYPE://.")
    try:
        if isinstance(entry, str):
            return connection_text.from_text(
                conn_id, entry, decode_extras=generation.of_project() == 3
            )
        return connection_text.from_json(conn_id, entry)
    except ValueError as error:
        raise UserError(str(error)) from None


def import_connections(
    store: Store,
    data: bytes,
    actor: str,
    existing: Existing = "overwrite",
    file_format: Format = "json",
) -> Imported:
    found = [read_connection(*entry) for entry in read_entries(data, file_format).items()]
    return set_connections(store, found, actor, existing)


def export_connections(store: Store) -> dict[str, dict[str, Any]]:
    """In the clear, in the form that `import_connections` reads."""
    rows = map(asdict, list_connections(store, reveal=True).items)
    return {row.pop("conn_id"): row for row in rows}
