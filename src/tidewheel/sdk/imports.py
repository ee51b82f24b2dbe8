"""Between objects and their dotted names."""

from functools import partial
from importlib import import_module
from typing import Any


def import_string(dotted_path: str) -> Any:
    module, _, name = dotted_path.rpartition(".")
    if not module:
        raise ImportError(f"{dotted_path!r} is not a dotted path such as 'package.module.Name'.")
    try:
        return getattr(import_module(module), name)
    except AttributeError:
        raise ImportError(f"The module {module!r} has nothing named {name!r}.") from None


def qualname(o: Any, use_qualname: bool = False, exclude_module: bool = False) -> str:
    """The dotted name of a class or function, or of an instance's class."""
    while isinstance(o, partial):
        o = o.func
    named = o if callable(o) and hasattr(o, "__name__") else type(o)
    name: str = named.__qualname__ if use_qualname else named.__name__
    return name if exclude_module else f"{named.__module__}.{name}"
