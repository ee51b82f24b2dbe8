from datetime import datetime

from airflow.providers.amazon.aws.operators.glue import GlueJobOperator
from airflow.sdk import DAG

with DAG("glue", schedule="@once", start_date=datetime(2026, 5, 1), is_paused_upon_creation=False):
    GlueJobOperator(task_id="job", job_name="sales", job_poll_interval=0.05)
