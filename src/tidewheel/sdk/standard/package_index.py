"""A Python package index, kept as a Connection."""

from typing import Any
from urllib.parse import quote, urlsplit

from tidewheel.sdk.runtime.hooks import BaseHook


class PackageIndexHook(BaseHook):
    conn_name_attr = "pi_conn_id"
    default_conn_name = "package_index_default"
    conn_type = "package_index"
    hook_name = "Package Index (Python)"

    def __init__(self, pi_conn_id: str = default_conn_name, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pi_conn_id = pi_conn_id

    def get_connection_url(self) -> str:
        """The Connection's host, which is the index's address, with its login inside."""
        found = self.get_connection(self.pi_conn_id)
        if not found.host:
            raise ValueError(f"Set the host of connection {self.pi_conn_id} to the index's URL.")
        if not found.login:
            return found.host
        address = urlsplit(found.host)
        user = ":".join(quote(part, safe="") for part in (found.login, found.password) if part)
        return address._replace(netloc=f"{user}@{address.netloc.rpartition('@')[2]}").geturl()

    get_conn = get_connection_url
