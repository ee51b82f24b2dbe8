"""The error for importing a provider that is not installed, with the command that adds it."""

import os
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from tidewheel.compat.legacy import finder as legacy
from tidewheel.sdk.runtime import provider_names

_IMPORT_MACHINERY = "<frozen importlib._bootstrap>"


class MissingProviderFinder:
    """Last on `sys.meta_path`, so it hears only of modules that nobody has."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if not (name.startswith("airflow.providers.") or name in provider_names.COMPANIONS):
            return
        # `importlib.util.find_spec` only asks, and its answer is None.
        if wanted := _module_being_imported(sys._getframe(1)):
            raise_if_missing(wanted, name)


FINDER = MissingProviderFinder()


def raise_if_missing(module: str, name: str) -> None:
    if not (first := _missing_for(module)):
        return
    others = filter(None, map(_missing_for, _imports_of_caller()))
    raise ModuleNotFoundError(
        f"No module named {name!r}: the {first} provider is not installed. "
        f"Run: {provider_names.add_command([first, *others])}",
        name=name,
    )


def _module_being_imported(frame: FrameType | None) -> str | None:
    """The whole dotted name: Python gives up at its first missing part, which may be `apache`."""
    name = None
    while frame and frame.f_code.co_filename == _IMPORT_MACHINERY:
        if frame.f_code.co_name == "_find_and_load":
            name = frame.f_locals.get("name")
        frame = frame.f_back
    return name


def _missing_for(module: str) -> str | None:
    """What to add so that `module` imports."""
    top = module.partition(".")[0]
    if top in provider_names.COMPANIONS:
        return None if _is_on_path(top) else provider_names.COMPANIONS[top]
    provider = provider_names.provider_of(legacy.successor(module))
    if provider and not _is_on_path("airflow", "providers", *provider.split(".")):
        return provider
    return None


def _is_on_path(*parts: str) -> bool:
    return any(os.path.isfile(os.path.join(entry, *parts, "__init__.py")) for entry in sys.path)


def _imports_of_caller() -> Iterator[str]:
    """What else the user's file imports, so that one command is enough. Guarded ones may wait."""
    import ast
    import linecache

    from tidewheel.sdk.notices import is_users_code

    frame: FrameType | None = sys._getframe(1)
    while frame and not (frame.f_code.co_name == "<module>" and frame.f_globals.get("__file__")):
        frame = frame.f_back
    if not (frame and is_users_code(frame.f_code.co_filename)):
        return
    try:
        pending: list[ast.AST] = [ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))]
    except SyntaxError:  # it has been edited since
        return
    for node in pending:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module or ""
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif not isinstance(node, ast.Try | ast.If | ast.expr):
            pending += ast.iter_child_nodes(node)
