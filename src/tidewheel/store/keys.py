"""Random secrets that live in the state folder."""

import base64
import os
from typing import TYPE_CHECKING

from tidewheel.atomic import atomic_path

if TYPE_CHECKING:
    from tidewheel.store.database import Store


def stored_secret(store: "Store", name: str) -> str:
    """32 random bytes in URL-safe base64, made on first use and on disk before they are used."""
    path = store.settings.home / name
    with store.setup_lock():
        if not path.exists():
            with atomic_path(path) as staged:
                staged.touch(0o600)
                staged.write_bytes(base64.urlsafe_b64encode(os.urandom(32)))
    return path.read_text().strip()
