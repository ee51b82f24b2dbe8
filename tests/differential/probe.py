"""What the generated tasks do, on every engine. It is copied into the DAG folder.

Each execution adds a line to its DAG's ledger, with all that it was given and all that it pulled.
"""

import json
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from airflow.exceptions import AirflowFailException, AirflowSkipException
from airflow.triggers.base import BaseTrigger, TriggerEvent

try:
    from airflow.sdk import BaseOperator, BaseSensorOperator, PokeReturnValue, get_current_context
except ImportError:
    from airflow.models import BaseOperator
    from airflow.operators.python import get_current_context
    from airflow.sensors.base import BaseSensorOperator, PokeReturnValue

LEDGERS = Path(__file__).parents[1] / "ledgers"
ERRORS = {"fail": RuntimeError, "skip": AirflowSkipException, "abort": AirflowFailException}
INPUTS = ("value", "text", "x", "y")
WAIT = object()


def default_args(file, callbacks):
    """The DAG's pool has one slot, so its tasks run one at a time, by priority."""
    arguments = {"pool": Path(file).stem, "weight_rule": "absolute", "retry_delay": timedelta(0)}
    for kind in ("success", "failure", "retry", "skipped") if callbacks else ():
        arguments[f"on_{kind}_callback"] = _callback(kind)
    return arguments


def _callback(kind):
    def callback(context):
        _write(context["ti"], {"callback": kind})

    return callback


def reset_rules_after_setups(dag):
    """Airflow refuses a DAG in which a task that follows a setup has a rule of its own."""
    for task in dag.tasks:
        if not task.is_teardown and any(parent.is_setup for parent in task.upstream_list):
            task.trigger_rule = type(task.trigger_rule)("all_success")


def plain(value):
    """A value without the engine's own containers, whose text differs."""
    if isinstance(value, datetime):
        return f"datetime {value.isoformat()}"
    if isinstance(value, Mapping):
        return {key: plain(value[key]) for key in sorted(value)}
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [plain(each) for each in value]
    return value


def wrap(item):
    return [item]


def skip_second(item):
    if str(item).endswith("/1"):
        raise AirflowSkipException
    return item


def as_kwargs(item):
    return {"x": item, "y": "same"}


def _name(ti):
    return ti.task_id if ti.map_index < 0 else f"{ti.task_id}[{ti.map_index}]"


def _write(ti, entry):
    with open(LEDGERS / ti.dag_id, "a") as ledger:
        print(json.dumps({"task": _name(ti), **entry}), file=ledger)


def _executions(ti):
    entries = map(json.loads, (LEDGERS / ti.dag_id).read_text().splitlines())
    return sum(entry["task"] == _name(ti) and "try" in entry for entry in entries)


def wait_for_driver(held):
    while held.exists():
        time.sleep(0.005)


def _pause_if_asked(ti):
    asked = LEDGERS / f"{ti.dag_id}.hold.{ti.task_id}"
    if asked.exists():
        wait_for_driver(asked.rename(LEDGERS / f"{ti.dag_id}.held"))


def _value(form, label):
    if form.startswith("list"):
        return [f"{label}/{place}" for place in range(int(form[-1]))]
    return {
        "text": label,
        "none": None,
        "zero": 0,
        "blank": "",
        "dict": {"left": f"{label}/left", "right": [1, None]},
        "tuple": (label, 1.5),
        "moment": {"at": datetime(2024, 5, 6, 7, 8, tzinfo=UTC), "by": label},
    }[form]


def _pulled(ti, arguments):
    try:
        return repr(plain(ti.xcom_pull(**arguments)))
    except Exception as error:
        return f"raised {type(error).__name__}"


def perform(plan, context, inputs):
    """Each execution takes the next item of the plan's lists, starting at its map index."""
    ti = context["ti"]
    count = _executions(ti)

    def current(name, default):
        choices = plan.get(name) or [default]
        return choices[(count + max(ti.map_index, 0)) % len(choices)]

    entry = {"try": ti.try_number}
    entry |= {name: repr(plain(value)) for name, value in inputs.items() if value is not None}
    entry |= {f"pull {n}": _pulled(ti, each) for n, each in enumerate(plan.get("pulls", ()))}
    _write(ti, entry)
    _pause_if_asked(ti)

    label = f"{_name(ti)}#{count}"  # so that a stale value shows
    if plan.get("pushes") and count % 3 != 1:
        ti.xcom_push(key="note", value=f"note of {label}")
    outcome = current("script", "ok")
    if outcome in ERRORS:
        raise ERRORS[outcome](label)
    if outcome == "wait" and count < 20:
        return WAIT
    if "follows" in plan:
        chosen = current("follows", [])
        return chosen[0] if len(chosen) == 1 else chosen or None
    return _value(current("returns", "text"), label)


def function(plan):
    def work(value=None, text=None, x=None, y=None):
        return perform(plan, get_current_context(), {"value": value, "text": text, "x": x, "y": y})

    return work


def hook(plan):
    def before(context):
        perform(plan, context, {})

    return before


class Operator(BaseOperator):
    template_fields = INPUTS

    def __init__(self, *, plan, value=None, text=None, x=None, y=None, **kwargs):
        super().__init__(**kwargs)
        self.plan, self.value, self.text, self.x, self.y = plan, value, text, x, y

    def execute(self, context):
        return perform(self.plan, context, _inputs(self))


def _inputs(operator):
    return {name: getattr(operator, name) for name in INPUTS}


class Sensor(BaseSensorOperator):
    template_fields = INPUTS

    def __init__(self, *, plan, value=None, text=None, x=None, y=None, **kwargs):
        super().__init__(**kwargs)
        self.plan, self.value, self.text, self.x, self.y = plan, value, text, x, y

    def poke(self, context):
        result = perform(self.plan, context, _inputs(self))
        return result is not WAIT and PokeReturnValue(True, result)


class Deferring(Operator):
    def execute(self, context, **resumed):
        result = perform(self.plan, context, _inputs(self) | resumed)
        if result is WAIT:
            trigger = Trigger(self.plan.get("broken_trigger", False))
            self.defer(trigger=trigger, method_name="resume", kwargs={"kept": ("kept", 1)})
        return result

    def resume(self, context, event, kept):
        return self.execute(context, event=event, kept=kept)


class Trigger(BaseTrigger):
    def __init__(self, is_broken):
        super().__init__()
        self.is_broken = is_broken

    def serialize(self):
        return "probe.Trigger", {"is_broken": self.is_broken}

    async def run(self):
        if self.is_broken:
            raise RuntimeError("the trigger is broken")
        yield TriggerEvent({"fired": [1, "two"]})
