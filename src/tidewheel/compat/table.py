"""Look-ups in `modules.py` and `homes.py`."""

from functools import cache
from importlib import import_module
from typing import Any

from tidewheel.compat import homes, modules


def _full(module: str) -> str:
    return "airflow" if module == "." else f"airflow.{module}"


def _read_modules() -> dict[str, str]:
    found = dict.fromkeys(MIRRORS, "")
    tables = (modules.MODULES, modules.REEXPORTED, modules.INTERNALS)
    for spellings, names in (entry for one in tables for entry in one.items()):
        for module in map(_full, spellings.split()):
            found[module] = f"{found.get(module, '')} {names}"
    for module in list(found):
        while module := module.rpartition(".")[0]:
            found.setdefault(module, "")
    return found


MIRRORS = {
    _full(module): f"tidewheel.{ours}"
    for spellings, ours in modules.MIRRORS.items()
    for module in spellings.split()
}
MODULES = _read_modules()
PACKAGES = {module.rpartition(".")[0] for module in MODULES}
INCIDENTAL = frozenset(modules.INCIDENTAL.split())
FALLBACK_ROOT = "airflow.providers.common"
UNSUPPORTED = {name: what for what, names in modules.UNSUPPORTED.items() for name in names.split()}
HOMES = {name: f"tidewheel.{home}" for home, names in homes.HOMES.items() for name in names.split()}
INTERNALS = frozenset(" ".join(modules.INTERNALS.values()).split())


@cache
def names_in(module: str) -> dict[str, str]:
    """The names that an `airflow` module offers, each with the name that it has in tidewheel."""
    entries = (entry.partition("=") for entry in MODULES.get(module, "").split())
    return {name: ours or name for name, _, ours in entries}


def locate(module: str, name: str) -> tuple[str, str | None]:
    """Our module for a name, and its attribute; None where the name stands for a whole module."""
    ours = names_in(module).get(name, name)
    ours = homes.RENAMED.get(ours, ours)
    if ours in homes.WHOLE_MODULES:
        return f"tidewheel.{homes.WHOLE_MODULES[ours]}", None
    return "tidewheel.sdk.runtime.internals" if ours in INTERNALS else HOMES[ours], ours


def resolve(module: str, name: str) -> Any:
    home, attribute = locate(module, name)
    try:
        loaded = import_module(home)
    except AttributeError as error:  # which Python would report as the name not existing
        raise ImportError(f"{module}.{name} could not be loaded: {error}") from error
    return getattr(loaded, attribute) if attribute else loaded
