from airflow import DAG
from airflow.operators.http_operator import SimpleHttpOperator
from airflow.providers.http.operators.http import HttpOperator
from airflow.providers.http.sensors.http import HttpSensor
from results import save_results


def path_of(response):
    return response.json()["path"]


with DAG("web", schedule=None, default_args={"http_conn_id": "api", "poke_interval": 0.05}) as dag:
    SimpleHttpOperator(task_id="old", endpoint="old", data="{{ ds }}", response_filter=path_of)
    for name, deferrable in (("plain", False), ("deferred", True)):
        HttpOperator(
            task_id=name,
            method="GET",
            endpoint=name + "/{{ ds }}",
            response_filter=path_of,
            deferrable=deferrable,
        )
        HttpSensor(task_id=f"{name}_sensor", endpoint=f"late/{name}", deferrable=deferrable)
    save_results(dag)
