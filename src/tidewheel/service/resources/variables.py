"""Variables. Those with a sensitive name are masked unless `reveal` is asked for."""

import json
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from tidewheel.masking import MASK, is_sensitive
from tidewheel.model.commands import VariablesChanged
from tidewheel.model.errors import NotFound
from tidewheel.model.listing import EVERYTHING, Listing, Page
from tidewheel.model.records import Variable
from tidewheel.scheduler.lease import scheduler_status
from tidewheel.service import words
from tidewheel.service.checks import check_name, check_text
from tidewheel.service.commands import submit
from tidewheel.service.resources.imports import Existing, Format, Imported, read_entries, sort_out
from tidewheel.service.resources.masks import mask_text, unmask_text
from tidewheel.store import secrets, tables
from tidewheel.store.commands import record_audit
from tidewheel.store.database import Store
from tidewheel.store.queries import resources


def _shown(variable: Variable, reveal: bool) -> Variable:
    if reveal:
        return variable
    value = variable.value
    masked = MASK if is_sensitive(variable.key) else mask_text(value, otherwise=value)
    return replace(variable, value=masked)


def list_keys(store: Store) -> list[str]:
    with store.read() as db:
        return sorted(resources.names_in(db, tables.variable))


def list_variables(
    store: Store, key_pattern: str | None = None, page: Page = EVERYTHING, *, reveal: bool = False
) -> Listing[Variable]:
    """Orders: key, description."""
    with store.read() as db:
        found = resources.variable_rows(db, key_pattern, page)
    opened = (secrets.open_variable(store.cipher, row) for row in found.items)
    return Listing([_shown(variable, reveal) for variable in opened], found.total)


def get_variable(store: Store, key: str, *, reveal: bool = False) -> Variable:
    cipher = store.cipher
    with store.read() as db:
        if found := secrets.get_variable(db, cipher, key):
            return _shown(found, reveal)
    raise NotFound(f"Variable {key!r} does not exist.{words.suggestion(key, list_keys(store))}")


def set_variable(store: Store, variable: Variable, actor: str, *, overwrite: bool = True) -> None:
    """Where the value still has a mask that hid something, what it hid is kept."""
    if MASK in variable.value and variable.key in list_keys(store):
        stored = get_variable(store, variable.key, reveal=True)
        if _shown(stored, False).value != stored.value:
            variable = replace(variable, value=unmask_text(variable.value, stored.value))
    set_variables(store, [variable], actor, "overwrite" if overwrite else "fail")


def set_variables(
    store: Store, variables: Sequence[Variable], actor: str, existing: Existing = "overwrite"
) -> Imported:
    """All, or none if one is bad."""
    for variable in variables:
        check_name(variable.key, "a Variable's key")
        check_text(f"Variable {variable.key!r}", variable.value, variable.description)
    by_key, cipher = {variable.key: variable for variable in variables}, store.cipher
    with store.write() as db:
        result = sort_out(by_key, resources.names_in(db, tables.variable), existing)
        if changed := result.created + result.updated:
            secrets.save_variables(db, cipher, [by_key[key] for key in changed])
            record_audit(db, actor, "set_variable", None, words.some(changed, 50))
    _announce(store, changed, actor)
    return result


def delete_variable(store: Store, key: str, actor: str) -> None:
    with store.write() as db:
        if not secrets.delete_variable(db, key):
            raise NotFound(f"Variable {key!r} does not exist.")
        record_audit(db, actor, "delete_variable", None, key)
    _announce(store, [key], actor)


def _announce(store: Store, keys: Sequence[str], actor: str) -> None:
    """With no scheduler, the next scan sees the change by itself."""
    if keys and scheduler_status(store)[0]:
        submit(store, VariablesChanged(tuple(keys)), actor)


def import_variables(
    store: Store,
    data: bytes,
    actor: str,
    existing: Existing = "overwrite",
    file_format: Format = "json",
) -> Imported:
    entries = read_entries(data, file_format)
    return set_variables(
        store, [read_variable(*entry) for entry in entries.items()], actor, existing
    )


def _is_described(entry: Any) -> bool:
    return isinstance(entry, dict) and "value" in entry and entry.keys() <= {"value", "description"}


def read_variable(key: str, entry: Any) -> Variable:
    """From a file's entry: a value, or a value with its description."""
    fields = entry if _is_described(entry) else {"value": entry}
    value, note = fields["value"], fields.get("description")
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    return Variable(key, text, None if note is None else str(note))


def export_variables(store: Store) -> dict[str, Any]:
    """In the clear, in the form that `import_variables` reads."""
    return {each.key: _to_entry(each) for each in list_variables(store, reveal=True).items}


def _to_entry(variable: Variable) -> Any:
    value: Any = variable.value
    try:
        decoded = json.loads(value)
        # Decoding must not change what comes back: "1.10" is not the number 1.1.
        if isinstance(decoded, dict | list) or json.dumps(decoded, allow_nan=False) == value:
            value = value if isinstance(decoded, str) else decoded
    except (ValueError, RecursionError):
        pass
    if variable.description or _is_described(value):
        return {"value": value, "description": variable.description}
    return value
