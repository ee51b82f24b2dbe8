"""Operators whose services cannot run on loopback. They are loaded and rendered, not executed."""

from airflow import DAG
from airflow.contrib.kubernetes.volume import Volume
from airflow.contrib.operators.bigquery_operator import BigQueryOperator
from airflow.contrib.operators.gcs_to_bq import GoogleCloudStorageToBigQueryOperator
from airflow.decorators import task
from airflow.operators.docker_operator import DockerOperator
from airflow.providers.cncf.kubernetes.operators.kubernetes_pod import KubernetesPodOperator
from airflow.providers.google.cloud.operators import bigquery
from airflow.providers.snowflake.operators.snowflake import SnowflakeOperator


def double(n):
    return 2 * n


with DAG("clouds", schedule=None) as dag:
    job = bigquery.BigQueryInsertJobOperator(
        task_id="job", configuration={"query": {"query": "SELECT '{{ ds }}'"}}
    )
    query = BigQueryOperator(
        task_id="query",
        sql="SELECT {{ ds_nodash }}",
        destination_dataset_table="acme:shop.sales${{ ds_nodash }}",
        use_legacy_sql=False,
        bigquery_conn_id="warehouse",
    )
    external = bigquery.BigQueryCreateExternalTableOperator(
        task_id="external",
        bucket="lake",
        source_objects=["{{ ds }}/*"],
        destination_project_dataset_table="acme.shop.raw",
        skip_leading_rows=1,
    )
    load = GoogleCloudStorageToBigQueryOperator(
        task_id="load",
        bucket="lake",
        source_objects=["{{ ds }}.csv"],
        destination_project_dataset_table="shop.sales",
        bigquery_conn_id="warehouse",
        google_cloud_storage_conn_id="warehouse",
        delegate_to=None,
    )
    pod = KubernetesPodOperator(
        task_id="pod",
        name="pod",
        namespace="jobs",
        image="report",
        arguments=["{{ ds }}"],
        env_vars={"DAY": "{{ ds }}", "JOB": job.output},
        volumes=[Volume("data", {"persistentVolumeClaim": {"claimName": "data"}})],
        resources={"request_cpu": "1", "limit_memory": "1Gi"},
        node_selectors={"disk": "ssd"},
        is_delete_operator_pod=True,
    )
    container = DockerOperator(
        task_id="container",
        image="report",
        command="run {{ ds }}",
        auto_remove=True,
        volumes=["/data:/in:ro"],
    )
    snow = SnowflakeOperator(task_id="snow", sql="SELECT '{{ ds }}'", database="shop", role="etl")
    in_docker = task.docker(task_id="in_docker", image="python")(double)(2)
    task.kubernetes(task_id="in_pod", image="python")(double)(in_docker)
    query >> external >> load >> container >> snow
