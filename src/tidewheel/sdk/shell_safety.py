"""Keeping values that were given at trigger time from adding syntax to a shell command.

A plain value always passes. Any other must stay inside its quotes or here-document, in a command
that evaluates nothing again. The command is never changed: it runs as rendered, or not at all.
"""

import json
import re
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache, wraps
from typing import Any, NoReturn

from jinja2 import Environment, nodes

from tidewheel import settings
from tidewheel.sdk.exceptions import AirflowFailException
from tidewheel.sdk.shell_lexer import BARE, ESCAPED, SYNTAX, Reading
from tidewheel.sdk.shell_programs import evaluator_in
from tidewheel.sdk.templating import Templater, compile_template, has_markers, render_pieces

_NOT_PLAIN = re.compile(r"[^\w \-.,:/=@+%*?~\x80-\U0010ffff]")
_SUBSTITUTION = re.compile(r"\$\(|`")


def guarded_values(task: Templater, context: Mapping[str, Any]) -> dict[str, str]:
    """Each text in the run's conf that is neither plain nor the author's, with its key."""
    conf = getattr(context.get("dag_run"), "conf", None)
    if not conf or task.allow_trigger_values_as_code or not settings.current().shell_guard:
        return {}
    # The task as its file defines it: the copy that runs has the run's values as its params.
    defined = getattr(context.get("dag"), "task_dict", {}).get(getattr(task, "task_id", None))
    owners = (context.get("dag"), defined)  # the Trigger form puts the DAG's defaults in the conf
    declared = [dict(getattr(owner, "params", {}).items()) for owner in owners]
    found: dict[str, str] = {}
    for key, value in conf.items():
        params = [each[key] for each in declared if key in each]
        written = [
            (key, getattr(one, "value", one), getattr(one, "schema", None)) for one in params
        ]
        authors = set(_texts(written))
        found |= {t: key for t in _texts([key, value]) if _NOT_PLAIN.search(t) and t not in authors}
    return found


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
        with suppress(ValueError, RecursionError):  # a template may decode it
            yield from _texts(json.loads(value))
    elif isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _texts(item)


def render_checked(
    task: Templater, source: str, context: Any, env: Environment, values: dict[str, str]
) -> Any:
    """Render a template, and judge what its expressions print."""
    pieces = list(_render(task, source, context, env))
    command, end = _Command("".join(str(piece) for piece, _ in pieces)), 0
    authors = cache(lambda: _printed_without(values, task, source, context, env))
    for piece, is_printed in pieces:
        start, end = end, end + len(text := str(piece))
        for value, key in values.items() if is_printed and command.fault(start, end) else ():
            found = list(_occurrences(value, text, start))
            # Letters or digits show that it is the value, even if it came through an XCom.
            is_certain = found and re.search(r"\w", value)
            # A filter may have reshaped it, so any of its special characters here may be its own.
            special = set(_NOT_PLAIN.findall(value)) & set(text)
            for span in found or ([(start, end, special)] if special else []):
                if (fault := command.fault(*span)) and (is_certain or text not in authors()):
                    _refuse(key, fault)
    rendered = env.concat(piece for piece, _ in pieces)
    if rendered != command.text:  # native rendering takes quotes off
        check_built(rendered, values)
    return rendered


def _render(task: Templater, source: str, context: Any, env: Environment) -> Iterator[Any]:
    """The output's pieces, each with whether an expression printed it."""
    printed: list[None] = []
    finalize: Callable[..., Any] = env.finalize or (lambda value: value)

    @wraps(finalize)
    def note(*args: Any) -> Any:
        printed.append(None)
        return finalize(*args)

    template: Any = compile_template(task, source, env.overlay(finalize=note))
    printed.clear()
    for piece in render_pieces(template, context, task.get_dag()):
        yield piece, bool(printed)
        printed.clear()


def _printed_without(
    values: dict[str, str], task: Templater, source: str, context: Any, env: Environment
) -> set[str]:
    """What the template can print by itself. This renders again, so it is the last resort."""
    texts = {str(constant.value) for constant in env.parse(source).find_all(nodes.Const)}
    texts = {text for text in texts if len(text) > 1}
    run, changed = context["dag_run"], context.copy()
    changed["params"] = _made_plain(dict(context["params"]), values)
    conf, run.conf = run.conf, _made_plain(run.conf, values)
    with suppress(Exception):
        again = _render(task, source, changed, env)
        texts.update(str(piece) for piece, is_printed in again if is_printed)
    run.conf = conf
    return texts


