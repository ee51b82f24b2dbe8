"""Which files in a folder may define DAGs. It is light to import, and runs none of them."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from tidewheel import settings

IGNORE_FILE = ".airflowignore"

# Given a path relative to the folder that is searched: True to ignore it, False to bring it back.
Rule = Callable[[str], bool | None]


def find_dag_files(folder: str | Path, safe_mode: bool | None = None) -> list[str]:
    """Relative paths, sorted."""
    if safe_mode is None:
        safe_mode = settings.current().safe_mode
    return [
        path
        for path in unignored_files(folder, (".py", ".zip"))
        if might_define_dags(os.path.join(folder, path), safe_mode)
    ]


def unignored_files(folder: str | Path, suffixes: tuple[str, ...]) -> list[str]:
    found = _walk(os.fspath(folder), "", [], frozenset())
    return sorted(path for path in found if path.endswith(suffixes))


def _walk(root: str, below: str, rules: list[Rule], above: frozenset[str]) -> Iterator[str]:
    folder = os.path.join(root, below)
    if (real := os.path.realpath(folder)) in above:  # a link back to a folder that holds it
        return
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return
    if any(entry.name == IGNORE_FILE for entry in entries):
        rules = rules + _read_rules(os.path.join(folder, IGNORE_FILE), below)
    for entry in entries:
        # Names that start with two dots are Kubernetes' own copies of a mounted folder's files.
        if entry.name in ("__pycache__", ".git", ".tidewheel") or entry.name.startswith(".."):
            continue
        path = below + entry.name + ("/" if entry.is_dir() else "")
        verdicts = (rule(path) for rule in reversed(rules))
        if next((verdict for verdict in verdicts if verdict is not None), False):
            continue
        if entry.is_dir():
            yield from _walk(root, path, rules, above | {real})
        elif entry.is_file():
            yield path


def _read_rules(file: str, below: str) -> list[Rule]:
    with open(file, encoding="utf-8-sig", errors="replace") as opened:
        lines = [re.sub(r"\s*#.*", "", line).strip() for line in opened]
    syntax = settings.current().ignore_file_syntax
    rules: list[Rule] = []
    for line in filter(None, lines):
        # A line need only make sense in one of the two syntaxes.
        if syntax != "glob":
            with suppress(re.error):
                rules.append(_regexp_rule(line))
        if syntax != "regexp":
            with suppress(ValueError):
                rules.append(_glob_rule(line, below))
    return rules


def _regexp_rule(line: str) -> Rule:
    search = re.compile(line).search
    return lambda path: True if search(path.removesuffix("/")) else None


def _glob_rule(line: str, below: str) -> Rule:
    from pathspec import GitIgnoreSpec

    spec = GitIgnoreSpec.from_lines([line])
    return lambda path: spec.check_file(path.removeprefix(below)).include


def mentions_dags(source: bytes) -> bool:
    text = source.lower()
    return b"airflow" in text and (b"dag" in text or b"asset" in text)


def might_define_dags(path: str, safe_mode: bool) -> bool:
    if path.endswith(".zip"):
        import zipfile

        return zipfile.is_zipfile(path)
    if not safe_mode:
        return True
    try:
        with open(path, "rb") as file:
            return mentions_dags(file.read())
    except FileNotFoundError:
        return False
    except OSError:
        return True  # loading it will say what is wrong
