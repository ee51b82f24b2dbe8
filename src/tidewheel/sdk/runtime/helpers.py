"""Airflow's small utilities for data and names, which providers use."""

import hashlib
import pkgutil
import re
import secrets
import string
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from types import ModuleType
from typing import Any, TypeVar, get_args

import jinja2
from jinja2.nativetypes import native_concat

from tidewheel.sdk.imports import import_string
from tidewheel.sdk.logs import get_logger
from tidewheel.sdk.markers import NOTSET
from tidewheel.sdk.templating import render_pieces

Item = TypeVar("Item")

log = get_logger("airflow")


def is_container(obj: Any) -> bool:
    return hasattr(obj, "__iter__") and not isinstance(obj, str)


def as_tuple(obj: Any) -> tuple[Any, ...]:
    return tuple(obj) if is_container(obj) else (obj,)


def as_flattened_list(iterable: Iterable[Iterable[Item]]) -> list[Item]:
    return [item for inner in iterable for item in inner]


def chunks(items: Sequence[Item], chunk_size: int) -> Iterator[Sequence[Item]]:
    if chunk_size < 1:
        raise ValueError(f"chunk_size is {chunk_size}; it must be 1 or more.")
    return (items[start : start + chunk_size] for start in range(0, len(items), chunk_size))


def reduce_in_chunks(
    fn: Callable[[Any, Any], Any], iterable: Sequence[Any], initializer: Any, chunk_size: int = 0
) -> Any:
    return reduce(fn, chunks(iterable, chunk_size or len(iterable) or 1), initializer)


def partition(
    pred: Callable[[Item], Any], iterable: Iterable[Item]
) -> tuple[Iterator[Item], Iterator[Item]]:
    """The items for which `pred` is false, and then the others."""
    items = list(iterable)
    return (item for item in items if not pred(item)), filter(pred, items)


def merge_dicts(dict1: Mapping[Any, Any], dict2: Mapping[Any, Any]) -> dict[Any, Any]:
    """Merge at every depth. The second wins."""
    merged = {**dict1, **dict2}
    for key in dict1.keys() & dict2.keys():
        if isinstance(dict1[key], dict) and isinstance(dict2[key], dict):
            merged[key] = merge_dicts(dict1[key], dict2[key])
    return merged


def exactly_one(*args: Any) -> bool:
    return sum(map(bool, args)) == 1


def at_most_one(*args: Any) -> bool:
    return sum(arg is not NOTSET and bool(arg) for arg in args) <= 1


def prune_dict(val: Any, mode: str = "strict") -> Any:
    """Drop None ("strict") or all that is false ("truthy"), from dicts and lists at any depth."""
    if mode not in ("strict", "truthy"):
        raise ValueError(f"mode is {mode!r}; it must be 'strict' or 'truthy'.")

    def is_kept(item: Any) -> bool:
        return item is not None if mode == "strict" else bool(item)

    if isinstance(val, dict):
        pruned = {key: prune_dict(item, mode) for key, item in val.items()}
        return {key: item for key, item in pruned.items() if is_kept(item)}
    if isinstance(val, list):
        return list(filter(is_kept, (prune_dict(item, mode) for item in val)))
    return val


def convert_camel_to_snake(camel_str: str) -> str:
    return re.sub(r"(?!^)[A-Z]+", r"_\g<0>", camel_str).lower()


def to_boolean(astring: str | None) -> bool:
    return (astring or "").strip().lower() in ("true", "t", "yes", "y", "on", "1")


def get_random_string(length: int = 8, choices: str = string.ascii_letters + string.digits) -> str:
    return "".join(secrets.choice(choices) for _ in range(length))


def md5(data: bytes = b"") -> Any:
    return hashlib.md5(data, usedforsecurity=False)


def parse_template_string(template_string: str) -> tuple[str | None, Any]:
    """Either plain text and None, or None and a Jinja template."""
    if "{{" in template_string:
        return None, jinja2.Template(template_string)
    return template_string, None


def render_template_to_string(template: jinja2.Template, context: Mapping[str, Any]) -> str:
    return "".join(map(str, render_pieces(template, context, None)))


def render_template_as_native(template: jinja2.Template, context: Mapping[str, Any]) -> Any:
    return native_concat(render_pieces(template, context, None))


def iter_namespace(ns: ModuleType) -> Iterator[pkgutil.ModuleInfo]:
    return pkgutil.iter_modules(ns.__path__, f"{ns.__name__}.")


def is_valid_dotpath(path: object) -> bool:
    return isinstance(path, str) and all(part.isidentifier() for part in path.split("."))


def add_deprecated_classes(
    module_imports: Mapping[str, Mapping[str, str]], package: str, *args: Any, **kwargs: Any
) -> None:
    """Give `package` submodules that forward old names to dotted paths; `*` forwards all."""
    for name, targets in module_imports.items():
        full_name = name if name == package else f"{package}.{name}"
        module = sys.modules.setdefault(full_name, ModuleType(full_name))
        vars(module)["__getattr__"] = _forwarder(full_name, targets)


def _forwarder(module: str, targets: Mapping[str, str]) -> Callable[[str], Any]:
    def forward(name: str) -> Any:
        if name in targets:
            return import_string(targets[name])
        if "*" in targets and not name.startswith("__"):
            return import_string(f"{targets['*']}.{name}")
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return forward


def iter_pydantic_models(annotation: Any) -> Iterator[type]:
    """The models in a type, and in those models' fields."""
    waiting, seen = [annotation], set()
    for kind in waiting:
        waiting += get_args(kind)
        if isinstance(kind, type) and hasattr(kind, "model_fields") and kind not in seen:
            seen.add(kind)
            waiting += (field.annotation for field in kind.model_fields.values())
            yield kind
