import logging
from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.sdk import DAG, Asset, Param, TaskGroup, task

START, END = datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 10, tzinfo=UTC)
ORDERS, PRICES = Asset("s3://lake/orders"), Asset("s3://lake/prices")

with DAG(
    "etl",
    dag_display_name="The ETL",
    tags=["core", "daily"],
    params={"rows": Param(3, type="integer")},
    dagrun_timeout=timedelta(hours=1),
    is_paused_upon_creation=False,
):

    @task
    def extract(params):
        print("<b>printed</b>")
        logging.getLogger("airflow.task").warning("logged")
        return list(range(params["rows"]))

    @task
    def double(number):
        return 2 * number

    @task
    def load(numbers):
        return {"sum": sum(numbers)}

    with TaskGroup("finish"):
        tidy = EmptyOperator(task_id="tidy")
    load(double.expand(number=extract())) >> tidy

with DAG("flaky", tags=["core"], is_paused_upon_creation=False):

    @task(retries=1, retry_delay=timedelta(0))
    def fetch(ti):
        if ti.try_number < 3:
            raise ValueError("not yet")

    fetch() >> EmptyOperator(task_id="after")

for name in ("daily", "gappy", "doomed"):
    with DAG(name, schedule="@daily", start_date=START, end_date=END, catchup=True):
        EmptyOperator(task_id="step")

with DAG("stuck", schedule="@daily", start_date=START, end_date=END):
    task(task_id="wait", pool="closed")(print)()

with DAG("producer", is_paused_upon_creation=False):
    EmptyOperator(task_id="publish", outlets=[ORDERS])

with DAG("consumer", schedule=ORDERS & PRICES, is_paused_upon_creation=False):
    EmptyOperator(task_id="report")

with DAG("approval", is_paused_upon_creation=False):
    HITLOperator(task_id="ask", subject="Ship it?", options=["yes", "no"])

with DAG("chatty", is_paused_upon_creation=False):

    @task
    def talk(params):
        print("first", flush=True)
        with open(params["path"], encoding="utf-8") as file:
            print(file.read())

    talk()
