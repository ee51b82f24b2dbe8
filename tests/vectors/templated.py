"""Objects in a templated field. Run by Airflow's Python, it prints what each is rendered to.

python templated.py
"""

import json
from collections import OrderedDict, UserDict, defaultdict, deque, namedtuple
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath

DS = "{{ ds }}"
Pair = namedtuple("Pair", "a b")


@dataclass
class Plain:
    value: object


class Nested(Plain):
    template_fields = ("value",)


class Duck(Plain):
    def resolve(self, context):
        return f"{DS} for {context['ds']}"


class Text(str):
    pass


def values():
    from airflow.io.path import ObjectStoragePath as Path

    try:
        from airflow.sdk import literal
        from airflow.sdk.definitions._internal.mixins import ResolveMixin
    except ImportError:
        from airflow.utils.mixins import ResolveMixin
        from airflow.utils.template import literal

    class Resolved(Duck, ResolveMixin):
        def iter_references(self):
            return ()

        def resolve(self, context, **options):
            return super().resolve(context)

    shared = Nested("{{ '{{ ds }}' }}")
    leaves = {
        "text": lambda: DS,
        "subclass of str": lambda: Text(DS),
        "bytes": DS.encode,
        "pathlib": lambda: PurePosixPath(DS),
        "path": lambda: Path("file:///lake") / DS / "x.csv",
        "path to a template": lambda: Path(f"file:///lake/{DS}.sql"),
        "path with a filter": lambda: Path("file:///l/{{ ds | replace('-', '/') }}/{# a #}x"),
        "path with a connection": lambda: Path(f"memory://bucket/{DS}", conn_id="store"),
        "path with a login": lambda: Path(f"memory://store@{DS}/x"),
        "literal": lambda: literal([DS]),
        "plain object": lambda: Plain(DS),
        "object with resolve": lambda: Duck(1),
        "ResolveMixin": lambda: Resolved(1),
        "one object twice": lambda: [shared, shared],
    }
    holders = {
        "alone": lambda one: one,
        "list": lambda one: [[one]],
        "tuple": lambda one: (one, 1),
        "namedtuple": lambda one: Pair(one, DS),
        "dict": lambda one: {DS: one},
        "OrderedDict": lambda one: OrderedDict(a=one),
        "defaultdict": lambda one: defaultdict(list, a=one),
        "UserDict": lambda one: UserDict(a=one),
        "deque": lambda one: deque([one]),
        "nested": lambda one: Nested([Nested(one)]),
    }
    for leaf, make in leaves.items():
        for holder, hold in holders.items():
            shared.value = "{{ '{{ ds }}' }}"
            yield f"{leaf} in {holder}", hold(make())
    yield "sets", [{DS}, frozenset([DS]), {Path(f"file:///{DS}")}]
    yield "callable", lambda context, jinja_env: f"{DS} {context['ds']}"


def shown(value):
    kind = type(value).__name__
    if kind == "ObjectStoragePath":
        return [kind, value.protocol, value.path.strip("/"), value.serialize()["conn_id"]]
    if isinstance(value, dict | UserDict):
        return [kind, {key: shown(item) for key, item in value.items()}]
    if isinstance(value, list | tuple | set | frozenset | deque):
        return [kind, *map(shown, value)]
    return [kind, shown(value.value)] if hasattr(value, "value") else f"{kind} {value}"


def rendered(dag_class, base):
    class Holder(base):
        template_fields, template_ext = ("field",), (".sql",)

    found = []
    with dag_class("d", schedule=None, start_date=datetime(2026, 1, 1)) as dag:
        for number, (name, value) in enumerate(values()):
            task = Holder(task_id=f"t{number}")
            task.field = value
            task.render_template_fields({"ds": "2026-05-01", "dag": dag, "task": task})
            found.append([name, shown(task.field)])
    return found


if __name__ == "__main__":
    from airflow import DAG
    from airflow.models.baseoperator import BaseOperator

    print(json.dumps(rendered(DAG, BaseOperator)))
