"""Handing a change to whoever holds the lease."""

from tidewheel.model.commands import Command
from tidewheel.store.database import Store


def submit(store: Store, command: Command, actor: str) -> int | None:
    """Wait until the command is applied, with or without a scheduler."""
    from tidewheel.scheduler import client  # slow to import, and reads never need it

    return client.submit(store, command, actor)


def create(store: Store, command: Command, actor: str) -> int:
    """Submit a command that makes something, and return its id."""
    made = submit(store, command, actor)
    assert made is not None
    return made
