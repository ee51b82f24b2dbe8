import os
import subprocess
from datetime import datetime

from airflow import DAG
from airflow.decorators import task

with DAG("daily", start_date=datetime(2024, 5, 1), schedule="@daily", max_active_runs=1):

    @task
    def extract(ds=None):
        if ds == "2024-05-02":
            raise ValueError("no sales that day")
        if number := os.environ.get(f"PAUSE_ON_{ds[-2:]}"):
            subprocess.run(["tidewheel", "backfill", "pause", number], check=True)

    @task
    def publish():
        pass

    extract() >> publish()
