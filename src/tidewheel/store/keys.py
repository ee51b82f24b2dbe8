"""Random secrets that live in the state folder."""

import base64
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tidewheel.store.database import Store


def stored_secret(store: "Store", name: str) -> str:
    """32 random bytes in URL-safe base64, made on first use and on disk before they are used."""
    path = store.settings.home / name
    with store.setup_lock():
        if not path.exists():
            staged = path.with_suffix(".new")
            with open(os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.write(base64.urlsafe_b64encode(os.urandom(32)))
                file.flush()
                os.fsync(file.fileno())
            staged.rename(path)
            folder = os.open(path.parent, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
    return path.read_text().strip()
