"""The table of commands that wait for the holder of the lease, and the audit log."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, false, select, true

from tidewheel.model.commands import Command
from tidewheel.store.tables import audit, command

WAKE_CHANNEL = "tidewheel_commands"
_KEPT_FOR = timedelta(minutes=2)  # long enough for whoever submitted it to read the result
_ADD = command.insert().returning(command.c.id)
_PENDING = (
    select(command.c.id, command.c.body, command.c.actor)
    .where(command.c.is_done == false())
    .order_by(command.c.id)
)
_FINISH = command.update().where(command.c.id == bindparam("which")).values(is_done=True)
_EXPIRE = command.delete().where(
    command.c.is_done == true(), command.c.created_at < bindparam("before")
)
_RESULT = select(command.c.result, command.c.error, command.c.reply).where(
    command.c.id == bindparam("id"), command.c.is_done
)


class Pending(NamedTuple):
    id: int
    command: Command
    actor: str


class Result(NamedTuple):
    value: int | None = None
    error: tuple[str, str] | None = None  # a name in `ERRORS_BY_NAME`, and the message
    reply: bytes | None = None


def add(db: Connection, body: Command, actor: str) -> int:
    values = {"body": body, "actor": actor, "created_at": datetime.now(UTC), "is_done": False}
    command_id: int = db.execute(_ADD, values).scalar_one()
    if db.dialect.name == "postgresql":
        db.exec_driver_sql(f"NOTIFY {WAKE_CHANNEL}")
    return command_id


def pending(db: Connection) -> list[Pending]:
    return [Pending(*row) for row in db.execute(_PENDING)]


def finish(db: Connection, results: dict[int, Result], now: datetime) -> None:
    db.execute(_EXPIRE, {"before": now - _KEPT_FOR})
    done = [
        {"which": which, "result": value, "error": error, "reply": reply, "created_at": now}
        for which, (value, error, reply) in results.items()
    ]
    db.execute(_FINISH, done)


def result(db: Connection, command_id: int) -> Result | None:
    row = db.execute(_RESULT, {"id": command_id}).first()
    return Result(*row) if row else None


def record_audit(
    db: Connection,
    actor: str,
    event: str,
    dag_id: str | None,
    detail: str,
    run_ids: tuple[str, ...] | None = None,
    task_ids: tuple[str, ...] | None = None,
) -> None:
    entry = {"actor": actor, "event": event, "dag_id": dag_id, "detail": detail}
    names = {"run_ids": run_ids, "task_ids": task_ids}
    db.execute(audit.insert(), {"timestamp": datetime.now(UTC), **entry, **names})
