"""Which names mark a Variable, or a field of a Connection, as secret."""

_WORDS = (
    "access_key",
    "api_key",
    "apikey",
    "auth_header",
    "authorization",
    "bearer",
    "connection_string",
    "dsn",
    "keyfile_dict",
    "passphrase",
    "passwd",
    "password",
    "private_key",
    "proxies",
    "proxy",
    "secret",
    "service_account",
    "service_key",
    "token",
    "webhook_url",
)


def is_sensitive(name: object, more: str = "") -> bool:
    """`more` holds further words, separated by commas, as in the setting `sensitive_names`."""
    if not isinstance(name, str):
        return False
    spelt = _plain(name)
    return any(word and word in spelt for word in (*_WORDS, *map(_plain, more.split(","))))


def _plain(name: str) -> str:
    return name.strip().lower().replace("-", "_").replace(" ", "_").replace(".", "_")
