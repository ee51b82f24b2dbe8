"""The table of commands that wait for the holder of the lease, and the audit log."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from tidewheel.model.commands import Command
from tidewheel.store.tables import audit, command

WAKE_CHANNEL = "tidewheel_commands"
_KEPT_FOR = timedelta(minutes=10)  # long enough for whoever submitted it to read the result
_PENDING = select(command.c.id, command.c.body, command.c.actor).where(~command.c.is_done)
_RESULT = select(command.c.result, command.c.error).where(
    command.c.id == bindparam("id"), command.c.is_done
)


class Pending(NamedTuple):
    id: int
    command: Command
    actor: str


class Result(NamedTuple):
    value: int | None = None
    error: tuple[str, str] | None = None  # a name in `ERRORS_BY_NAME`, and the message


def add(db: Connection, body: Command, actor: str) -> int:
    values = {"body": body, "actor": actor, "created_at": datetime.now(UTC), "is_done": False}
    command_id: int = db.execute(command.insert().returning(command.c.id), values).scalar_one()
    return command_id


def pending(db: Connection) -> list[Pending]:
    return [Pending(*row) for row in db.execute(_PENDING.order_by(command.c.id))]


def finish(db: Connection, results: dict[int, Result], now: datetime) -> None:
    db.execute(command.delete().where(command.c.is_done, command.c.created_at < now - _KEPT_FOR))
    for command_id, (value, error) in results.items():
        done = {"is_done": True, "result": value, "error": error, "created_at": now}
        db.execute(command.update().where(command.c.id == command_id), done)


def result(db: Connection, command_id: int) -> Result | None:
    row = db.execute(_RESULT, {"id": command_id}).first()
    return Result(*row) if row else None


def record_audit(db: Connection, actor: str, event: str, dag_id: str | None, detail: str) -> None:
    entry = {"actor": actor, "event": event, "dag_id": dag_id, "detail": detail}
    db.execute(audit.insert(), {"timestamp": datetime.now(UTC), **entry})
