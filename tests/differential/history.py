"""Playing a case on an engine. The answer is what could be seen after each step."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.differential import source

PROBE = Path(__file__).with_name("probe.py")
FIRST_DATE = datetime(2024, 3, 1, tzinfo=UTC)


def prepare(home):
    for name in ("dags", "ledgers"):
        (home / name).mkdir(parents=True, exist_ok=True)
    shutil.copy(PROBE, home / "dags")


def instance_name(task_id, map_index):
    return task_id if map_index < 0 else f"{task_id}[{map_index}]"


class Player:
    """An engine's driver adds: load, trigger, clear, mark, mark_run, finish and observe."""

    def __init__(self, home, version, dag_id):
        self.version, self.dag_id = version, dag_id
        self.file = home / "dags" / f"{dag_id}.py"
        self.ledger = home / "ledgers" / dag_id
        self.held = self.ledger.with_suffix(".held")
        self.task_ids = {}
        self.seen = {}  # by run id, its latest observation
        self.lines_read = 0

    def play(self, case):
        self.ledger.touch()
        answer = []
        for step in [{"do": "edit", "dag": case["dag"]}, *case["history"]]:
            answer.append(self.edit(step["dag"]) if step["do"] == "edit" else self.take(step))
            if answer[-1].get("loads") is False or "stopped" in answer[-1]:
                break
        return answer

    def edit(self, dag):
        staged = self.ledger.with_suffix(".staged")
        staged.write_text(source.render(dag, self.version))
        staged.rename(self.file)
        self.task_ids = source.task_ids(dag)
        return {"loads": self.load()}

    def take(self, step):
        if step["do"] == "trigger":
            run_id = f"run{len(self.seen)}"
        elif (run_id := f"run{step.get('run', 0)}") not in self.seen or not self.applies(
            step, run_id
        ):
            return {}
        meanwhile = step.get("meanwhile", {})
        hold = self.ledger.with_suffix(f".hold.{self.task_ids.get(meanwhile.get('while'))}")
        if meanwhile.get("task") in self.task_ids:
            hold.touch()

        def interrupt():
            self.act(meanwhile, run_id)
            self.held.unlink()

        self.act(step, run_id)
        stopped = self.finish(run_id, interrupt)
        hold.unlink(missing_ok=True)
        self.seen[run_id] = self.observe(run_id)
        lines = self.ledger.read_text().splitlines()[self.lines_read :]
        self.lines_read += len(lines)
        seen = {"ledger": list(map(json.loads, lines)), **self.seen[run_id]}
        return seen | ({"stopped": stopped} if stopped else {})

    def applies(self, step, run_id):
        """People act only on what they see in the run."""
        if "task" not in step:
            return True
        task_id, names = self.task_ids.get(step["task"]), self.seen[run_id]["states"]
        return any(name.partition("[")[0] == task_id for name in names)

    def act(self, step, run_id):
        task_id, index = self.task_ids.get(step.get("task")), step.get("index")
        if index is not None and instance_name(task_id, index) not in self.seen[run_id]["states"]:
            index = None
        relatives = {flag: flag in step for flag in ("upstream", "downstream")}
        match step["do"]:
            case "trigger":
                self.trigger(run_id, FIRST_DATE + timedelta(len(self.seen)), step.get("conf", {}))
            case "clear":
                self.clear(run_id, task_id, index, only_failed="only_failed" in step, **relatives)
            case "mark":
                self.mark(run_id, task_id, index, step["state"], **relatives)
            case "mark_run":
                self.mark_run(run_id, step["state"])


def rendered_text(fields):
    """Of a try's stored rendered fields, the one that holds the generated template."""
    fields = fields or {}
    keywords = fields.get("op_kwargs")
    nested = keywords.get("text") if isinstance(keywords, dict) else None
    return fields.get("text", fields.get("bash_command", nested))
