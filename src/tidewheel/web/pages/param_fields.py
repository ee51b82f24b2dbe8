"""The params of a DAG or of a question as the inputs of a form, and the values that come back."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any, Literal

from tidewheel.masking import MASK
from tidewheel.model.errors import UserError
from tidewheel.model.params import InvalidParam
from tidewheel.web.bodies import read_json
from tidewheel.web.pages.forms import Fields, as_sent
from tidewheel.web.pages.viewer import Viewer

Params = Mapping[str, Mapping[str, Any]]
Schema = Mapping[str, Any]
Kind = Literal[
    "fixed", "choice", "choices", "checkbox", "lines", "json", "mixed",
    "number", "text", "password", "date", "time", "datetime-local",
]  # fmt: skip

_TYPE_NAMES = {
    bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object",
}  # fmt: skip
_NUMBERS = {"integer", "number"}
_PICKERS: dict[str, Kind] = {"date": "date", "time": "time", "date-time": "datetime-local"}
_SHOWN = "shown."  # prefixes the hidden field with the default that the form had


@dataclass(frozen=True)
class ParamField:
    name: str
    param: Mapping[str, Any]
    viewer: Viewer

    @property
    def key(self) -> str:
        return f"param.{self.name}"

    @property
    def schema(self) -> Schema:
        return self.param.get("schema") or {}

    @property
    def label(self) -> str:
        return _label(self.name, self.param)

    @property
    def default(self) -> Any:
        return self.param.get("value", self.schema.get("const"))

    @property
    def hidden(self) -> dict[str, str]:
        """The file may change while the form is open, and the run must get what was shown."""
        return {_SHOWN + self.name: json.dumps(self.default)}

    @cached_property
    def types(self) -> set[str]:
        return _types(self.schema, [self.default])

    @property
    def is_nullable(self) -> bool:
        declared = self.schema.get("type")
        return not declared or "null" in declared

    @cached_property
    def kind(self) -> Kind:
        """The handiest input that can hold the default exactly."""
        if "const" in self.schema:
            return "fixed"
        if self.schema.get("enum"):
            return "choice"
        if self.types == {"boolean"}:
            can_be_null = "type" in self.schema and self.is_nullable
            return "checkbox" if isinstance(self.default, bool) and not can_be_null else "choice"
        if self.types == {"array"} and isinstance(self.default, list | None):
            return self._list_kind()
        if self.types <= _NUMBERS and not isinstance(self.default, str):
            return "number"
        if self.types != {"string"}:
            return "json" if self.types <= {"array", "object"} else "mixed"
        if (form := str(self.schema.get("format"))) in _PICKERS:
            fits = not self.default or self._picked(_PICKERS[form], str(self.default))
            return _PICKERS[form] if fits else "text"
        return "password" if form == "password" else "text"

    @property
    def _items(self) -> Schema:
        return _part(self.schema, "items")

    @property
    def _item_types(self) -> set[str]:
        return _types(self._items, self.default or [])

    def _list_kind(self) -> Kind:
        if self._offered:
            return "choices"
        if self._item_types == {"string"} or self._item_types <= _NUMBERS:
            with suppress(UserError):
                if self._lines(self._as_lines) == (self.default or []):
                    return "lines"
        return "json"

    @property
    def _as_lines(self) -> str:
        return "\n".join(map(_as_text, self.default or []))

    @property
    def _offered(self) -> list[Any]:
        examples = [one for one in self.examples if not isinstance(one, list)]
        return list(self._items.get("enum") or examples)

    @property
    def examples(self) -> list[Any]:
        found = self.schema.get("examples")
        return found if isinstance(found, list) else []

    @property
    def options(self) -> list[tuple[str, str, bool]]:
        """Each value as JSON, with its label and whether it is chosen."""
        if self.kind == "choices":
            offered, chosen = self._offered, self.default or []
        else:
            offered, chosen = list(self.schema.get("enum") or (True, False)), [self.default]
            if "enum" not in self.schema and self.is_nullable:
                offered.insert(0, None)
        labels, marked = _part(self.schema, "values_display"), set(map(json.dumps, chosen))
        return [
            (text, labels.get(str(one), labels.get(text, _option_label(one))), text in marked)
            for text, one in {json.dumps(one): one for one in (*offered, *chosen)}.items()
        ]

    @property
    def shown(self) -> str:
        """The default, as the input holds it."""
        if self.default is None:
            return ""
        if self.kind == "lines":
            return self._as_lines
        if self.kind in _PICKERS.values():
            return self._picked(self.kind, str(self.default))
        if self.kind == "json":
            return json.dumps(self.default, indent=2, ensure_ascii=False)
        return json.dumps(self.default) if self.kind == "choice" else _as_text(self.default)

    def _picked(self, kind: Kind, text: str) -> str:
        """As a date or time picker holds it; empty if none can."""
        with suppress(ValueError, OverflowError):
            if kind == "date":
                return date.fromisoformat(text).isoformat()
            if kind == "time":
                clock = time.fromisoformat(text)
                return "" if clock.tzinfo else clock.isoformat("seconds")
            at = datetime.fromisoformat(text)
            local = at.astimezone(self.viewer.zone) if at.tzinfo else at
            return local.replace(tzinfo=None).isoformat(timespec="seconds")
        return ""

    def read(self, form: Fields) -> Any:
        if self.kind == "checkbox":
            return form.flag(self.key)
        if self.kind == "choices":
            chosen = form.texts(self.key)
            if set(chosen) == set(map(json.dumps, self.default or [])):
                return self.default
            return list(map(_json, chosen)) or (None if self.is_nullable else [])
        text = form.raw(self.key)
        if self.kind in _PICKERS.values():  # a browser leaves out seconds that are zero
            text = self._picked(self.kind, text) or text
        if self.kind == "fixed" or self.key not in form.values or text == as_sent(self.shown):
            return self.default
        if self.kind in ("text", "password"):
            return text or (None if self.is_nullable else "")
        if not text.strip():
            return [] if self.kind == "lines" and not self.is_nullable else None
        return self._parsed(text)

    def _parsed(self, text: str) -> Any:
        match self.kind:
            case "number":
                return _number(text, self.types)
            case "lines":
                return self._lines(text)
            case "datetime-local":
                at = self.viewer.read_time(text, "it")
                return at and at.astimezone(self.viewer.zone).isoformat()
            case "mixed" if "string" in self.types:
                with suppress(UserError):
                    if (value := _json(text)) is not None and _has_type(value, self.types):
                        return value
                return text
            case "json" | "choice" | "mixed":
                return _json(text)
        return text

    def _lines(self, text: str) -> list[Any]:
        with suppress(UserError):
            if isinstance(pasted := _json(text), list):
                return pasted
        lines = list(filter(None, map(str.strip, text.split("\n"))))
        types = self._item_types
        return lines if types == {"string"} else [_number(line, types) for line in lines]


def _label(name: str, param: Mapping[str, Any]) -> str:
    return str((param.get("schema") or {}).get("title") or name)


def _option_label(value: Any) -> str:
    return "(none)" if value is None else _as_text(value)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _part(schema: Schema, keyword: str) -> Schema:
    part = schema.get(keyword)
    return part if isinstance(part, dict) else {}


def _types(schema: Schema, samples: list[Any]) -> set[str]:
    """Those that it declares other than null, or else those of the samples."""
    declared = schema.get("type") or []
    named = set(map(str, declared if isinstance(declared, list) else [declared])) - {"null"}
    return named or {_TYPE_NAMES[type(one)] for one in samples if one is not None} or {"string"}


def _has_type(value: Any, types: set[str]) -> bool:
    name = _TYPE_NAMES[type(value)]
    return name in types or (name in _NUMBERS and "number" in types)


def _json(text: str) -> Any:
    return read_json(text.encode(), "it")


def _number(text: str, types: set[str]) -> int | float:
    """Read exactly, so that an integer too long for a float keeps its digits."""
    with suppress(InvalidOperation):
        number = Decimal(text)
        if number.is_finite() and number.adjusted() < 300:
            is_whole = number == number.to_integral_value()
            stays_float = "number" in types and not text.strip().lstrip("+-").isdigit()
            return int(number) if is_whole and not stays_float else float(number)
    raise UserError(f"{text[:40]!r} is not a number.")


def _with_integers(value: Any, schema: Schema) -> Any:
    """JSON Schema takes 5.0 for an integer, but `range` does not."""
    if isinstance(value, list):
        return [_with_integers(item, _part(schema, "items")) for item in value]
    if isinstance(value, dict):
        known = _part(schema, "properties")
        return {key: _with_integers(item, _part(known, key)) for key, item in value.items()}
    is_whole = isinstance(value, float) and value.is_integer()
    return int(value) if is_whole and _types(schema, []) & _NUMBERS == {"integer"} else value


def param_fields(params: Params, viewer: Viewer) -> list[ParamField]:
    """Those with no section first, and then each section's together."""
    fields = [ParamField(name, param, viewer) for name, param in params.items()]
    sections = [None, *(field.schema.get("section") for field in fields)]
    return sorted(fields, key=lambda field: sections.index(field.schema.get("section")))


