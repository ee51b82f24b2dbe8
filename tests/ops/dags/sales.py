from datetime import datetime

from airflow import DAG
from airflow.datasets import Dataset
from airflow.decorators import task
from airflow.models import Variable

SALES = Dataset("file:///sales.csv")

with DAG("daily", start_date=datetime(2024, 5, 1), schedule="@daily", catchup=True):

    @task
    def extract(ds=None):
        if ds == "2024-05-02":
            raise ValueError("no sales that day")
        return [f"{Variable.get('greeting')} {ds}", "żółw"]

    @task(pool="heavy")
    def measure(text):
        return len(text)

    @task(outlets=[SALES])
    def publish(lengths):
        return sum(lengths)

    publish(measure.expand(text=extract()))

with DAG("report", start_date=datetime(2024, 5, 1), schedule=[SALES]):
    task(lambda: "sent", task_id="send")()
