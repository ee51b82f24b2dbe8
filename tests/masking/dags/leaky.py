"""Puts secrets wherever a DAG can. Each begins with the same word, which is not in this file."""

import json
import logging
import os
import warnings
from datetime import datetime
from pathlib import Path

from airflow import DAG, Dataset
from airflow.configuration import conf
from airflow.decorators import task
from airflow.hooks.base import BaseHook
from airflow.models import BaseOperator, BaseOperatorLink, Param, Variable
from airflow.operators.bash import BashOperator
from airflow.operators.python import PythonOperator
from airflow.providers.standard.operators.hitl import HITLEntryOperator
from airflow.triggers.base import BaseTrigger
from airflow.utils.edgemodifier import Label
from airflow.utils.task_group import TaskGroup

# One is known by its value. The other is known only by the names that it is put under.
STORED = Variable.get("db_password")
NAMED = Path(__file__).with_name("named.txt").read_text()
TABLE = Dataset("table", extra={"token": NAMED, "note": STORED})
warnings.warn(f"about {STORED}", stacklevel=1)


class Link(BaseOperatorLink):
    name = "job"

    def get_link(self, operator, *, ti_key):
        return f"https://jobs.example.com/?key={STORED}"


class Noisy(BaseTrigger):
    def __init__(self, api_key):
        super().__init__()
        self.api_key = api_key

    def serialize(self):
        return f"{__name__}.Noisy", {"api_key": self.api_key}

    async def run(self):
        self.log.info("polling with %s", self.api_key)
        raise ValueError(self.api_key)
        yield


class Deferring(BaseOperator):
    operator_extra_links = (Link(),)

    def execute(self, context):
        self.defer(trigger=Noisy(NAMED), method_name="execute")


def compute(password, nested, params, run_id, **context):
    Path(f"{run_id}.json").write_text(json.dumps({"password": password, **params}))
    connection = BaseHook.get_connection("warehouse")
    print(connection.get_uri(), connection.extra, json.loads(connection.extra_dejson["file"]))
    print(Variable.get("settings"), Variable.get("settings", deserialize_json=True))
    print(conf.get("smtp", "smtp_password"), conf.get("webserver", "secret_key"), os.environ)
    logging.getLogger("job").info("connecting with %s", {"password": password})
    logging.getLogger("job").info("connecting with %(password)s", {"password": password})
    context["task"].log.info("connecting", token=password)
    context["outlet_events"][TABLE].extra = {"password": password, "note": STORED}
    context["ti"].xcom_push("api_token", password)
    return {"password": password, "note": f"it is {STORED}"}


def report(context):
    print("the callback knows", STORED, context.get("exception"))


with DAG(
    "leaky",
    schedule="@daily",
    start_date=datetime(2024, 1, 1),
    end_date=datetime(2024, 1, 1),
    catchup=False,
    is_paused_upon_creation=False,
    dag_display_name=f"Leaky {STORED}",
    description=STORED,
    doc_md=f"Log in with {STORED}",
    tags=[STORED],
    default_args={"owner": STORED, "on_failure_callback": report},
    on_failure_callback=report,
    params={
        "login": Param(STORED, type="string", minLength=8, description=f"Usually {STORED}"),
        "api_key": Param(NAMED, type="string", pattern="^[A-Z]+-"),
        "target": {"host": "db", "password": NAMED},
        "choice": Param(STORED, type="string", enum=[STORED, "other"]),
        "size": Param(1, type="integer"),
    },
) as dag:
    deep = {"password": NAMED}
    for _ in range(9):
        deep = {"in": deep}
    environment = [{"name": "DB_PASSWORD", "value": NAMED}]
    computing = PythonOperator(
        task_id="compute",
        python_callable=compute,
        op_kwargs={"password": NAMED, "nested": [{"accessKey": NAMED}, environment, deep]},
        outlets=[TABLE],
        doc_md=STORED,
    )
    with TaskGroup("group", tooltip=STORED):
        shell = BashOperator(
            task_id="shell",
            bash_command='echo "{{ params.login }}" {{ conn.warehouse.password }}',
            env={"DB_PASSWORD": NAMED},
        )
    computing >> Label(STORED) >> shell
    BashOperator(task_id="environment", bash_command="env; cat $AIRFLOW_HOME/airflow.cfg")
    Deferring(task_id="defer")
    HITLEntryOperator(task_id="ask", subject=STORED, body=STORED, params={"key": STORED})

    @task(map_index_template="{{ 'x' * 240 }}{{ params.login }}")
    def each(item):
        return item

    each.expand(item=[STORED])

    @task
    def fail(text):
        raise ValueError(f"{'x' * 1990}{STORED}")

    # Wherever a long text is cut, a secret is cut with it.
    for shift in range(0, len(STORED), 8):
        fail("x" * shift + STORED * 5000)