def _made_plain(value: Any, values: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return dict(_made_plain(list(item), values) for item in value.items())
    if isinstance(value, list):
        return [_made_plain(item, values) for item in value]
    if not (isinstance(value, str) and value in values):
        return value
    with suppress(ValueError):
        return json.dumps(_made_plain(json.loads(value), values))
    return _NOT_PLAIN.sub("_", value)


def check_built(text: Any, values: dict[str, str], literals: Collection[str] = ()) -> None:
    """Judge a command that Python put together, in part from the author's `literals`."""
    if not (values and isinstance(text, str)):
        return
    command = _Command(text)
    authors = [m.span() for one in literals for m in re.finditer(re.escape(one), text)]
    for value, key in values.items():
        words = [w for w in re.split(r"[ ,]", value) if re.search(r"\w[;&|<>]|[;&|<>$`(]\w", w)]
        found = list(_occurrences(value, text))
        for start, end, special in found or (s for w in words for s in _occurrences(w, text)):
            is_authors = any(a <= start and end <= b and b - a > end - start for a, b in authors)
            if not is_authors and (fault := command.fault(start, end, special)):
                _refuse(key, fault)


def check_not_template(source: str, values: dict[str, str]) -> None:
    for value, key in values.items():
        if has_markers(value) and any(_occurrences(value, source)):
            _refuse(key, "it would be rendered as a template")


def _occurrences(value: str, text: str, offset: int = 0) -> Iterator[tuple[int, int, Any]]:
    """Arguments for `fault`, wherever the value stands: as it is, or quoted in a usual way."""
    escaped = {value.replace("'", way) for way in ("'\\''", "'\"'\"'")} - {value}
    quoted = [shlex.quote(value), json.dumps(value), *escaped]
    trimmed = [value.strip()] if _NOT_PLAIN.search(value.strip()) else []
    if forms := [form for form in (*quoted, value, *trimmed) if form.lower() in text.lower()]:
        for found in re.finditer("|".join(map(re.escape, forms)), text, re.IGNORECASE):
            is_quoted = found[0].lower() in map(str.lower, quoted)
            special = set(_NOT_PLAIN.findall(value)) if is_quoted else None
            yield offset + found.start(), offset + found.end(), special


class _Command(Reading):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._evaluator = evaluator_in(self)

    def fault(self, start: int, end: int, special: Collection[str] | None = None) -> str | None:
        """Why this part is more than data.

        Given `special`, only those characters are the value's, and a filter may have added quotes.
        """
        text, (before, *places) = self.text[start:end], self.places[start : end + 1]
        if not _NOT_PLAIN.search(text):
            return None
        if (found := _SUBSTITUTION.search(text)) and (special is None or found[0][0] in special):
            return f"it holds {found[0]!r}, which no quotes make safe"
        if self._evaluator:
            return f"the command evaluates text again ({self._evaluator}), so quotes do not hold"
        is_quoted = before not in (BARE, SYNTAX)
        if special is None and not is_quoted:
            return "it has special characters, and is not inside quotes"
        for char, previous, place in zip(text, [before, *places], places, strict=False):
            is_added_quoting = special is not None and (char in "'\"" or previous == ESCAPED)
            acts = place == SYNTAX or (place == BARE and not is_added_quoting)
            if acts and (is_quoted or char in (special or ())):
                return f"the shell would act on its {char!r}"
        stays = places[-1] == before or not (is_quoted or places[-1])
        return None if stays else "it would leave a quote open, or end one"


def _refuse(key: str, why: str) -> NoReturn:
    raise AirflowFailException(
        f"The value of {key!r}, given when the run was triggered, could change the meaning of the "
        f"command: {why}. Nothing was run. Pass it through the environment instead: give a Bash "
        f"""task env={{"VALUE": "{{{{ params[{key!r}] }}}}"}} and append_env=True, and write """
        '"$VALUE" in the command. If whoever triggers this DAG may run any command, set '
        "allow_trigger_values_as_code=True on the task, or TIDEWHEEL_SHELL_GUARD=false."
    )
