"""The forms that pages have lately sent, and what each was answered."""

from datetime import datetime, timedelta
from importlib import import_module

from sqlalchemy import Connection, select

from tidewheel.store.tables import sent_form

_KEPT_FOR = timedelta(days=7)


def take(db: Connection, key: str, now: datetime) -> bool:
    """Whether the key was free."""
    db.execute(sent_form.delete().where(sent_form.c.sent_at < now - _KEPT_FOR))
    insert = import_module(f"sqlalchemy.dialects.{db.dialect.name}").insert(sent_form)
    new = insert.values(key=key, sent_at=now).on_conflict_do_nothing().returning(sent_form.c.key)
    return db.scalar(new) is not None


def answer(db: Connection, key: str) -> str | None:
    found: str | None = db.scalar(select(sent_form.c.answer).where(sent_form.c.key == key))
    return found


def settle(db: Connection, key: str, answer: str | None) -> None:
    """Keep the answer, or with None free the key."""
    change = sent_form.update().values(answer=answer) if answer else sent_form.delete()
    db.execute(change.where(sent_form.c.key == key))
