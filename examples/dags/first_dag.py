"""A first DAG: once a day, work something out in Python and hand it to a shell command."""

from datetime import UTC, datetime, timedelta

from airflow import DAG
from airflow.decorators import task
from airflow.operators.bash import BashOperator

with DAG(
    "first_dag",
    description="Count the days left in the year",
    doc_md=__doc__,
    schedule="@daily",
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    catchup=False,  # begin with yesterday, not with the start date
    default_args={"retries": 2, "retry_delay": timedelta(seconds=10)},
    is_paused_upon_creation=False,
    tags=["example"],
):

    @task
    def count_days_left(logical_date=None):
        # The run's own date, not today's: a run that is repeated later gives the same answer.
        new_years_eve = logical_date.replace(month=12, day=31)
        return (new_years_eve - logical_date).days

    announce = BashOperator(
        task_id="announce",
        bash_command="echo After {{ ds }}, days left: {{ ti.xcom_pull('count_days_left') }}",
    )

    count_days_left() >> announce
