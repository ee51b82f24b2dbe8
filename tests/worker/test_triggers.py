import json

import psutil
import pytest

from tests.support.project import wait_until
from tests.worker.driver import dag_source
from tidewheel.model import messages
from tidewheel.model.records import Deferral

TRIGGERS = """
import asyncio, os
from airflow.models import Variable
from airflow.triggers.base import BaseTrigger, TriggerEvent

class Scripted(BaseTrigger):
    def __init__(self, action):
        super().__init__()
        self.action = action

    async def run(self):
        self.log.info("waiting for %s", self.action)
        print("pid", os.getpid())
        if self.action == "raise":
            raise SystemExit("bad trigger")
        if self.action == "crash":
            os._exit(1)
        while self.action == "flag" and not os.path.exists("flag"):
            await asyncio.sleep(0.01)
        yield TriggerEvent(Variable.get("answer"))
"""


@pytest.fixture(autouse=True)
def triggers(worker):
    worker.project.write("scripted.py", TRIGGERS)
    worker.variables["answer"] = "forty-two"
    (worker.project.folder / "flag").unlink(missing_ok=True)


def watch(worker, action, module="scripted"):
    attempt = next(worker.attempts)
    deferral = Deferral("resume", "{}", f"{module}.Scripted", json.dumps({"action": action}))
    worker.send(messages.WatchTrigger(attempt, messages.DagRef("d.py", "d", 2), deferral))
    return attempt


def fired(worker, attempt):
    return worker.expect(messages.TriggerFired, lambda message: message.attempt == attempt)


def test_a_trigger_fires_and_logs_to_its_try(worker):
    attempt = watch(worker, "nothing")
    assert "forty-two" in fired(worker, attempt).event
    assert "INFO - waiting for nothing" in worker.log(attempt)


def test_a_trigger_that_is_defined_in_its_dag_file(worker):
    worker.project.write("d.py", dag_source("return __name__", top=TRIGGERS))
    module = json.loads(worker.run()[0].xcoms["return_value"])
    assert "forty-two" in fired(worker, watch(worker, "nothing", module)).event


@pytest.mark.parametrize(("action", "error"), [("raise", "bad trigger"), ("crash", "crashed")])
def test_a_bad_trigger_fails_alone(worker, action, error):
    others = [watch(worker, "flag") for _ in range(5)]
    assert error in fired(worker, watch(worker, action)).error
    (worker.project.folder / "flag").touch()
    assert all(fired(worker, attempt).event for attempt in others)


def test_triggers_outlive_their_process_but_not_a_cancel(worker):
    cancelled, kept = watch(worker, "flag"), watch(worker, "flag")
    (pid,) = worker.printed(kept, "pid")
    worker.send(messages.CancelTrigger(cancelled))
    psutil.Process(pid).kill()
    wait_until(lambda: worker.log(kept).count("pid ") == 2)
    (worker.project.folder / "flag").touch()
    assert fired(worker, kept).event
    fired(worker, watch(worker, "nothing"))
    assert not any(message.attempt == cancelled for message in worker.inbox)