def read_params(
    params: Params, form: Fields, viewer: Viewer, overrides: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Every value that the form showed, whether or not it was changed."""
    shown = [key.removeprefix(_SHOWN) for key in form.values if key.startswith(_SHOWN)]
    found, overrides = {}, overrides or {}
    for name in dict.fromkeys([*shown, *(n for n in params if f"param.{n}" in form.values)]):
        if name not in overrides:
            try:
                found[name] = _read_param(name, params.get(name, {}), form, viewer)
            except UserError as error:
                raise InvalidParam(name, str(error)) from None
    schemas = {name: param.get("schema") for name, param in params.items()}
    whole: dict[str, Any] = _with_integers({**found, **overrides}, {"properties": schemas})
    return whole


def _read_param(name: str, param: Mapping[str, Any], form: Fields, viewer: Viewer) -> Any:
    shown = dict(param)
    if _SHOWN + name in form.values:
        shown["value"] = _json(form.raw(_SHOWN + name))
        is_stale = shown["value"] != ParamField(name, param, viewer).default
        if is_stale and MASK in str(shown["value"]):
            raise UserError("its hidden default has changed. Open the form again.")
    field = ParamField(name, shown, viewer)
    if (value := field.read(form)) is None and not field.is_nullable:
        raise UserError("it needs a value.")
    return value


@contextmanager
def errors_by_label(params: Params) -> Iterator[None]:
    try:
        yield
    except InvalidParam as error:
        label = _label(error.name, params.get(error.name, {}))
        raise UserError(f"{label}: {error.problem}") from None
