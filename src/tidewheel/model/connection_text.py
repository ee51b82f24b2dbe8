"""A Connection as a URI or as JSON, the two forms that Airflow reads and writes.

Errors never quote the text, since it holds a password.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlencode, urlsplit

from tidewheel.model.records import Connection
from tidewheel.model.spec import Generation

EXTRA_KEY = "__extra__"
_TEXT_FIELDS = ("conn_type", "description", "host", "schema", "login", "password")
_ENCODE_HINT = "Percent-encode any of / ? # @ : in its login, password and extras."
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*")


def _normal_type(conn_type: str) -> str:
    return "postgres" if conn_type == "postgresql" else conn_type.replace("-", "_")


def _host(parts: SplitResult) -> str:
    host = unquote(parts.hostname or "")
    if "/" in host:  # the path of a socket, whose case matters
        return unquote(parts.netloc.rpartition("@")[2].partition(":")[0])
    return host


def _split_schemes(uri: str) -> list[str] | None:
    """The type, any protocol, and the rest. None where Airflow refuses the URI."""
    pieces = uri.split("://")
    if len(pieces) > 3 or (len(pieces) == 3 and ("@" in pieces[1] or ":" in pieces[1])):
        return None
    if len(pieces) == 3 and not _SCHEME.fullmatch(pieces[1]):  # as in `aws://?url=http://host`
        return uri.split("://", 1)
    return pieces


def from_uri(conn_id: str, uri: str, *, decode_extras: bool = False) -> Connection:
    """Read `type://[protocol://]login:password@host:port/schema?extra=value`.

    With `decode_extras`, a value that is JSON is read as such, as when Airflow 3 stores a URI.
    """
    if (pieces := _split_schemes(uri.strip())) is None:
        raise ValueError(f"The URI of connection {conn_id!r} has a stray '://'. {_ENCODE_HINT}")
    *schemes, rest = pieces
    try:
        parts = urlsplit(f"//{rest}" if schemes else rest)
        port = parts.port
    except ValueError:
        problem = f"The URI of connection {conn_id!r} has no valid host and port. {_ENCODE_HINT}"
        raise ValueError(problem) from None
    host = _host(parts)
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    for key in query.keys() - {EXTRA_KEY} if decode_extras else ():
        with suppress(ValueError):
            query[key] = json.loads(query[key])
    return Connection(
        conn_id,
        conn_type=_normal_type(schemes[0].lower() if schemes else parts.scheme),
        host=f"{schemes[1].lower()}://{host}" if host and len(schemes) == 2 else host,
        schema=unquote(parts.path[1:]),
        login=parts.username and unquote(parts.username),
        password=parts.password and unquote(parts.password),
        port=port,
        extra=query.get(EXTRA_KEY, json.dumps(query)) if parts.query else None,
    )


def from_json(conn_id: str, given: Mapping[str, Any] | str) -> Connection:
    """Read an object with a Connection's fields, or with a `uri`."""
    try:
        fields = json.loads(given) if isinstance(given, str) else given
    except json.JSONDecodeError as error:
        raise ValueError(f"Connection {conn_id!r} is not valid JSON: {error}") from None
    if not isinstance(fields, Mapping):
        raise ValueError(f"Connection {conn_id!r} must be a JSON object.")
    known = (*_TEXT_FIELDS, "port", "extra", "extra_dejson", "uri", "conn_id")
    if unknown := [str(name) for name in fields if name not in known]:
        raise ValueError(
            f"Connection {conn_id!r} has the unknown field {', '.join(unknown)}. "
            f"Its fields are {', '.join(known[:8])}."
        )
    found = from_uri(conn_id, str(fields["uri"])) if fields.get("uri") else Connection(conn_id)
    for name in _TEXT_FIELDS:
        if fields.get(name) is not None:
            setattr(found, name, str(fields[name]))
    found.conn_type = _normal_type(found.conn_type) if found.conn_type else None
    if port := fields.get("port"):
        if not str(port).strip().removesuffix(".0" if type(port) is float else "").isdecimal():
            raise ValueError(f"The port of connection {conn_id!r} must be a whole number.")
        found.port = int(port)
    if extra := fields.get("extra") or fields.get("extra_dejson"):
        found.extra = extra if isinstance(extra, str) else json.dumps(extra, default=str)
    return found


def from_text(conn_id: str, text: str, *, decode_extras: bool = False) -> Connection:
    """Read either form, as found in an `AIRFLOW_CONN_*` variable."""
    is_json = text.lstrip().startswith("{")
    return (
        from_json(conn_id, text)
        if is_json
        else from_uri(conn_id, text, decode_extras=decode_extras)
    )


def _query(extra: str) -> str:
    """Plain pairs where those read back the same, and otherwise the whole text under one key."""
    try:
        fields = json.loads(extra)
    except ValueError:
        fields = None
    is_flat = isinstance(fields, dict) and all(isinstance(v, str) for v in fields.values())
    if is_flat and fields and EXTRA_KEY not in fields:
        return urlencode(fields)
    return urlencode({EXTRA_KEY: extra})


def to_uri(connection: Connection, generation: Generation = 3) -> str:
    kind, host = connection.conn_type, connection.host or ""
    protocol, separator, bare_host = host.partition("://")
    # Airflow 3 keeps a protocol that repeats the type inside the host, where it reads back.
    if separator and not (generation == 3 and protocol == kind):
        protocol, host = protocol and protocol + separator, bare_host
    else:
        protocol = ""
    user = quote(connection.login or "", safe="")
    if connection.password is not None:
        user += f":{quote(connection.password, safe='')}"
    uri = f"{kind.lower().replace('_', '-')}://" if kind else "//"
    uri += protocol
    if user or (connection.port and not host):
        uri += f"{user}@"
    uri += quote(host, safe="")
    if connection.port:
        uri += f":{connection.port}"
    if connection.schema or connection.extra:
        uri += f"/{quote(connection.schema or '', safe='')}"
    return f"{uri}?{_query(connection.extra)}" if connection.extra else uri
