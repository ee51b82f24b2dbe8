"""How `surface_dag.py` describes what it sees. A trigger's class must be importable."""

import datetime as dt
import enum
import inspect
import json
import os
import pathlib
import warnings
from collections.abc import Mapping

from airflow.triggers.base import BaseTrigger, TriggerEvent


def show(value, depth=3):
    """A value's type and content, without what differs from one run to the next."""
    kind = type(value).__name__
    if isinstance(value, enum.Enum):
        return repr(value.value)
    if isinstance(value, dt.datetime):
        is_fixed = (value.year, value.month) in ((2026, 4), (2026, 5))
        when = value.isoformat() if is_fixed else "now"
        return f"{kind}({when}, {type(value.tzinfo).__name__})"
    if value is None or isinstance(value, str | bytes | int | float | dt.date | dt.timedelta):
        return repr(value)
    if depth and isinstance(value, dict):
        items = (f"{key!r}: {show(item, depth - 1)}" for key, item in value.items())
        return f"{kind}({', '.join(items)})"
    if depth and isinstance(value, list | tuple | set | frozenset):
        items = [show(item, depth - 1) for item in value]
        return (
            f"{kind}({', '.join(sorted(items) if isinstance(value, set | frozenset) else items)})"
        )
    if type(value).__module__ in ("decimal", "pathlib", "datetime") or kind == "Point":
        return repr(value)
    if inspect.isroutine(value):
        return f"def {signature(value)}"
    if isinstance(value, type):
        return f"<class {value.__name__}>"
    return "<mapping>" if isinstance(value, Mapping) else f"<{kind}>"


def signature(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return "(...)"
    marks = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**", "KEYWORD_ONLY": "="}
    return "({})".format(
        ", ".join(
            marks.get(one.kind.name, "")
            + one.name
            + ("" if one.default is one.empty else f": {show(one.default, 0)}")
            for one in parameters
        )
    )


def attempt(read):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            value = read()
            return show(value.__wrapped__ if type(value).__name__ == "Proxy" else value)
        except Exception as error:
            return "absent" if isinstance(error, AttributeError) else "raises"


def members(subject, name):
    """Every public attribute. On tidewheel: those that Airflow was seen to have."""
    wanted = pathlib.Path(os.environ["SURFACE_FOLDER"], "names")
    names = json.loads(wanted.read_text()).get(name, ()) if wanted.exists() else dir(subject)
    return {
        one: attempt(lambda one=one: getattr(subject, one))
        for one in names
        if not one.startswith("_")
    }


def save(name, found):
    pathlib.Path(os.environ["SURFACE_FOLDER"], f"{name}.json").write_text(json.dumps(found))


def save_members(name, subject, methods=True):
    found = members(subject, name)
    save(name, {key: text for key, text in found.items() if methods or not text.startswith("def ")})


class Peek(BaseTrigger):
    def serialize(self):
        return "surface_parts.Peek", {}

    async def run(self):
        save_members("running trigger", self, methods=False)
        names = "dag_id task_id run_id map_index try_number pool_slots queue priority_weight"
        ti = self.task_instance
        save("trigger ti", {n: attempt(lambda n=n: getattr(ti, n)) for n in names.split()})
        yield TriggerEvent({"pair": (1, 2), 3: dt.datetime(2026, 5, 1, tzinfo=dt.UTC)})
